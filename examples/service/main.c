/*
 * A service that answers requests while it compresses files in the background. It reads one
 * request a line, and answers each with one line:
 *
 *     primes N        counts the primes below N, at once
 *     compress PATH   queues the writing of PATH.gz, and gives the job a number
 *     status JOB      prints the job's state
 *     wait JOB        the same once it has ended; it runs at once, outside the budget
 *     hurry JOB       moves it ahead of the others
 *     cancel JOB
 *     load            prints what the pool is doing
 *
 * At the end of its input it finishes the queue, and names the jobs that failed.
 */
#include "compress.h"

#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_PRIMES = 10000000,
    QUEUE_CAPACITY = 1024
};

struct job {
    struct job *older;
    uint64_t number;
    lull_task *task;
    struct compression compression;
};

static lull_pool *pool;
static struct job *newest;

/* UINT64_MAX unless the text is a number. */
static uint64_t parse(const char *text)
{
    char *end = NULL;
    uint64_t number = strtoull(text, &end, 10);
    return end != text && end[strspn(end, " \t")] == '\0' ? number : UINT64_MAX;
}

static void count_primes(uint64_t limit)
{
    if (limit > MOST_PRIMES) {
        printf("error: primes takes a number up to %d\n", MOST_PRIMES);
        return;
    }
    unsigned count = 0;
    for (unsigned number = 2; number < limit; number++) {
        unsigned divisor = 2;
        while (divisor * divisor <= number && number % divisor != 0) {
            divisor++;
        }
        count += divisor * divisor > number;
    }
    printf("%u\n", count);
}

static void submit(const char *path)
{
    struct job *job = malloc(sizeof *job);
    char *copy = strdup(path);
    if (job == NULL || copy == NULL) {
        err(EXIT_FAILURE, "cannot take a job");
    }
    *job = (struct job){.older = newest,
                        .number = newest != NULL ? newest->number + 1 : 1,
                        .compression = {.pool = pool, .path = copy}};
    lull_task_options options = {.size = sizeof options,
                                 .run = compress_file,
                                 .arg = &job->compression,
                                 .kind = "compress",
                                 .name = path};
    if (lull_pool_submit(pool, &options, &job->task) != 0) {
        printf("error: %s\n", lull_last_error());
        free(copy);
        free(job);
        return;
    }
    newest = job;
    printf("job %" PRIu64 "\n", job->number);
}

static void report(const struct job *job, uint64_t deadline)
{
    const struct compression *result = &job->compression;
    int status = lull_task_wait(job->task, deadline);
    if (status == -ETIMEDOUT) {
        puts("pending");
    } else if (status == -ECANCELED || result->error == ECANCELED) {
        puts("cancelled");
    } else if (result->error != 0) {
        printf("failed: cannot %s: %s\n", result->action, strerror(result->error));
    } else {
        printf("done: %" PRIu64 " bytes to %" PRIu64 " at level %d\n", result->bytes_in,
               result->bytes_out, result->level);
    }
}

static void answer_about_job(const char *verb, uint64_t number)
{
    const struct job *job = newest;
    while (job != NULL && job->number != number) {
        job = job->older;
    }
    if (job == NULL) {
        puts("error: no such job");
    } else if (strcmp(verb, "hurry") == 0) {
        puts(lull_task_set_priority(job->task, 1) == 0 ? "hurried" : "it has ended");
    } else if (strcmp(verb, "cancel") == 0) {
        lull_task_cancel(job->task);
        report(job, LULL_FOREVER);
    } else {
        report(job, strcmp(verb, "wait") == 0 ? LULL_FOREVER : 0);
    }
}

static void answer(char *line)
{
    line[strcspn(line, "\r\n")] = '\0';
    char *rest = NULL;
    const char *verb = strtok_r(line, " \t", &rest);
    if (verb == NULL) {
        return;
    }
    rest += strspn(rest, " \t");
    if (strcmp(verb, "primes") == 0) {
        count_primes(parse(rest));
    } else if (strcmp(verb, "compress") == 0) {
        submit(rest);
    } else if (strcmp(verb, "load") == 0) {
        printf("%" PRIu64 " queued, %" PRIu64 " running, %s\n",
               lull_pool_counter_read(pool, LULL_POOL_QUEUED),
               lull_pool_counter_read(pool, LULL_POOL_RUNNING),
               lull_pool_is_throttled(pool) ? "throttled" : "not throttled");
    } else if (strcmp(verb, "status") == 0 || strcmp(verb, "wait") == 0 ||
               strcmp(verb, "hurry") == 0 || strcmp(verb, "cancel") == 0) {
        answer_about_job(verb, parse(rest));
    } else {
        puts("error: the requests are primes, compress, status, wait, hurry, cancel and load");
    }
}

static int finish(void)
{
    int status = EXIT_SUCCESS;
    lull_pool_drain(pool, LULL_FOREVER);
    lull_pool_destroy(pool);
    while (newest != NULL) {
        struct job *job = newest;
        const struct compression *result = &job->compression;
        if (result->error != 0 && result->error != ECANCELED) {
            warnx("%s: cannot %s: %s", result->path, result->action, strerror(result->error));
            status = EXIT_FAILURE;
        }
        newest = job->older;
        lull_task_release(job->task);
        free(job->compression.path);
        free(job);
    }
    return status;
}

int main(void)
{
    lull_pool_options options = {.size = sizeof options, .queue_capacity = QUEUE_CAPACITY};
    if (lull_pool_create(&options, &pool) != 0) {
        errx(EXIT_FAILURE, "%s", lull_last_error());
    }
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    const size_t mark_bytes = sizeof byte_order_mark - 1;
    char *line = NULL;
    size_t room = 0;
    while (getline(&line, &room, stdin) >= 0) {
        answer(strncmp(line, byte_order_mark, mark_bytes) == 0 ? line + mark_bytes : line);
        (void)fflush(stdout);
    }
    free(line);
    return finish();
}
