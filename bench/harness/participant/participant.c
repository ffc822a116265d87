/* A participant's connection to the harness, and its loop of commands and replies. */
#include "harness/participant/participant.h"

#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static char options[PROTOCOL_LINE_BYTES];

static _Thread_local struct {
    const char *key;
    uint64_t (*read)(void);
} tracked_counter;

void participant_init(int argc, char **argv)
{
    for (int i = 1; i < argc; i++)
        bench_append(options, sizeof options, "%s ", argv[i]);
    if (protocol_find(options, "control") == NULL)
        participant_die("this program is started by `lull bench`, and cannot run on its own");
}

void participant_die(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vwarnx(format, arguments);
    va_end(arguments);
    _exit(EXIT_FAILURE);
}

unsigned participant_option(const char *key, unsigned fallback)
{
    return (unsigned)protocol_number(options, key, fallback);
}

bool participant_option_is(const char *key, const char *value)
{
    return protocol_matches(options, key, value);
}

unsigned participant_count(void)
{
    return participant_option("parties", 1);
}

void *participant_map_shared(void)
{
    void *memory =
        mmap(NULL, (size_t)participant_count() * BENCH_SHARED_BYTES, PROT_READ | PROT_WRITE,
             MAP_SHARED, (int)participant_option("shared", 0), 0);
    if (memory == MAP_FAILED)
        participant_die("cannot map the shared memory: %s", strerror(errno));
    return memory;
}

static pthread_t start_thread(void *(*run)(void *arg), void *arg)
{
    pthread_t thread;
    int error = pthread_create(&thread, NULL, run, arg);
    if (error != 0)
        participant_die("cannot start a thread: %s", strerror(error));
    return thread;
}

struct thread {
    pthread_t id;
    unsigned index;
    void (*run)(unsigned index);
};

static void *run_thread(void *arg)
{
    const struct thread *thread = arg;
    thread->run(thread->index);
    return NULL;
}

void participant_run_threads(void (*run)(unsigned index))
{
    unsigned count = participant_count();
    struct thread *threads = bench_allocate(count, sizeof *threads);
    for (unsigned i = 1; i < count; i++) {
        threads[i].index = i;
        threads[i].run = run;
        threads[i].id = start_thread(run_thread, &threads[i]);
    }
    run(0);
    for (unsigned i = 1; i < count; i++)
        pthread_join(threads[i].id, NULL);
    free(threads);
}

void participant_track_counter(const char *key, uint64_t (*read)(void))
{
    tracked_counter.key = key;
    tracked_counter.read = read;
}

/*
 * A monitor thread ends the process when the harness hangs up. The participants cannot do that
 * themselves, because they may be spinning for a partner that has died.
 */
static struct {
    pthread_t thread;
    struct pollfd hang_up;
    atomic_bool is_stopping;
} monitor;

static void *exit_on_hang_up(void *arg)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    while (poll(&monitor.hang_up, 1, -1) < 1) {
    }
    if (!atomic_load_explicit(&monitor.is_stopping, memory_order_relaxed))
        _exit(EXIT_FAILURE);
    return arg;
}

/*
 * Stops the monitor at exit, since ThreadSanitizer delays by a second the exit of a process that
 * still has threads.
 */
static void stop_monitor(void)
{
    atomic_store_explicit(&monitor.is_stopping, true, memory_order_relaxed);
    shutdown(monitor.hang_up.fd, SHUT_RD);
    pthread_join(monitor.thread, NULL);
}

/* The connection is never closed, so that the monitor keeps working after the last trial. */
static int connect_to_harness(void)
{
    struct sockaddr_un address;
    socklen_t length = bench_socket_address(&address, protocol_find(options, "control"));
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, length) != 0)
        participant_die("cannot reach the harness: %s", strerror(errno));

    static atomic_flag is_monitored = ATOMIC_FLAG_INIT;
    if (!atomic_flag_test_and_set_explicit(&is_monitored, memory_order_relaxed)) {
        monitor.hang_up = (struct pollfd){.fd = fd, .events = POLLRDHUP};
        monitor.thread = start_thread(exit_on_hang_up, NULL);
        if (atexit(stop_monitor) != 0)
            participant_die("cannot register an exit handler");
    }
    return fd;
}

static void execute_command(struct participant_trial *trial, participant_trial_fn run_trial,
                            void *arg)
{
    trial->start = protocol_number(trial->command, "start", 0);
    trial->end = protocol_number(trial->command, "end", 0);
    bench_append(trial->reply, sizeof trial->reply, "done");
    bool has_team = participant_option("team", 0) != 0;
    uint64_t counter_before = tracked_counter.read != NULL ? tracked_counter.read() : 0;
    bench_sleep_until(trial->start);

    clockid_t clock = has_team ? CLOCK_PROCESS_CPUTIME_ID : CLOCK_THREAD_CPUTIME_ID;
    uint64_t cpu = bench_clock(clock);
    run_trial(trial, arg);
    if (!trial->omits_cpu_time)
        participant_report(trial, "cpu", bench_clock(clock) - cpu);
    participant_report(trial, "left", bench_now());
    if (tracked_counter.read != NULL)
        participant_report(trial, tracked_counter.key, tracked_counter.read() - counter_before);
}

void participant_serve(unsigned index, participant_trial_fn run_trial, void *arg)
{
    int fd = connect_to_harness();
    struct participant_trial trial = {0};
    bench_append(trial.reply, sizeof trial.reply, "ready party=%u thread=%d", index, gettid());
    while (protocol_send(fd, trial.reply)) {
        trial = (struct participant_trial){0};
        if (!protocol_receive(fd, trial.command))
            break;
        if (participant_verb_is(&trial, "quit"))
            return;
        execute_command(&trial, run_trial, arg);
    }
    _exit(EXIT_FAILURE);
}

bool participant_verb_is(const struct participant_trial *trial, const char *verb)
{
    size_t length = strlen(verb);
    return strcspn(trial->command, " ") == length && strncmp(trial->command, verb, length) == 0;
}

void participant_report(struct participant_trial *trial, const char *key, uint64_t value)
{
    bench_append(trial->reply, sizeof trial->reply, " %s=%" PRIu64, key, value);
}
