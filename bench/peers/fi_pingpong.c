/*
 * libfabric's own fi_pingpong. Each turn starts its server on party 1's CPU and its client on party
 * 0's, and reports the time that the client prints. The server listens on every interface, so both
 * run in a network namespace that has only loopback.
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
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* Its time includes the first message, which connects, so that takes many rounds to hide. */
#define ROUNDS 20000
#define TEXT(number) #number
#define TEXT_OF(number) TEXT(number)

enum {
    /* Of "bytes #sent #ack total time MB/sec usec/xfer Mxfers/sec". */
    COLUMNS_BEFORE_TIME = 6,
    /* In /proc/net/tcp. */
    LINE_BYTES = 256
};

static pthread_barrier_t turns;
static cpu_set_t cpus[2];

static pid_t start_child(void)
{
    pid_t parent = getpid();
    pid_t child = fork();
    if (child < 0 || (child == 0 && (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent)))
        party_die("cannot start a process: %s", strerror(errno));
    return child;
}

static void isolate(void)
{
    if (unshare(CLONE_NEWUSER | CLONE_NEWNET) != 0)
        party_die("cannot make a network namespace: %s", strerror(errno));
    struct ifreq loopback = {.ifr_name = "lo", .ifr_flags = IFF_UP};
    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || ioctl(fd, SIOCSIFFLAGS, &loopback) != 0)
        party_die("cannot bring up loopback: %s", strerror(errno));
}

/* Nothing else is in the namespace, so any socket under the table's heading is the server's. */
static bool is_listening(void)
{
    char line[LINE_BYTES];
    FILE *table = fopen("/proc/self/net/tcp", "re");
    if (table == NULL)
        party_die("cannot read /proc/self/net/tcp: %s", strerror(errno));
    unsigned lines = 0;
    while (fgets(line, sizeof line, table) != NULL)
        lines++;
    (void)fclose(table);
    return lines > 1;
}

/* `server` is NULL for the server itself. */
static _Noreturn void become(unsigned party, const char *server)
{
    sched_setaffinity(0, sizeof cpus[party], &cpus[party]);
    execl(FI_PINGPONG, "fi_pingpong", "-p", "tcp", "-e", "rdm", "-S", "8", "-I", TEXT_OF(ROUNDS),
          server, (char *)NULL);
    party_die("cannot run %s: %s", FI_PINGPONG, strerror(errno));
}

static _Noreturn void run_both(int output)
{
    isolate();
    pid_t server = start_child();
    if (server == 0 && freopen("/dev/null", "w", stdout) != NULL)
        become(1, NULL);
    while (!is_listening()) {
        if (waitpid(server, NULL, WNOHANG) != 0)
            party_die("fi_pingpong's server ended early");
        bench_sleep_until(bench_now() + BENCH_MS);
    }
    if (start_child() == 0 && dup2(output, STDOUT_FILENO) >= 0)
        become(0, "127.0.0.1");
    int status = 0;
    while (status == 0 && wait(&status) > 0) {
    }
    _exit(status != 0);
}

/* One way, in ns. */
static double measure(void)
{
    int ends[2];
    if (pipe(ends) != 0)
        party_die("cannot make a pipe: %s", strerror(errno));
    pid_t child = start_child();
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
        party_die("fi_pingpong failed");
    return time;
}

static void play(struct party_turn *turn, void *arg)
{
    cpu_set_t *own = arg;
    turn->is_driver = true;
    sched_getaffinity(0, sizeof *own, own);
    pthread_barrier_wait(&turns);
    if (own == &cpus[0]) {
        uint64_t messages = UINT64_C(2) * ROUNDS;
        party_report(turn, "begin", turn->start);
        party_report(turn, "finish", turn->start + (uint64_t)(measure() * (double)messages));
        party_report(turn, "operations", messages);
    }
}

static void serve(unsigned index)
{
    party_serve(index, play, &cpus[index]);
}

int main(int argc, char **argv)
{
    party_init(argc, argv);
    if (party_count() != BENCH_COUNT(cpus))
        party_die("fi_pingpong takes two parties");
    pthread_barrier_init(&turns, NULL, BENCH_COUNT(cpus));
    party_threads(serve);
    return EXIT_SUCCESS;
}
