/* One pipeline, count -> factor -> print, in four steps from three threads to three actors.
 * docs/from-threads.md is the guide. */
#include "from_threads.h"
#include "arguments.h"

#include <pthread.h>

static const char usage[] =
    "usage: weir-from-threads [STEP [LAST]]\n"
    "Prints the prime factors of the numbers up to LAST (20), with three threads at STEP 1 (the\n"
    "default) and one more of them made an actor at each step up to 4.\n";

static void check(weir_status status) {
    if (status == WEIR_OK) return;
    fprintf(stderr, "weir-from-threads: %s\n", weir_last_error()->message);
    exit(1);
}

static pthread_t start(void *(*function)(void *), thread_stage *stage) {
    pthread_t thread;
    int error = pthread_create(&thread, NULL, function, stage);
    if (error) check(weir_fail_errno(error, "start a thread"));
    return thread;
}

/* Runs a graph and frees it. A failure is left in the last error. */
static weir_status run(weir_graph *g) {
    weir_status status = weir_graph_run(g);
    weir_graph_free(g);
    return status;
}

static weir_status three_threads(long last) {
    thread_stage count = {.last = last}, factor = {0}, print = {0};
    check(weir_queue_new(&count.to, &factor.from, WEIR_TYPE(long), 64, NULL));
    check(weir_queue_new(&factor.to, &print.from, WEIR_TYPE(factors), 64, NULL));

    pthread_t threads[] = {start(count_thread, &count), start(factor_thread, &factor),
                           start(print_thread, &print)};
    for (int i = 0; i < 3; i++) pthread_join(threads[i], NULL);
    return print.error.status ? weir_fail_with(&print.error) : WEIR_OK;
}

static weir_status one_actor(long last) {
    thread_stage count = {.last = last}, print = {0};
    weir_receiver *numbers;
    weir_sender *results;
    check(weir_queue_new(&count.to, &numbers, WEIR_TYPE(long), 64, NULL));
    check(weir_queue_new(&results, &print.from, WEIR_TYPE(factors), 64, NULL));

    actor_stage factor = {0};
    weir_graph *g = weir_graph_new(NULL);
    add_factorer(g, &factor);
    weir_link_receiver(numbers, factor.in);
    weir_link_sender(factor.out, results);

    pthread_t threads[] = {start(count_thread, &count), start(print_thread, &print)};
    weir_status status = run(g);
    for (int i = 0; i < 2; i++) pthread_join(threads[i], NULL);
    return print.error.status ? weir_fail_with(&print.error) : status;
}

static weir_status two_actors(long last) {
    thread_stage count = {.last = last};
    weir_receiver *numbers;
    check(weir_queue_new(&count.to, &numbers, WEIR_TYPE(long), 64, NULL));

    actor_stage factor = {0}, print = {0};
    weir_graph *g = weir_graph_new(NULL);
    add_factorer(g, &factor);
    add_printer(g, &print);
    weir_link_receiver(numbers, factor.in);
    weir_link(factor.out, print.in, 64);

    pthread_t thread = start(count_thread, &count);
    weir_status status = run(g);
    pthread_join(thread, NULL);
    return status;
}

static weir_status three_actors(long last) {
    actor_stage count = {.last = last}, factor = {0}, print = {0};
    weir_graph *g = weir_graph_new(NULL);
    add_counter(g, &count);
    add_factorer(g, &factor);
    add_printer(g, &print);
    weir_link(count.out, factor.in, 64);
    weir_link(factor.out, print.in, 64);
    return run(g);
}

int main(int argc, char **argv) {
    long step = 1;
    long last = 20;
    read_arguments(argc, argv, usage, (argument[]){{&step, 1, 4}, {&last, 0, 1000000000}, {0}});
    weir_status (*const steps[])(long) = {three_threads, one_actor, two_actors, three_actors};
    check(steps[step - 1](last));
    if (fflush(stdout) != 0) check(weir_fail_errno(errno, "write"));
    return 0;
}
