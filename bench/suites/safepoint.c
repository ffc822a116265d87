/* Stopping the world, beside Boehm GC and beside requesters that only spin or only sleep. */
#include "harness/host.h"
#include "harness/trial.h"
#include "suites/suites.h"

#define MOST_TIMES_BOEHM_REQUEST 0.1
#define MOST_TIMES_BOEHM_STOP 0.5
#define MOST_TIMES_BOEHM_DEAF_STOP 1.5
#define LEAST_TIMES_BASELINE_RATE 0.98
#define MOST_TIMES_BASELINE_TAIL 1.3
#define MOST_TIMES_WITHOUT_POLL 1.03
#define MOST_TIMES_DO_BLOCKING 0.05

enum {
    MOST_BUSY_THREADS = 64,
    THREADS_A_CPU = 4,
    STOPS_A_SECOND = 200,
    /* A paced turn has two hundred stops, so that its 99th percentile is not its longest. */
    PACED_TURN_MS = 1000,
    /* Before each single stop every thread must get a time slice. */
    LEAST_TURN_MS = 60,
    TURN_MS_A_THREAD = 6,
    ARGUMENTS_BYTES = 64
};

static bool play(const struct bench_case *owner, struct session *session, json_t *metrics)
{
    static const char *const KEYS[] = {"rate", "stops", "stop", "stop_p99", "request", "running"};
    if (!session_play(session, owner, owner->arg, owner->turn_ns))
        return false;
    for (size_t i = 0; i < BENCH_COUNT(KEYS); i++) {
        struct tally tally = session_tally(session, KEYS[i]);
        if (tally.count != 0)
            turn_record(metrics, KEYS[i], (double)tally.most);
    }
    return true;
}

/* It must outlive the case. */
struct arguments {
    char text[ARGUMENTS_BYTES];
};

static struct arguments arguments_for(unsigned threads, const char *more)
{
    struct arguments arguments = {""};
    words_append(arguments.text, sizeof arguments.text, "kind=world-stops threads=%u %s", threads,
                 more);
    return arguments;
}

/* By default its resume waits until every thread has run, and signals again those that are slow. */
static void add_boehm(struct bench_case *description, const struct arguments *arguments)
{
    case_add_subject(description,
                     (struct subject){"Boehm GC", "peer", "boehm", .arguments = arguments->text,
                                      .settings = "defaults"});
    case_add_subject(description, (struct subject){"Boehm GC, no retries", "peer", "boehm",
                                                   .arguments = arguments->text,
                                                   .environment = "GC_RETRY_SIGNALS=0",
                                                   .settings = "GC_RETRY_SIGNALS=0"});
}

static void run_single_stops(unsigned threads)
{
    struct arguments polling = arguments_for(threads, "");
    struct arguments deaf = arguments_for(threads, "polls=0");
    struct bench_case description = {
        .regime = &REGIME_CROWDED,
        .parties = 1,
        .turn = play,
        .arg = "single",
        .turn_ns = (LEAST_TURN_MS + TURN_MS_A_THREAD * threads) * BENCH_MS,
        .subjects = {{"lull", "lull", .arguments = polling.text},
                     {"lull, no polls", "lull", .arguments = deaf.text, .settings = "SIGURG"}},
        .figures = {
            {"stop and resume", "request", "lull", "peer", .target = MOST_TIMES_BOEHM_REQUEST},
            {"stop and resume, Boehm's defaults", "request", "lull", "Boehm GC",
             .target = MOST_TIMES_BOEHM_REQUEST},
            {"every thread running again", "running", "lull", "peer", .target = 1},
            {"the stop", "stop", "lull", "peer", .target = MOST_TIMES_BOEHM_STOP},
            {"the stop, p99", "stop_p99", "lull", "peer", .target = 1},
            {"the stop with no polls", "stop", "lull, no polls", "peer",
             .target = MOST_TIMES_BOEHM_DEAF_STOP}}};
    case_name(&description, "safepoint/stop/%u-thread%s", threads, threads == 1 ? "" : "s");
    add_boehm(&description, &polling);
    case_run(&description);
}

static void run_throughput(void)
{
    unsigned threads = THREADS_A_CPU * host_cpus();
    struct arguments plain = arguments_for(threads, "");
    struct arguments spins = arguments_for(threads, "requester=spin");
    struct arguments sleeps = arguments_for(threads, "requester=sleep");
    struct bench_case description = {
        .name = "safepoint/throughput",
        .regime = &REGIME_CROWDED,
        .parties = 1,
        .turn = play,
        .arg = "paced",
        .turn_ns = PACED_TURN_MS * BENCH_MS,
        .subjects = {{"lull", "lull", .arguments = plain.text},
                     {"spinning requester", "peer", "requester", .arguments = spins.text},
                     {"sleeping requester", "peer", "requester", .arguments = sleeps.text}},
        .figures = {
            {"throughput", "rate", "lull", "peer", .target = LEAST_TIMES_BASELINE_RATE},
            {"the stop, p99", "stop_p99", "lull", "peer", .target = MOST_TIMES_BASELINE_TAIL}}};
    words_append(description.load, sizeof description.load, "per_second=%d", STOPS_A_SECOND);
    case_run(&description);
}

static void run_loops(void)
{
    case_run(&(struct bench_case){
        .name = "safepoint/poll",
        .regime = &REGIME_FREE,
        .parties = 1,
        .subjects = {{"work and a poll", "lull", .arguments = "kind=mutator-loop loop=poll"},
                     {"work", "reference", .arguments = "kind=mutator-loop loop=work"}},
        .figures = {
            {"a poll", "time", "work and a poll", "work", .target = MOST_TIMES_WITHOUT_POLL}}});
    case_run(&(struct bench_case){
        .name = "safepoint/native/region",
        .regime = &REGIME_FREE,
        .parties = 1,
        .subjects = {{"enter and leave", "lull", .arguments = "kind=mutator-loop loop=region"},
                     {"lull_native_call", "lull", .arguments = "kind=mutator-loop loop=call"},
                     {"GC_do_blocking", "peer", "boehm", .arguments = "loop=call"}},
        .figures = {
            {"a region", "time", "enter and leave", "peer", .target = MOST_TIMES_DO_BLOCKING},
            {"a call", "time", "lull_native_call", "peer", .target = MOST_TIMES_DO_BLOCKING}}});
}

static void run_native_threads(void)
{
    static const char CHECKED[] = "fails at any wake-up or signal";
    struct arguments many = arguments_for(1000, "native=1 polls=0");
    struct arguments few = arguments_for(100, "native=1 polls=0");
    case_run(&(struct bench_case){
        .name = "safepoint/native/threads",
        .regime = &REGIME_CROWDED,
        .parties = 1,
        .turn = play,
        .arg = "single",
        .subjects = {{"1,000 threads", "lull", .arguments = many.text, .settings = CHECKED},
                     {"100 threads", "lull", .arguments = few.text, .settings = CHECKED},
                     {"Boehm GC, 1,000 threads", "peer", "boehm", .arguments = many.text}},
        .figures = {
            {"ten times the threads", "request", "1,000 threads", "100 threads", .target = 10}}});
}

void suite_safepoint(void)
{
    for (unsigned threads = 1; threads <= MOST_BUSY_THREADS; threads *= 4)
        run_single_stops(threads);
    run_throughput();
    run_loops();
    run_native_threads();
}
