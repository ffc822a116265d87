/*
 * In Open MPI 4, one waiting thread polls for all of its rank, and the others sleep on a condition
 * variable each. The poller signals one, unlocks its mutex, and only then clears `signaling`, for
 * which the woken thread spins without ever yielding. If the two share a CPU, the wake-up often
 * preempts the poller, and the spin lasts a whole time slice. So here the woken thread waits for
 * that flag as lull does, before the library comes to spin for it.
 */
#include "preload/mpi/workarounds/workarounds.h"

#include "wait/idle.h"

#include <pthread.h>

/* ompi_wait_sync_t, from opal/threads/wait_sync.h. */
struct wait_sync {
    _Atomic int32_t count;
    int32_t status;
    pthread_cond_t condition;
    pthread_mutex_t lock;
    void *links[2];
    atomic_bool signaling;
};

/* The code of ompi_sync_wait_mt(), the one caller whose condition variable lies in such a struct.
 */
static uintptr_t waiting_code;
static size_t waiting_code_bytes;

static bool signaler_has_left(void *sync)
{
    return !atomic_load(&((struct wait_sync *)sync)->signaling);
}

static int wait_for_signal(pthread_cond_t *condition, pthread_mutex_t *lock)
{
    bool is_sync = (uintptr_t)__builtin_return_address(0) - waiting_code < waiting_code_bytes;
    struct wait_sync *sync = (void *)((char *)condition - offsetof(struct wait_sync, condition));
    int error = pthread_cond_wait(condition, lock);
    if (error == 0 && is_sync && lock == &sync->lock && atomic_load(&sync->count) <= 0 &&
        !signaler_has_left(sync)) {
        /* After a spurious wake-up, the signaler has yet to take the mutex. */
        pthread_mutex_unlock(lock);
        lull_wait_until(signaler_has_left, sync,
                        (struct lull_wait_options){.deadline = LULL_FOREVER,
                                                   .place = waiting_code,
                                                   .baseline = LULL_BASELINE_YIELD});
        pthread_mutex_lock(lock);
    }
    return error;
}

void lull_openmpi4_mend_wait_sync(const struct lull_object *opal)
{
    const Elf64_Sym *symbol = lull_object_symbol(opal, "ompi_sync_wait_mt");
    if (symbol != NULL) {
        waiting_code = opal->base + symbol->st_value;
        waiting_code_bytes = symbol->st_size;
        lull_hook_import(opal, "pthread_cond_wait", (lull_function)wait_for_signal);
    }
}
