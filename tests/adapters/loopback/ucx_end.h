/* A UCX worker with a context of its own, and an endpoint to its peer. */
#ifndef LULL_TESTS_LOOPBACK_UCX_END_H
#define LULL_TESTS_LOOPBACK_UCX_END_H

#include <ucp/api/ucp.h>

#include <stdbool.h>

struct ucx_setup {
    const char *transport; /* "posix", or "tcp" for loopback */
    bool wakeup;
    ucs_thread_mode_t thread_mode;
};

struct ucx_end {
    /* The caller sets these two. `received` runs inside the worker's progress. */
    void (*received)(uint64_t word, void *arg);
    void *arg;
    ucp_context_h context;
    ucp_worker_h worker;
    ucp_ep_h ep;
};

/* When it returns, each end can send without the other's help. */
void ucx_ends_open(struct ucx_end *first, struct ucx_end *second, const struct ucx_setup *setup);
void ucx_ends_close(struct ucx_end *first, struct ucx_end *second);

/* Sends a word as an active message. What does not fit waits for the end's progress. */
void ucx_end_send(struct ucx_end *end, uint64_t word);

#endif
