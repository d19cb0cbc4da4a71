/* The parts of the engine, each of which builds on the one before. docs/design.md tells the story.
 *
 * Locks are taken in this order: a blocking actor's mutex; a shared object's locks; the runtime's
 * mutex or its alarms' lock; a graph's mutex; one worker's lock, and never two. */
#ifndef WEIR_CORE_CORE_H
#define WEIR_CORE_CORE_H

#include "core/runtime.h"

#include "core/graph.h"

#include "core/actor.h"

#include "core/port.h"

#endif
