/* The model machine.
 *
 * Relacy switches the threads, keeps their vector clocks, and decides which store each atomic load
 * sees. The library is compiled as C: its atomics come here through model_atomic.h, and its plain
 * loads and stores through model_hooks.c. Time is virtual, and each schedule has its own pace and
 * its own rate of preemption. */
#include "model.h"

#include <cinttypes>
#include <csignal>
#include <cstdarg>
#include <cstdio>
#include <cstring>
#include <unistd.h>

#include <relacy/relacy.hpp>
#undef new

namespace {

constexpr int THREADS = MODEL_THREADS;
constexpr unsigned MOST_STEPS = 400000, TRACED = 1 << 12, SHOWN = 40;

rl::thread_info_base &clocks() { return *rl::ctx().threadx_; }

/* ---- The schedule ---- */

enum class Sleep { awake, ordinary, until_idle };

struct Thread {
    void *(*body)(void *);
    void *argument;
    bool taken;
    Sleep sleep;
    const void *address;
    weir_time deadline;
    rl::timestamp_t baton[THREADS]; /* the clock that its start, and then its end, hands over */
};

struct Step {
    const void *code, *object;
    uint64_t value;
    weir_time time;
    int thread;
    const char *what;
};

struct Schedule {
    uint64_t number, random;
    unsigned switch_odds, stall_odds, steps;
    weir_time now, tick, next_deadline;
    bool punctual, over;
    Thread threads[THREADS];
} schedule;

Step trace[TRACED];
unsigned traced;

void record(const void *code, const volatile void *object, const char *what, uint64_t value) {
    trace[traced++ % TRACED] = {
        code, const_cast<const void *>(object), value, schedule.now, model_self(), what};
}

void rouse(int number) {
    schedule.threads[number].sleep = Sleep::awake;
    if (number != model_self()) rl::ctx().unpark_thread(number, false, RL_INFO);
}

/* Wakes those whose time has come, and returns whether any thread can run. */
bool rouse_due() {
    bool runnable = false;
    schedule.next_deadline = WEIR_NEVER;
    for (int i = 0; i < THREADS; i++) {
        const Thread &thread = schedule.threads[i];
        if (thread.sleep != Sleep::awake && thread.deadline <= schedule.now) rouse(i);
        if (thread.sleep == Sleep::awake) {
            runnable = true;
        } else {
            schedule.next_deadline = std::min(schedule.next_deadline, thread.deadline);
        }
    }
    return runnable;
}

void pass(weir_time time) {
    if (++schedule.steps > MOST_STEPS) model_fail("the threads go on without end");
    schedule.now += time;
    if (schedule.now >= schedule.next_deadline) rouse_due();
}

void fall_asleep(Sleep sleep, const void *address, weir_time deadline) {
    Thread &self = schedule.threads[model_self()];
    self.sleep = sleep;
    self.address = address;
    self.deadline = deadline;
    while (!rouse_due()) {
        if (schedule.next_deadline != WEIR_NEVER) {
            schedule.now = schedule.next_deadline;
        } else if (schedule.threads[0].sleep == Sleep::until_idle) {
            rouse(0);
        } else {
            model_fail("every thread sleeps for ever");
        }
    }
    if (self.sleep != Sleep::awake) rl::ctx().park_current_thread(false, false, false, RL_INFO);
}

/* Before an atomic operation: another thread may run now, for a step or for milliseconds. */
void preempt() {
    pass(schedule.tick);
    if (schedule.stall_odds && !model_choose(schedule.stall_odds)) {
        /* Relacy would take the pause for a yield, after which it shows newer values. */
        rl::timestamp_t last_yield = clocks().last_yield_;
        fall_asleep(Sleep::ordinary, nullptr, schedule.now + (WEIR_US << model_choose(12)));
        clocks().last_yield_ = last_yield;
    } else if (!model_choose(schedule.switch_odds)) {
        rl::ctx().sched();
    }
}

void hand_over(rl::timestamp_t *baton) {
    clocks().own_acq_rel_order_++;
    std::copy_n(clocks().acq_rel_order_, THREADS, baton);
}

void take_over(const rl::timestamp_t *baton) {
    for (int i = 0; i < THREADS; i++)
        clocks().acq_rel_order_[i] = std::max(clocks().acq_rel_order_[i], baton[i]);
}

/* ---- What is known of each byte ---- */

struct Atomic {
    rl::atomic_data_impl<THREADS> history;
    uint64_t values[rl::atomic_history_size], latest;
    size_t size;
};

struct Accesses {
    const void *writing_code, *reading_code;
    int writer;
    uint32_t written, read[THREADS]; /* on the clock of each thread */
};

/* Eight bytes. Until they are used apart, the first stands for all. */
struct Word {
    uintptr_t address;
    unsigned bucket;
    bool split;
    Atomic *atomics[8];
    Accesses bytes[8];
};

enum class Grain : uint8_t { unused, first, rest, freed };
constexpr size_t WORDS = 1 << 15, ATOMICS = 1 << 13, GRAIN = 16, GRAINS = 1 << 16;

Word words[WORDS], *buckets[2 * WORDS];
Atomic atomics[ATOMICS];
alignas(4096) unsigned char heap[GRAINS * GRAIN];
Grain grains[GRAINS];
size_t words_used, atomics_used, grains_used, blocks;

Word &word_at(uintptr_t address) {
    unsigned bucket = (address * UINT64_C(0x9e3779b97f4a7c15) >> 40) % (2 * WORDS);
    for (; buckets[bucket]; bucket = (bucket + 1) % (2 * WORDS))
        if (buckets[bucket]->address == address) return *buckets[bucket];
    if (words_used == WORDS) model_fail("the scenario uses more memory than the model has");
    Word &word = words[words_used++];
    memset(&word, 0, offsetof(Word, bytes) + sizeof(Accesses));
    word.address = address;
    word.bucket = bucket;
    return *(buckets[bucket] = &word);
}

[[noreturn]] void race(uintptr_t address, int thread, const void *earlier, const void *later) {
    record(earlier, reinterpret_cast<void *>(address), "(the earlier access)", 0);
    trace[(traced - 1) % TRACED].thread = thread;
    record(later, reinterpret_cast<void *>(address), "(the later access)", 0);
    model_fail("a data race");
}

void access(Accesses &byte, uintptr_t address, bool writes, uint32_t stamp, const void *code) {
    const rl::timestamp_t *seen = clocks().acq_rel_order_;
    int self = model_self();
    if (byte.writer != self && byte.written > seen[byte.writer])
        race(address, byte.writer, byte.writing_code, code);
    if (!writes) {
        byte.read[self] = stamp;
        byte.reading_code = code;
        return;
    }
    for (int i = 0; i < THREADS; i++)
        if (i != self && byte.read[i] > seen[i]) race(address, i, byte.reading_code, code);
    byte.writer = self;
    byte.written = stamp;
    byte.writing_code = code;
}

/* An atomic operation counts as a read here, for it races with plain writes and with free(). */
void touch(const volatile void *object, size_t size, bool writes, const void *code,
           bool atomic = false) {
    if (!rl::is_ctx() || !size) return;
    uintptr_t address = reinterpret_cast<uintptr_t>(object), end = address + size;
    size_t grain = (address - reinterpret_cast<uintptr_t>(heap)) / GRAIN;
    if (grain < GRAINS && (grains[grain] == Grain::freed || grains[grain] == Grain::unused)) {
        record(code, object, "(the access)", 0);
        model_fail("memory is used after it was freed, or outside its block");
    }
    uint32_t stamp = clocks().own_acq_rel_order_ + !atomic;
    for (; address < end; address = (address | 7) + 1) {
        Word &word = word_at(address & ~uintptr_t{7});
        size_t from = address & 7, to = std::min<size_t>(end - word.address, 8);
        if (writes) std::fill(word.atomics + from, word.atomics + to, nullptr);
        if (!word.split && to - from < 8) {
            std::fill_n(word.bytes + 1, 7, word.bytes[0]);
            word.split = true;
        }
        for (size_t i = from; i < (word.split ? to : 1); i++)
            access(word.bytes[i], word.address + i, writes, stamp, code);
    }
}

uint64_t read_bytes(const void *object, size_t size) {
    uint64_t value = 0;
    memcpy(&value, object, size);
    return value;
}

/* Memory becomes an atomic when it is first used as one, with the value that it has then. */
Atomic &atomic_at(void *object, size_t size) {
    uintptr_t address = reinterpret_cast<uintptr_t>(object);
    Atomic *&atomic = word_at(address & ~uintptr_t{7}).atomics[address & 7];
    uint64_t value = read_bytes(object, size);
    if (atomic && atomic->size == size && atomic->latest == value) return *atomic;
    if (atomics_used == ATOMICS) model_fail("the scenario uses more atomics than the model has");
    atomic = new (&atomics[atomics_used++]) Atomic;
    unsigned index = clocks().atomic_init(&atomic->history);
    std::fill_n(atomic->history.history_[index].first_seen_order_, THREADS, ~rl::timestamp_t{0});
    atomic->values[index] = atomic->latest = value;
    atomic->size = size;
    return *atomic;
}

unsigned load(rl::atomic_data *data, int order) {
    if (order == __ATOMIC_SEQ_CST) return clocks().atomic_load_seq_cst(data);
    if (order == __ATOMIC_ACQUIRE) return clocks().atomic_load_acquire(data);
    return clocks().atomic_load_relaxed(data);
}

unsigned load_latest(rl::atomic_data *data, int order) {
    if (order == __ATOMIC_RELAXED || order == __ATOMIC_RELEASE)
        return clocks().atomic_load_relaxed_rmw(data);
    return clocks().atomic_load_acquire_rmw(data);
}

unsigned store(rl::atomic_data *data, int order) {
    if (order == __ATOMIC_SEQ_CST) return clocks().atomic_store_seq_cst(data);
    if (order == __ATOMIC_RELEASE) return clocks().atomic_store_release(data);
    return clocks().atomic_store_relaxed(data);
}

unsigned update(rl::atomic_data *data, int order) {
    bool aba;
    switch (order) {
    case __ATOMIC_SEQ_CST: return clocks().atomic_rmw_seq_cst(data, aba);
    case __ATOMIC_ACQ_REL: return clocks().atomic_rmw_acq_rel(data, aba);
    case __ATOMIC_RELEASE: return clocks().atomic_rmw_release(data, aba);
    case __ATOMIC_ACQUIRE: return clocks().atomic_rmw_acquire(data, aba);
    default: return clocks().atomic_rmw_relaxed(data, aba);
    }
}

uint64_t apply(model_operation operation, uint64_t value, uint64_t operand) {
    switch (operation) {
    case MODEL_ADD: return value + operand;
    case MODEL_SUB: return value - operand;
    case MODEL_OR: return value | operand;
    case MODEL_AND: return value & operand;
    default: return operand;
    }
}

/* ---- One run ---- */

void (*scenario)();

struct Run : rl::test_suite<Run, THREADS> {
    void before() {
        static constexpr unsigned switch_odds[] = {1, 3, 10, 50}, stall_odds[] = {0, 10, 60, 400};
        static constexpr weir_time ticks[] = {10, 100, 1000};
        uint64_t number = schedule.number + 1;
        schedule = {};
        schedule.number = schedule.random = number;
        schedule.switch_odds = switch_odds[model_choose(4)];
        schedule.punctual = !model_choose(10);
        schedule.stall_odds = stall_odds[schedule.punctual ? 0 : model_choose(4)];
        schedule.tick = ticks[model_choose(schedule.punctual ? 2 : 3)];
        schedule.now = WEIR_SECOND;
        while (words_used) buckets[words[--words_used].bucket] = nullptr;
        std::fill_n(grains, grains_used, Grain::unused);
        atomics_used = grains_used = blocks = traced = 0;
    }

