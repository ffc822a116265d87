/*
 * Times the sends of a thread on a UCX worker on which a second thread waits: in lull or, with
 * `waiter=ucx`, in ucp_worker_wait(). Between its sends, the sender works and drains the receiver.
 */
#include "harness/participant/participant.h"
#include "subjects/check.h"
#include "ucx_end.h"

#include <lull/ucx.h>

#include <pthread.h>
#include <stdatomic.h>

enum {
    /* About 2 us at 3 GHz. */
    WORK_STEPS = 3000
};

static struct ucx_end ends[2];
static lull_engine *engine; /* NULL with `waiter=ucx` */
static atomic_bool must_stop;
static uint64_t received;

static void count_message(uint64_t word, void *arg)
{
    (void)arg;
    if (word != received++)
        participant_die("a message is missing or out of order");
}

static bool is_set(void *flag)
{
    return atomic_load((atomic_bool *)flag);
}

static void *wait_until_stopped(void *unused)
{
    if (engine != NULL)
        must_succeed(lull_progress_until(engine, is_set, &must_stop, LULL_FOREVER));
    while (!is_set(&must_stop)) {
        if (ucp_worker_progress(ends[0].worker) == 0 && !is_set(&must_stop))
            ucp_worker_wait(ends[0].worker);
    }
    return unused;
}

static void run_trial(struct participant_trial *trial, void *arg)
{
    (void)arg;
    uint64_t sends = 0;
    uint64_t total_ns = 0;
    for (uint64_t start = bench_now(); start < trial->end || sends == 0; start = bench_now()) {
        uint64_t word = received;
        ucx_end_send(&ends[0], word);
        if (engine != NULL)
            lull_engine_notify(engine);
        total_ns += bench_now() - start;
        sends++;
        while (received == word)
            ucp_worker_progress(ends[1].worker);
        bench_work(WORK_STEPS);
    }
    participant_report(trial, "begin", trial->start);
    participant_report(trial, "finish", trial->start + total_ns);
    participant_report(trial, "operations", sends);
}

int main(int argc, char **argv)
{
    participant_init(argc, argv);
    ends[1].received = count_message;
    ucx_ends_open(&ends[0], &ends[1], &(struct ucx_setup){"posix", true, UCS_THREAD_MODE_MULTI});
    if (!participant_option_is("waiter", "ucx")) {
        must_succeed(lull_engine_create(NULL, &engine));
        must_succeed(lull_ucx_add(engine, ends[0].worker, NULL, NULL));
    }
    pthread_t waiter;
    if (pthread_create(&waiter, NULL, wait_until_stopped, NULL) != 0)
        participant_die("cannot start the waiter");
    participant_serve(0, run_trial, NULL);
    atomic_store(&must_stop, true);
    if (engine != NULL)
        lull_engine_notify(engine);
    /* The waiter's last progress may consume a signal, so this signals until it has ended. */
    while (pthread_tryjoin_np(waiter, NULL) != 0)
        ucp_worker_signal(ends[0].worker);
    lull_engine_destroy(engine);
    ucx_ends_close(&ends[0], &ends[1]);
    return 0;
}
