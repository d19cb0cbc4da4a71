/* The inside of a port. */
#ifndef WEIR_CORE_PORT_H
#define WEIR_CORE_PORT_H

#include "core/actor.h"
#include "core/ring.h"

#include <weir/port.h>

/* A port's kind, which is fixed once its graph has started. */
enum {
    PORT_OUT = 1, /* shifts into LAP */
    PORT_IN = 2,
    PORT_CUSTOM = 4, /* has `custom` in place of `peer` */
    PORT_MEMBER = 8,
    PORT_BACKGROUND = 16,
    PORT_SEES_ERRORS = 32,
    PORT_ENDS_ACTOR = 64,
    PORT_COUNTED = 128
};

/* A port's flags, which only its actor changes. */
enum {
    PORT_OFF = 1,
    PORT_CLOSED = 2,  /* its actor has ended or cancelled it */
    PORT_DROPPING = 4 /* an output that knows that it is cancelled */
};

/* How a stream has ended, kept on the input of a link and on any custom input or output. The
 * producer sets one value under END_MASK, and the consumer the bits above it. Whichever of the
 * producer's ending and END_CLOSED comes second makes its setter clean up the link. */
enum {
    END_DONE = 1,
    END_STOPPED,
    END_CANCELLED,
    END_FAILED,
    END_MASK = 7,
    END_CLOSED = 8,
    END_CAUGHT = 16, /* a turn took the error */
    END_PASSED = 32  /* the consumer failed with it */
};

/* What is seldom needed of a port. Ports that differ in none of it share one. */
struct port_info {
    const weir_type *type;
    const char *name;
    size_t capacity; /* of its link, by default */
    struct member *member;
    struct port_info *next_shared;
    ATOMIC(uint64_t) count; /* if PORT_COUNTED: a link's laps, or else bytes */
    ATOMIC(uint64_t) drops;
    weir_actor *waiting; /* the sources that wait for this input to be wanted */
    bool shared, unwanted;
};

/* One cache line, which only its own actor writes while items flow. */
struct weir_port {
    weir_window window;
    ATOMIC(uint32_t) mark; /* the cursor as of the last turn, for the peer: see ring.h */
    uint8_t kind;
    ATOMIC(uint8_t) flags;
    ATOMIC(uint8_t) ending;
    ATOMIC(bool) doomed; /* an input that the error which dooms the graph will come by */
    weir_port *next;     /* of the actor's, with the members of groups last */
    weir_actor *actor;
    union {
        weir_port *peer;
        struct custom *custom;
    };
    struct port_info *info;
};

struct custom;
typedef void port_visitor(weir_port *port, void *context);

/* Every kind of port that is not the end of a link. All but `name` and `ready` may be NULL. */
struct port_ops {
    const char *name;
    /* The graph is about to start. */
    void (*start)(struct custom *custom);
    /* WEIR_OK, WEIR_EAGAIN with a wake to follow, or the outcome with which it ends the actor, a
     * failure by weir__actor_fail(). An input or output opens its window here or in `claim`, and
     * returns WEIR_EAGAIN once it has ended. */
    weir_status (*ready)(struct custom *custom);
    /* The same, for what is taken from others, and so only when all the ports are ready. */
    weir_status (*claim)(struct custom *custom);
    /* No turn follows yet, so a claim goes back. */
    void (*release)(struct custom *custom);
    /* After a turn, which the port may have `admitted`. Returns whether the turn used it up. */
    bool (*settle)(struct custom *custom, bool admitted);
    /* After weir__port_owe(): true once the debt is paid, or false with a wake to follow. */
    bool (*flush)(struct custom *custom);
    /* Whether something outside the graph can still make it ready. NULL: yes. */
    bool (*can_help)(const struct custom *custom);
    /* Once, with the outcome, whose error is the last error. No wake may be under way after it. */
    void (*close)(struct custom *custom, weir_status outcome);
    /* For an output: visits the inputs that its failure would reach. */
    void (*reach)(struct custom *custom, port_visitor *visit, void *context);
    /* Fills in what it knows of its shared object. From any thread, after `close` too. */
    void (*describe)(const struct custom *custom, weir_port_snapshot *view);
    bool minds_signals; /* it is to be woken when its graph is stopped or doomed */
};

/* A node of the runtime's heap of deadlines. */
struct alarm {
    weir_time deadline;
    struct alarm *child, *sibling;
    struct alarm *back; /* the parent or the sibling before; itself at the root; NULL if not set */
};

/* Claims are made in the order of their ranks. Between these two come the permits. */
#define RANK_GROUP INT64_MIN
#define RANK_QUEUE INT64_MAX

/* The first member of such a port's state. */
struct custom {
    const struct port_ops *ops;
    weir_port *port;
    const char *kind_name;   /* if the ops' name says too little */
    const weir_error *error; /* of an input that has failed */
    int64_t rank;
    const void *subject; /* the shared object, if any; breaks ties of rank */
    struct custom *next_claim, *next_owing;
    struct alarm alarm;
    struct mail mail;
    ATOMIC(bool) posted;
    bool alarmed, owing, closes_when_paid;
};

static inline bool port_has(const weir_port *port, unsigned flag) {
    return atomic_get(&port->flags, RELAXED) & flag;
}

static inline void port_set_flags(weir_port *port, unsigned set, unsigned clear) {
    atomic_set(&port->flags, (uint8_t)((atomic_get(&port->flags, RELAXED) | set) & ~clear),
               RELAXED);
}

