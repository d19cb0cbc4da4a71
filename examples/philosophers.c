/* Dining philosophers, of whom every other one is a thread and the rest are actors. Each fork is a
 * semaphore of one permit, which both kinds wait for in the same line. */
#include "arguments.h"

#include <pthread.h>
#include <weir/weir.h>

static const char usage[] = "usage: weir-philosophers [SEATS [MEALS]]\n"
                            "Has SEATS (5) philosophers eat MEALS (1000) times each.\n";

enum { MOST_SEATS = 100 };

typedef struct table_fork {
    weir_semaphore *free;
    long uses; /* guarded by `free` */
} table_fork;

typedef struct philosopher {
    table_fork *left, *right;
    long meals, appetite;
    pthread_t thread;
} philosopher;

static void eat(philosopher *p) {
    p->left->uses++;
    p->right->uses++;
    p->meals++;
}

/* The turn runs while its two ports hold the forks. It does not take the permits, so they go back
 * when it returns. Actors claim from semaphores in the order in which those were made. */
static weir_status dine_as_actor(weir_actor *self, void *state) {
    philosopher *p = state;
    eat(p);
    return p->meals == p->appetite ? WEIR_DONE : WEIR_YIELD;
}

/* A thread has to keep to that order itself. */
static void *dine_as_thread(void *state) {
    philosopher *p = state;
    weir_semaphore *first = (p->left < p->right ? p->left : p->right)->free;
    weir_semaphore *second = (p->left < p->right ? p->right : p->left)->free;
    while (p->meals < p->appetite) {
        if (weir_semaphore_acquire(first, 1, WEIR_NEVER) != WEIR_OK) break;
        if (weir_semaphore_acquire(second, 1, WEIR_NEVER) != WEIR_OK) break;
        eat(p);
        weir_semaphore_release(second, 1);
        weir_semaphore_release(first, 1);
    }
    return NULL;
}

static int fail(const char *cause) {
    fprintf(stderr, "weir-philosophers: %s\n", cause);
    return 1;
}

int main(int argc, char **argv) {
    long seats = 5;
    long meals = 1000;
    read_arguments(argc, argv, usage,
                   (argument[]){{&seats, 2, MOST_SEATS}, {&meals, 1, 1000000000}, {0}});

    static table_fork forks[MOST_SEATS];
    static philosopher table[MOST_SEATS];
    for (long i = 0; i < seats; i++) {
        forks[i].free =
            weir_semaphore_new(1, &(weir_semaphore_options){.name = "fork", .limit = 1});
        if (!forks[i].free) return fail(weir_last_error()->message);
        table[i] =
            (philosopher){.left = &forks[i], .right = &forks[(i + 1) % seats], .appetite = meals};
    }

    for (long i = 1; i < seats; i += 2) {
        int error = pthread_create(&table[i].thread, NULL, dine_as_thread, &table[i]);
        if (error) return fail(strerror(error));
    }
    weir_graph *g = weir_graph_new(NULL);
    for (long i = 0; i < seats; i += 2) {
        weir_actor *actor = weir_actor_new(g, "philosopher", dine_as_actor, &table[i]);
        weir_permit_new(actor, table[i].left->free, 1);
        weir_permit_new(actor, table[i].right->free, 1);
    }
    if (weir_graph_run(g) != WEIR_OK) return fail(weir_graph_message(g));
    weir_graph_free(g);
    for (long i = 1; i < seats; i += 2) pthread_join(table[i].thread, NULL);

    for (long i = 0; i < seats; i++) {
        printf("%s %ld ate %ld times; fork %ld was used %ld times\n", i % 2 ? "thread" : "actor", i,
               table[i].meals, i, forks[i].uses);
        weir_semaphore_free(forks[i].free);
    }
    return 0;
}
