/* The outbox: a window of items from an input, each sent until the server has stored it.
 *
 * Items are numbered from 0, and first <= stored <= sent <= end. The server answers every message,
 * and only an answer with a sequence number counts as stored. After a refusal, a silence or a new
 * connection the outbox goes back to `stored`, and sends another copy of what is missing.
 *
 * The copies of an item share a message id for as long as one of them may be stored, so that the
 * server ignores the others. Once none can be, the next has a new id: a replicated stream remembers
 * even the id of a message that it refused, and would never take that id again.
 *
 * A connection keeps order, so order is lost only if a message goes missing and one behind it does
 * not. Nothing asks the server to prevent that, since it would store such a condition with the
 * message and apply it again in mirrors. Instead `max_flight` and `room` let a message follow an
 * unanswered one only where it cannot overtake it, and the sequence numbers prove that none did. */
#ifndef WEIR_NATS_OUTBOX_H
#define WEIR_NATS_OUTBOX_H

#include "client.h"
#include "garbage.h"
#include "room.h"

/* The kind of address of the server's answer to a message: its tag is the number of the copy. */
#define PUBLISHED 'v'

/* What the server says about a message. Of several, the greatest is acted on. */
typedef enum answer {
    ANSWER_STORED,
    ANSWER_FULL,     /* it has no room, and has no other copy */
    ANSWER_ID_TAKEN, /* by another copy, which it has not stored, or not yet */
    ANSWER_TROUBLE,  /* it may pass */
    ANSWER_INVALID
} answer;

/* What has become of an item. */
typedef struct attempts {
    uint64_t sequence; /* its place in the stream, or 0 if that is not known */
    uint32_t copies;   /* how many were sent */
    uint32_t id;       /* the number of the first copy that had the present id */
    uint32_t open;     /* how many copies with that id may yet be stored */
    bool awaited;      /* the latest counts in `unanswered` */
    bool follows;      /* one was sent before the item in front of it was stored */
    bool stored;
} attempts;

typedef struct outbox {
    client client;

    /* Set before the start. */
    weir_in *in;
    const weir_type *type;
    size_t window, window_bytes;
    bool ordered;
    bool urgent; /* it sends at once, though more items may be about to come */
    char subject[SUBJECT_SIZE];
    unsigned char *items; /* a ring of `window` */

    /* Finds or makes the stream, sets `limit` and `room`, and may set `max_flight`. It is called at
     * first and after any trouble, and while `attached` whenever the permits have run out. */
    weir_status (*inspect)(struct outbox *o);

    /* The actor's. */
    bool attached;
    bool names_prefix; /* the messages have a PREFIX_HEADER */
    size_t limit;      /* the largest payload, or 0 before the stream is known */
    size_t bytes;      /* in the items that it holds */
    bool closed;       /* it will take no more */
    size_t too_big;    /* the size of the item that closed it, or 0 */
    uint64_t first, sent;
    uint64_t sequence;   /* of the item before `stored` */
    unsigned reconnects; /* those that it has dealt with */
    size_t max_flight;   /* the most messages between `stored` and `sent` */
    size_t flight;       /* the same for now: 1 after trouble, and one more for each success */
    stream_room room;
    weir_time pause;  /* how long it last waited, or 0 if something was stored since */
    weir_time resume; /* it sends nothing before this */
    weir_time silent; /* it goes back if it has heard nothing by this */
    garbage used;

    /* The subscription's. */
    garbage answers;

    /* Under the client's lock, though the actor may read what only it writes. */
    uint64_t stored, end;
    attempts *attempts; /* a ring of `window` */
    size_t unanswered;  /* messages that were sent since it last went back */
    size_t unread;      /* answers since the last turn */
    answer refusal;     /* the worst of those */
    char reason[160];   /* for the latest refusal */
} outbox;

/* Finishes setting up an outbox, in the graph's memory, whose `window` is set: gives it a client,
 * and gives its actor an input from `stream` and the client's flag in a group, which it returns.
 * NULL after a construction error. The actor's finish must call weir__outbox_close(). */
weir_port *weir__outbox_init(outbox *o, weir_actor *actor, weir_out *stream, size_t capacity,
                             const weir_nats_server *server, client_receive *receive);

/* Takes over a message for a PUBLISHED address. It is a client_receive. */
void weir__outbox_receive(void *owner, natsMsg *message, address to);

/* Begins a turn: connects, and brings `stored` up to date. */
weir_status weir__outbox_update(outbox *o);

/* The item with that number. */
void *weir__outbox_item(const outbox *o, uint64_t number);

/* Lends the bytes that stand for it. */
weir_bytes weir__outbox_payload(const outbox *o, uint64_t number);

/* What has become of it. With the lock held. */
attempts *weir__outbox_attempts(const outbox *o, uint64_t number);

/* Notes that the server has the item. With the lock held. */
void weir__outbox_set_stored(outbox *o, uint64_t number);

/* Has an item that the server has lost sent again as a new message. With the lock held. */
void weir__outbox_set_lost(outbox *o, uint64_t number);

/* Drops the first item, which must be before `stored`. */
void weir__outbox_retire(outbox *o);

/* Ends a turn that began with the status `update`, and returns the turn's: takes what it can, sends
 * what it may, and passes the input's ending on once every item is retired. */
weir_status weir__outbox_advance(outbox *o, weir_status update);

/* Fails for an item of `size` bytes, which is over `limit`. */
weir_status weir__outbox_too_big(const outbox *o, size_t size);

/* Closes the client and drops the items. */
void weir__outbox_close(outbox *o);

#endif
