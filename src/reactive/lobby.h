/* What a publisher's actor shares with the threads that subscribe, request and cancel. Those only
 * leave word here; the actor acts on it, so signals are serial and never nest (1.3, 3.3). */
#ifndef WEIR_REACTIVE_LOBBY_H
#define WEIR_REACTIVE_LOBBY_H

#include <pthread.h>
#include <stdatomic.h>
#include <weir/port.h>
#include <weir/reactive.h>

typedef struct weir__lobby weir__lobby;

/* A subscriber, and the context of its subscription. */
typedef struct weir__guest {
    weir__lobby *lobby;
    atomic_size_t handles;
    _Atomic int64_t requested; /* in all, saturating */
    atomic_bool leaving;       /* it has cancelled, or broken rule 3.9 */
    atomic_bool cancelled;

    /* The rest belongs to the thread that subscribes, and then to the actor. */
    struct weir__guest *next;
    weir_subscriber subscriber;
    weir_status greeting;  /* what `on_subscribe` returned */
    int64_t sent, granted; /* `granted` is an earlier value of `requested` */
    uint64_t position;     /* of the first item that it has not had */
} weir__guest;

/* Guests in order. All zero is empty. */
typedef struct weir__guests {
    weir__guest *first, *last;
    size_t count;
} weir__guests;

/* It is the first member of a publisher's state, and lives in the graph's memory. Each guest and
 * the publisher's handle hold a handle to the graph. */
struct weir__lobby {
    weir_port *port;
    weir_graph *graph;
    weir_allocator allocator;
    atomic_bool news;    /* the port is ready */
    atomic_bool knocked; /* `waiting` or `released` has changed since the actor last looked */

    pthread_mutex_t lock; /* for the rest */
    weir__guests waiting;
    bool released, closed;
    weir_error ending; /* WEIR_OK, WEIR_STOPPED or an error, constant once `closed` is set */
};

/* Returns `size` zeroed bytes of `graph` that start with a lobby, or NULL after a construction
 * error or on making one. */
void *weir__lobby_new(weir_graph *graph, size_t size);

/* Adds the port that is ready when there is news. */
weir_port *weir__lobby_attach(weir__lobby *lobby, weir_actor *actor);

/* The publisher's handle, or the null one after a construction error. */
weir_publisher weir__lobby_open(weir__lobby *lobby, const weir_publisher_ops *ops);

/* The publisher's `release`. */
void weir__lobby_release(void *lobby);

/* The publisher's `subscribe`, which calls `on_subscribe` too if `greet` is set. */
weir_status weir__lobby_enter(weir__lobby *lobby, weir_subscriber subscriber, bool greet);

/* Has the actor take another turn. From any thread. */
void weir__lobby_notify(weir__lobby *lobby);

/* Starts a turn: takes the news, and moves those who wait to `guests`. Returns true in the turn
 * that learns that no more can come. */
bool weir__lobby_admit(weir__lobby *lobby, weir__guests *guests);

/* Makes the ending an error that stands for `outcome`, with which the actor ends before the stream
 * has. In its finish. */
void weir__lobby_set_ending(weir__lobby *lobby, weir_status outcome);

/* Moves those who wait to `guests`, and answers all who come later with the ending, which the
 * actor has set. */
void weir__lobby_close(weir__lobby *lobby, weir__guests *guests);

/* Appends `guest`. */
void weir__guests_push(weir__guests *guests, weir__guest *guest);

/* Removes the first guest and returns it, or NULL. */
weir__guest *weir__guests_pop(weir__guests *guests);

/* Sends a greeted guest its terminal signal, unless it has cancelled, and lets go of it. `ending`
 * is WEIR_OK, WEIR_STOPPED or an error that lives as long as the graph. */
void weir__guest_dismiss(weir__guest *guest, const weir_error *ending);

/* Lets go of a guest that was never greeted, and returns its subscriber. */
weir_subscriber weir__guest_transfer(weir__guest *guest);

/* Reactive Streams has no signal for a stream that was stopped. If the subscriber is one of weir's
 * own, this ends its stream as stopped and returns true. */
bool weir__subscriber_stop(weir_subscriber subscriber);

/* Gives a subscriber an inert subscription and `error`, which lives as long as `graph`, and
 * releases it. `graph` may be NULL. */
void weir__subscriber_reject(weir_subscriber subscriber, const weir_error *error,
                             weir_graph *graph);

#endif