static inline bool port_is_link(const weir_port *port) { return !(port->kind & PORT_CUSTOM); }

/* Whether something outside the graph can still make the port ready. */
static inline bool port_can_help(const weir_port *port) {
    if (port_is_link(port)) return false;
    return !port->custom->ops->can_help || port->custom->ops->can_help(port->custom);
}

/* Whether a loop over the conditions of a turn goes on to `port`. */
static inline bool port_is_condition(const weir_port *port) {
    return port && !(port->kind & PORT_MEMBER);
}

static inline void port_count(weir_port *port, uint64_t more) {
    if (unlikely(port->kind & PORT_COUNTED)) tally(&port->info->count, more);
}

static inline void port_count_drops(weir_port *out, size_t more) {
    if (out->kind & PORT_COUNTED) atomic_add(&out->info->drops, more, RELAXED);
}

/* How far a link's end may go: see ring.h. */
static inline uint32_t link_bound(const weir_port *port) {
    /* Acquire: pairs with the release in link_publish(), so the items or the room are there. */
    return atomic_get(&port->peer->mark, ACQUIRE) ^ (uint32_t)port->kind << 31;
}

/* Shows the peer what has been put or taken, and returns whether anything has. */
static inline bool link_publish(weir_port *port) {
    weir_window *window = &port->window;
    uint32_t before = atomic_get(&port->mark, RELAXED);
    uint32_t mark = ring_move(before, window->cursor, window->length);
    if (window->cursor == window->length) {
        window->cursor = window->limit = 0;
        port_count(port, 1);
    }
    atomic_set(&port->mark, mark, RELEASE);
    return mark != before;
}

/* Opens the window of a link's end that is published, and returns whether anything is in it. */
static inline bool link_refresh(weir_port *port) {
    weir_window *window = &port->window;
    window->limit = ring_limit(atomic_get(&port->mark, RELAXED), link_bound(port), window->length);
    return window->cursor != window->limit;
}

/* Whether a link's end has an item or room, by what both ends have published. From any thread. */
static inline bool link_is_ready(const weir_port *port) {
    return atomic_get(&port->mark, RELAXED) != link_bound(port);
}

/* ---- group.c ---- */

/* Tells a member's group to look at it. Returns the group if that is news, so it needs a wake. */
weir_port *weir__member_hint(weir_port *port);
/* The same for a member that has ended, which may end its actor while that waits elsewhere. */
void weir__member_ended(weir_port *port);
/* A member's window is about to open. */
void weir__member_open(weir_port *port);
/* A member has been switched. */
void weir__member_switched(weir_port *port, bool on);
/* Settles the members that the turn used. */
void weir__members_settle(weir_actor *actor);
/* Wakes the peers of those that the burst used. */
void weir__members_wake_peers(struct worker *worker, weir_actor *actor);
int weir__member_number(const weir_port *port);
weir_port *weir__member_group(const weir_port *port);
/* The port that stands for what a parked actor waits on: for a group, a member that is on. */
const weir_port *weir__awaited_port(const weir_port *port);

/* ---- link.c ---- */

/* Whether the port can be linked to an end of `type`, which belongs to what is named `other`. If
 * not, that is a construction error. */
bool weir__port_linkable(weir_port *port, const weir_type *type, const char *other,
                         const char *call);

/* ---- port.c ---- */

/* Whether the port exists and can still be changed. */
bool weir__port_building(weir_port *port, const char *call);
/* Adds a bare port. NULL on a construction error. */
weir_port *weir__port_new(weir_actor *actor, unsigned kind, const weir_type *type,
                          const char *call);
/* Gives a port `size` bytes of state that start with a struct custom. NULL on an error. */
void *weir__port_customise(weir_port *port, const struct port_ops *ops, size_t size);
/* Both at once, for a port that carries no items. */
void *weir__custom_new(weir_actor *actor, const struct port_ops *ops, size_t size,
                       const char *call);
/* The state of `port`, if this thread may use it and it is of this kind. If not, it fails. */
void *weir__custom_of(weir_port *port, const struct port_ops *ops, const char *call);
/* Lists the port among its actor's claims. */
void weir__custom_claims(struct custom *custom, int64_t rank);
/* Gives the port an info of its own. NULL on a construction error. */
struct port_info *weir__port_unshare(weir_port *port);
/* Has the actor wait for the port's `flush` before it goes on or ends. */
void weir__port_owe(struct custom *custom);
/* weir_port_wake() by way of the inbox, and so with no callback on this thread. */
void weir__port_post(weir_port *port);

/* How a message names a port: `output "rows"`, `input 2`, `timer`. */
struct port_label {
    char text[96];
};
struct port_label weir__port_label(const weir_port *port);
/* Fails the actor if this thread is in its turn, and otherwise its graph, with a message that
 * names the actor and `port`, if that is not NULL. */
void weir__refuse(const weir_actor *actor, const weir_port *port, weir_status status,
                  const char *format, ...) WEIR_PRINTF(4);

/* ---- window.c ---- */

/* The ending that has reached an input, with its END_ bits, or 0. */
unsigned weir__in_ending(weir_port *in);
/* The outcome for the actor of an input that was cancelled or has failed. */
weir_status weir__in_failure(weir_port *in);
/* Whether an output is cancelled. If so, it drops what is put from now on. */
bool weir__out_dropping(weir_port *out);

#endif
