/* The job's barrier, quiesce and leave. */
#include "job/fixture.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

typedef int (*collective_fn)(lull_job *job, uint64_t deadline);

static void complete_after_timeouts(collective_fn call, uint64_t *random)
{
    int result = -ETIMEDOUT;
    for (uint64_t tries = test_below(random, 3); tries > 0 && result == -ETIMEDOUT; tries--) {
        result =
            call(job, test_below(random, 2) * (lull_now() + test_below(random, 100 * TEST_US)));
        test_random_pause(random);
    }
    CHECK(result == 0 || (result == -ETIMEDOUT && call(job, LULL_FOREVER) == 0));
}

static void run_random_collectives(void)
{
    uint64_t random = test_seed((uint64_t)my_rank);
    struct test_budget budget = test_budget(100 * TEST_MS);
    for (unsigned phase = 1;
         !test_is_set(&shared_counters[1]) || phase <= atomic_load(&shared_counters[1]); phase++) {
        if (my_rank == 0 && !test_budget_left(&budget)) {
            atomic_store(&shared_counters[1], phase);
        }
        test_random_pause(&random);
        atomic_fetch_add(&shared_counters[0], 1);
        complete_after_timeouts(phase % 5 < 3 ? lull_job_barrier : lull_job_quiesce, &random);
        CHECK(atomic_load(&shared_counters[0]) / (unsigned)job_size >= phase);
    }
}

static void no_rank_leaves_a_collective_early(void **state)
{
    (void)state;
    const int sizes[] = {1, 2, 5, 17};
    for (size_t index = 0; index < TEST_COUNT(sizes); index++) {
        run_plan((struct plan){.ranks = sizes[index], .run = run_random_collectives});
    }
}

static void time_out_after_arriving(void)
{
    start_progress_if_networked();
    if (my_rank == 0) {
        uint64_t deadline = lull_now() + TEST_MS;
        CHECK_ERROR(lull_job_barrier(job, deadline), -ETIMEDOUT, "");
        CHECK(lull_now() >= deadline && lull_job_barrier(job, 0) == -ETIMEDOUT);
        atomic_store(&shared_counters[0], 1);
        test_await(&shared_counters[1], 2);
        CHECK(lull_job_barrier(job, lull_job_host_count(job) == 1 ? 0 : LULL_FOREVER) == 0);
    } else {
        test_await(&shared_counters[0], 1);
        CHECK(lull_job_barrier(job, LULL_FOREVER) == 0);
        atomic_fetch_add(&shared_counters[1], 1);
    }
}

static void a_rank_that_timed_out_stays_arrived(void **state)
{
    (void)state;
    run_plan((struct plan){.ranks = 3, .run = time_out_after_arriving});
}

static void wait_in_the_barrier(void *arg, unsigned index)
{
    (void)arg;
    (void)index;
    CHECK(lull_job_barrier(job, LULL_FOREVER) == 0);
}

static void try_collectives(lull_job *from, const lull_message *message, void *arg)
{
    lull_job *other = NULL;
    CHECK_ERROR(lull_job_barrier(job, LULL_FOREVER), -EDEADLK, "callback");
    CHECK_ERROR(lull_job_quiesce(job, 0), -EDEADLK, "callback");
    CHECK_ERROR(lull_job_leave(job, LULL_FOREVER), -EDEADLK, "callback");
    CHECK_ERROR(lull_job_join(NULL, LULL_FOREVER, &other), -EDEADLK, "callback");
    check_pattern(from, message, arg);
}

static void call_from_two_threads(void)
{
    if (my_rank == 0) {
        struct test_team *team = test_team_start(1, wait_in_the_barrier, NULL);
        /* Only the barrier makes progress here, so the thread is inside it once this is handled. */
        test_await(&received, 1);
        CHECK_ERROR(lull_job_barrier(job, 0), -EBUSY, "");
        CHECK_ERROR(lull_job_quiesce(job, LULL_FOREVER), -EBUSY, "");
        CHECK_ERROR(lull_job_leave(job, LULL_FOREVER), -EBUSY, "");
        atomic_store(&shared_counters[0], 1);
        test_team_join(team);
    } else {
        start_progress_if_networked();
        CHECK(send_pattern(0, 0, 8, 0, LULL_FOREVER) == 0);
        test_await(&shared_counters[0], 1);
        wait_in_the_barrier(NULL, 0);
    }
}

