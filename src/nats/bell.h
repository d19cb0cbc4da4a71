/* The bell: a port that is ready when another thread has rung it, or its alarm is due. */
#ifndef WEIR_NATS_BELL_H
#define WEIR_NATS_BELL_H

#include <stdatomic.h>
#include <weir/port.h>

typedef struct bell {
    weir_port *port; /* NULL if no actor listens */
    atomic_bool rung;
    weir_time alarm; /* the earliest that the last turn asked for */
    weir_time armed; /* what the runtime was last told */
} bell;

/* Adds the port, already rung so that the actor gets a first turn. */
weir_port *weir__bell_new(bell *b, weir_actor *actor);

/* With the client's lock held, which guards the news, and before the actor's graph is freed. */
void weir__bell_ring(bell *b);

/* Forgets the ring and the alarm. In each turn, before it takes the lock. */
void weir__bell_clear(bell *b);

/* Asks for a turn by `deadline`. In the actor's turn. */
void weir__bell_alarm(bell *b, weir_time deadline);

#endif
