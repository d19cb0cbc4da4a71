/* libweir-nats: streams and parallel maps that cross machines, over NATS JetStream.
 *
 * Calls that take a graph or a stream belong before the start. They copy their strings, record a
 * failure as a construction error, and accept the NULL that follows one. `options` may be NULL.
 * Each has a connection and a blocking actor of its own, connects when the graph starts, and
 * reconnects by itself. They keep real time, so they are not for a simulation. In a process that
 * was forked after its parent had made any call here, they fail with WEIR_EMISUSE.
 *
 * What is sent is a weir_bytes, or the bytes of an item of a type that owns nothing. */
#ifndef WEIR_NATS_H
#define WEIR_NATS_H

#include <weir/bytes.h>
#include <weir/callback.h>

WEIR_BEGIN

/* How to reach a server. All but `url` may be zero. No error shows a credential. */
typedef struct weir_nats_server {
    /* "nats://host:port", or "tls://" to insist on TLS, or several with commas between them. */
    const char *url;
    const char *user, *password;
    const char *token;
    const char *credentials;       /* the path of a file with a JWT and its seed */
    const char *ca;                /* the path of the certificates to trust */
    const char *certificate, *key; /* the paths of this client's own */
    /* How long an outage may last before it is a failure. The first connection is tried only once.
     * 0: a minute. */
    weir_time patience;
    /* Sets anything else on the client's natsOptions, except the connection's event callbacks. */
    weir_status (*configure)(void *context, void *nats_options);
    void *context;
    WEIR_RESERVED;
} weir_nats_server;

/* The most items in any window below. */
#define WEIR_NATS_MAX_WINDOW ((size_t)1 << 16)

/* Zero is the default for each member. */
typedef struct weir_nats_stream_options {
    uint64_t max_messages; /* 0: no limit */
    uint64_t max_bytes;    /* 0: the server's */
    unsigned replicas;     /* 0: three in a cluster, or else one */
    bool memory;           /* not on disk */
    bool keep;             /* messages stay after they are acknowledged */
    WEIR_RESERVED;
} weir_nats_stream_options;

/* Makes a JetStream stream that stores `subject`, which may have wildcards, and refuses messages
 * while it is full. One that has this name already is left as it is. It waits for the server, so
 * it is not for a turn on the pool. */
WEIR_API weir_status weir_nats_stream_add(const weir_nats_server *server, const char *name,
                                          const char *subject,
                                          const weir_nats_stream_options *options);

/* Zero is the default for each member. */
typedef struct weir_nats_publish_options {
    const char *name;    /* of the actor. NULL: "publish" */
    size_t capacity;     /* of the link into it. 0: weir_type_capacity() */
    size_t window;       /* the most items that the server has not acknowledged. 0: 4,096 */
    size_t window_bytes; /* it takes no more items while those hold this much. 0: 8 MiB */
    /* Lets a retry change the order. To keep it, the sink waits for each message in turn if the
     * stream is in a cluster or has little room, which is many times slower. */
    bool unordered;
    /* Accepts a stream that can lose what it has acknowledged, which is otherwise an error: one
     * that discards old messages when it is full, for example, or all for which it has no consumer.
     */
    bool lossy;
    WEIR_RESERVED;
} weir_nats_publish_options;

/* Publishes `stream` to `subject`, in order and once each, and succeeds only when the server has
 * stored it all. It waits for as long as the server's stream is full. An error that arrives, or an
 * item over the server's limit (WEIR_ELIMIT), fails it once the items before that are stored. So
 * does, with WEIR_EFAIL, a server that stores an item after it has dropped the one before.
 *
 * The items may also be weir_nats_message: each is acknowledged when its `bytes` are stored. */
WEIR_API void weir_nats_publish(weir_out *stream, const weir_nats_server *server,
                                const char *subject, const weir_nats_publish_options *options);

/* What a message owes to the server. */
typedef struct weir_nats_receipt weir_nats_receipt;

/* A message, which its holder must settle, from any thread: acknowledge it, or drop it.
 *
 * One that a typed callback has borrowed is acknowledged when a WEIR_EACH has succeeded, or when
 * the callback skips it. A callback that makes a result of it has to keep it in that result. */
typedef struct weir_nats_message {
    weir_bytes bytes;    /* its holder may slice, keep or replace them */
    const char *subject; /* valid until then */
    unsigned tries;      /* how often it has been delivered, counting this time */
    weir_nats_receipt *receipt;
} weir_nats_message;

/* The type of a weir_nats_message. Its `drop` is weir_nats_drop(), and it cannot be cloned. */
WEIR_API extern const weir_type weir_nats_message_type;
WEIR_DECLARE_TYPE(weir_nats_message_type, weir_nats_message);

/* Says that the work is done, releases the bytes, and zeroes `*message`. It does not wait for the
 * server. After its graph has failed or been cancelled, the message may still come again. */
WEIR_API void weir_nats_ack(weir_nats_message *message);

/* The same, but has the message delivered again, unless it is being discarded on purpose, as by a
 * filter: see weir_is_discarded(). Both do nothing for a zeroed message. */
