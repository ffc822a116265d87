/* Full queues: floods, forwarding, the backlog and its cap, and sends that time out. */
#include "job/fixture.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

static void flood_everyone(void)
{
    unsigned round = 0;
    for (struct test_budget budget = test_budget(100 * TEST_MS); test_budget_left(&budget);
         round++) {
        for (int rank = 0; rank < job_size; rank++) {
            CHECK(send_pattern(rank, 1, round % 50 == 0 ? 3000 : round % 200, 0, LULL_FOREVER) ==
                  0);
        }
    }
    quiesce();
    CHECK(atomic_load(&received) == round * (unsigned)job_size);
}

static void reply(lull_job *from, const lull_message *message, void *arg)
{
    (void)from;
    (void)arg;
    CHECK(send_pattern(message->rank, 0, message->size, 0, LULL_FOREVER) == 0);
}

static void mutual_floods_with_replies_never_deadlock(void **state)
{
    (void)state;
    for (int ranks = 1; ranks <= 3; ranks++) {
        run_plan((struct plan){.ranks = ranks,
                               .run = flood_everyone,
                               .handlers = {check_pattern, reply},
                               .queue_size = TINY_QUEUE});
    }
}

enum {
    TOKENS = 64,
    HOPS = 12
};

struct token {
    uint32_t number;
    uint32_t hops;
    char padding[2000];
};

static uint32_t next_number[HOPS + 1];

static void pass_on(uint32_t number, uint32_t hops)
{
    struct token token = {.number = number, .hops = hops};
    send_bytes(next_rank(), 0, &token, number % 30 == 0 ? sizeof token : 8 + number, LULL_ORDERED);
}

static void forward(lull_job *from, const lull_message *message, void *arg)
{
    (void)from;
    (void)arg;
    const uint32_t *words = message->data;
    CHECK(words[0] == next_number[words[1]]++);
    if (words[1] < HOPS) {
        pass_on(words[0], words[1] + 1);
    }
}

static void start_tokens(void)
{
    memset(next_number, 0, sizeof next_number);
    for (uint32_t number = 0; number < TOKENS; number++) {
        pass_on(number, 0);
    }
    quiesce();
    for (unsigned hops = 0; hops <= HOPS; hops++) {
        CHECK(next_number[hops] == TOKENS);
    }
}

static void messages_forwarded_in_a_circle_keep_their_order(void **state)
{
    (void)state;
    for (int ranks = 1; ranks <= 5; ranks += 2) {
        run_plan((struct plan){
            .ranks = ranks, .run = start_tokens, .handlers = {forward}, .queue_size = TINY_QUEUE});
    }
}

/*
 * On rank 1, makes no lull call until rank 0 has stored the number of messages to expect in
 * shared_counters[0], and then receives them. Returns whether the caller is rank 1.
 */
static bool receives_late(void)
{
    if (my_rank == 1) {
        test_await(&shared_counters[0], 1);
        quiesce();
        CHECK(atomic_load(&received) == atomic_load(&shared_counters[0]));
    }
    return my_rank == 1;
}

static void expect_and_quiesce(unsigned messages)
{
    atomic_store(&shared_counters[0], messages);
    quiesce();
}

static void time_out_on_a_full_queue(void)
{
    if (receives_late()) {
        return;
    }
    unsigned accepted = 0;
    while (send_pattern(1, 0, 40, LULL_ORDERED, 0) == 0) {
        CHECK(++accepted <= TINY_QUEUE / 40);
    }
    uint64_t deadline = lull_now() + 2 * TEST_MS;
    CHECK_ERROR(send_pattern(1, 0, 40, LULL_ORDERED, 0), -ETIMEDOUT, "");
    CHECK_ERROR(send_pattern(1, 0, 40, LULL_ORDERED, deadline), -ETIMEDOUT, "");
    CHECK(lull_now() >= deadline && accepted > 0);
    /* A full queue at one rank does not block sends to another. */
    CHECK(send_pattern(0, 0, 40, 0, LULL_FOREVER) == 0);
    atomic_store(&shared_counters[0], accepted + 1);
    CHECK(send_pattern(1, 0, 40, LULL_ORDERED, LULL_FOREVER) == 0);
    quiesce();
}

static void time_out_midway(void)
{
    if (receives_late()) {
        return;
    }
    CHECK(send_pattern(1, 0, 8, LULL_ORDERED, 0) == 0);
    CHECK_ERROR(send_pattern(1, 0, 20 * TINY_QUEUE, LULL_ORDERED, lull_now() + TEST_MS), -ETIMEDOUT,
                "");
    CHECK_ERROR(send_pattern(1, 0, 9 * TINY_QUEUE, 0, 0), -ETIMEDOUT, "");
    atomic_store(&shared_counters[0], 3);
    CHECK(send_pattern(1, 0, 7 * TINY_QUEUE, LULL_ORDERED, LULL_FOREVER) == 0);
    CHECK(send_pattern(1, 0, 8, LULL_ORDERED, LULL_FOREVER) == 0);
    quiesce();
}

