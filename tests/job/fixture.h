/* The fixture of the job's tests: it joins each rank, and makes messages that can be verified. */
#ifndef LULL_TESTS_JOB_FIXTURE_H
#define LULL_TESTS_JOB_FIXTURE_H

#include "job/launch.h"

#define TINY_QUEUE ((size_t)1024)

/* Each rank has its own copy of these. */
extern lull_job *job;
extern int my_rank;
extern int job_size;
extern atomic_uint received; /* the number of messages that the handlers have counted */

/* The job that run_plan() creates. */
struct plan {
    int ranks;
    void (*run)(void);
    lull_handler_fn handlers[4];
    size_t queue_size;
    size_t backlog_size;
    size_t segment_size;
};

/* Launches a job in which each rank joins, calls `run` and leaves. */
void run_plan(struct plan plan);

/* Resets `received`, and calls launch(). */
void run_ranks(int ranks, void (*run)(int rank));

/* Starts a progress thread if the job spans hosts, where traffic needs its sender's progress. */
void start_progress_if_networked(void);

/* These make the call with no deadline, and check that it succeeds. */
void join(lull_job_options options);
void leave(void);
void barrier(void);
void quiesce(void);
void send_bytes(int rank, unsigned handler, const void *data, size_t size, unsigned flags);
void progress_to(const atomic_uint *value, unsigned minimum);

int next_rank(void);
bool is_local(int rank);

/* Whether the test runs under TSan, or in an emulator, where TEST_SLOW is set. */
bool test_is_slow(void);

/* A pattern's bytes depend on the key, on the size and on their offset. */
void pattern_fill(void *data, size_t size, uint64_t key);
bool pattern_matches(const void *data, size_t size, uint64_t key);

/* Allocates a pattern, which the caller frees. */
void *pattern_create(size_t size, uint64_t key);

/* A handler that checks for a pattern whose key is the sender's rank, and increments `received`. */
void check_pattern(lull_job *from, const lull_message *message, void *arg);

/* Sends such a message, from a buffer that is overwritten as soon as the call returns. */
int send_pattern(int rank, unsigned handler, size_t size, unsigned flags, uint64_t deadline);

#endif
