/*
 * Tortures a job. Messages must arrive exactly once, intact and in order, and the results of remote
 * accesses and collectives must add up.
 */
#include "job/transport/shm/lane_writer.h"
#include "torture/part.h"

#include <lull/job.h>

#include <errno.h>
#include <stdlib.h>

enum {
    STEPS = 8,
    SENDERS = 2,
    MAX_BURST = 4,
    MAX_REQUESTS = STEPS * MAX_BURST,
    MAX_WORDS = 1500,
    LANE_SAMPLES = 32,
    PERSISTENT_QUEUE_BYTES = 8192
};

enum handler {
    ON_REQUEST,
    ON_REPLY
};

/* The header words of a request. The rest of its payload is generated from the seed. */
enum {
    SENDER,
    NUMBER,
    /* The number of earlier ordered requests on this path, or -1 if this one is unordered. */
    ORDERED_BEFORE,
    SEED,
    HEADER_WORDS
};

struct segment {
    _Atomic uint64_t sum;
    uint64_t slots[TORTURE_RANKS][SENDERS];
};

static struct round {
    lull_job *job;
    uint64_t seed;
    atomic_uint deliveries[TORTURE_RANKS][SENDERS][MAX_REQUESTS];
    /* Not atomic, because the handlers of ordered messages run one at a time. */
    unsigned ordered[TORTURE_RANKS][SENDERS];
    atomic_uint replies[SENDERS];
    atomic_uint requests_sent;
    atomic_uint requests_handled;
    atomic_uint added;
    atomic_uint async_sends;
} current;

static lull_job *persistent;

static void on_request(lull_job *job, const lull_message *message, void *unused)
{
    (void)unused;
    const uint64_t *words = message->data;
    uint64_t random = words[SEED];
    CHECK(message->size == sizeof *words * between(&random, HEADER_WORDS, MAX_WORDS) ||
          message->size == sizeof *words * HEADER_WORDS);
    for (size_t index = HEADER_WORDS; index < message->size / sizeof *words; index++) {
        CHECK(words[index] == test_random(&random));
    }
    CHECK(atomic_fetch_add(&current.deliveries[message->rank][words[SENDER]][words[NUMBER]], 1) ==
          0);
    CHECK(words[ORDERED_BEFORE] == UINT64_MAX ||
          words[ORDERED_BEFORE] == current.ordered[message->rank][words[SENDER]]++);
    atomic_fetch_add(&current.requests_handled, 1);
    /* The injected delays keep a pair from looking busy, so this asks for a lane for the replies.
     */
    for (int sample = 0; words[SEED] % 4 == 0 && sample < LANE_SAMPLES; sample++) {
        lull_lanes_sample(job, message->rank, 0);
    }
    CHECK(lull_reply(message, ON_REPLY, &words[SENDER], sizeof *words, 0) == 0);
}

static void on_reply(lull_job *job, const lull_message *message, void *unused)
{
    (void)job;
    (void)unused;
    atomic_fetch_add(&current.replies[*(const uint64_t *)message->data], 1);
}

static void on_send_complete(lull_job *job, int status, void *words)
{
    (void)job;
    CHECK(status == 0 && atomic_fetch_sub(&current.async_sends, 1) > 0);
    free(words);
}

struct sender {
    unsigned index;
    uint64_t random;
    unsigned requests;
    unsigned ordered[TORTURE_RANKS];
};

static void send_request(struct sender *sender)
{
    int rank = (int)test_below(&sender->random, TORTURE_RANKS);
    unsigned flags = one_in(&sender->random, 2) ? LULL_ORDERED : 0;
    uint64_t *words = test_allocate(sizeof *words * MAX_WORDS);
    uint64_t random = test_random(&sender->random);
    words[SENDER] = sender->index;
    words[NUMBER] = sender->requests++;
    words[ORDERED_BEFORE] = flags != 0 ? sender->ordered[rank]++ : UINT64_MAX;
    words[SEED] = random;
    size_t count = between(&random, HEADER_WORDS, MAX_WORDS);
    count = one_in(&sender->random, 3) ? count : HEADER_WORDS;
    for (size_t index = HEADER_WORDS; index < count; index++) {
        words[index] = test_random(&random);
    }
    struct iovec piece = {words, sizeof *words * count};
    atomic_fetch_add(&current.requests_sent, 1);
    if (one_in(&sender->random, 4)) {
        atomic_fetch_add(&current.async_sends, 1);
        CHECK(lull_send_async(current.job, rank, ON_REQUEST, &piece, 1, flags, on_send_complete,
                              words) == 0);
        return;
    }
    /* A send that times out delivers nothing, so it can be repeated. */
    int result = lull_send(current.job, rank, ON_REQUEST, words, piece.iov_len, flags,
                           some_deadline(&sender->random));
    CHECK(result == 0 || (result == -ETIMEDOUT && lull_sendv(current.job, rank, ON_REQUEST, &piece,
                                                             1, flags, LULL_FOREVER) == 0));
    free(words);
}

