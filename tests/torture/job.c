/* A job: messages come once, whole and in order, and accesses and collectives add up. */
#include "torture/part.h"

#include <lull/job.h>

#include <errno.h>
#include <stdlib.h>

enum {
    STEPS = 8,
    SENDERS = 2,
    MOST_BURST = 4,
    MOST_LETTERS = STEPS * MOST_BURST,
    MOST_WORDS = 1500,
    LASTING_QUEUE_BYTES = 8192
};

enum handler {
    ON_LETTER,
    ON_ANSWER
};

/* The words of a letter. The rest follow from its seed. */
enum {
    SENDER,
    NUMBER,
    ORDERED_BEFORE, /* how many ordered letters went this way before it; -1 if it is not one */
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
    atomic_uint deliveries[TORTURE_RANKS][SENDERS][MOST_LETTERS];
    unsigned ordered[TORTURE_RANKS][SENDERS]; /* plain: such handlers take turns */
    atomic_uint answers[SENDERS];
    atomic_uint letters_out;
    atomic_uint letters_in;
    atomic_uint added;
    atomic_uint borrowed;
} now;

static lull_job *lasting;

static void on_letter(lull_job *job, const lull_message *message, void *unused)
{
    (void)job;
    (void)unused;
    const uint64_t *words = message->data;
    uint64_t random = words[SEED];
    CHECK(message->size == sizeof *words * between(&random, HEADER_WORDS, MOST_WORDS) ||
          message->size == sizeof *words * HEADER_WORDS);
    for (size_t index = HEADER_WORDS; index < message->size / sizeof *words; index++) {
        CHECK(words[index] == test_random(&random));
    }
    CHECK(atomic_fetch_add(&now.deliveries[message->rank][words[SENDER]][words[NUMBER]], 1) == 0);
    CHECK(words[ORDERED_BEFORE] == UINT64_MAX ||
          words[ORDERED_BEFORE] == now.ordered[message->rank][words[SENDER]]++);
    atomic_fetch_add(&now.letters_in, 1);
    CHECK(lull_reply(message, ON_ANSWER, &words[SENDER], sizeof *words, 0) == 0);
}

static void on_answer(lull_job *job, const lull_message *message, void *unused)
{
    (void)job;
    (void)unused;
    atomic_fetch_add(&now.answers[*(const uint64_t *)message->data], 1);
}

static void give_back(lull_job *job, int status, void *words)
{
    (void)job;
    CHECK(status == 0 && atomic_fetch_sub(&now.borrowed, 1) > 0);
    free(words);
}

struct sender {
    unsigned index;
    uint64_t random;
    unsigned letters;
    unsigned ordered[TORTURE_RANKS];
};

static void send_letter(struct sender *sender)
{
    int rank = (int)test_below(&sender->random, TORTURE_RANKS);
    unsigned flags = one_in(&sender->random, 2) ? LULL_ORDERED : 0;
    uint64_t *words = test_allocate(sizeof *words * MOST_WORDS);
    uint64_t random = test_random(&sender->random);
    words[SENDER] = sender->index;
    words[NUMBER] = sender->letters++;
    words[ORDERED_BEFORE] = flags != 0 ? sender->ordered[rank]++ : UINT64_MAX;
    words[SEED] = random;
    size_t count = between(&random, HEADER_WORDS, MOST_WORDS);
    count = one_in(&sender->random, 3) ? count : HEADER_WORDS;
    for (size_t index = HEADER_WORDS; index < count; index++) {
        words[index] = test_random(&random);
    }
    struct iovec piece = {words, sizeof *words * count};
    atomic_fetch_add(&now.letters_out, 1);
    if (one_in(&sender->random, 4)) {
        atomic_fetch_add(&now.borrowed, 1);
        CHECK(lull_send_async(now.job, rank, ON_LETTER, &piece, 1, flags, give_back, words) == 0);
        return;
    }
    /* One that times out delivers nothing. */
    int result =
        lull_sendv(now.job, rank, ON_LETTER, &piece, 1, flags, some_deadline(&sender->random));
    CHECK(result == 0 || (result == -ETIMEDOUT && lull_sendv(now.job, rank, ON_LETTER, &piece, 1,
                                                             flags, LULL_FOREVER) == 0));
    free(words);
}

