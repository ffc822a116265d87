/*
 * Runs libfabric's own fi_pingpong. Each trial starts its server on participant 1's CPU and its
 * client on participant 0's, and reports the time that the client prints. The server listens on
 * every interface, so both run in a network namespace that has only loopback.
 */
#include "harness/participant/participant.h"

#include <errno.h>
#include <net/if.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

/*
 * fi_pingpong times the first message too, which opens the connection. Many rounds amortise that.
 */
#define ROUNDS 20000
#define TEXT(number) #number
#define TEXT_OF(number) TEXT(number)

enum {
    /* The client prints the columns "bytes #sent #ack total time MB/sec usec/xfer Mxfers/sec". */
    COLUMNS_BEFORE_TIME = 6,
    /* This holds a line of that output, or of /proc/net/tcp. */
    LINE_BYTES = 256
};

static pthread_barrier_t affinity_barrier;
static cpu_set_t cpus[2];

static void isolate(void)
{
    if (unshare(CLONE_NEWUSER | CLONE_NEWNET) != 0)
        participant_die("cannot make a network namespace: %s", strerror(errno));
    struct ifreq loopback = {.ifr_name = "lo", .ifr_flags = IFF_UP};
    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || ioctl(fd, SIOCSIFFLAGS, &loopback) != 0)
        participant_die("cannot bring up loopback: %s", strerror(errno));
}

/* Nothing else is in the namespace, so any socket under the table's heading is the server's. */
static bool is_listening(void)
{
    char line[LINE_BYTES];
    FILE *table = fopen("/proc/self/net/tcp", "re");
    if (table == NULL)
        participant_die("cannot read /proc/self/net/tcp: %s", strerror(errno));
    unsigned lines = 0;
    while (fgets(line, sizeof line, table) != NULL)
        lines++;
    (void)fclose(table);
    return lines > 1;
}

/*
 * Executes fi_pingpong on a participant's CPU: as the client of `server`, or as the server if that
 * is NULL.
 */
static _Noreturn void exec_pingpong(unsigned participant, const char *server)
{
    sched_setaffinity(0, sizeof cpus[participant], &cpus[participant]);
    execl(FI_PINGPONG, "fi_pingpong", "-p", "tcp", "-e", "rdm", "-S", "8", "-I", TEXT_OF(ROUNDS),
          server, (char *)NULL);
    participant_die("cannot run %s: %s", FI_PINGPONG, strerror(errno));
}

static _Noreturn void run_both(int output)
{
    isolate();
    pid_t server = bench_fork(SIGKILL);
    if (server == 0 && freopen("/dev/null", "w", stdout) != NULL)
        exec_pingpong(1, NULL);
    while (!is_listening()) {
        if (waitpid(server, NULL, WNOHANG) != 0)
            participant_die("fi_pingpong's server ended early");
        bench_sleep_until(bench_now() + BENCH_MS);
    }
    if (bench_fork(SIGKILL) == 0 && dup2(output, STDOUT_FILENO) >= 0)
        exec_pingpong(0, "127.0.0.1");
    int status = 0;
    while (status == 0 && wait(&status) > 0) {
    }
    _exit(status != 0);
}

/* Runs the server and the client once, and returns the one-way time in ns. */
static double measure(void)
{
    int ends[2];
    if (pipe(ends) != 0)
        participant_die("cannot make a pipe: %s", strerror(errno));
    pid_t child = bench_fork(SIGKILL);
    if (child == 0)
        run_both(ends[1]);
    close(ends[1]);
    FILE *table = fdopen(ends[0], "r");
    char line[LINE_BYTES] = "";
    double time = 0;
    while (table != NULL && fgets(line, sizeof line, table) != NULL) {
        const char *word = strtok(line, " ");
        for (int i = 0; i < COLUMNS_BEFORE_TIME; i++)
            word = strtok(NULL, " ");
        time = word != NULL ? strtod(word, NULL) * BENCH_US : 0;
    }
    int status = 0;
    if (table == NULL || fclose(table) != 0 || waitpid(child, &status, 0) != child || status != 0 ||
        time <= 0)
        participant_die("fi_pingpong failed");
    return time;
}

static void run_trial(struct participant_trial *trial, void *arg)
{
    cpu_set_t *own = arg;
    trial->omits_cpu_time = true;
    sched_getaffinity(0, sizeof *own, own);
    pthread_barrier_wait(&affinity_barrier);
    if (own == &cpus[0]) {
        uint64_t messages = UINT64_C(2) * ROUNDS;
        participant_report(trial, "begin", trial->start);
        participant_report(trial, "finish",
                           trial->start + (uint64_t)(measure() * (double)messages));
        participant_report(trial, "operations", messages);
    }
}

static void serve(unsigned index)
{
    participant_serve(index, run_trial, &cpus[index]);
}

int main(int argc, char **argv)
{
    participant_init(argc, argv);
    if (participant_count() != BENCH_COUNT(cpus))
        participant_die("fi_pingpong needs two participants");
    pthread_barrier_init(&affinity_barrier, NULL, BENCH_COUNT(cpus));
    participant_run_threads(serve);
    return EXIT_SUCCESS;
}