static void collectives_refuse_callbacks_and_second_threads(void **state)
{
    (void)state;
    run_plan(
        (struct plan){.ranks = 2, .run = call_from_two_threads, .handlers = {try_collectives}});
}

/* The quiesce test searches a random graph whose vertices are spread over the ranks. */
enum {
    VERTICES = 300
};

/* These are atomic because other processes order the accesses, which TSan cannot see. */
static atomic_uint graph;
static atomic_uint visited_in[VERTICES];

static unsigned edges_of(uint32_t vertex, uint32_t targets[3])
{
    uint64_t random = test_seed(graph * VERTICES + vertex);
    /*
     * In long chains only one message is in flight, which is the easiest case for quiesce to miss.
     */
    unsigned count = graph % 2 == 0 ? 1 + (test_below(&random, 8) == 0) : 3;
    for (unsigned edge = 0; edge < count; edge++) {
        targets[edge] = (uint32_t)test_below(&random, VERTICES);
    }
    return count;
}

static void send_visit(lull_job *from, int status, void *arg)
{
    uint32_t *vertex = arg;
    CHECK(from == job && status == 0);
    send_bytes((int)(*vertex % (uint32_t)job_size), 0, vertex, sizeof *vertex, 0);
    free(vertex);
}

static void visit(lull_job *from, const lull_message *message, void *arg)
{
    (void)from;
    (void)arg;
    uint32_t vertex = *(const uint32_t *)message->data;
    if (atomic_exchange(&visited_in[vertex], graph) == graph) {
        return;
    }
    uint64_t random = test_seed(vertex);
    test_random_pause(&random);
    uint32_t targets[3];
    for (unsigned edge = edges_of(vertex, targets); edge > 0; edge--) {
        uint32_t *target = test_allocate(sizeof *target);
        *target = targets[edge - 1];
        /* Some edges are followed from the `done` callback of an asynchronous send. */
        if (vertex % 3 == 0) {
            CHECK(lull_send_async(job, next_rank(), 1, NULL, 0, 0, send_visit, target) == 0);
        } else {
            send_visit(job, 0, target);
        }
    }
}

static void check_against_a_serial_search(void)
{
    bool reached[VERTICES] = {true};
    uint32_t queue[VERTICES] = {0};
    for (unsigned head = 0, tail = 1; head < tail; head++) {
        uint32_t targets[3];
        for (unsigned edge = edges_of(queue[head], targets); edge > 0; edge--) {
            if (!reached[targets[edge - 1]]) {
                reached[targets[edge - 1]] = true;
                queue[tail++] = targets[edge - 1];
            }
        }
    }
    for (int vertex = my_rank; vertex < VERTICES; vertex += job_size) {
        CHECK((visited_in[vertex] == graph) == reached[vertex]);
    }
}

static bool with_progress_thread;

static void search_graphs(void)
{
    uint64_t random = test_seed((uint64_t)my_rank);
    memset(visited_in, 0, sizeof visited_in);
    CHECK(!with_progress_thread || lull_progress_thread_start(lull_job_engine(job), NULL) == 0);
    for (graph = 1; graph <= 6; graph++) {
        CHECK(lull_job_barrier(job, LULL_FOREVER) == 0);
        if (my_rank == 0) {
            send_bytes(0, 0, &(uint32_t){0}, sizeof(uint32_t), 0);
        }
        complete_after_timeouts(lull_job_quiesce, &random);
        check_against_a_serial_search();
    }
}