    void thread(unsigned number) {
        if (number) return serve(schedule.threads[number]);
        scenario();
        if (blocks) model_fail("%zu blocks were never freed", blocks);
        schedule.over = true;
        for (Thread &other : schedule.threads) {
            if (other.taken) model_fail("a thread was never joined");
            model_wake(&other.body);
        }
    }

    static void serve(Thread &self) {
        while (!schedule.over) {
            if (!self.body) {
                fall_asleep(Sleep::ordinary, &self.body, WEIR_NEVER);
                continue;
            }
            take_over(self.baton);
            self.body(self.argument);
            hand_over(self.baton);
            self.body = nullptr;
            model_wake(&self.taken);
        }
    }
};

/* Prints the latest steps, with the places in the source that addr2line finds for them. */
void print_trace() {
    const char *setting = getenv("WEIR_VERIFY_TRACE");
    unsigned shown = setting ? strtoul(setting, nullptr, 10) : SHOWN;
    unsigned first = traced - std::min({traced, shown, TRACED});
    static char command[TRACED * 20 + 100];
    int length = sprintf(command, "addr2line -sfp -e /proc/%d/exe 0", getpid());
    for (unsigned i = first; i < traced; i++)
        length += sprintf(command + length, " %" PRIxPTR,
                          reinterpret_cast<uintptr_t>(trace[i % TRACED].code) - 1);
    FILE *places = popen(command, "r");
    char place[256];
    for (unsigned i = first - 1; i != traced; i++) {
        if (!places || !fgets(place, sizeof place, places)) strcpy(place, "\n");
        const Step &step = trace[i % TRACED];
        if (i + 1 != first)
            fprintf(stderr, "%9" PRId64 " ns  thread %d  %p %s %" PRIx64 "  %s",
                    step.time - WEIR_SECOND, step.thread, step.object, step.what, step.value,
                    place);
    }
    if (places) pclose(places);
}

} // namespace

