/* Several threads of each rank send and poll: each message arrives once, ordered ones in order. */
#include "job/fixture.h"

#include <stdlib.h>
#include <string.h>

enum {
    RANKS = 3,
    SENDERS = 2,
    POLLERS = 2,
    MAX_MESSAGES = 20000
};

/* A sending thread's own messages are one stream, and those that its timer sends are another. */
enum {
    STREAMS = 2 * SENDERS
};

struct label {
    uint32_t stream;
    uint32_t number;
    uint32_t ordered_number; /* from 1; 0 if it is not ordered */
    uint32_t unused;
};

static struct inbox {
    atomic_bool seen[STREAMS][MAX_MESSAGES];
    atomic_uint count[STREAMS];
    atomic_uint ordered_running;
    uint32_t
        last_ordered[STREAMS]; /* plain, so that TSan checks that ordered handlers are ordered */
} inboxes[RANKS];

static struct outbox {
    uint32_t count[RANKS];
    uint32_t ordered[RANKS];
    uint64_t random;
} outboxes[STREAMS];

static void receive(lull_job *from, const lull_message *message, void *arg)
{
    (void)from;
    (void)arg;
    const struct label *label = message->data;
    struct inbox *inbox = &inboxes[message->rank];
    CHECK(pattern_matches(label + 1, message->size - sizeof *label, label->number));
    CHECK(!atomic_exchange_explicit(&inbox->seen[label->stream][label->number], true,
                                    memory_order_relaxed));
    atomic_fetch_add_explicit(&inbox->count[label->stream], 1, memory_order_relaxed);
    if (label->ordered_number != 0) {
        CHECK(atomic_fetch_add_explicit(&inbox->ordered_running, 1, memory_order_relaxed) == 0);
        uint64_t random = test_seed(label->number);
        if (label->number % 16 == 0) {
            test_random_pause(&random);
        }
        CHECK(++inbox->last_ordered[label->stream] == label->ordered_number);
        atomic_fetch_sub_explicit(&inbox->ordered_running, 1, memory_order_relaxed);
    }
}

static void check_totals(lull_job *from, const lull_message *message, void *arg)
{
    (void)from;
    (void)arg;
    const struct outbox *totals = message->data;
    for (unsigned stream = 0; stream < STREAMS; stream++) {
        CHECK(atomic_load(&inboxes[message->rank].count[stream]) == totals[stream].count[my_rank]);
    }
    atomic_fetch_add(&received, 1);
}

static void free_when_sent(lull_job *from, int status, void *data)
{
    (void)from;
    CHECK(status == 0);
    free(data);
}

static void send_one(unsigned stream)
{
    struct outbox *outbox = &outboxes[stream];
    uint64_t *random = &outbox->random;
    int rank = (int)test_below(random, (uint64_t)job_size);
    if (outbox->count[rank] == MAX_MESSAGES) {
        return;
    }
    unsigned flags = test_below(random, 2) == 0 ? LULL_ORDERED : 0;
    size_t extra = test_below(random, test_below(random, 20) == 0 ? 6000 : 100);
    struct label *label = test_allocate(sizeof *label + extra);
    *label = (struct label){.stream = stream,
                            .number = outbox->count[rank]++,
                            .ordered_number = flags != 0 ? ++outbox->ordered[rank] : 0};
    pattern_fill(label + 1, extra, label->number);
    struct iovec whole = {label, sizeof *label + extra};
    if (test_below(random, 4) == 0) {
        CHECK(lull_send_async(job, rank, 0, &whole, 1, flags, free_when_sent, label) == 0);
    } else {
        send_bytes(rank, 0, label, whole.iov_len, flags);
        free(label);
    }
}

static void send_from_a_callback(lull_timer *timer, void *outbox)
{
    (void)timer;
    for (int count = 0; count < 3; count++) {
        send_one((unsigned)((struct outbox *)outbox - outboxes));
    }
}

static void send_for_a_while(void *arg, unsigned stream)
{
    (void)arg;
    lull_timer *timer = NULL;
    lull_timer_options options = {.size = sizeof options,
                                  .fire = send_from_a_callback,
                                  .arg = &outboxes[SENDERS + stream],
                                  .deadline = LULL_FOREVER};
    CHECK(lull_timer_add(lull_job_engine(job), &options, &timer) == 0);
    for (struct test_budget budget = test_budget(150 * TEST_MS); test_budget_left(&budget);) {
        send_one(stream);
        if (budget.rounds % 8 == 0) {
            lull_timer_set(timer, 0, 0);
            test_random_pause(&outboxes[stream].random);
        }
    }
    lull_timer_remove(timer);
}

static void poll_until_set(void *stop, unsigned index)
{
    (void)index;
    progress_to(stop, 1);
}

static unsigned pollers;

static void exchange(void)
{
    memset(inboxes, 0, sizeof inboxes);
    memset(outboxes, 0, sizeof outboxes);
    for (unsigned stream = 0; stream < STREAMS; stream++) {
        outboxes[stream].random = test_seed((unsigned)my_rank * STREAMS + stream);
    }
    atomic_uint stop = 0;
    struct test_team *team = test_team_start(pollers, poll_until_set, &stop);
    test_team_run(SENDERS, send_for_a_while, NULL);
    quiesce();
    for (int rank = 0; rank < job_size; rank++) {
        send_bytes(rank, 1, outboxes, sizeof outboxes, 0);
    }
    quiesce();
    CHECK(atomic_load(&received) == (unsigned)job_size);
    atomic_store(&stop, 1);
    lull_engine_notify(lull_job_engine(job));
    test_team_join(team);
}

static void run_exchange(int ranks, size_t queue_size)
{
    run_plan((struct plan){.ranks = ranks,
                           .run = exchange,
                           .handlers = {receive, check_totals},
                           .queue_size = queue_size});
}

static void senders_alone(void **state)
{
    (void)state;
    pollers = 0;
    run_exchange(2, TINY_QUEUE);
    run_exchange(RANKS, 0);
}

static void senders_beside_pollers(void **state)
{
    (void)state;
    pollers = POLLERS;
    run_exchange(1, TINY_QUEUE);
    run_exchange(RANKS, TINY_QUEUE);
    run_exchange(2, 16 << 10);
    test_setenv("LULL_POLL_MODE", "unserialized");
    run_exchange(2, 0);
    test_setenv("LULL_POLL_MODE", NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(senders_alone),
        cmocka_unit_test(senders_beside_pollers),
    };
    return TEST_RUN_UNDER("auto sleep", tests);
}