static void quiesce_waits_for_a_whole_graph_search(void **state)
{
    (void)state;
    for (int ranks = 1; ranks <= 6; ranks += ranks < 3 ? 1 : 3) {
        with_progress_thread = ranks == 3;
        run_plan((struct plan){.ranks = ranks,
                               .run = search_graphs,
                               .handlers = {visit, check_pattern},
                               .queue_size = ranks % 2 == 0 ? TINY_QUEUE : 0});
    }
}

static void send_and_leave(int rank)
{
    const lull_handler_fn handlers[] = {check_pattern};
    join((lull_job_options){.handlers = handlers, .handler_count = 1, .arg = &received});
    for (int round = 0; round < 10; round++) {
        CHECK(send_pattern((rank + round) % job_size, 0, 100, 0, LULL_FOREVER) == 0);
    }
    leave();
    CHECK(atomic_load(&received) == 10);
}

static void count_cancelled(lull_job *from, int status, void *count)
{
    (void)from;
    CHECK(status == -ECANCELED);
    ++*(int *)count;
}

static void leave_alone(int rank)
{
    static char large[8 * TINY_QUEUE];
    const lull_handler_fn handlers[] = {check_pattern};
    unsigned descriptors = test_count_entries("/proc/self/fd");
    join((lull_job_options){.handlers = handlers, .handler_count = 1, .queue_size = TINY_QUEUE});
    test_await(&shared_counters[0], (unsigned)rank);
    int cancelled = 0;
    for (int round = 0; round < 3 && rank == 0; round++) {
        CHECK(lull_send_async(job, 1, 0, &(struct iovec){large, sizeof large}, 1, 0,
                              count_cancelled, &cancelled) == 0);
    }
    /* With an old libfabric the rails stay open after a failed leave, so descriptors remain. */
    bool has_network = lull_job_host_count(job) > 1;
    CHECK(lull_job_leave(job, lull_now() + TEST_MS) < 0);
    job = NULL;
    CHECK(cancelled == (rank == 0 ? 3 : 0));
    CHECK(has_network || test_count_entries("/proc/self/fd") == descriptors);
    atomic_store(&shared_counters[0], 1);
}

static void leave_quiesces_and_frees_the_job_in_any_case(void **state)
{
    (void)state;
    run_ranks(3, send_and_leave);
    run_ranks(2, leave_alone);
}

/* Rank 0's quiesce times out in its second wave, and rank 1's in its first. */
static void time_out_then_send_and_leave(int rank)
{
    const lull_handler_fn handlers[] = {check_pattern};
    join((lull_job_options){.handlers = handlers, .handler_count = 1, .arg = &received});
    test_await(&shared_counters[0], rank == 0);
    CHECK(lull_job_quiesce(job, 0) == -ETIMEDOUT);
    atomic_fetch_add(&shared_counters[0], 1);
    test_await(&shared_counters[0], 2);
    if (rank == 0) {
        test_sleep(20 * TEST_MS);
        CHECK(send_pattern(0, 0, 8, 0, LULL_FOREVER) == 0);
    }
    leave();
    CHECK(atomic_load(&received) == (rank == 0));
}

static void time_out_alone(void)
{
    test_await(&shared_counters[0], (unsigned)my_rank);
    CHECK(lull_job_quiesce(job, my_rank == 0 ? 0 : LULL_FOREVER) ==
          (my_rank == 0 ? -ETIMEDOUT : 0));
    atomic_store(&shared_counters[0], 1);
}

static void leave_completes_a_quiesce_that_timed_out_before_its_own(void **state)
{
    (void)state;
    run_ranks(2, time_out_then_send_and_leave);
    run_plan((struct plan){.ranks = 2, .run = time_out_alone});
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_rank_leaves_a_collective_early),
        cmocka_unit_test(a_rank_that_timed_out_stays_arrived),
        cmocka_unit_test(collectives_refuse_callbacks_and_second_threads),
        cmocka_unit_test(quiesce_waits_for_a_whole_graph_search),
        cmocka_unit_test(leave_quiesces_and_frees_the_job_in_any_case),
        cmocka_unit_test(leave_completes_a_quiesce_that_timed_out_before_its_own),
    };
    return TEST_RUN_UNDER("auto sleep", tests);
}
