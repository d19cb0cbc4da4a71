/* 64 actors share 4 permits, and each yields once while it holds one. */
#include "bench.h"

enum { USERS = 64, PERMITS = 4 };

typedef struct {
    weir_semaphore *semaphore;
    weir_port *permit;
    u64 done, rounds;
    bool holding;
} user;

static weir_status use(weir_actor *self, void *state) {
    (void)self;
    user *u = state;
    if (u->done == u->rounds) return WEIR_DONE;
    weir_port_switch(u->permit, u->holding);
    u->holding = !u->holding;
    if (u->holding) {
        weir_permit_take(u->permit);
        return WEIR_YIELD;
    }
    u->done++;
    return weir_semaphore_release(u->semaphore, 1);
}

static u64 semaphore(u64 n) {
    user users[USERS];
    weir_semaphore *permits = weir_semaphore_new(PERMITS, NULL);
    weir_graph *graph = weir_graph_new(NULL);
    for (user *u = users; u < users + USERS; u++) {
        *u = (user){.semaphore = permits, .rounds = n / USERS};
        u->permit = weir_permit_new(weir_actor_new(graph, "user", use, u), permits, 1);
    }
    run_and_free(graph);
    weir_semaphore_free(permits);
    u64 done = 0;
    for (const user *u = users; u < users + USERS; u++) done += u->done;
    return done;
}
WORKLOAD("semaphore", semaphore, 6400000)
