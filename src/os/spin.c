/* When to spin.
 *
 * A thread owes the CPU time that it spins away, and is paid for each sleep that this saves. It
 * spins only while its debt is small, so waits that are mostly long cost next to nothing. A little
 * is forgiven at each wait, so that it finds out when they have become short again.
 *
 * It spins by yielding, since the thread that it waits for may want this very CPU. But a yield to a
 * thread that computes loses a whole time slice. So after one long yield it takes the machine to be
 * crowded, and for a hundred times as long spins without yielding. That pays only while the other
 * thread is on another core, so one that was last woken from its own does not spin at all. */
#include "os/spin.h"

#define LONGEST_SPIN (50 * WEIR_US) /* time for a sleeping thread to wake and answer */
#define SLEEP_COST (10 * WEIR_US)
#define YIELD_COST WEIR_US /* the rest of a yield's time is another thread's */
#define FORGIVEN 250
#define LONG_YIELD (500 * WEIR_US)

struct spin weir__spin_begin(void) {
    struct local *local = this_thread();
    if (local->shares_cpu && weir__coarse_clock() < local->crowded_until) return (struct spin){0};
    local->spin_debt = MAX(local->spin_debt - FORGIVEN, 0);
    weir_time now = local->spin_debt <= LONGEST_SPIN ? weir__clock() : 0;
    return (struct spin){now, now};
}

bool weir__spin_again(struct spin *spin, weir_time keep_cpu) {
    struct local *local = this_thread();
    weir_time before = spin->now;
    if (!spin->began || before - spin->began >= LONGEST_SPIN) return false;
    bool yields = before - spin->began >= keep_cpu && before >= local->crowded_until;
    if (yields) weir__yield();
    spin->now = weir__clock();
    weir_time took = spin->now - before;
    local->spin_debt += MIN(took, YIELD_COST);
    if (yields && took >= LONG_YIELD)
        local->crowded_until = spin->now + MIN(100 * took, WEIR_SECOND);
    return true;
}

void weir__spin_succeeded(void) { this_thread()->spin_debt -= SLEEP_COST; }

bool weir__spin_wait(struct event *event, weir_time deadline) {
    struct spin spin = weir__spin_begin();
    while (spin.now < deadline && weir__spin_again(&spin, 0))
        if (weir__event_poll(event)) {
            weir__spin_succeeded();
            return true;
        }
    return weir__event_wait(event, deadline);
}