void model_explore(void (*body)(), uint64_t first, uint64_t count) {
    std::ostream nowhere(nullptr);
    rl::test_params parameters;
    parameters.output_stream = parameters.progress_stream = &nowhere;
    parameters.initial_state = (std::to_string(first) + " ").c_str();
    parameters.iteration_count = first + count - 1;
    parameters.execution_depth_limit = ~0U;
    scenario = body;
    signal(SIGSEGV, [](int) { model_fail("a bad address is used"); });
    schedule.number = first - 1;
    if (!rl::simulate<Run>(parameters)) model_fail("Relacy gave up");
}

void model_fail(const char *format, ...) {
    print_trace();
    va_list arguments;
    va_start(arguments, format);
    fputs("FAILED: ", stderr);
    vfprintf(stderr, format, arguments);
    fputs("\n", stderr);
    va_end(arguments);
    model_blame(schedule.number);
    _Exit(EXIT_FAILURE);
}

unsigned model_choose(unsigned bound) {
    uint64_t x = schedule.random = schedule.random * 6364136223846793005U + 1442695040888963407U;
    return ((x ^ x >> 32) * UINT64_C(0x9e3779b97f4a7c15) >> 32) * bound >> 32;
}

bool model_is_punctual() { return schedule.punctual; }

int model_self() { return clocks().index_; }

