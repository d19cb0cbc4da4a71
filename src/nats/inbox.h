/* The inbox: messages pulled from a durable consumer, and what they owe to the server.
 *
 * It is two actors, because acknowledgements go on after the stream has ended. The source puts the
 * messages that arrive, and reports the room in its output. The puller, which blocks, pulls that
 * many, sends what their holders have decided, and keeps the others from timing out.
 *
 * A receipt goes round: spare, arrived, with an item, settled, and spare again. */
#ifndef WEIR_NATS_INBOX_H
#define WEIR_NATS_INBOX_H

#include "garbage.h"
#include "stream.h"

/* The kind of address of a pull: its tag is the epoch. */
#define PULL 'p'

typedef enum disposition {
    ACKNOWLEDGED, /* its work is done */
    DROPPED,      /* it should come again */
    EXHAUSTED     /* it arrived with no try left */
} disposition;

typedef struct inbox inbox;
typedef struct weir_nats_receipt receipt;

struct weir_nats_receipt {
    inbox *inbox;
    receipt *next;     /* in its list */
    receipt *next_old; /* in the puller's list of those to extend */
    natsMsg *message;  /* NULL if it is spare */
    weir_bytes bytes;  /* keeps `message` alive */
    unsigned tries;
    bool old; /* it was in use at the puller's last tick */
    disposition disposition;
    weir_status status; /* for a worker: what to tell the job */
    weir_bytes answer;
};

typedef struct receipts {
    receipt *head, *tail;
} receipts;

/* Where a plain consumer and a worker differ. */
typedef struct inbox_role {
    /* Called before the consumer is looked up. May be NULL. */
    weir_status (*prepare)(inbox *in);
    /* Tells the server about a message that is acknowledged or exhausted. */
    weir_status (*conclude)(inbox *in, receipt *r);
    /* Looks at a reply to something that `conclude` sent. May be NULL. */
    void (*on_reply)(inbox *in, address to);
    /* Called once, when it stops taking messages. May be NULL. */
    void (*leave)(inbox *in);
    bool remakes;  /* makes the consumer again if it is deleted */
    bool isolates; /* see `limit` */
} inbox_role;

struct inbox {
    client client;

    /* Set before the start. */
    const inbox_role *role;
    void *context; /* the role's */
    weir_allocator allocator;
    weir_out *out;
    char stream[STREAM_SIZE], consumer[NAME_SIZE], filter[SUBJECT_SIZE];
    size_t window, window_bytes;
    unsigned tries;
    weir_time backoff;

    /* The puller's. */
    weir_time ack_wait;
    size_t max_batch, max_bytes; /* of a pull; they stay while one of this epoch is under way */
    weir_time expiry;            /* of a pull */
    weir_time overdue;           /* when every pull should have expired */
    weir_time retry;             /* when it may try to attach again */
    weir_time tick;
    bool attached, drained;
    bool moved; /* something was settled since the last tick */
    unsigned reconnects;
    garbage garbage;             /* of weir_bytes_owner */
    char last_ack[SUBJECT_SIZE]; /* the subject of the latest, or "" */

    weir_port *source_flag;

    /* Under the client's lock. */
    receipts arrived, settled;
    receipt *spare;
    size_t used;       /* receipts that were ever handed out */
    size_t held;       /* those that are not spare */
    size_t bytes;      /* in their messages */
    size_t waiting;    /* those in `arrived` */
    size_t lent;       /* those with an item */
    size_t room;       /* in the output, when the source last looked */
    size_t asked;      /* for, and not come yet */
    size_t last_batch; /* how many of them the latest pull was for */
    uint64_t epoch;    /* counts the times that it gave its pulls up for lost */
    /* The most to hold: `window`, or less at first if an earlier process has left messages that
     * were tried twice. One of them may have ended that process, and should use up its tries
     * alone. */
    size_t limit;
    weir_time isolate_until;
    bool heard;        /* the consumer has answered a pull */
    char refusal[96];  /* why it has refused one, or "" */
    weir_error error;  /* for the source to fail with, if its status is one */
    bool source_ended; /* nothing more goes out */
    bool puller_ended; /* nothing more goes back */
    bool graph_gone;   /* the last receipt frees the inbox */

    receipt all[];
};

/* Adds both actors, with checked `options` whose name and windows are set, and returns the
 * source's output. NULL after a construction error. */
weir_out *weir__inbox_new(weir_graph *graph, const weir_nats_server *server, const char *stream,
                          const char *consumer, const weir_nats_consume_options *options,
                          const inbox_role *role, void *context);

/* Takes a list of receipts back. */
void weir__inbox_recycle(inbox *in, receipt *list);

/* How many messages the puller should ask for now. With the lock held. */
size_t weir__inbox_wanted(const inbox *in);

/* The puller's turn and finish. */
weir_status weir__puller_turn(weir_actor *self, void *state);
weir_status weir__puller_finish(weir_actor *self, void *state, weir_status outcome);

/* Sends `text` about the message that the subject `ack` stands for: "" acknowledges it. If that is
 * lost, the message merely comes again. */
void weir__puller_reply(inbox *in, const char *ack, const char *text);

/* Acknowledges a message, in such a way that the puller succeeds only when the server has heard. */
void weir__puller_ack(inbox *in, const receipt *r);

#endif
