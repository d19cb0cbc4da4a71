/* The client: one connection, with one subscription for all that comes back.
 *
 * One blocking actor makes all the calls that reach the server, never with the lock held. The NATS
 * client's threads only record what they hear, under the lock, and wake that actor.
 *
 * Here WEIR_EAGAIN means that the server cannot do something for now, and that a wake follows for
 * another attempt. Once that has gone on for longer than `patience`, it is WEIR_EEXPIRED. */
#ifndef WEIR_NATS_CLIENT_H
#define WEIR_NATS_CLIENT_H

#include "check.h"
#include "server.h"

#include <pthread.h>
#include <weir/port.h>

/* The header by which JetStream knows a message again. Ours are "TOKEN.COPY.NUMBER". */
#define ID_HEADER "Nats-Msg-Id"
/* What the subjects of replies start with, unless the program has given the NATS client another. */
#define DEFAULT_PREFIX "_INBOX"
/* The header in which an item of a remote map names another. */
#define PREFIX_HEADER "Weir-Inbox-Prefix"

enum {
    TOKEN_LENGTH = 16,
    ADDRESS_SIZE = NAME_SIZE + 64, /* holds a subject from weir__client_address() */
    /* The server counts headers towards its limit, and cuts off whoever goes past it. */
    HEADER_ROOM = 160
};

/* What a reply is about, which is spelled in its subject: "PREFIX.TOKEN.KIND.TAG.NUMBER". */
typedef struct address {
    char kind; /* 0: the message was not sent to such a subject */
    uint64_t tag;
    uint64_t number;
    const char *rest; /* what follows that and a dot, or "" */
} address;

/* Takes over a message, on the subscription's thread and without the lock. */
typedef void client_receive(void *owner, natsMsg *message, address to);

typedef struct client {
    /* Constant. */
    natsOptions *options;
    char label[96];               /* the server, for errors */
    char token[TOKEN_LENGTH + 1]; /* unique to this client */
    weir_time patience;
    client_receive *receive;
    void *owner;

    /* Constant once there is a subscription. */
    char prefix[NAME_SIZE];

    /* The actor's. */
    natsConnection *connection;
    natsSubscription *subscription;
    jsCtx *js;
    size_t max_payload;
    bool reached;                        /* JetStream has answered, so silence is an outage */
    weir_time down_until, trouble_until; /* when patience runs out, or 0 */
    weir_time missing_until;
    weir_port *flag; /* that wakes the actor, or NULL if there is none */
    weir_time alarm; /* the earliest that this turn has asked for; each turn resets it */

    pthread_mutex_t lock;
    pthread_cond_t news; /* for weir__client_await() */
    unsigned callbacks;  /* the connection and the subscription, while they may call back */
    unsigned reconnects;
    bool down;
    char fault[256]; /* why the connection is of no more use, or "" */
} client;

/* Prepares a zeroed client, which needs weir__client_destroy() even after a failure. */
weir_status weir__client_init(client *c, const weir_nats_server *server, client_receive *receive,
                              void *owner);
void weir__client_destroy(client *c);

/* Connects if it has not yet, and says whether the connection can be used. */
weir_status weir__client_check(client *c);

/* Closes the connection if there is one. Nothing calls back after this. */
void weir__client_close(client *c);

/* Adds the port by which an actor hears of news, already raised so that it gets a first turn. */
weir_port *weir__client_flag_new(weir_actor *actor);

/* Asks for a turn by `deadline`. In the actor's turn. */
void weir__client_wake_by(client *c, weir_time deadline);

/* Wakes the actor, and has weir__client_await() look again. With the lock held. */
void weir__client_notify(client *c);

/* Waits a short while for `done(state)`, which it calls with the lock held. For a finish. */
void weir__client_await(client *c, bool (*done)(void *state), void *state);

/* Sends what is buffered now. Left alone, the NATS client first waits a millisecond for more. */
void weir__client_flush(client *c);

/* Notes that something went wrong which may pass. Zero `trouble_until` when it has. */
weir_status weir__client_trouble(client *c, const char *format, ...) WEIR_PRINTF(2);

/* Call it on being told that a stream or consumer does not exist: WEIR_OK if that is to be
 * believed. It is given a second, since a node of a cluster may not have heard of a new one, and a
 * new leader answers before it has read all of its log. Zero `missing_until` on finding it. */
weir_status weir__client_confirm_missing(client *c);

/* Turns what the NATS client returned, for `action` on `object`, into a status. */
weir_status weir__client_status(client *c, natsStatus status, jsErrCode code, const char *action,
                                const char *object);

/* Writes a dot and `number` at `end`, and returns the new end. snprintf() is too slow here. */
char *weir__append_number(char *end, uint64_t number);

/* Spells the subject for a reply to the client that has `prefix` and `token`. */
void weir__client_address(char subject[ADDRESS_SIZE], const char *prefix, const char *token,
                          address to);

/* natsMsg_Destroy() as a callback. */
void weir__message_destroy(void *message);

/* Makes `*bytes` the data of `message`, which it takes over even if it fails. */
weir_status weir__message_bytes(natsMsg *message, weir_bytes *bytes,
                                const weir_allocator *allocator);

#endif