static void time_out_midway_and_send_no_more(void)
{
    if (!receives_late()) {
        CHECK(send_pattern(1, 0, 8, 0, 0) == 0);
        CHECK(send_pattern(1, 0, 20 * TINY_QUEUE, 0, lull_now() + TEST_MS) == -ETIMEDOUT);
        expect_and_quiesce(1);
    }
}

/* If each try left fragments in the queue, a slow receiver would never have room for them all. */
static void retry_a_fragmented_message_until_it_fits(void)
{
    if (receives_late()) {
        return;
    }
    CHECK(send_pattern(1, 0, 400, 0, 0) == 0);
    CHECK_ERROR(send_pattern(1, 0, 700, 0, 0), -ETIMEDOUT, "no room");
    CHECK(send_pattern(1, 0, 400, 0, 0) == 0);
    atomic_store(&shared_counters[0], 3);
    for (int result = -ETIMEDOUT; result != 0;) {
        result = send_pattern(1, 0, 700, 0, 0);
        CHECK(result == 0 || result == -ETIMEDOUT);
    }
    quiesce();
}

static void send_against_deadlines(void *arg, unsigned index)
{
    (void)arg;
    uint64_t random = test_seed((unsigned)my_rank * 2 + index);
    for (struct test_budget budget = test_budget(150 * TEST_MS); test_budget_left(&budget);) {
        uint64_t deadline =
            test_below(&random, 2) * (lull_now() + test_below(&random, 200 * TEST_US));
        int result = send_pattern(0, 0, test_below(&random, 4 * TINY_QUEUE),
                                  (unsigned)test_below(&random, 2), deadline);
        CHECK(result == 0 || result == -ETIMEDOUT);
        atomic_fetch_add(&shared_counters[0], result == 0);
    }
}

static void time_out_at_random(void)
{
    test_team_run(2, send_against_deadlines, NULL);
    quiesce();
    CHECK(my_rank != 0 || atomic_load(&received) == atomic_load(&shared_counters[0]));
}

static void a_send_that_times_out_delivers_nothing(void **state)
{
    (void)state;
    void (*const runs[])(void) = {time_out_on_a_full_queue, time_out_midway,
                                  time_out_midway_and_send_no_more,
                                  retry_a_fragmented_message_until_it_fits, time_out_at_random};
    for (size_t index = 0; index < TEST_COUNT(runs); index++) {
        run_plan((struct plan){
            .ranks = 2, .run = runs[index], .handlers = {check_pattern}, .queue_size = TINY_QUEUE});
    }
}

enum {
    LARGE_BYTES = 40 * TINY_QUEUE,
    LARGE_MESSAGES = 3
};

/* No try can wait, and none of these fits in the queue. The tries of all of them alternate. */
static void retry_large_messages(void)
{
    if (my_rank == 1) {
        progress_to(&received, LARGE_MESSAGES);
        return;
    }
    char *buffers[LARGE_MESSAGES];
    for (size_t index = 0; index < LARGE_MESSAGES; index++) {
        buffers[index] = pattern_create(LARGE_BYTES, 0);
    }
    for (size_t index = 0, sent = 0; sent < LARGE_MESSAGES; index = (index + 1) % LARGE_MESSAGES) {
        if (buffers[index] == NULL) {
            continue;
        }
        const struct iovec pieces[] = {
            {NULL, 0}, {buffers[index], 100}, {buffers[index] + 100, LARGE_BYTES - 100}};
        int result = lull_sendv(job, 1, 0, pieces, TEST_COUNT(pieces), 0, 0);
        CHECK(result == 0 || result == -ETIMEDOUT);
        if (result == 0) {
            free(buffers[index]);
            buffers[index] = NULL;
            sent++;
        }
        sched_yield();
    }
}

/* The first try sends bytes that the buffer no longer holds at the second. */
static void change_the_buffer_between_tries(void)
{
    if (receives_late()) {
        return;
    }
    char *buffer = pattern_create(LARGE_BYTES, 0);
    buffer[100]++;
    CHECK(lull_send(job, 1, 0, buffer, LARGE_BYTES, 0, lull_now() + TEST_MS) == -ETIMEDOUT);
    buffer[100]--;
    atomic_store(&shared_counters[0], 1);
    send_bytes(1, 0, buffer, LARGE_BYTES, 0);
    free(buffer);
    quiesce();
}

