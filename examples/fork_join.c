/*
 * A fork-join thread pool, as behind a parallel loop. All its waiting is on two words and a mutex,
 * so it has no spin count to tune. docs/guide.md goes through it.
 *
 * Usage: fork_join [THREADS]
 */
#include <lull/lull.h>

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    MAX_THREADS = 256,
    CELLS = 1024,
    STEPS = 500
};

typedef void (*body_fn)(size_t index, void *arg);

struct team {
    lull_mutex callers; /* one loop runs at a time */
    unsigned worker_count;
    pthread_t workers[MAX_THREADS];
    body_fn body; /* NULL tells the workers to exit */
    void *arg;
    size_t count;
    _Alignas(64) uint32_t round;     /* advances to start a loop */
    _Alignas(64) atomic_size_t next; /* the first index that no thread has taken */
    atomic_uint busy_workers;
    _Alignas(64) uint32_t finished; /* the last round that every worker has completed */
};

static void publish(uint32_t *word, uint32_t value)
{
    __atomic_store_n(word, value, __ATOMIC_RELEASE);
    lull_word_wake(word);
}

static void run_share(struct team *team)
{
    size_t chunk = team->count / (4 * ((size_t)team->worker_count + 1)) + 1;
    for (size_t first; (first = atomic_fetch_add(&team->next, chunk)) < team->count;) {
        for (size_t index = first; index < first + chunk && index < team->count; index++)
            team->body(index, team->arg);
    }
}

static void *work(void *arg)
{
    struct team *team = arg;
    for (uint32_t round = 0;; round++) {
        lull_word_wait(&team->round, round, LULL_FOREVER);
        if (team->body == NULL)
            return NULL;
        run_share(team);
        if (atomic_fetch_sub(&team->busy_workers, 1) == 1)
            publish(&team->finished, round + 1);
    }
}

/* The caller is one of the `threads`. If the system refuses a thread, the team is smaller. */
static void team_start(struct team *team, unsigned threads)
{
    while (team->worker_count + 1 < threads && team->worker_count < MAX_THREADS &&
           pthread_create(&team->workers[team->worker_count], NULL, work, team) == 0)
        team->worker_count++;
}

/* Calls body(index, arg) for each index below `count`. Any thread but a worker may call it. */
static void parallel_for(struct team *team, size_t count, body_fn body, void *arg)
{
    lull_mutex_lock(&team->callers, LULL_FOREVER);
    team->body = body;
    team->arg = arg;
    team->count = count;
    atomic_store(&team->next, 0);
    atomic_store(&team->busy_workers, team->worker_count);
    uint32_t previous = team->round;
    publish(&team->round, previous + 1);
    run_share(team);
    if (team->worker_count != 0)
        lull_word_wait(&team->finished, previous, LULL_FOREVER);
    lull_mutex_unlock(&team->callers);
}

static void team_stop(struct team *team)
{
    team->body = NULL;
    publish(&team->round, team->round + 1);
    for (unsigned index = 0; index < team->worker_count; index++)
        pthread_join(team->workers[index], NULL);
}

/* Each step makes the next row of Pascal's triangle, modulo 2^64, from the one before. */
struct step {
    const uint64_t *from;
    uint64_t *to;
};

static void add_neighbours(size_t index, void *arg)
{
    const struct step *step = arg;
    step->to[index] = step->from[index] + (index > 0 ? step->from[index - 1] : 0);
}

int main(int argc, char **argv)
{
    char *end = NULL;
    long threads = argc > 1 ? strtol(argv[1], &end, 10) : (long)lull_usable_cpus();
    if (argc > 2 || (argc == 2 && (*end != '\0' || threads < 1 || threads > MAX_THREADS))) {
        fprintf(stderr, "usage: fork_join [THREADS], with 1 to %d threads\n", MAX_THREADS);
        return 2;
    }
    static struct team team;
    static uint64_t rows[2][CELLS] = {{1}};
    team_start(&team, (unsigned)threads);
    for (unsigned step = 0; step < STEPS; step++) {
        parallel_for(&team, CELLS, add_neighbours,
                     &(struct step){rows[step % 2], rows[(step + 1) % 2]});
    }
    team_stop(&team);
    printf("%d choose %d is %llu modulo 2^64\n", STEPS, STEPS / 2,
           (unsigned long long)rows[STEPS % 2][STEPS / 2]);
    return 0;
}
