/* What the engine asks of groups. */
#ifndef WEIR_PORT_GROUP_H
#define WEIR_PORT_GROUP_H

#include "port/port.h"

/* Tells a member's group to look at it. Returns the group if that is news, so it needs a wake. */
weir_port *weir__member_hint(weir_port *port);
/* The same for a member that has ended, which may end its actor while that waits elsewhere. */
void weir__member_ended(weir_port *port);
/* A member's window is about to open. */
void weir__member_open(weir_port *port);
/* A member has been switched. */
void weir__member_switched(weir_port *port, bool on);
/* A member has a claim that would hold up others, were its actor to wait for another port. */
void weir__member_keeps_claim(struct custom *custom);
int weir__member_number(const weir_port *port);
weir_port *weir__member_group(const weir_port *port);

/* For the members that had been `served` before the look that has just ended: each gives that back,
 * unless its group is sure to come to it. The actor parks on `blocked`, or takes a turn. */
void weir__members_review(struct stack_node *served, const weir_port *blocked);
/* Settles the members that the turn used. */
void weir__members_settle(weir_actor *actor);
/* Wakes the peers of those that the burst used. */
void weir__members_wake_peers(struct worker *worker, weir_actor *actor);

/* The port that stands for what a parked actor waits on: for a group, a member that is on. */
const weir_port *weir__awaited_port(const weir_port *port);
/* The same, or NULL if any of several ports would end the wait. */
const weir_port *weir__only_awaited_port(const weir_port *port);

#endif