static void reach_into_a_segment(struct sender *sender)
{
    int rank = (int)test_below(&sender->random, TORTURE_RANKS);
    size_t slot = offsetof(struct segment, slots) +
                  sizeof(uint64_t) * ((size_t)lull_job_rank(now.job) * SENDERS + sender->index);
    uint64_t put = test_random(&sender->random);
    uint64_t got = 0;
    CHECK(lull_put(now.job, rank, slot, &put, sizeof put, LULL_FOREVER) == 0);
    CHECK(lull_get(now.job, rank, slot, &got, sizeof got, LULL_FOREVER) == 0 && got == put);
    CHECK(lull_fetch_add_async(now.job, rank, offsetof(struct segment, sum), 1, NULL, NULL, NULL) ==
          0);
    atomic_fetch_add(&now.added, 1);
    CHECK(!one_in(&sender->random, 2) || lull_job_flush(now.job, LULL_FOREVER) == 0);
}

static void meet(unsigned step, uint64_t *random)
{
    int result = 0;
    uint64_t word = 0;
    if (step % 3 == 0) {
        CHECK(!one_in(random, 2) || lull_job_barrier_arrive(now.job) == 0);
        result = lull_job_barrier(now.job, some_deadline(random));
        CHECK(result == 0 ||
              (result == -ETIMEDOUT && lull_job_barrier(now.job, LULL_FOREVER) == 0));
    } else if (step % 3 == 1) {
        int root = (int)(now.seed % TORTURE_RANKS);
        word = lull_job_rank(now.job) == root ? now.seed + step : 0;
        CHECK(lull_job_broadcast(now.job, root, &word, sizeof word, LULL_FOREVER) == 0);
        CHECK(word == now.seed + step);
    }
}

static void keep_sending(void *unused, unsigned index)
{
    (void)unused;
    struct sender sender = {.index = index, .random = now.seed + index};
    sender.random += SENDERS * (uint64_t)lull_job_rank(now.job);
    for (unsigned step = 0; step < STEPS; step++) {
        test_random_pause(&sender.random);
        for (unsigned burst = between(&sender.random, 1, MOST_BURST); burst > 0; burst--) {
            send_letter(&sender);
        }
        struct test_threshold answered = {&now.answers[index], sender.letters};
        CHECK(lull_progress_until(lull_job_engine(now.job), test_threshold_reached, &answered,
                                  LULL_FOREVER) == 0);
        reach_into_a_segment(&sender);
        if (index == 0) {
            meet(step, &sender.random);
        }
    }
}

static void check_the_totals(void)
{
    lull_job *job = now.job;
    CHECK(lull_job_quiesce(job, LULL_FOREVER) == 0);
    struct segment *segment = lull_job_segment(job);
    uint64_t owed[] = {(uint64_t)now.letters_out - now.letters_in,
                       now.added - atomic_exchange(&segment->sum, 0)};
    CHECK(now.answers[0] + now.answers[1] == now.letters_out);
    CHECK(lull_job_flush(job, LULL_FOREVER) == 0 && now.borrowed == 0);
    CHECK(job != lasting || lull_progress_thread_stop(lull_job_engine(job)) == 0);
    /* The next round's letters may be handled before the call below returns. */
    now = (struct round){0};
    CHECK(lull_job_allreduce(job, owed, owed, 2, LULL_UINT64, LULL_SUM, LULL_FOREVER) == 0);
    CHECK(owed[0] == 0 && owed[1] == 0);
}

static lull_job *join(size_t queue_size)
{
    static const lull_handler_fn handlers[] = {[ON_LETTER] = on_letter, [ON_ANSWER] = on_answer};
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
    lasting = join(LASTING_QUEUE_BYTES);
}

void job_close(void)
{
    CHECK(lull_job_leave(lasting, LULL_FOREVER) == 0);
}

/* All ranks draw the same numbers here. */
void job_follow(unsigned number)
{
    uint64_t random = test_seed(PARTS + number);
    now.seed = test_random(&random);
    bool is_lasting = lasting != NULL && one_in(&random, 2);
    lull_job *job = is_lasting ? lasting : join((size_t)1024 << test_below(&random, 7));
    now.job = job;
    CHECK((uint64_t)lull_job_rank(job) != test_below(&random, 2 * (uint64_t)TORTURE_RANKS) ||
          lull_progress_thread_start(lull_job_engine(job), NULL) == 0);
    test_team_run(between(&random, 1, SENDERS), keep_sending, NULL);
    check_the_totals();
    CHECK(is_lasting || lull_job_leave(job, LULL_FOREVER) == 0);
}

void job_round(uint64_t *random)
{
    (void)test_random(random);
    job_follow(atomic_fetch_add(&board->jobs, 1));
}