static void access_a_segment(struct sender *sender)
{
    int rank = (int)test_below(&sender->random, TORTURE_RANKS);
    size_t slot = offsetof(struct segment, slots) +
                  sizeof(uint64_t) * ((size_t)lull_job_rank(current.job) * SENDERS + sender->index);
    uint64_t put = test_random(&sender->random);
    uint64_t got = 0;
    CHECK(lull_put(current.job, rank, slot, &put, sizeof put, LULL_FOREVER) == 0);
    CHECK(lull_get(current.job, rank, slot, &got, sizeof got, LULL_FOREVER) == 0 && got == put);
    CHECK(lull_fetch_add_async(current.job, rank, offsetof(struct segment, sum), 1, NULL, NULL,
                               NULL) == 0);
    atomic_fetch_add(&current.added, 1);
    CHECK(!one_in(&sender->random, 2) || lull_job_flush(current.job, LULL_FOREVER) == 0);
}

static void run_collective(unsigned step, uint64_t *random)
{
    int result = 0;
    uint64_t word = 0;
    if (step % 3 == 0) {
        CHECK(!one_in(random, 2) || lull_job_barrier_arrive(current.job) == 0);
        result = lull_job_barrier(current.job, some_deadline(random));
        CHECK(result == 0 ||
              (result == -ETIMEDOUT && lull_job_barrier(current.job, LULL_FOREVER) == 0));
    } else if (step % 3 == 1) {
        int root = (int)(current.seed % TORTURE_RANKS);
        word = lull_job_rank(current.job) == root ? current.seed + step : 0;
        CHECK(lull_job_broadcast(current.job, root, &word, sizeof word, LULL_FOREVER) == 0);
        CHECK(word == current.seed + step);
    }
}

static void keep_sending(void *unused, unsigned index)
{
    (void)unused;
    struct sender sender = {.index = index, .random = current.seed + index};
    sender.random += SENDERS * (uint64_t)lull_job_rank(current.job);
    for (unsigned step = 0; step < STEPS; step++) {
        test_random_pause(&sender.random);
        for (unsigned burst = between(&sender.random, 1, MAX_BURST); burst > 0; burst--) {
            send_request(&sender);
        }
        struct test_threshold replied = {&current.replies[index], sender.requests};
        CHECK(lull_progress_until(lull_job_engine(current.job), test_threshold_reached, &replied,
                                  LULL_FOREVER) == 0);
        access_a_segment(&sender);
        if (index == 0) {
            run_collective(step, &sender.random);
        }
    }
}

static void check_the_totals(void)
{
    lull_job *job = current.job;
    CHECK(lull_job_quiesce(job, LULL_FOREVER) == 0);
    struct segment *segment = lull_job_segment(job);
    uint64_t balances[] = {(uint64_t)current.requests_sent - current.requests_handled,
                           current.added - atomic_exchange(&segment->sum, 0)};
    CHECK(current.replies[0] + current.replies[1] == current.requests_sent);
    CHECK(lull_job_flush(job, LULL_FOREVER) == 0 && current.async_sends == 0);
    CHECK(job != persistent || lull_progress_thread_stop(lull_job_engine(job)) == 0);
    /* Reset now: the next round's requests may be handled before the call below returns. */
    current = (struct round){0};
    CHECK(lull_job_allreduce(job, balances, balances, 2, LULL_UINT64, LULL_SUM, LULL_FOREVER) == 0);
    CHECK(balances[0] == 0 && balances[1] == 0);
}

static lull_job *join(size_t queue_size)
{
    static const lull_handler_fn handlers[] = {[ON_REQUEST] = on_request, [ON_REPLY] = on_reply};
    lull_job_options options = {.size = sizeof options,
                                .handlers = handlers,
                                .handler_count = TEST_COUNT(handlers),
                                .segment_size = sizeof(struct segment),
                                .queue_size = queue_size};
    lull_job *job = NULL;
    CHECK(lull_job_join(&options, LULL_FOREVER, &job) == 0);
    return job;
}

void job_open(void)
{
    persistent = join(PERSISTENT_QUEUE_BYTES);
}

void job_close(void)
{
    CHECK(lull_job_leave(persistent, LULL_FOREVER) == 0);
}

/* Every rank draws the same random numbers here, so all make the same choices. */
void job_run_round(unsigned number)
{
    uint64_t random = test_seed(PARTS + number);
    current.seed = test_random(&random);
    bool is_persistent = persistent != NULL && one_in(&random, 2);
    lull_job *job = is_persistent ? persistent : join((size_t)1024 << test_below(&random, 7));
    current.job = job;
    CHECK((uint64_t)lull_job_rank(job) != test_below(&random, 2 * (uint64_t)TORTURE_RANKS) ||
          lull_progress_thread_start(lull_job_engine(job), NULL) == 0);
    test_team_run(between(&random, 1, SENDERS), keep_sending, NULL);
    check_the_totals();
    CHECK(is_persistent || lull_job_leave(job, LULL_FOREVER) == 0);
}

void job_round(uint64_t *random)
{
    (void)test_random(random);
    job_run_round(atomic_fetch_add(&shared_state->jobs, 1));
}
