/* A rank is killed at a seeded moment, while all of them make every kind of call. */
#include "job/failure/victim.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    /* A segment has an area to get from, one for each rank to put to, and a word for atomics. */
    AREA = 300000,
    SEGMENT = (1 + MAX_RANKS) * AREA + 8
};

static atomic_uint begun;
static atomic_uint ended;

static void on_done(lull_job *from, int status, void *data)
{
    CHECK(from == job && (status == 0 || status == -ECONNRESET));
    free(data);
    atomic_fetch_add(&ended, 1);
}

/* Checks that each sender's numbers arrive in order, which also rules out duplicates. */
static void check_number(lull_job *from, const lull_message *message, void *arg)
{
    static uint64_t expected[MAX_RANKS];
    (void)from;
    (void)arg;
    CHECK(*(const uint64_t *)message->data == expected[message->rank]++);
}

static int start_async_operation(int rank, size_t size, unsigned kind)
{
    struct iovec piece = {pattern_create(size, (uint64_t)my_rank), size};
    void *data = piece.iov_base;
    size_t own_area = (size_t)(1 + my_rank) * AREA;
    int result = kind == 0   ? lull_send_async(job, rank, 0, &piece, 1, 0, on_done, data)
                 : kind == 1 ? lull_put_async(job, rank, own_area, data, size, on_done, data)
                             : lull_get_async(job, rank, 0, data, size, on_done, data);
    atomic_fetch_add(&begun, result == 0);
    free(result == 0 ? NULL : data);
    return result;
}

/* All ranks draw the same kinds, so that their collectives match. */
static int make_random_call(uint64_t *kinds, uint64_t *random)
{
    static uint64_t numbers[MAX_RANKS];
    static uint64_t words[AREA / 8];
    int rank = (int)test_below(random, (uint64_t)job_size);
    size_t size = test_below(random, test_below(random, 8) == 0 ? AREA : 100);
    unsigned kind = (unsigned)test_below(kinds, 11);
    switch (kind) {
    case 3:
        return send_pattern(rank, 0, size, 0, LULL_FOREVER);
    case 4:
        return lull_send(job, rank, 1, &(uint64_t){numbers[rank]++}, 8, LULL_ORDERED, LULL_FOREVER);
    case 5:
        return lull_get(job, rank, 0, words, size, LULL_FOREVER);
    case 6:
        return lull_fetch_add(job, rank, SEGMENT - 8, 1, NULL, LULL_FOREVER);
    case 7:
        return lull_job_barrier(job, LULL_FOREVER);
    case 8:
        return lull_job_allreduce(job, words, words, 1 + test_below(kinds, 2) * 9000, LULL_UINT64,
                                  LULL_SUM, LULL_FOREVER);
    case 9:
        return lull_job_quiesce(job, LULL_FOREVER);
    case 10:
        return lull_job_flush(job, LULL_FOREVER);
    default:
        return start_async_operation(rank, size, kind);
    }
}

static void wait_in_second_thread(void *arg, unsigned index)
{
    (void)arg;
    (void)index;
    check_dead(wait_for_ever());
}

static void check_that_every_call_fails(void)
{
    uint64_t word = 0;
    check_dead(lull_progress_until(lull_job_engine(job), test_never, NULL, LULL_FOREVER));
    check_dead(lull_send(job, my_rank, 0, &word, 0, 0, LULL_FOREVER));
    check_dead(lull_put(job, my_rank, AREA, &word, 8, LULL_FOREVER));
    check_dead(start_async_operation(victim, 8, 0));
    check_dead(lull_job_barrier(job, LULL_FOREVER));
    check_dead(lull_job_barrier_test(job));
    check_dead(lull_job_broadcast(job, 0, &word, 8, LULL_FOREVER));
    check_dead(lull_job_flush(job, LULL_FOREVER));
}

static atomic_bool has_traffic;

/* A rank accepts its liveness connections to announce a failure. By then its sends must fail. */
TEST_WRAP(int, accept4, (int fd, void *address, void *length, int flags))
{
    if (atomic_load(&has_traffic) && lull_job_status(job, NULL) != 0) {
        check_dead(lull_send(job, my_rank, 0, NULL, 0, 0, 0));
    }
    return TEST_REAL(accept4)(fd, address, length, flags);
}

static void join_for_traffic(size_t queue_size)
{
    static const lull_handler_fn handlers[] = {check_pattern, check_number};
    join((lull_job_options){.handlers = handlers,
                            .handler_count = 2,
                            .arg = &received,
                            .segment_size = SEGMENT,
                            .queue_size = queue_size});
}

static void work_until_a_death(int rank)
{
    uint64_t kinds = test_seed(round_number);
    uint64_t random = test_seed(round_number * MAX_RANKS + (unsigned)rank);
    join_for_traffic(round_number % 3 == 0 ? 16 << 10 : 0);
    atomic_store(&has_traffic, true);
    struct test_team *team = test_team_start(round_number % 4 == 1, wait_in_second_thread, NULL);
    CHECK(round_number % 4 != 2 || lull_progress_thread_start(lull_job_engine(job), NULL) == 0);
    atomic_fetch_add(&shared_counters[READY], 1);
    int result = 0;
    while (result == 0) {
        result = make_random_call(&kinds, &random);
    }
    check_dead(result);
    test_team_join(team);
    check_that_every_call_fails();
    CHECK(lull_job_leave(job, LULL_FOREVER) == -ECONNRESET);
    CHECK(atomic_load(&begun) == atomic_load(&ended));
    /* Most rounds skip the leak check at exit, which takes longer than the round itself. */
    if (round_number % 16 != 0) {
        _exit(0);
    }
}

/* Kills must also hit after the connections are up, which takes 20 ms, or far more if emulated. */
static uint64_t max_victim_lifetime(void)
{
    if (getenv("LULL_TRANSPORT") == NULL) {
        return 5 * TEST_MS;
    }
    return (getenv("TEST_SLOW") != NULL ? 1000 : 50) * TEST_MS;
}

static void every_survivor_names_a_rank_killed_at_a_random_moment(void **state)
{
    (void)state;
    const char *kills = getenv("TEST_KILLS");
    unsigned rounds = kills != NULL ? (unsigned)strtoul(kills, NULL, 10) : 200;
    uint64_t random = test_seed(0);
    for (round_number = 0; round_number < rounds; round_number++) {
        int count = 2 + (int)test_below(&random, MAX_RANKS - 1);
        victim = (int)test_below(&random, (uint64_t)count);
        test_setenv("LULL_WAIT", round_number % 5 == 0 ? "sleep" : NULL);
        start(count, work_until_a_death);
        test_sleep(test_below(&random, max_victim_lifetime()));
        kill_and_reap(count);
    }
    test_setenv("LULL_WAIT", NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_survivor_names_a_rank_killed_at_a_random_moment),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