int model_start(void *(*body)(void *), void *argument) {
    for (int i = 1; i < THREADS; i++) {
        Thread &thread = schedule.threads[i];
        if (thread.taken) continue;
        thread.taken = true;
        thread.body = body;
        thread.argument = argument;
        hand_over(thread.baton);
        model_wake(&thread.body);
        return i;
    }
    model_fail("the scenario uses more threads than the model has");
}

void model_join(int number) {
    Thread &thread = schedule.threads[number];
    while (thread.body) model_sleep(&thread.taken, WEIR_NEVER);
    take_over(thread.baton);
    thread.taken = false;
}

weir_time model_now() {
    pass(schedule.tick);
    return schedule.now;
}

void model_yield(weir_time time) {
    pass(time);
    rl::yield(1, RL_INFO);
}

void model_sleep(const void *address, weir_time deadline) {
    record(__builtin_return_address(0), address, "sleeps", deadline != WEIR_NEVER);
    fall_asleep(Sleep::ordinary, address, deadline);
}

void model_wake(const void *address) {
    for (int i = 0; i < THREADS; i++)
        if (schedule.threads[i].sleep != Sleep::awake && schedule.threads[i].address == address)
            rouse(i);
}

void model_await_idle() { fall_asleep(Sleep::until_idle, nullptr, WEIR_NEVER); }

