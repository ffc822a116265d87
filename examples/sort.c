/*
 * A sample sort of random keys. Run it as:
 *
 *     lull run -n 4 ./sort [KEYS]
 *
 * Each rank sorts its share of the keys. The ranks gather evenly spaced samples, choose the same
 * splitters from them, and send each key to the rank whose range it falls in. A scan then tells
 * each rank where its keys stand in the whole order. The result is the same for any number of
 * ranks.
 */
#include <lull/job.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    SAMPLES_PER_RANK = 32
};

#define MAX_KEYS (1LL << 32)

struct keys {
    uint64_t *values;
    size_t count;
};

static lull_job *job;
static size_t ranks;

static void check(int result)
{
    if (result < 0) {
        fprintf(stderr, "sort: %s\n", lull_last_error());
        exit(EXIT_FAILURE);
    }
}

static void *allocate(size_t count, size_t size)
{
    void *memory = calloc(count + 1, size);
    if (memory == NULL) {
        fprintf(stderr, "sort: out of memory\n");
        exit(EXIT_FAILURE);
    }
    return memory;
}

static int compare(const void *first, const void *second)
{
    uint64_t a = *(const uint64_t *)first;
    uint64_t b = *(const uint64_t *)second;
    return (a > b) - (a < b);
}

/* Makes this rank's share of the keys, and sorts it. A key is a hash of its number. */
static struct keys make_keys(uint64_t total)
{
    uint64_t rank = (uint64_t)lull_job_rank(job);
    uint64_t first = total * rank / ranks;
    struct keys keys = {.count = total * (rank + 1) / ranks - first};
    keys.values = allocate(keys.count, sizeof *keys.values);
    for (size_t index = 0; index < keys.count; index++) {
        uint64_t hash = (first + index + 1) * 0x9e3779b97f4a7c15;
        keys.values[index] = (hash ^ hash >> 32) * 0xd6e8feb86659fd93;
    }
    qsort(keys.values, keys.count, sizeof *keys.values, compare);
    return keys;
}

/* Divides the sorted keys into a block for each rank. */
static struct iovec *partition(struct keys keys)
{
    uint64_t own[SAMPLES_PER_RANK] = {0};
    for (size_t sample = 0; keys.count > 0 && sample < SAMPLES_PER_RANK; sample++)
        own[sample] = keys.values[keys.count * sample / SAMPLES_PER_RANK];
    uint64_t *samples = allocate(ranks, sizeof own);
    check(lull_job_allgather(job, own, samples, sizeof own, LULL_FOREVER));
    qsort(samples, ranks * SAMPLES_PER_RANK, sizeof *samples, compare);

    struct iovec *blocks = allocate(ranks, sizeof *blocks);
    size_t end = 0;
    for (size_t rank = 0; rank < ranks; rank++) {
        size_t start = end;
        while (end < keys.count &&
               (rank == ranks - 1 || keys.values[end] < samples[(rank + 1) * SAMPLES_PER_RANK]))
            end++;
        blocks[rank] = (struct iovec){keys.values + start, (end - start) * sizeof *keys.values};
    }
    free(samples);
    return blocks;
}

/* Sends each rank its block, and returns the keys that this rank receives, sorted. */
static struct keys exchange(const struct iovec *inputs)
{
    size_t *sizes_out = allocate(ranks, sizeof *sizes_out);
    size_t *sizes_in = allocate(ranks, sizeof *sizes_in);
    for (size_t rank = 0; rank < ranks; rank++)
        sizes_out[rank] = inputs[rank].iov_len;
    check(lull_job_alltoall(job, sizes_out, sizes_in, sizeof *sizes_in, LULL_FOREVER));

    struct keys keys = {0};
    for (size_t rank = 0; rank < ranks; rank++)
        keys.count += sizes_in[rank] / sizeof *keys.values;
    keys.values = allocate(keys.count, sizeof *keys.values);
    struct iovec *outputs = allocate(ranks, sizeof *outputs);
    for (size_t rank = 0, offset = 0; rank < ranks; offset += sizes_in[rank++])
        outputs[rank] = (struct iovec){(char *)keys.values + offset, sizes_in[rank]};
    check(lull_job_alltoallv(job, inputs, outputs, LULL_FOREVER));
    qsort(keys.values, keys.count, sizeof *keys.values, compare);
    free(sizes_out);
    free(sizes_in);
    free(outputs);
    return keys;
}

/* Weighs each key by its place in the whole order, so that any misplaced key changes the sum. */
static uint64_t checksum(struct keys keys)
{
    uint64_t place = keys.count;
    check(lull_job_exscan(job, &place, &place, 1, LULL_UINT64, LULL_SUM, LULL_FOREVER));
    uint64_t sum = 0;
    for (size_t index = 0; index < keys.count; index++)
        sum += keys.values[index] * (2 * (place + index) + 1);
    check(lull_job_allreduce(job, &sum, &sum, 1, LULL_UINT64, LULL_SUM, LULL_FOREVER));
    return sum;
}

int main(int argc, char **argv)
{
    const char *text = argc > 1 ? argv[1] : "1000000";
    char *end = NULL;
    long long total = strtoll(text, &end, 10);
    if (end == text || *end != '\0' || total < 0 || total > MAX_KEYS) {
        fprintf(stderr, "sort: KEYS must be from 0 to %lld\n", MAX_KEYS);
        return 2;
    }
    check(lull_job_join(NULL, LULL_FOREVER, &job));
    ranks = (size_t)lull_job_size(job);
    if (lull_job_rank(job) == 0 && lull_job_network_warning(job) != NULL)
        fprintf(stderr, "sort: %s\n", lull_job_network_warning(job));

    struct keys own = make_keys((uint64_t)total);
    struct iovec *blocks = partition(own);
    struct keys sorted = exchange(blocks);
    uint64_t sum = checksum(sorted);
    if (lull_job_rank(job) == 0)
        printf("%lld keys on %zu ranks, checksum %016" PRIx64 "\n", total, ranks, sum);
    free(own.values);
    free(blocks);
    free(sorted.values);
    check(lull_job_leave(job, LULL_FOREVER));
    return EXIT_SUCCESS;
}
