/*
 * The program that test_cluster.py runs as each rank. Its arguments name scenarios. Each checks
 * what it can by itself, and prints what the Python test has to check.
 */
#include "job/failure/listener.h"
#include "job/join.h"
#include "job/transports.h"
#include "node/rendezvous.h"

#include "job/fixture.h"

#include <lull/counters.h>

#include <dlfcn.h>
#include <errno.h>
#include <pmix.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    SEGMENT = 2 << 20
};

static bool has_another_version;

static void join_with_defaults(void)
{
    static const lull_handler_fn handlers[] = {check_pattern};
    join((lull_job_options){
        .handlers = handlers, .handler_count = 1, .arg = &received, .segment_size = SEGMENT});
}

static uint64_t total_of(lull_rail_counter counter)
{
    uint64_t total = 0;
    for (int rail = 0; rail < lull_job_rail_count(job); rail++) {
        total += lull_rail_counter_read(job, rail, counter);
    }
    return total;
}

/* Prints each rail's bytes in both directions since the last call. */
static void print_rails(const char *phase)
{
    static uint64_t before[LULL_MAX_RAILS];
    quiesce();
    printf("%s rank=%d host=%d", phase, my_rank, lull_job_host_of(job, my_rank));
    for (int rail = 0; rail < lull_job_rail_count(job); rail++) {
        const char *name = lull_job_rail_name(job, rail);
        uint64_t bytes = lull_rail_counter_read(job, rail, LULL_RAIL_SENT_BYTES) +
                         lull_rail_counter_read(job, rail, LULL_RAIL_RECEIVED_BYTES);
        printf(" %.*s=%llu", (int)strcspn(name, " "), name,
               (unsigned long long)(bytes - before[rail]));
        before[rail] = bytes;
    }
    printf("\n");
    barrier();
}

static void use_the_rails(void)
{
    join_with_defaults();
    CHECK(lull_job_rail_name(job, lull_job_rail_count(job)) == NULL);
    print_rails("joined");
    for (unsigned round = 1; round <= 200; round++) {
        CHECK(send_pattern(next_rank(), 0, 8, 0, LULL_FOREVER) == 0);
        progress_to(&received, round);
    }
    print_rails("small");
    for (unsigned round = 0; round < 20000; round++) {
        send_bytes(next_rank(), 0, "", 0, LULL_ORDERED);
    }
    print_rails("stream");
    CHECK(send_pattern(next_rank(), 0, 4 << 20, 0, LULL_FOREVER) == 0);
    print_rails("large");
    CHECK(lull_put(job, next_rank(), 0, lull_job_segment(job), 1 << 20, LULL_FOREVER) == 0);
    print_rails("put");
    leave();
}

/* Waits on both transports at once, after traffic on both. */
static void wait_idle(void)
{
    join_with_defaults();
    /* After a put, its target checks for more of them until its origin says that none will come. */
    CHECK(lull_put(job, next_rank(), 0, "", 1, LULL_FOREVER) == 0);
    barrier();
    while (atomic_load(&job->network->remote_writers) != 0) {
        CHECK(lull_progress_until(lull_job_engine(job), test_never, NULL,
                                  lull_now() + 10 * TEST_MS) == -ETIMEDOUT);
    }
    for (int rank = 0; rank < job_size; rank++) {
        CHECK(send_pattern(rank, 0, 100000, 0, LULL_FOREVER) == 0);
    }
    quiesce();
    lull_engine *engine = lull_job_engine(job);
    CHECK(lull_progress_until(engine, test_never, NULL, lull_now() + 100 * TEST_MS) == -ETIMEDOUT);
    uint64_t sleeps = lull_counter_read(LULL_COUNTER_SLEEPS);
    CHECK(lull_progress_until(engine, test_never, NULL, lull_now() + 500 * TEST_MS) == -ETIMEDOUT);
    printf("idle sleeps=%llu\n",
           (unsigned long long)(lull_counter_read(LULL_COUNTER_SLEEPS) - sleeps));
    barrier();
    /* Rank 0 is woken by each in turn, and answers, so that it is asleep again before the next. */
    for (int rank = 1; rank < job_size; rank++) {
        if (my_rank == rank) {
            test_sleep(20 * TEST_MS);
            CHECK(send_pattern(0, 0, 8, 0, LULL_FOREVER) == 0);
        }
        progress_to(&received, my_rank == 0 ? (unsigned)(job_size + rank) : 0);
        barrier();
    }
    leave();
}

static unsigned long long sends_of(void (*call)(void))
{
    uint64_t before = total_of(LULL_RAIL_SENDS);
    call();
    return total_of(LULL_RAIL_SENDS) - before;
}

