/* The group: a port that is ready when any of its members is. */
#ifndef WEIR_GROUP_H
#define WEIR_GROUP_H

#include <weir/actor.h>

WEIR_BEGIN

/* Which of several ready members a group picks. */
typedef enum weir_group_order {
    WEIR_FAIR,    /* each in its turn */
    WEIR_PRIORITY /* the one that was added first */
} weir_group_order;

/* Adds an empty group. Before the start. NULL after a construction error, or on making one. */
WEIR_API weir_port *weir_group_new(weir_actor *actor, weir_group_order order);

/* Makes a port of the same actor, other than a group, a member, and returns its number, counting
 * from 0, or -1 after a construction error. Before the start.
 *
 * A member is no longer a condition of its own, and costs a turn nothing unless it is used, so a
 * group that is switched off is also the place for thousands of outputs that are mostly idle. */
WEIR_API int weir_group_add(weir_port *group, weir_port *member);
#define weir_group_add(group, member) weir_group_add(group, WEIR_PORT(member))

/* The number of the member that is ready for this turn, and keeps its promise to it. The try_
 * calls work on the others. Switch off an input that has ended; a cancelled output is never
 * picked. Returns -1 if the group is off, or no member is left, which makes it ready as an ended
 * input is. In the actor's turn. */
WEIR_API int weir_group_pick(weir_port *group);

WEIR_END
#endif
