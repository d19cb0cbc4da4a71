/* The actor, which takes a turn whenever all its ports are ready, and what all ports share. */
#ifndef WEIR_ACTOR_H
#define WEIR_ACTOR_H

#include <weir/graph.h>

WEIR_BEGIN

/* An actor. It never runs beside itself, and each turn sees what the one before wrote. */
typedef struct weir_actor weir_actor;
/* One condition for a turn: a permit, a timer, a group, or any other kind. */
typedef struct weir_port weir_port;
/* A port that is ready when it has an item or has ended. */
typedef struct weir_in weir_in;
/* A port that is ready when it has room or is cancelled. Until it is linked, it is a stream. */
typedef struct weir_out weir_out;

/* One turn. Returns WEIR_OK or WEIR_YIELD to go on, WEIR_DONE or WEIR_STOPPED to end, or a
 * failure. Unless the actor is blocking, it may compute for any time but must not wait. */
typedef weir_status weir_turn_fn(weir_actor *self, void *state);

/* Called once, after the last turn and before the outputs end, with how the actor ended: WEIR_OK,
 * WEIR_STOPPED, WEIR_CANCELLED (with the graph, or because no output is wanted any more), or an
 * error, which is then also the last error. It cannot use the ports. A failure that it returns,
 * other than the outcome itself, always counts, and takes the place of a clean end. WEIR_YIELD says
 * what `finish_only_frees` does, for this call. `self` is NULL if the actor could not be made. */
typedef weir_status weir_finish_fn(weir_actor *self, void *state, weir_status outcome);

/* All but `turn` may be zero. */
typedef struct weir_actor_options {
    const char *name; /* copied. NULL: "actor" */
    weir_turn_fn *turn;
    void *state;
    weir_finish_fn *finish;
    /* Gives it a thread of its own for its turns and its finish, so that they may wait. */
    bool blocking;
    /* It keeps nothing alive: links to it are background, and it is cancelled once all the other
     * actors and the child graphs have ended. If it has no input or output, a stop or an error
     * elsewhere leaves it running until then, and it does not hide a deadlock. */
    bool background;
    /* Says that `finish` commits and undoes nothing, so that an error may still be forgotten after
     * it has been told of it. */
    bool finish_only_frees;
    /* Called at most once, from another thread and before `finish`, when a blocking actor has to
     * end. It must make the present call return and the next one too, for the turn may be just
     * about to make it: write to a pipe that the turn polls, or shut its socket down. weir's own
     * waits need no such help; they return WEIR_CANCELLED. The turn then returns WEIR_OK or
     * WEIR_CANCELLED, and the actor ends for the reason it was interrupted. */
    void (*interrupt)(void *state);
    /* For a blocking source: it gets no thread and no turn while all its items would go to an input
     * that is not wanted yet. If it ends before that, its `finish` must not wait. */
    bool on_demand;
    WEIR_RESERVED;
} weir_actor_options;

/* Adds an actor. Before the start. NULL after a construction error, or on making one. */
WEIR_API weir_actor *weir_actor_new(weir_graph *graph, const char *name, weir_turn_fn *turn,
                                    void *state);

/* The same with options. When it returns NULL, it has already called `finish`. */
WEIR_API weir_actor *weir_actor_new_with(weir_graph *graph, const weir_actor_options *options);

/* The actor's graph, or NULL for NULL. From any thread. */
WEIR_API weir_graph *weir_actor_graph(const weir_actor *actor);

/* The actor's name. From any thread. */
WEIR_API const char *weir_actor_name(const weir_actor *actor);

/* Makes `turn` the function of the turns that follow. In the actor's turn. */
WEIR_API void weir_actor_become(weir_actor *self, weir_turn_fn *turn);

/* The same, and switches on the ports that follow `turn`, of which there may be none, and off all
 * the actor's others that are not members of a group: so a state machine names its next state and
 * what that waits for. In the actor's turn, or before the start. */
#define weir_actor_await(self, ...) weir_actor_await_list(self, __VA_ARGS__, (weir_port *)0)

/* The call behind that macro. Its list of inputs, outputs and ports ends with NULL. */
WEIR_API void weir_actor_await_list(weir_actor *self, weir_turn_fn *turn, ...);

/* Whether the actor will end after this turn whatever it returns, so that a long turn can give up.
 * In the actor's turn. */
WEIR_API bool weir_actor_interrupted(const weir_actor *self);

/* How many of `wanted` steps a turn that loops should make before it returns: at least one if any
 * is wanted, and as many as have been taking a few microseconds together. This keeps cheap steps
 * cheap and lets the result of a slow one move on at once. In the actor's turn, once. */
WEIR_API size_t weir_actor_budget(weir_actor *self, size_t wanted);

/* Adds a port that is ready once the graph is stopping. A source that has one is not ended by the
 * stop: it hands on what it holds and returns WEIR_STOPPED. Put it in a group; alone, it keeps the
 * graph open until the stop. Before the start. */
WEIR_API weir_port *weir_stop_port_new(weir_actor *actor);

/* For a source that its own graph feeds, by a way that is no link or queue. The port is then ready
 * only once the stopping graph has nothing left to work on. Before the start. */
WEIR_API void weir_stop_port_set_late(weir_port *stop);

/* Switches a port on or off. One that is off is no condition for a turn, and promises nothing to
 * it; the try_ calls still work on it. In its actor's turn, or before the start. */
WEIR_API void weir_port_switch(weir_port *port, bool on);

/* Gives a port a name, copied, for errors and reports. Before the start. */
WEIR_API void weir_port_set_name(weir_port *port, const char *name);

/* Marks an input or output, and with it the whole link, as keeping nothing alive: a feedback edge
 * or a tap. Such an output does not count when asking whether all an actor's outputs are
 * cancelled, nor such an input when asking whether it is a source. Before the start. */
WEIR_API void weir_port_set_background(weir_port *port);

/* The port's actor, or NULL for NULL. From any thread. */
WEIR_API weir_actor *weir_port_actor(const weir_port *port);

WEIR_END

#ifdef __cplusplus
/* In C++, converts the three kinds of handle for WEIR_PORT(). */
inline weir_port *weir_port_cast(weir_port *port) { return port; }
inline weir_port *weir_port_cast(weir_in *in) { return reinterpret_cast<weir_port *>(in); }
inline weir_port *weir_port_cast(weir_out *out) { return reinterpret_cast<weir_port *>(out); }
/* An input, an output or a port, as a port. The calls above apply it to their argument. */
#define WEIR_PORT(port) weir_port_cast(port)
#else
#define WEIR_PORT(port)                                                                            \
    ((weir_port *)_Generic((port), weir_in * : (port), weir_out * : (port), weir_port * : (port)))
#endif

#define weir_port_switch(port, on) weir_port_switch(WEIR_PORT(port), on)
#define weir_port_set_name(port, name) weir_port_set_name(WEIR_PORT(port), name)
#define weir_port_set_background(port) weir_port_set_background(WEIR_PORT(port))
#define weir_port_actor(port) weir_port_actor(WEIR_PORT(port))

#endif