static void add_up_ranks(void)
{
    int64_t sum = my_rank;
    CHECK(lull_job_allreduce(job, &sum, &sum, 1, LULL_INT64, LULL_SUM, LULL_FOREVER) == 0);
    CHECK(sum == job_size * (job_size - 1) / 2);
}

static void broadcast_a_page(void)
{
    void *page = pattern_create(4096, (uint64_t)my_rank);
    CHECK(lull_job_broadcast(job, job_size - 1, page, 4096, LULL_FOREVER) == 0);
    CHECK(pattern_matches(page, 4096, (uint64_t)job_size - 1));
    free(page);
}

/* lull's own allocations, which the provider's and PMIx's do not go through. */
static atomic_size_t allocated, allocated_aligned;

TEST_WRAP(void *, calloc, (size_t count, size_t size))
{
    atomic_fetch_add(&allocated, count * size);
    return TEST_REAL(calloc)(count, size);
}

TEST_WRAP(void *, aligned_alloc, (size_t alignment, size_t size))
{
    atomic_fetch_add(&allocated_aligned, size);
    return TEST_REAL(aligned_alloc)(alignment, size);
}

static void measure_growth(void)
{
    join((lull_job_options){.handlers = (lull_handler_fn[]){check_pattern},
                            .handler_count = 1,
                            .arg = &received,
                            .segment_size = 8});
    size_t at_join = atomic_exchange(&allocated, 0) + atomic_load(&allocated_aligned);
    unsigned descriptors = test_count_entries("/proc/self/fd");
    unsigned long long sends[] = {sends_of(barrier), sends_of(add_up_ranks),
                                  sends_of(broadcast_a_page), sends_of(quiesce)};
    atomic_fetch_sub(&allocated, 4096);
    barrier();
    for (int step = 1; step < job_size; step++) {
        int rank = (my_rank + step) % job_size;
        send_bytes(rank, 0, "", 0, 0);
        CHECK(lull_fetch_add_async(job, rank, 0, (uint64_t)my_rank, NULL, NULL, NULL) == 0);
    }
    quiesce();
    CHECK(atomic_load(&received) == (unsigned)job_size - 1);
    CHECK(atomic_load((_Atomic uint64_t *)lull_job_segment(job)) ==
          (uint64_t)(job_size * (job_size - 1) / 2 - my_rank));
    printf(
        "grown rank=%d host=%d barrier=%llu allreduce=%llu broadcast=%llu quiesce=%llu at_join=%zu "
        "for_peers=%zu descriptors=%u peer_info=%zu rail=%zu\n",
        my_rank, lull_job_host_of(job, my_rank), sends[0], sends[1], sends[2], sends[3], at_join,
        atomic_load(&allocated), descriptors, sizeof(struct lull_peer_header) + sizeof(uint64_t),
        sizeof(struct lull_rail_info));
    leave();
}

static void print_failure(int result, uint64_t since)
{
    int rank = -1;
    CHECK(result < 0 && lull_job_status(job, &rank) == result);
    printf("failed rank=%d error=%d blamed=%d ms=%llu\n%s\n", my_rank, -result, rank,
           (unsigned long long)((lull_now() - since) / TEST_MS), lull_last_error());
    CHECK(lull_job_leave(job, LULL_FOREVER) == result);
}

static void await_failure(void)
{
    uint64_t since = lull_now();
    print_failure(lull_progress_until(lull_job_engine(job), test_never, NULL, LULL_FOREVER), since);
}

/*
 * Joins, and returns whether this is the last rank. That rank first waits for a message from every
 * rank, so that all have joined and are connected to it.
 */
static bool join_and_check_if_last(void)
{
    join_with_defaults();
    CHECK(send_pattern(job_size - 1, 0, 8, 0, LULL_FOREVER) == 0);
    CHECK(lull_job_flush(job, LULL_FOREVER) == 0 || lull_job_status(job, NULL) < 0);
    progress_to(&received, my_rank == job_size - 1 ? (unsigned)job_size : 0);
    return my_rank == job_size - 1;
}

static void die(void)
{
    CHECK(!join_and_check_if_last() || raise(SIGKILL) == 0);
    await_failure();
}

static void abort_the_job(void)
{
    if (join_and_check_if_last()) {
        lull_job_abort(job, 42);
    }
    /* Only the launcher can end these. */
    for (;;) {
        pause();
    }
}

/* The second rail is the one to cut, unless only the address of the host's name is monitored. */
static void set_link(void *state)
{
    execlp("ip", "ip", "link", "set", getenv("TEST_NO_IP") != NULL ? "r0" : "r1", state, NULL);
    _exit(1);
}

