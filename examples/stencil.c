/*
 * Heat spreads over a square plate whose top edge is hot. Run it as:
 *
 *     lull run -n 4 ./stencil [SIDE [STEPS]]
 *
 * Each rank keeps a band of rows in its segment, between two halo rows that its neighbours fill by
 * put. It computes its outer rows first, and its inner ones while the puts and the barrier are
 * under way. The result is the same, bit for bit, for any number of ranks.
 */
#include <lull/job.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_SIDE = 1 << 15,
    MOST_STEPS = 1 << 30,
    HOT = 100
};

static lull_job *job;
static size_t side;

static void check(int result)
{
    if (result < 0) {
        fprintf(stderr, "stencil: %s\n", lull_last_error());
        exit(EXIT_FAILURE);
    }
}

static size_t first_row(int rank)
{
    return side * (size_t)rank / (size_t)lull_job_size(job);
}

static size_t row_count(int rank)
{
    return first_row(rank + 1) - first_row(rank);
}

/* Rows 0 and row_count + 1 are halos. Each row is there twice: for even and for odd steps. */
static size_t offset_of(size_t row, size_t step)
{
    return (2 * row + step % 2) * side * sizeof(double);
}

static double *own_row(size_t row, size_t step)
{
    return (double *)lull_job_segment(job) + offset_of(row, step) / sizeof(double);
}

static void relax(size_t row, size_t step)
{
    const double *above = own_row(row - 1, step);
    const double *here = own_row(row, step);
    const double *below = own_row(row + 1, step);
    double *next = own_row(row, step + 1);
    for (size_t column = 1; column + 1 < side; column++)
        next[column] = (above[column] + below[column] + here[column - 1] + here[column + 1]) / 4;
}

static void put_row(size_t row, int rank, size_t halo, size_t step)
{
    check(lull_put_async(job, rank, offset_of(halo, step), own_row(row, step),
                         side * sizeof(double), NULL, NULL));
}

static void take_step(size_t step)
{
    int rank = lull_job_rank(job);
    size_t rows = row_count(rank);
    relax(1, step);
    relax(rows, step);
    if (rank > 0)
        put_row(1, rank - 1, row_count(rank - 1) + 1, step + 1);
    if (rank + 1 < lull_job_size(job))
        put_row(rows, rank + 1, 0, step + 1);

    size_t row = 2;
    for (; row < rows / 2; row++)
        relax(row, step);
    /* Arriving says that the neighbours have their halos, and that this rank has read its own. */
    check(lull_job_flush(job, LULL_FOREVER));
    check(lull_job_barrier_arrive(job));
    for (; row < rows; row++)
        relax(row, step);
    check(lull_job_barrier(job, LULL_FOREVER));
}

/* Integers, unlike doubles, add up to the same in any order. */
static uint64_t checksum(size_t step)
{
    int rank = lull_job_rank(job);
    uint64_t sum = 0;
    for (size_t row = 0; row < row_count(rank); row++) {
        for (size_t column = 0; column < side; column++) {
            uint64_t bits = 0;
            memcpy(&bits, own_row(row + 1, step) + column, sizeof bits);
            sum += bits * (2 * ((first_row(rank) + row) * side + column) + 1);
        }
    }
    check(lull_job_allreduce(job, &sum, &sum, 1, LULL_UINT64, LULL_SUM, LULL_FOREVER));
    return sum;
}

static double centre(size_t step)
{
    int owner = 0;
    while (first_row(owner + 1) <= side / 2)
        owner++;
    double heat = 0;
    size_t offset = offset_of(side / 2 - first_row(owner) + 1, step) + side / 2 * sizeof heat;
    check(lull_get(job, owner, offset, &heat, sizeof heat, LULL_FOREVER));
    return heat;
}

static size_t number(const char *text, const char *name, long least, long most)
{
    char *end = NULL;
    long value = strtol(text, &end, 10);
    if (end == text || *end != '\0' || value < least || value > most) {
        fprintf(stderr, "stencil: %s must be from %ld to %ld\n", name, least, most);
        exit(2);
    }
    return (size_t)value;
}

int main(int argc, char **argv)
{
    side = number(argc > 1 ? argv[1] : "128", "SIDE", 3, MOST_SIDE);
    size_t steps = number(argc > 2 ? argv[2] : "2000", "STEPS", 0, MOST_STEPS);

    /* The size of the job is not known yet, and pages that are never touched take no memory. */
    lull_job_options options = {.size = sizeof options, .segment_size = offset_of(side + 2, 0)};
    check(lull_job_join(&options, LULL_FOREVER, &job));
    if ((size_t)lull_job_size(job) > side) {
        fprintf(stderr, "stencil: there are more ranks than rows\n");
        return 2;
    }
    for (size_t column = 0; lull_job_rank(job) == 0 && column < side; column++)
        own_row(0, 0)[column] = own_row(0, 1)[column] = HOT;

    for (size_t step = 0; step < steps; step++)
        take_step(step);

    uint64_t sum = checksum(steps);
    if (lull_job_rank(job) == 0)
        printf("centre %.17g, checksum %016" PRIx64 "\n", centre(steps), sum);
    check(lull_job_leave(job, LULL_FOREVER));
    return EXIT_SUCCESS;
}