static void a_large_send_that_is_retried_gets_through(void **state)
{
    (void)state;
    struct plan plan = {.ranks = 2,
                        .run = retry_large_messages,
                        .handlers = {check_pattern},
                        .queue_size = TINY_QUEUE};
    run_plan(plan);
    plan.run = change_the_buffer_between_tries;
    run_plan(plan);
    /* Now the sender may keep only one unfinished message at a time. */
    plan.run = retry_large_messages;
    plan.backlog_size = 1;
    run_plan(plan);
}

enum {
    BACKLOG = 16 << 10,
    MESSAGE_BYTES = 200
};

static void fill_the_backlog(void *accepted)
{
    unsigned count = 0;
    while (send_pattern(1, 0, MESSAGE_BYTES, 0, count % 2 == 0 ? 0 : LULL_FOREVER) == 0) {
        CHECK(++count <= (BACKLOG + TINY_QUEUE) / MESSAGE_BYTES);
    }
    CHECK_ERROR(send_pattern(1, 0, MESSAGE_BYTES, 0, LULL_FOREVER), -ENOBUFS, "backlog");
    CHECK(count >= BACKLOG / MESSAGE_BYTES / 2);
    atomic_store((atomic_uint *)accepted, count);
}

static void free_when_sent(lull_job *from, int status, void *data)
{
    (void)from;
    CHECK(status == 0);
    free(data);
}

static void run_into_the_cap(void)
{
    if (receives_late()) {
        return;
    }
    atomic_uint accepted = 0;
    CHECK(lull_engine_post(lull_job_engine(job), fill_the_backlog, &accepted) == 0);
    progress_to(&accepted, 1);
    CHECK_ERROR(send_pattern(0, 0, 8, 0, lull_now() + TEST_MS), -ETIMEDOUT, "");

    /* Borrowed bytes do not count against the cap. */
    struct iovec large = {pattern_create(4 * BACKLOG, 0), 4 * BACKLOG};
    CHECK(lull_send_async(job, 1, 0, &large, 1, 0, free_when_sent, large.iov_base) == 0);
    atomic_store(&shared_counters[0], atomic_load(&accepted) + 1);
    CHECK(send_pattern(0, 0, 8, 0, LULL_FOREVER) == 0);
    quiesce();
    CHECK(atomic_load(&received) == 1);
}

static void run_into_the_cap_again_and_again(void)
{
    for (int round = 0; round < 3; round++) {
        run_into_the_cap();
        atomic_store(&received, 0);
        CHECK(lull_job_barrier(job, LULL_FOREVER) == 0);
        atomic_store(&shared_counters[0], 0);
        atomic_fetch_add(&shared_counters[1], 1);
        test_await(&shared_counters[1], 2 * ((unsigned)round + 1));
    }
}

static void the_backlog_has_a_cap_and_holds_back_other_sends(void **state)
{
    (void)state;
    struct plan plan = {.ranks = 2,
                        .run = run_into_the_cap_again_and_again,
                        .handlers = {check_pattern},
                        .queue_size = TINY_QUEUE,
                        .backlog_size = BACKLOG};
    run_plan(plan);

    test_setenv("LULL_QUEUE_SIZE", "1k");
    test_setenv("LULL_BACKLOG_SIZE", "16 KiB");
    run_plan((struct plan){.ranks = 2, .run = run_into_the_cap, .handlers = {check_pattern}});
    test_setenv("LULL_QUEUE_SIZE", NULL);
    test_setenv("LULL_BACKLOG_SIZE", NULL);
}

static void ask_for_a_large_reply(void)
{
    CHECK(my_rank != 0 || send_pattern(1, 1, 2 * BACKLOG, 0, LULL_FOREVER) == 0);
    quiesce();
    CHECK(atomic_load(&received) == (my_rank == 0));
}

static void an_empty_backlog_takes_a_message_above_its_cap(void **state)
{
    (void)state;
    run_plan((struct plan){.ranks = 2,
                           .run = ask_for_a_large_reply,
                           .handlers = {check_pattern, reply},
                           .queue_size = TINY_QUEUE,
                           .backlog_size = BACKLOG});
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(mutual_floods_with_replies_never_deadlock),
        cmocka_unit_test(messages_forwarded_in_a_circle_keep_their_order),
        cmocka_unit_test(a_send_that_times_out_delivers_nothing),
        cmocka_unit_test(a_large_send_that_is_retried_gets_through),
        cmocka_unit_test(an_empty_backlog_takes_a_message_above_its_cap),
        cmocka_unit_test(the_backlog_has_a_cap_and_holds_back_other_sends),
    };
    return TEST_RUN_UNDER("auto sleep", tests);
}