static void continue_parent(void *arg)
{
    (void)arg;
    test_sleep(3 * TEST_SECOND);
    CHECK(kill(getppid(), SIGCONT) == 0);
}

/* A rank is stopped for longer than the silence timeout, which does no harm. Then a link is cut. */
static void stop_then_cut_link(void)
{
    if (join_and_check_if_last()) {
        pid_t child = test_fork(continue_parent, NULL);
        CHECK(raise(SIGSTOP) == 0);
        test_reap(child);
    }
    quiesce();
    printf("survived rank=%d\n", my_rank);
    if (my_rank == job_size - 1) {
        test_sleep(100 * TEST_MS);
        test_in_child(set_link, (char[]){"down"});
    }
    await_failure();
    /* mpirun needs its link back. */
    if (my_rank == job_size - 1) {
        test_sleep(TEST_SECOND);
        test_in_child(set_link, (char[]){"up"});
    }
}

/* The last rank ends while its only rail is down, so that its resets are lost. */
static void die_without_reset(void)
{
    test_setenv("LULL_RAILS", "r1");
    if (!join_and_check_if_last()) {
        await_failure();
        return;
    }
    test_in_child(set_link, (char[]){"down"});
    /* This closes the listeners without an announcement, as a death does. */
    lull_job_free(job);
    test_in_child(set_link, (char[]){"up"});
}

static bool is_rank_one(void)
{
    const char *rank = getenv("PMIX_RANK");
    return rank != NULL && strcmp(rank, "1") == 0;
}

TEST_WRAP(int, lull_network_open, (lull_job * joining, struct lull_peer_info *info))
{
    info->header.version += has_another_version && is_rank_one();
    return TEST_REAL(lull_network_open)(joining, info);
}

/*
 * With TEST_NO_IP set, the rails seem to have no IP addresses, as on Slingshot.
 */
TEST_WRAP(int, lull_liveness_listen_on_rails, (lull_job * joining, struct lull_peer_info *info))
{
    for (int rail = 0; getenv("TEST_NO_IP") != NULL && rail < info->header.rail_count; rail++) {
        info->rails[rail].liveness_address.any.sa_family = AF_UNSPEC;
    }
    return TEST_REAL(lull_liveness_listen_on_rails)(joining, info);
}

static void try_to_join(const char *what, lull_job_options options, uint64_t deadline)
{
    options.size = sizeof options;
    int result = lull_job_join(&options, deadline, &job);
    CHECK(result < 0);
    printf("refused %s: %s\n", what, lull_last_error());
}

static void try_with(const char *name, const char *value)
{
    test_setenv(name, value);
    try_to_join(value != NULL ? value : name, (lull_job_options){0}, LULL_FOREVER);
    test_setenv(name, NULL);
}

/* The ranks can try again after each of these failures except the last. */
static void fail_to_join(void)
{
    try_with("LULL_TRANSPORT", "shm");
    try_with("LULL_RAILS", "nowhere");
    try_with("LULL_RAILS", "r0,typo");
    try_with("LULL_RAILS", "r0, r0");
    try_with("LULL_RAILS", "lo");
    try_to_join("queue", (lull_job_options){.queue_size = is_rank_one() ? 4096 : 0}, LULL_FOREVER);
    has_another_version = true;
    try_to_join("version", (lull_job_options){0}, LULL_FOREVER);
    has_another_version = false;
    test_setenv("LULL_RAILS", " 'r1, r0'\r");
    join_with_defaults();
    CHECK(strncmp(lull_job_rail_name(job, 0), "r1 ", 3) == 0 && lull_job_rail_count(job) == 2);
    leave();
    if (is_rank_one()) {
        test_sleep(TEST_SECOND);
        return;
    }
    try_to_join("missing", (lull_job_options){0}, lull_now() + 200 * TEST_MS);
    try_to_join("again", (lull_job_options){0}, LULL_FOREVER);
}

/* The late rank completes the fence on which the other has timed out, and enters the next. */
static void join_late(void)
{
    launch_prepare();
    test_await(&shared_counters[0], is_rank_one());
    try_to_join("first", (lull_job_options){0}, lull_now() + (is_rank_one() ? TEST_SECOND : 0));
    atomic_fetch_add(&shared_counters[0], 1);
    test_await(&shared_counters[0], 2);
    try_to_join("again", (lull_job_options){0}, lull_now() + TEST_SECOND);
}

static unsigned barriers_until_timeout;

