/*
 * The `safepoint` suite: stopping the world, against Boehm GC and against requesters that only spin
 * or only sleep.
 */
#include "harness/host.h"
#include "harness/trial.h"
#include "suites/suites.h"

#define MAX_TIMES_BOEHM_REQUEST 0.1
#define MAX_TIMES_BOEHM_STOP 0.5
#define MAX_TIMES_BOEHM_STOP_WITHOUT_POLLS 1.5
#define MIN_TIMES_BASELINE_RATE 0.98
#define MAX_TIMES_BASELINE_TAIL 1.3
#define MAX_TIMES_WITHOUT_POLL 1.03
#define MAX_TIMES_DO_BLOCKING 0.05

enum {
    MAX_BUSY_THREADS = 64,
    THREADS_PER_CPU = 4,
    STOPS_PER_SECOND = 200,
    /* A paced trial has 200 stops, so that its 99th percentile is not simply its longest stop. */
    PACED_TRIAL_MS = 1000,
    /* Every thread must get a time slice before each single stop, so more threads need longer. */
    MIN_TRIAL_MS = 60,
    TRIAL_MS_PER_THREAD = 6,
    ARGUMENTS_BYTES = 64
};

static bool run_trial(const struct bench_case *spec, struct session *session, json_t *metrics)
{
    static const char *const KEYS[] = {"rate", "stops", "stop", "stop_p99", "request", "running"};
    if (!session_run(session, spec, spec->arg, spec->trial_ns))
        return false;
    for (size_t i = 0; i < BENCH_COUNT(KEYS); i++) {
        struct aggregate values = session_aggregate(session, KEYS[i]);
        if (values.count != 0)
            trial_record(metrics, KEYS[i], (double)values.max);
    }
    return true;
}

/* Storage for a subject's arguments, which must outlive the case. */
struct arguments {
    char text[ARGUMENTS_BYTES];
};

static struct arguments arguments_for(unsigned threads, const char *extra)
{
    struct arguments arguments = {""};
    bench_append(arguments.text, sizeof arguments.text, "kind=world-stops threads=%u %s", threads,
                 extra);
    return arguments;
}

/*
 * By default Boehm GC's resume waits until every thread has run, and signals slow threads again. So
 * it also runs with those retries turned off.
 */
static void add_boehm(struct bench_case *spec, const struct arguments *arguments)
{
    case_add_subject(spec, (struct subject){"Boehm GC", "peer", "boehm",
                                            .arguments = arguments->text, .settings = "defaults"});
    case_add_subject(spec, (struct subject){"Boehm GC, no retries", "peer", "boehm",
                                            .arguments = arguments->text,
                                            .environment = "GC_RETRY_SIGNALS=0",
                                            .settings = "GC_RETRY_SIGNALS=0"});
}

static void run_single_stops(unsigned threads)
{
    struct arguments polling = arguments_for(threads, "");
    struct arguments without_polls = arguments_for(threads, "polls=0");
    struct bench_case spec = {
        .regime = &REGIME_CROWDED,
        .participants = 1,
        .trial = run_trial,
        .arg = "single",
        .trial_ns = (MIN_TRIAL_MS + TRIAL_MS_PER_THREAD * threads) * BENCH_MS,
        .subjects = {{"lull", "lull", .arguments = polling.text},
                     {"lull, no polls", "lull", .arguments = without_polls.text,
                      .settings = "SIGURG"}},
        .figures = {
            {"stop and resume", "request", "lull", "peer", .target = MAX_TIMES_BOEHM_REQUEST},
            {"stop and resume, Boehm's defaults", "request", "lull", "Boehm GC",
             .target = MAX_TIMES_BOEHM_REQUEST},
            {"every thread running again", "running", "lull", "peer", .target = 1},
            {"the stop", "stop", "lull", "peer", .target = MAX_TIMES_BOEHM_STOP},
            {"the stop, p99", "stop_p99", "lull", "peer", .target = 1},
            {"the stop with no polls", "stop", "lull, no polls", "peer",
             .target = MAX_TIMES_BOEHM_STOP_WITHOUT_POLLS}}};
    case_set_name(&spec, "safepoint/stop/%u-thread%s", threads, threads == 1 ? "" : "s");
    add_boehm(&spec, &polling);
    run_case(&spec);
}

static void run_throughput(void)
{
    unsigned threads = THREADS_PER_CPU * host_cpus();
    struct arguments plain = arguments_for(threads, "");
    struct arguments spins = arguments_for(threads, "requester=spin");
    struct arguments sleeps = arguments_for(threads, "requester=sleep");
    struct bench_case spec = {
        .name = "safepoint/throughput",
        .regime = &REGIME_CROWDED,
        .participants = 1,
        .trial = run_trial,
        .arg = "paced",
        .trial_ns = PACED_TRIAL_MS * BENCH_MS,
        .subjects = {{"lull", "lull", .arguments = plain.text},
                     {"spinning requester", "peer", "requester", .arguments = spins.text},
                     {"sleeping requester", "peer", "requester", .arguments = sleeps.text}},
        .figures = {
            {"throughput", "rate", "lull", "peer", .target = MIN_TIMES_BASELINE_RATE},
            {"the stop, p99", "stop_p99", "lull", "peer", .target = MAX_TIMES_BASELINE_TAIL}}};
    bench_append(spec.load, sizeof spec.load, "per_second=%d", STOPS_PER_SECOND);
    run_case(&spec);
}

static void run_loops(void)
{
    run_case(&(struct bench_case){
        .name = "safepoint/poll",
        .regime = &REGIME_FREE,
        .participants = 1,
        .subjects = {{"work and a poll", "lull", .arguments = "kind=mutator-loop loop=poll"},
                     {"work", "reference", .arguments = "kind=mutator-loop loop=work"}},
        .figures = {
            {"a poll", "time", "work and a poll", "work", .target = MAX_TIMES_WITHOUT_POLL}}});
    run_case(&(struct bench_case){
        .name = "safepoint/native/region",
        .regime = &REGIME_FREE,
        .participants = 1,
        .subjects = {{"enter and leave", "lull", .arguments = "kind=mutator-loop loop=region"},
                     {"lull_native_call", "lull", .arguments = "kind=mutator-loop loop=call"},
                     {"GC_do_blocking", "peer", "boehm", .arguments = "loop=call"}},
        .figures = {
            {"a region", "time", "enter and leave", "peer", .target = MAX_TIMES_DO_BLOCKING},
            {"a call", "time", "lull_native_call", "peer", .target = MAX_TIMES_DO_BLOCKING}}});
}

static void run_native_threads(void)
{
    static const char CHECKED[] = "fails at any wake-up or signal";
    struct arguments many = arguments_for(1000, "native=1 polls=0");
    struct arguments few = arguments_for(100, "native=1 polls=0");
    run_case(&(struct bench_case){
        .name = "safepoint/native/threads",
        .regime = &REGIME_CROWDED,
        .participants = 1,
        .trial = run_trial,
        .arg = "single",
        .subjects = {{"1,000 threads", "lull", .arguments = many.text, .settings = CHECKED},
                     {"100 threads", "lull", .arguments = few.text, .settings = CHECKED},
                     {"Boehm GC, 1,000 threads", "peer", "boehm", .arguments = many.text}},
        .figures = {
            {"ten times the threads", "request", "1,000 threads", "100 threads", .target = 10}}});
}

void suite_safepoint(void)
{
    for (unsigned threads = 1; threads <= MAX_BUSY_THREADS; threads *= 4)
        run_single_stops(threads);
    run_throughput();
    run_loops();
    run_native_threads();
}
