/* The loops of the `lock` suite. They also check that no update and no item is lost. */
#include "harness/participant/lock_loop.h"

#include <stdalign.h>

enum {
    /* A loop reads the clock about once in this many steps, counting a round as at least 64. */
    STEPS_PER_CLOCK_READ = 8192,
    MIN_STEPS_PER_ROUND = 64,
    ITEMS_PER_CLOCK_READ = 32
};

static struct lock_operations calls;

/* As in most programs, the data shares a cache line with its mutex. */
static struct {
    alignas(BENCH_CACHE_LINE_BYTES) char mutex[LOCK_LOOP_OBJECT_BYTES];
    volatile unsigned owner;
    unsigned items;
    uint64_t closed_at; /* the end of the last trial whose producer has finished */
    alignas(BENCH_CACHE_LINE_BYTES) char has_item[LOCK_LOOP_OBJECT_BYTES];
    alignas(BENCH_CACHE_LINE_BYTES) char has_room[LOCK_LOOP_OBJECT_BYTES];
} shared;

static void hold(unsigned index, uint64_t steps)
{
    shared.owner = index;
    bench_work(steps);
    if (shared.owner != index)
        participant_die("two threads held the mutex at once");
}

static void contend(struct participant_trial *trial, unsigned index)
{
    uint64_t inside = protocol_number(trial->command, "inside", 0);
    uint64_t outside = protocol_number(trial->command, "outside", 0);
    uint64_t batch = 1 + STEPS_PER_CLOCK_READ / (inside + outside + MIN_STEPS_PER_ROUND);
    bool times_locks = participant_verb_is(trial, "longest");
    uint64_t random = index;
    uint64_t rounds = 0;
    uint64_t longest = 0;
    do {
        for (uint64_t round = 0; round < batch; round++) {
            uint64_t before = times_locks ? bench_now() : 0;
            calls.lock(shared.mutex);
            uint64_t waited = times_locks ? bench_now() - before : 0;
            hold(index, inside);
            calls.unlock(shared.mutex);
            longest = waited > longest ? waited : longest;
            if (outside != 0)
                bench_work_unevenly(&random, outside);
        }
        rounds += batch;
    } while (bench_now() < trial->end);
    participant_report(trial, "operations", rounds);
    participant_report(trial, "longest", longest);
}

static void put(uint64_t capacity)
{
    calls.lock(shared.mutex);
    while (shared.items == capacity)
        calls.wait(shared.has_room, shared.mutex);
    shared.items++;
    calls.unlock(shared.mutex);
    calls.signal(shared.has_item);
}

static void produce(struct participant_trial *trial, uint64_t capacity)
{
    uint64_t produced = 0;
    if (participant_verb_is(trial, "idle")) {
        trial->omits_cpu_time = true;
        bench_sleep_until(trial->end);
        participant_report(trial, "sent", bench_now());
        put(capacity);
        /* Closing the queue at once would compete with the wake-up that is being timed. */
        bench_sleep_until(bench_now() + BENCH_MS);
    }
    for (; bench_now() < trial->end; produced += ITEMS_PER_CLOCK_READ)
        for (unsigned item = 0; item < ITEMS_PER_CLOCK_READ; item++)
            put(capacity);
    calls.lock(shared.mutex);
    shared.closed_at = trial->end;
    calls.unlock(shared.mutex);
    calls.broadcast(shared.has_item);
    participant_report(trial, "produced", produced);
}

/* Returns false once the queue is empty and closed. */
static bool take(const struct participant_trial *trial)
{
    calls.lock(shared.mutex);
    while (shared.items == 0 && shared.closed_at != trial->end)
        calls.wait(shared.has_item, shared.mutex);
    bool has_taken = shared.items != 0;
    shared.items -= has_taken;
    calls.unlock(shared.mutex);
    calls.signal(shared.has_room);
    return has_taken;
}

static void consume(struct participant_trial *trial)
{
    bool is_idle = participant_verb_is(trial, "idle");
    uint64_t consumed = 0;
    for (; take(trial); consumed++)
        participant_record_wakeup(trial, is_idle);
    participant_report(trial, "operations", consumed);
}

static void run_trial(struct participant_trial *trial, void *arg)
{
    unsigned index = *(const unsigned *)arg;
    uint64_t capacity = protocol_number(trial->command, "capacity", 0);
    if (capacity == 0)
        contend(trial, index);
    else if (index == 0)
        produce(trial, capacity);
    else
        consume(trial);
}

static void run(unsigned index)
{
    participant_serve(index, run_trial, &index);
}

void lock_loop_serve(const struct lock_operations *operations)
{
    calls = *operations;
    if (calls.init != NULL)
        calls.init(shared.mutex);
    participant_run_threads(run);
}
