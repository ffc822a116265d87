/*
 * Programs that make only nonblocking calls. They poll between pieces of work, or in a bare loop.
 */
#include "common.h"

enum {
    /* This amortises the cost of checking whether to stop. */
    PIECES_PER_ROUND = 64
};

static bool is_complete(MPI_Request *request)
{
    int flag = 0;
    MPI_Test(request, &flag, MPI_STATUS_IGNORE);
    return flag != 0;
}

void send_polling(const uint64_t *words, int count, int to, int tag)
{
    MPI_Request request;
    MPI_Isend(words, count, MPI_UINT64_T, to, tag, MPI_COMM_WORLD, &request);
    while (!is_complete(&request)) {
    }
}

void receive_polling(uint64_t *words, int count, int from, int tag)
{
    MPI_Request request;
    MPI_Irecv(words, count, MPI_UINT64_T, from, tag, MPI_COMM_WORLD, &request);
    while (!is_complete(&request)) {
    }
}

/* Works until a poll finds rank 0's message to stop, and returns the number of pieces done. */
static uint64_t work_and_poll(const struct pattern_run *run, bool (*poll)(MPI_Request *request),
                              MPI_Request *request)
{
    uint64_t pieces = 0;
    do {
        work(run->work_ns);
        if (++pieces % PIECES_PER_ROUND == 0 && world_rank == 0 &&
            run->is_last(pieces / PIECES_PER_ROUND)) {
            for (int other = 1; other < world_size; other++)
                send_polling(&(uint64_t){(uint64_t)other}, 1, other, 0);
            break;
        }
    } while (!poll(request));
    return pieces;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): it has the type of is_complete(). */
static bool has_message(MPI_Request *unused)
{
    (void)unused;
    int flag = 0;
    MPI_Iprobe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE);
    return flag != 0;
}

static uint64_t run_iprobe(const struct pattern_run *run)
{
    uint64_t pieces = work_and_poll(run, has_message, NULL);
    uint64_t stop_message = 0;
    if (world_rank != 0)
        receive_polling(&stop_message, 1, 0, 0);
    check(stop_message == (uint64_t)world_rank, "the message to stop is wrong");
    return pieces;
}

static uint64_t run_test(const struct pattern_run *run)
{
    uint64_t stop_message = UINT64_MAX;
    MPI_Request request;
    MPI_Irecv(&stop_message, 1, MPI_UINT64_T, 0, 0, MPI_COMM_WORLD, &request);
    uint64_t pieces = work_and_poll(run, is_complete, &request);
    if (world_rank == 0)
        send_polling(&(uint64_t){0}, 1, 0, 0);
    while (!is_complete(&request)) {
    }
    check(stop_message == (uint64_t)world_rank, "the message to stop is wrong");
    return pieces;
}

const struct pattern PATTERN_IPROBE = {"iprobe", .run = run_iprobe};
const struct pattern PATTERN_TEST = {"test", .run = run_test};

static void send_token(const struct ring *ring, int to, uint64_t token)
{
    send_polling(&token, 1, to, ring->tag);
}

static uint64_t receive_token(const struct ring *ring, int from)
{
    uint64_t token = 0;
    receive_polling(&token, 1, from, ring->tag);
    return token;
}

static uint64_t run_test_loop(const struct pattern_run *run)
{
    struct ring ring = {send_token, receive_token, .rank = world_rank, .size = world_size};
    return ring_run(&ring, run);
}

const struct pattern PATTERN_TEST_LOOP = {"test-loop", .run = run_test_loop};
