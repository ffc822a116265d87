/* The worker threads. */
#ifndef LULL_POOL_WORKER_H
#define LULL_POOL_WORKER_H

/* A worker thread's start routine. `arg` is its struct lull_worker. */
void *lull_worker_main(void *arg);

#endif
