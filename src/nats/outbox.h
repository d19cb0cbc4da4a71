/* The outbox: a window of items from an input, each sent until the server has stored it.
 *
 * Items are numbered from 0, and first <= stored <= sent <= end. After a refusal, a silence or a
 * new connection it goes back to `stored` and sends again, with the same message ids, so the server
 * ignores what it has. To keep order, each message but the oldest names the one that the server
 * must have stored just before it: one refusal then refuses all that are behind it, and one
 * success vouches for all before it, so most messages need no answer. */
#ifndef WEIR_NATS_OUTBOX_H
#define WEIR_NATS_OUTBOX_H

#include "client.h"
#include "garbage.h"

/* The kind of address that the server's verdict on a message goes to. */
#define VERDICT 'v'

/* Why the server did not store a message. */
typedef enum refusal {
    REFUSAL_NONE,
    REFUSAL_WAIT,    /* the stream is full, or another publisher got in between */
    REFUSAL_TROUBLE, /* it may pass */
    REFUSAL_FINAL
} refusal;

typedef struct outbox {
    client client;

    /* Set before the start. */
    weir_in *in;
    const weir_type *type;
    size_t window, window_bytes;
    bool ordered;
    char subject[SUBJECT_SIZE];
    unsigned char *items; /* a ring of `window` */

    /* Finds or makes the stream and sets `limit`: at first, and again after any trouble. */
    weir_status (*attach)(struct outbox *o);

    /* The actor's. */
    bool attached;
    size_t limit;   /* the largest payload, or 0 before the stream is known */
    size_t bytes;   /* in the items that it holds */
    bool closed;    /* it will take no more */
    size_t too_big; /* the size of the item that closed it, or 0 */
    uint64_t first, sent;
    unsigned round;      /* a part of each message id */
    unsigned reconnects; /* those that it has dealt with */
    size_t flight;       /* the most messages between `stored` and `sent` */
    size_t run;          /* how many were stored since it last went back */
    weir_time pause;     /* how long it waited then */
    weir_time resume;    /* it sends nothing before this */
    weir_time silent;    /* it goes back if it has heard nothing by this */
    garbage used;

    /* The subscription's. */
    garbage verdicts;

    /* Under the client's lock, though the actor may read what only it writes. */
    uint64_t stored, end;
    uint64_t vouched;  /* the server has all before this */
    uint64_t epoch;    /* counts the times that it went back, so that old refusals are ignored */
    size_t unanswered; /* messages of this epoch that asked for a verdict */
    size_t unread;     /* verdicts since the last turn */
    uint64_t *places;  /* for each item: its sequence number in the stream, or 0 if unknown */
    bool *safe;        /* for each item: the server has it */
    refusal refusal;
    char reason[160];
} outbox;

/* Finishes setting up an outbox, in the graph's memory, whose `window` is set: gives it a client,
 * and gives its actor an input from `stream` and a bell in a group, which it returns. NULL after a
 * construction error. The actor's finish must call weir__outbox_close(). */
weir_port *weir__outbox_init(outbox *o, weir_actor *actor, weir_out *stream, size_t capacity,
                             const weir_nats_server *server, client_receive *receive);

/* Takes over a message for a VERDICT address. It is a client_receive. */
void weir__outbox_receive(void *owner, natsMsg *message, address to);

/* Begins a turn: connects, and brings `stored` up to date. */
weir_status weir__outbox_update(outbox *o);

/* The item with that number. */
void *weir__outbox_item(const outbox *o, uint64_t number);

/* Drops the first item, which must be before `stored`. */
void weir__outbox_retire(outbox *o);

/* Ends a turn that began with the status `update`, and returns the turn's: takes what it can, sends
 * what it may, and passes the input's ending on once every item is retired. */
weir_status weir__outbox_advance(outbox *o, weir_status update);

/* Has all that is not `safe` sent again as new messages. With the lock held. */
void weir__outbox_start_over(outbox *o);

/* Closes the client and drops the items. */
void weir__outbox_close(outbox *o);

#endif
