/* Spinning before a sleep, for only as long as this thread's recent waits say that it pays. */
#ifndef WEIR_OS_SPIN_H
#define WEIR_OS_SPIN_H

#include "os/os.h"

/* A sleep and a wake-up cost about this much between them. */
#define SPIN_LIMIT (50 * WEIR_US)

struct spin {
    weir_time began, now;
};

static inline struct spin spin_begin(void) {
    weir_time now = weir__clock();
    return (struct spin){now, now};
}

/* Lets a moment pass and returns true, or returns false if it is time to sleep. It yields, since
 * the thread that it waits for may want this very CPU. */
static inline bool spin_again(struct spin *spin) {
    if (spin->now - spin->began >= this_thread()->patience) return false;
    weir__yield();
    spin->now = weir__clock();
    return true;
}

/* Learns from a wait that has ended, whether or not it slept. */
static inline void spin_end(const struct spin *spin) {
    weir_time *patience = &this_thread()->patience;
    *patience = weir__clock() - spin->began < 3 * SPIN_LIMIT ? SPIN_LIMIT : *patience / 4;
}

/* weir__event_wait(), spinning first. */
static inline bool spin_wait(struct spin *spin, struct event *event, weir_time deadline) {
    while (spin->now < deadline && spin_again(spin))
        if (weir__event_poll(event)) return true;
    return weir__event_wait(event, deadline);
}

#endif
