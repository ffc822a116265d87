/* What the job's tests share: a joined rank, and messages that can be checked. */
#ifndef LULL_TESTS_JOB_FIXTURE_H
#define LULL_TESTS_JOB_FIXTURE_H

#include "job/launch.h"

#define TINY_QUEUE ((size_t)1024)

/* Each rank's own. */
extern lull_job *job;
extern int my_rank;
extern int job_size;
extern atomic_uint received; /* for handlers to count in */

struct plan {
    int ranks;
    void (*run)(void);
    lull_handler_fn handlers[4];
    size_t queue_size;
    size_t backlog_size;
    size_t segment_size;
};

/* Each rank joins, calls `run` and leaves. */
void run_plan(struct plan plan);

/* As launch(), with `received` at 0. */
void run_ranks(int ranks, void (*run)(int rank));

/* Between hosts, what a rank has begun moves only while it makes progress. */
void start_progress_if_networked(void);

/* These check that the call succeeds, with no deadline. */
void join(lull_job_options options);
void leave(void);
void barrier(void);
void quiesce(void);
void send_bytes(int rank, unsigned handler, const void *data, size_t size, unsigned flags);
void progress_to(const atomic_uint *value, unsigned least);

int next_rank(void);
bool is_local(int rank);

/* Under TSan, or in an emulator, where TEST_SLOW is set. */
bool test_is_slow(void);

/* Bytes that depend on the key, the size and their place. */
void pattern_fill(void *data, size_t size, uint64_t key);
bool pattern_matches(const void *data, size_t size, uint64_t key);

/* Memory for free(). */
void *pattern_create(size_t size, uint64_t key);

/* A handler for messages whose key is their sender. It adds one to `received`. */
void check_pattern(lull_job *from, const lull_message *message, void *arg);

/* Sends such a message, from a buffer that is spoilt as soon as the call returns. */
int send_pattern(int rank, unsigned handler, size_t size, unsigned flags, uint64_t deadline);

#endif
