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

static char options[WORDS_LINE_BYTES];

static _Thread_local struct {
    const char *key;
    uint64_t (*read)(void);
} gauge;

void party_init(int argc, char **argv)
{
    for (int i = 1; i < argc; i++)
        words_append(options, sizeof options, "%s ", argv[i]);
    if (words_find(options, "control") == NULL)
        party_die("this is a subject of `lull bench`, which starts it");
}

void party_die(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vwarnx(format, arguments);
    va_end(arguments);
    _exit(EXIT_FAILURE);
}

unsigned party_option(const char *key, unsigned fallback)
{
    return (unsigned)words_number(options, key, fallback);
}

bool party_option_is(const char *key, const char *value)
{
    return words_say(options, key, value);
}

unsigned party_count(void)
{
    return party_option("parties", 1);
}

void *party_shared(void)
{
    void *memory = mmap(NULL, (size_t)party_count() * BENCH_SHARED_BYTES, PROT_READ | PROT_WRITE,
                        MAP_SHARED, (int)party_option("shared", 0), 0);
    if (memory == MAP_FAILED)
        party_die("cannot map the shared memory: %s", strerror(errno));
    return memory;
}

static pthread_t start_thread(void *(*run)(void *arg), void *arg)
{
    pthread_t thread;
    int error = pthread_create(&thread, NULL, run, arg);
    if (error != 0)
        party_die("cannot start a thread: %s", strerror(error));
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

void party_threads(void (*run)(unsigned index))
{
    unsigned count = party_count();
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

void party_gauge(const char *key, uint64_t (*read)(void))
{
    gauge.key = key;
    gauge.read = read;
}

/* A party may be spinning for a partner that has gone, so a thread watches the harness for it. */
static struct {
    pthread_t thread;
    struct pollfd hang_up;
    atomic_bool is_dismissed;
} watch;

static void *end_with_harness(void *arg)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    while (poll(&watch.hang_up, 1, -1) < 1) {
    }
    if (!atomic_load_explicit(&watch.is_dismissed, memory_order_relaxed))
        _exit(EXIT_FAILURE);
    return arg;
}

/* ThreadSanitizer holds up the exit of a process that still has threads, by a second. */
static void dismiss_watch(void)
{
    atomic_store_explicit(&watch.is_dismissed, true, memory_order_relaxed);
    shutdown(watch.hang_up.fd, SHUT_RD);
    pthread_join(watch.thread, NULL);
}

/* The connection stays open for the process's life, so that the watch outlasts the turns. */
static int connect_to_harness(void)
{
    struct sockaddr_un address;
    socklen_t length = bench_address(&address, words_find(options, "control"));
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, length) != 0)
        party_die("cannot reach the harness: %s", strerror(errno));

    static atomic_flag is_watched = ATOMIC_FLAG_INIT;
    if (!atomic_flag_test_and_set_explicit(&is_watched, memory_order_relaxed)) {
        watch.hang_up = (struct pollfd){.fd = fd, .events = POLLRDHUP};
        watch.thread = start_thread(end_with_harness, NULL);
        if (atexit(dismiss_watch) != 0)
            party_die("cannot register a call at exit");
    }
    return fd;
}

static void play_turn(struct party_turn *turn, party_play_fn play, void *arg)
{
    turn->start = words_number(turn->command, "start", 0);
    turn->end = words_number(turn->command, "end", 0);
    words_append(turn->reply, sizeof turn->reply, "done");
    uint64_t level = gauge.read != NULL ? gauge.read() : 0;
    bench_sleep_until(turn->start);

    uint64_t cpu = bench_clock(CLOCK_THREAD_CPUTIME_ID);
    play(turn, arg);
    if (!turn->is_driver)
        party_report(turn, "cpu", bench_clock(CLOCK_THREAD_CPUTIME_ID) - cpu);
    party_report(turn, "left", bench_now());
    if (gauge.read != NULL)
        party_report(turn, gauge.key, gauge.read() - level);
}

void party_serve(unsigned index, party_play_fn play, void *arg)
{
    int fd = connect_to_harness();
    struct party_turn turn = {0};
    words_append(turn.reply, sizeof turn.reply, "ready party=%u thread=%d", index, gettid());
    while (words_send(fd, turn.reply)) {
        turn = (struct party_turn){0};
        if (!words_receive(fd, turn.command))
            break;
        if (party_turn_is(&turn, "quit"))
            return;
        play_turn(&turn, play, arg);
    }
    _exit(EXIT_FAILURE);
}

bool party_turn_is(const struct party_turn *turn, const char *verb)
{
    size_t length = strlen(verb);
    return strcspn(turn->command, " ") == length && strncmp(turn->command, verb, length) == 0;
}

void party_report(struct party_turn *turn, const char *key, uint64_t value)
{
    words_append(turn->reply, sizeof turn->reply, " %s=%" PRIu64, key, value);
}
