/* Starts the ranks of a test's job, as child processes or under mpirun. */
#include "job/launch.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Only small jobs call exit(), whose leak check under ASan is too slow for hundreds of ranks. */
enum {
    MAX_RANKS_CHECKED_FOR_LEAKS = 8,
    MAX_EMULATED_RANKS = 3,
    MAX_LAUNCHES = 4096
};

atomic_uint *shared_counters;

static char job_name[64];

/*
 * The tcp provider of libfabric 1.17 keeps a connection that it has accepted only in an epoll set,
 * until the handshake comes (tcpx_accept). If the job ends first, no call can free those 376 bytes.
 * The library has no symbols for a narrower suppression. lull's own allocations are still checked.
 */
const char *__lsan_default_suppressions(void);
const char *__lsan_default_suppressions(void)
{
    return "leak:libfabric.so";
}

struct start {
    int rank;
    int ranks;
    void (*run)(int rank);
};

static void set_number(const char *name, int value)
{
    char text[16];
    (void)snprintf(text, sizeof text, "%d", value);
    test_setenv(name, text);
}

static int get_number(const char *name)
{
    const char *text = getenv(name);
    CHECK(text != NULL);
    return (int)strtol(text, NULL, 10);
}

static void become_rank(void *arg)
{
    const struct start *start = arg;
    test_setenv("LULL_JOB", job_name);
    set_number("LULL_RANK", start->rank);
    set_number("LULL_SIZE", start->ranks);
    start->run(start->rank);
    if (start->ranks <= MAX_RANKS_CHECKED_FOR_LEAKS) {
        exit(0);
    }
}

/* Under mpirun the counters are in the file TEST_COUNTERS_FILE. Each job takes the next few. */
static void allocate_counters(void)
{
    static atomic_uint *all;
    static size_t launches;
    size_t bytes = sizeof *shared_counters * SHARED_COUNTERS * MAX_LAUNCHES;
    const char *path = getenv("TEST_COUNTERS_FILE");
    if (all == NULL && path == NULL) {
        all = test_shared_create(bytes);
    } else if (all == NULL) {
        int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
        CHECK(fd >= 0 && ftruncate(fd, (off_t)bytes) == 0);
        all = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
        CHECK(all != MAP_FAILED && close(fd) == 0);
    }
    CHECK(launches < MAX_LAUNCHES);
    shared_counters = all + SHARED_COUNTERS * launches++;
}

/* libfabric is slow to initialize, so the parent does that once, by listing its parameters. */
static void start_libfabric(void)
{
    static void *parameters;
    int (*list)(void **parameters, int *count) = NULL;
    void *symbol = dlsym(dlopen("libfabric.so.1", RTLD_NOW), "fi_getparams");
    memcpy(&list, &symbol, sizeof list);
    /* A child cannot use a verbs device that its parent has opened. */
    const char *provider = getenv("FI_PROVIDER");
    bool may_start = parameters == NULL && provider != NULL && strcmp(provider, "tcp") == 0;
    CHECK(list != NULL && (!may_start || list(&parameters, &(int){0}) == 0));
}

void launch_prepare(void)
{
    allocate_counters();
    (void)snprintf(job_name, sizeof job_name, "test-%d-%llx", getpid(),
                   (unsigned long long)lull_now());
    if (getenv("LULL_TRANSPORT") != NULL) {
        start_libfabric();
    }
}

pid_t launch_rank(int rank, int ranks, void (*run)(int rank))
{
    return test_fork(become_rank, &(struct start){.rank = rank, .ranks = ranks, .run = run});
}

void launch(int ranks, void (*run)(int rank))
{
    if (getenv("TEST_COUNTERS_FILE") != NULL) {
        if (ranks == get_number("OMPI_COMM_WORLD_SIZE")) {
            allocate_counters();
            run(get_number("PMIX_RANK"));
        }
        return;
    }
    if (getenv("TEST_SLOW") != NULL && (ranks == 1 || ranks > MAX_EMULATED_RANKS)) {
        return;
    }
    launch_prepare();
    for (int rank = 0; rank < ranks; rank++) {
        launch_rank(rank, ranks, run);
    }
    /*
     * Reap them in the order in which they end, since the others may wait for ever for a failed
     * one.
     */
    for (int ended = 0; ended < ranks; ended++) {
        test_reap(-1);
    }
}
