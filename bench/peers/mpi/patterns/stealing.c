/*
 * Work stealing, with only nonblocking calls. Rank 0 creates a batch of tasks whenever it has none.
 * Any other rank without tasks tries the others one by one, and steals half of what its victim has
 * left.
 */
#include "common.h"

enum {
    TASKS_PER_BATCH = 32
};

enum {
    TAG_STEAL,
    TAG_TASKS,
    TAG_STOP
};

struct worker {
    uint64_t first; /* the worker holds the tasks from `first` up to `end` */
    uint64_t end;
    uint64_t done;
    /*
     * A checksum: the numbers of the tasks that this rank ran, minus those of the tasks it created.
     */
    uint64_t balance;
    uint64_t batches;
    int victim;
    bool awaits_tasks;
    bool is_stopping;
};

static void serve_message(struct worker *self)
{
    int has_message = 0;
    MPI_Status status;
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &has_message, &status);
    if (!has_message)
        return;
    uint64_t range[2] = {0};
    receive_polling(range, 2, status.MPI_SOURCE, status.MPI_TAG);
    if (status.MPI_TAG == TAG_STEAL) {
        range[1] = self->end;
        self->end -= (self->end - self->first) / 2;
        range[0] = self->end;
        send_polling(range, 2, status.MPI_SOURCE, TAG_TASKS);
    } else if (status.MPI_TAG == TAG_TASKS) {
        self->first = range[0];
        self->end = range[1];
        self->awaits_tasks = false;
    } else {
        self->is_stopping = true;
    }
}

static void make_tasks(struct worker *self, const struct pattern_run *run)
{
    self->is_stopping = run->is_last(self->batches);
    self->first = self->batches++ * TASKS_PER_BATCH;
    self->end = self->first + TASKS_PER_BATCH;
    for (uint64_t task = self->first; task < self->end; task++)
        self->balance -= task + 1;
    for (int other = 1; self->is_stopping && other < world_size; other++)
        send_polling(NULL, 0, other, TAG_STOP);
}

static void ask_for_tasks(struct worker *self)
{
    do {
        self->victim = (self->victim + 1) % world_size;
    } while (self->victim == world_rank);
    send_polling(NULL, 0, self->victim, TAG_STEAL);
    self->awaits_tasks = true;
}

static uint64_t run_stealing(const struct pattern_run *run)
{
    struct worker self = {.victim = -1};
    while (self.first < self.end || self.awaits_tasks || !self.is_stopping) {
        if (self.first < self.end) {
            work(run->work_ns);
            self.balance += ++self.first;
            self.done++;
        } else if (world_rank == 0) {
            make_tasks(&self, run);
        } else if (!self.awaits_tasks) {
            ask_for_tasks(&self);
        }
        serve_message(&self);
    }

    /*
     * A rank joins this allreduce only after its last steal was answered, and keeps answering
     * steals until it completes. So no message is left in flight.
     */
    uint64_t balance = 0;
    MPI_Request request;
    MPI_Iallreduce(&self.balance, &balance, 1, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD, &request);
    for (int is_over = 0; !is_over; MPI_Test(&request, &is_over, MPI_STATUS_IGNORE))
        serve_message(&self);
    check(balance == 0, "a task was lost or done twice");
    return self.done;
}

const struct pattern PATTERN_STEALING = {"stealing", .run = run_stealing};