TEST_WRAP(int, lull_rendezvous_barrier, (struct lull_node * node, uint64_t deadline))
{
    return barriers_until_timeout != 0 && --barriers_until_timeout == 0
               ? lull_fail(-ETIMEDOUT, "another member is slow")
               : TEST_REAL(lull_rendezvous_barrier)(node, deadline);
}

/* One host alone fails, just after it has read the peer info. */
static void fail_on_one_host(void)
{
    barriers_until_timeout = is_rank_one() ? 2 : 0;
    int result = lull_job_join(NULL, LULL_FOREVER, &job);
    CHECK(result == (is_rank_one() ? -ETIMEDOUT : 0));
    CHECK(result < 0 ||
          lull_progress_until(lull_job_engine(job), test_never, NULL, LULL_FOREVER) == -ECONNRESET);
    CHECK(result < 0 || lull_job_leave(job, LULL_FOREVER) == -ECONNRESET);
    join_with_defaults();
    leave();
}

static void count_event(size_t registration, pmix_status_t status, const pmix_proc_t *source,
                        pmix_info_t info[], size_t info_count, pmix_info_t *results,
                        size_t result_count, pmix_event_notification_cbfunc_fn_t done, void *arg)
{
    (void)registration;
    (void)source;
    (void)info;
    (void)info_count;
    (void)results;
    (void)result_count;
    done(PMIX_EVENT_ACTION_COMPLETE, NULL, 0, NULL, NULL, arg);
    atomic_fetch_add(&received, status == PMIX_ERR_PROC_ABORTED);
}

/* Registers a PMIx event handler beside lull's, as an MPI library in the same process does. */
static void share_pmix_events(void)
{
    static const pmix_proc_t other_job = {.nspace = "another job"};
    join_with_defaults();
    __typeof__(PMIx_Register_event_handler) *add_handler = NULL;
    __typeof__(PMIx_Notify_event) *notify = NULL;
    void *symbols[] = {dlsym(RTLD_DEFAULT, "PMIx_Register_event_handler"),
                       dlsym(RTLD_DEFAULT, "PMIx_Notify_event")};
    memcpy(&add_handler, &symbols[0], sizeof add_handler);
    memcpy(&notify, &symbols[1], sizeof notify);
    CHECK(add_handler(NULL, 0, NULL, 0, count_event, NULL, NULL) >= 0);
    CHECK(notify(PMIX_ERR_PROC_ABORTED, &other_job, PMIX_RANGE_PROC_LOCAL, NULL, 0, NULL, NULL) ==
          PMIX_SUCCESS);
    test_await(&received, 1);
    leave();
}

static bool file_has(const char *path, const char *text)
{
    char line[1024];
    FILE *file = fopen(path, "re");
    CHECK(file != NULL);
    bool found = false;
    while (!found && fgets(line, sizeof line, file) != NULL) {
        found = strstr(line, text) != NULL;
    }
    CHECK(fclose(file) == 0);
    return found;
}

static void print_loaded_libraries(void)
{
    join_with_defaults();
    int listeners = 0;
    for (int fd = 0; fd < 256; fd++) {
        int listens = 0;
        int family = 0;
        getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listens, &(socklen_t){sizeof listens});
        getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &family, &(socklen_t){sizeof family});
        listeners += listens != 0 && family != AF_UNIX;
    }
    struct sigaction action;
    CHECK(sigaction(SIGTERM, NULL, &action) == 0 && action.sa_handler == SIG_DFL);
    printf("loaded libfabric=%d pmix=%d listeners=%d rails=%d\n",
           file_has("/proc/self/maps", "libfabric"), file_has("/proc/self/maps", "libpmix"),
           listeners, lull_job_rail_count(job));
    leave();
}

int main(int count, char **arguments)
{
    const struct {
        const char *name;
        void (*run)(void);
    } scenarios[] = {{"rails", use_the_rails},
                     {"idle", wait_idle},
                     {"growth", measure_growth},
                     {"die", die},
                     {"lost-reset", die_without_reset},
                     {"abort", abort_the_job},
                     {"silence", stop_then_cut_link},
                     {"refusals", fail_to_join},
                     {"late", join_late},
                     {"host-failure", fail_on_one_host},
                     {"listen", share_pmix_events},
                     {"loaded", print_loaded_libraries}};
    CHECK(setvbuf(stdout, NULL, _IOLBF, 0) == 0);
    for (int argument = 1; argument < count; argument++) {
        size_t index = 0;
        while (index < TEST_COUNT(scenarios) &&
               strcmp(arguments[argument], scenarios[index].name) != 0) {
            index++;
        }
        CHECK(index < TEST_COUNT(scenarios));
        atomic_store(&received, 0);
        scenarios[index].run();
    }
    return 0;
}