WEIR_API void weir_nats_drop(weir_nats_message *message);

/* The first value of one of the message's headers, valid as its subject is, or NULL. */
WEIR_API const char *weir_nats_header(const weir_nats_message *message, const char *name);

/* Zero is the default for each member. */
typedef struct weir_nats_consume_options {
    const char *name;    /* of the actor. NULL: "consume" */
    const char *filter;  /* the subjects that it wants. NULL: all the stream's */
    size_t window;       /* the most messages that are not settled yet. 0: 4,096 */
    size_t window_bytes; /* it asks for no more while those hold this much. 0: 16 MiB */
    /* After so many deliveries a message moves to the stream "STREAM-failed", which is made if need
     * be, under the subject "weir.failed.STREAM.CONSUMER.SUBJECT". 0: 5. UINT_MAX: never, which is
     * the only choice on a cluster of nats-server 2.9, here and for weir_nats_serve(). */
    unsigned tries;
    /* How long after its first try a dropped message comes again. It doubles with each further try,
     * up to 64 times this. 0: 250 ms. */
    weir_time backoff;
    /* How long the server waits for a process that has gone silent before it gives its messages to
     * another. The work itself may take any time. Only for a new consumer. 0: 4 s. */
    weir_time ack_wait;
    WEIR_RESERVED;
} weir_nats_consume_options;

/* The messages of the server's `stream`, as weir_nats_message, at least once each. The durable
 * `consumer`, which is made if need be, keeps the place; all who name it share the messages. If
 * it is deleted, the stream fails with WEIR_ECLOSED.
 *
 * It asks for no more than its link has room for, where a capacity of 0 means 1,024. Give slow work
 * a small one, so that one process does not hold what others could do. It goes on until it is
 * stopped or its output is cancelled; the graph then ends once every message is settled. */
WEIR_API weir_out *weir_nats_consume(weir_graph *graph, const weir_nats_server *server,
                                     const char *stream, const char *consumer,
                                     const weir_nats_consume_options *options);

/* Zero is the default for each member. */
typedef struct weir_nats_map_options {
    const char *name;  /* of the actor. NULL: "map" */
    size_t capacity;   /* of the link into it. 0: weir_type_capacity() */
    size_t window;     /* the most items between its input and its output, anywhere. 0: 64 */
    unsigned replicas; /* of the service's stream, if that has to be made */
    /* Called in the actor's turn when it has begun to wait because the service has no worker. */
    void (*waiting)(void *context);
    void *context;
    WEIR_RESERVED;
} weir_nats_map_options;

/* As weir_map_parallel(), with the lanes in whichever processes serve `service`: results of `type`,
 * in order and once each. A worker's failure fails the stream with its status and message, behind
 * the results before it. However it ends, it takes its items off the server. */
WEIR_API weir_out *weir_nats_map(weir_out *stream, const weir_type *type,
                                 const weir_nats_server *server, const char *service,
                                 const weir_nats_map_options *options);

/* Zero is the default for each member. */
typedef struct weir_nats_serve_options {
    const char *name;   /* of the first actor. NULL: "serve" */
    size_t window;      /* the most items that this worker holds. 0: two for each lane */
    unsigned tries;     /* an item that so many workers have lost fails its job. 0: 5 */
    weir_time ack_wait; /* as for weir_nats_consume() */
    unsigned replicas;  /* of the service's stream, if that has to be made */
    /* These are as in weir_callback_options. */
    size_t lanes;
    bool blocking;
    void (*interrupt)(void *state);
    size_t state_size;
    weir_status (*init)(void *context, void *state);
    weir_status (*finish)(void *state, weir_status outcome);
    WEIR_RESERVED;
} weir_nats_serve_options;

/* Makes the graph a worker of `service` until it is stopped, when it finishes the items that it has
 * begun. A failure of `map` goes to that item's job, and the worker carries on. After a fault, an
 * item may be mapped more than once. Like an operator, it takes a typed or an untyped map. */
WEIR_API void weir_nats_serve_typed(weir_graph *graph, const weir_nats_server *server,
                                    const char *service, weir_typed_map map,
                                    const weir_nats_serve_options *options);
WEIR_API void weir_nats_serve(weir_graph *graph, const weir_nats_server *server,
                              const char *service, const weir_type *item_type,
                              const weir_type *result_type, weir_map_fn *map, void *context,
                              const weir_nats_serve_options *options);

WEIR_END

#ifdef __cplusplus
/* The typed form under the same name. In C a compound literal for `server` needs parentheses. */
inline void weir_nats_serve(weir_graph *graph, const weir_nats_server *server, const char *service,
                            weir_typed_map map, const weir_nats_serve_options *options) {
    weir_nats_serve_typed(graph, server, service, map, options);
}
#else
#define weir_nats_serve(graph, server, service, fourth, ...)                                       \
    WEIR_EITHER_(weir_nats_serve, fourth, const weir_type)                                         \
    (graph, server, service, fourth, __VA_ARGS__)
#endif

#endif