uint64_t model_atomic(model_operation operation, const volatile void *place, size_t size,
                      uint64_t operand, void *expected, int order) {
    static const char *const names[] = {"get", "set", "swap", "add", "sub", "or", "and", "cas"};
    void *object = const_cast<void *>(place);
    const void *code = __builtin_return_address(0);
    preempt();
    Atomic &atomic = atomic_at(object, size);
    uint64_t result = atomic.latest;
    if (operation == MODEL_GET) {
        result = atomic.values[(schedule.punctual ? load_latest : load)(&atomic.history, order)];
        record(code, object, result == atomic.latest ? "get" : "get STALE", result);
    } else if (operation == MODEL_CAS && read_bytes(expected, size) != atomic.latest) {
        load_latest(&atomic.history, order);
        memcpy(expected, object, size);
        record(code, object, "cas fails", atomic.latest);
        result = false;
    } else {
        uint64_t value = apply(operation, atomic.latest, operand);
        memcpy(object, &value, size);
        unsigned index = (operation == MODEL_SET ? store : update)(&atomic.history, order);
        atomic.values[index] = atomic.latest = read_bytes(object, size);
        record(code, object, names[operation], atomic.latest);
        if (operation == MODEL_CAS) result = true;
    }
    touch(object, size, false, code, true);
    return result;
}

void model_heavy_fence() {
    preempt();
    record(__builtin_return_address(0), nullptr, "heavy fence", 0);
    /* Relacy sets every clock to the latest, which has to cover plain accesses that are newer. */
    rl::ctx().rl_global_fence();
    clocks().own_acq_rel_order_++;
    rl::ctx().rl_global_fence();
}

void *model_allocate(size_t size, size_t align) {
    size_t step = std::max(align / GRAIN, size_t{1}), count = (size + GRAIN - 1) / GRAIN;
    size_t first = (grains_used / step + 1) * step; /* with a gap, to catch an overrun */
    grains_used = first + std::max(count, size_t{1});
    if (grains_used >= GRAINS) model_fail("the scenario uses more memory than the model has");
    std::fill(grains + first, grains + grains_used, Grain::rest);
    grains[first] = Grain::first;
    blocks++;
    return memset(heap + first * GRAIN, 0xa5, size);
}

void model_free(void *block) {
    if (!block) return;
    size_t first = (static_cast<unsigned char *>(block) - heap) / GRAIN, end = first + 1;
    if (first >= GRAINS || grains[first] != Grain::first) model_fail("a block is freed twice");
    while (grains[end] == Grain::rest) end++;
    touch(block, (end - first) * GRAIN, true, __builtin_return_address(0));
    std::fill(grains + first, grains + end, Grain::freed);
    blocks--;
}

void model_touch(const void *object, size_t size, bool writes, const void *code) {
    touch(object, size, writes, code);
}
