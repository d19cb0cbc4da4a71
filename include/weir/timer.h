/* The timer: a port that is ready when it is due, on the clock of its graph's runtime.
 *
 * The turn that a timer admits uses up its expiry. Setting a timer replaces what it was set to.
 * Each call but the first belongs in the actor's turn, or before the start. */
#ifndef WEIR_TIMER_H
#define WEIR_TIMER_H

#include <weir/actor.h>

WEIR_BEGIN

/* Adds a timer that is not set, and so not ready. Before the start. NULL after a construction
 * error, or on making one. */
WEIR_API weir_port *weir_timer_new(weir_actor *actor);

/* Says that it is only ever set to hold items back, as a batch's is. A stop makes it due early
 * rather than end a queue that those items may need. Before it is set. */
WEIR_API void weir_timer_set_flushes(weir_port *timer);

/* Sets it to be due once, at `deadline`. WEIR_NEVER unsets it. */
WEIR_API void weir_timer_at(weir_port *timer, weir_time deadline);

/* Sets it to be due once, `delay` from now. If it is still pending, as an idle timeout
 * is, a delay of 5 s or more may come out up to 20 ms longer. */
WEIR_API void weir_timer_after(weir_port *timer, weir_time delay);

/* Sets it to be due at every multiple of `period` from now, without drift. Ticks that pass while
 * the actor cannot run merge into one turn. A period that is not positive is an error. */
WEIR_API void weir_timer_every(weir_port *timer, weir_time period);

/* How many ticks this turn stands for: 0 if the timer did not admit it, and more than 1 if some
 * were missed. */
WEIR_API uint64_t weir_timer_ticks(weir_port *timer);

WEIR_END
#endif
