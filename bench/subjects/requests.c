/*
 * Party 0 asks now and then, while party 1 computes for the whole turn and calls nothing. A third
 * thread answers: a job's progress thread, or one that sleeps on a futex. With `busy=1` a job's
 * party 0 asks without a pause, and party 1 waits in the engine. A link will not do for that, since
 * its handler must run on the thread that waits. `thread=0` leaves the progress threads out.
 */
#include "harness/participant/participant.h"
#include "subjects/subjects.h"

#include <lull/job.h>

#include <linux/futex.h>
#include <pthread.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    ASK,
    ANSWER
};

enum {
    /* Several times the longest spin, so that whoever answers has gone back to sleep. */
    PAUSE_US = 500,
    /* In a question's number: the turn ends with it. */
    IS_LAST = 1,
    MOST_REQUESTS = 4096,
    STEPS_A_CLOCK_READ = 1000
};

static struct {
    alignas(BENCH_LINE_BYTES) _Atomic uint32_t question;
    alignas(BENCH_LINE_BYTES) _Atomic uint32_t answer;
    alignas(BENCH_LINE_BYTES) uint32_t asked;
    atomic_bool is_over;
    void (*ask)(void);
    lull_job *job;
} talk;

static void compute_until(uint64_t end)
{
    while (bench_now() < end)
        bench_work(STEPS_A_CLOCK_READ);
}

static void lead(struct party_turn *turn, void *arg)
{
    (void)arg;
    uint64_t *samples = bench_allocate(MOST_REQUESTS, sizeof *samples);
    size_t count = 0;
    uint64_t sum = 0;
    do {
        compute_until(bench_now() + PAUSE_US * BENCH_US);
        talk.asked += 2;
        uint64_t start = bench_now();
        talk.ask();
        samples[count] = bench_now() - start;
        sum += samples[count++];
    } while (count < MOST_REQUESTS && bench_now() + 2 * PAUSE_US * BENCH_US < turn->end);
    party_report(turn, "mean", sum / count);
    party_report_quantiles(turn, samples, count, 1);
    free(samples);
}

static void compute(struct party_turn *turn, void *arg)
{
    (void)arg;
    compute_until(turn->end);
}

static void serve(unsigned index)
{
    party_serve(index, index == 0 ? lead : compute, NULL);
}

/* The number is the whole message, so nothing else needs ordering. */
static bool is_answered(void *arg)
{
    (void)arg;
    return atomic_load_explicit(&talk.answer, memory_order_relaxed) == talk.asked;
}

static uint32_t number_in(const lull_message *message)
{
    uint32_t number = 0;
    memcpy(&number, message->data, sizeof number);
    return number;
}

static void on_question(lull_job *job, const lull_message *message, void *arg)
{
    (void)job;
    (void)arg;
    subjects_check(lull_reply(message, ANSWER, message->data, message->size, 0));
    if (number_in(message) & IS_LAST)
        atomic_store_explicit(&talk.is_over, true, memory_order_relaxed);
}

static void on_answer(lull_job *job, const lull_message *message, void *arg)
{
    (void)job;
    (void)arg;
    atomic_store_explicit(&talk.answer, number_in(message), memory_order_relaxed);
}

static void ask_rank(void)
{
    subjects_check(lull_send(talk.job, 1, ASK, &talk.asked, sizeof talk.asked, 0, LULL_FOREVER));
    subjects_check(lull_progress_until(lull_job_engine(talk.job), is_answered, NULL, LULL_FOREVER));
}

static void busy_round(void *arg, bool last)
{
    (void)arg;
    talk.asked = ((talk.asked | IS_LAST) + 1) | last;
    ask_rank();
}

static bool is_over(void *arg)
{
    (void)arg;
    return atomic_load_explicit(&talk.is_over, memory_order_relaxed);
}

static void play_busily(struct party_turn *turn, void *arg)
{
    if (lull_job_rank(talk.job) == 0) {
        party_lead(turn, busy_round, arg, 2);
        return;
    }
    subjects_check(lull_progress_until(lull_job_engine(talk.job), is_over, NULL, LULL_FOREVER));
    atomic_store_explicit(&talk.is_over, false, memory_order_relaxed);
}

void serve_job_requests(void)
{
    static const lull_handler_fn HANDLERS[] = {[ASK] = on_question, [ANSWER] = on_answer};
    lull_job_options options = {
        .size = sizeof options, .handlers = HANDLERS, .handler_count = BENCH_COUNT(HANDLERS)};
    subjects_check(lull_job_join(&options, LULL_FOREVER, &talk.job));
    talk.ask = ask_rank;
    int rank = lull_job_rank(talk.job);
    bool is_busy = party_option("busy", 0);
    if (party_option("thread", 1) && (is_busy || rank != 0))
        subjects_check(lull_progress_thread_start(lull_job_engine(talk.job), NULL));
    if (is_busy)
        party_serve((unsigned)rank, play_busily, NULL);
    else
        serve((unsigned)rank);
    subjects_check(lull_job_leave(talk.job, LULL_FOREVER));
}

static void wake_answerer(uint32_t number)
{
    atomic_store_explicit(&talk.question, number, memory_order_relaxed);
    syscall(SYS_futex, &talk.question, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
}

static void *answer_from_futex(void *arg)
{
    for (uint32_t seen = 0; seen != UINT32_MAX;) {
        syscall(SYS_futex, &talk.question, FUTEX_WAIT_PRIVATE, seen, NULL, NULL, 0);
        seen = atomic_load_explicit(&talk.question, memory_order_relaxed);
        atomic_store_explicit(&talk.answer, seen, memory_order_relaxed);
    }
    return arg;
}

static void ask_thread(void)
{
    wake_answerer(talk.asked);
    while (!is_answered(NULL)) {
    }
}

void serve_futex_requests(void)
{
    pthread_t answerer;
    if (pthread_create(&answerer, NULL, answer_from_futex, NULL) != 0)
        party_die("cannot start a thread");
    talk.ask = ask_thread;
    party_threads(serve);
    wake_answerer(UINT32_MAX);
    pthread_join(answerer, NULL);
}
