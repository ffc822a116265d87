/* Handlers that are added after the join, as by two libraries that share a job. */
#include "job/fixture.h"

#include <errno.h>

struct library {
    unsigned request;
    unsigned response;
    atomic_uint responses;
};

static void on_request(lull_job *from, const lull_message *message, void *arg)
{
    const struct library *library = arg;
    CHECK(from == job &&
          lull_reply(message, library->response, message->data, message->size, 0) == 0);
}

static void on_response(lull_job *from, const lull_message *message, void *arg)
{
    struct library *library = arg;
    CHECK(from == job && *(const unsigned *)message->data == library->request);
    atomic_fetch_add(&library->responses, 1);
}

/* Each rank sends as soon as its own call has returned, while others may still be in theirs. */
static void start_library(struct library *library)
{
    CHECK(lull_job_add_handler(job, on_response, library, &library->response, LULL_FOREVER) == 0);
    for (int result = -ETIMEDOUT; result != 0;) {
        result = lull_job_add_handler(job, on_request, library, &library->request,
                                      lull_now() + 20 * TEST_US);
        CHECK(result == 0 || result == -ETIMEDOUT);
    }
    for (int rank = 0; rank < job_size; rank++) {
        send_bytes(rank, library->request, &library->request, sizeof library->request, 0);
    }
}

static void share_the_job(int rank)
{
    static const lull_handler_fn handlers[] = {check_pattern, check_pattern, check_pattern};
    join((lull_job_options){
        .handlers = handlers, .handler_count = rank == 1 ? 3 : 1, .arg = &received});
    CHECK(lull_progress_thread_start(lull_job_engine(job), NULL) == 0);
    struct library libraries[2] = {{0}};
    CHECK_ERROR(lull_send(job, 0, 3, NULL, 0, 0, 0), -EINVAL, "no handler 3");
    CHECK_ERROR(lull_job_add_handler(job, NULL, NULL, &libraries->request, 0), -EINVAL, "handler");
    start_library(&libraries[0]);
    start_library(&libraries[1]);
    CHECK(libraries[0].response == 3 && libraries[1].request == 6);
    CHECK_ERROR(lull_send(job, 0, 2, NULL, 0, 0, 0), -EINVAL, "no handler 2");
    CHECK_ERROR(lull_send(job, 0, 7, NULL, 0, 0, 0), -EINVAL, "no handler 7");
    CHECK(send_pattern(next_rank(), 0, 8, 0, LULL_FOREVER) == 0);
    leave();
    CHECK(atomic_load(&received) == 1 &&
          atomic_load(&libraries[0].responses) == (unsigned)job_size &&
          atomic_load(&libraries[1].responses) == (unsigned)job_size);
}

static void each_added_handler_has_its_own_argument(void **state)
{
    (void)state;
    run_ranks(2, share_the_job);
    run_ranks(3, share_the_job);
}

static void run_out_of_indexes(int rank)
{
    static const lull_handler_fn none[LULL_MAX_HANDLERS - 1];
    join((lull_job_options){.handlers = none, .handler_count = rank == 0 ? TEST_COUNT(none) : 0});
    unsigned index = 0;
    CHECK(lull_job_add_handler(job, check_pattern, &received, &index, LULL_FOREVER) == 0);
    CHECK_ERROR(lull_job_add_handler(job, check_pattern, NULL, &index, LULL_FOREVER), -ENOSPC,
                "4095");
    CHECK(send_pattern(next_rank(), index, 8, 0, LULL_FOREVER) == 0);
    CHECK_ERROR(send_pattern(next_rank(), LULL_MAX_HANDLERS, 8, 0, 0), -EINVAL, "no handler");
    leave();
    CHECK(atomic_load(&received) == 1);
}

static void the_last_index_is_usable(void **state)
{
    (void)state;
    run_ranks(2, run_out_of_indexes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_added_handler_has_its_own_argument),
        cmocka_unit_test(the_last_index_is_usable),
    };
    return TEST_RUN_UNDER("auto", tests);
}
