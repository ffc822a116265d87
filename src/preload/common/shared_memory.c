/*
 * The memory is a System V segment that is marked for removal at once, so that none is left behind
 * however the processes die. A marked segment loses its key, but Linux still lists it and lets
 * processes attach it.
 *
 * Processes agree on one segment as follows. Each gets a candidate under a common key, writes the
 * time into it unless another process has, and marks it for removal. It then picks the oldest
 * candidate that the kernel lists. The key becomes free for a new candidate only after the previous
 * one has its time. So every older candidate is listed with its time by then, and all processes
 * pick the same one.
 */
#include "preload/common/shared_memory.h"

#include "sys/cpu.h"
#include "sys/futex.h"

#include <sys/shm.h>
#include <unistd.h>

struct header {
    LULL_OWN_LINE _Atomic uint64_t created_at;
    _Atomic uint64_t name;
};

enum {
    OWNER_ONLY = 0600,
    /* A try fails only if another process removes the same candidate at that moment. */
    MAX_TRIES = 16
};

uint64_t lull_hash_text(const char *text)
{
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (; *text != '\0'; text++) {
        hash = (hash ^ (unsigned char)*text) * UINT64_C(0x100000001b3);
    }
    return hash;
}

/* Any user may have created a segment under any key, so the size, owner and mode are checked. */
static bool is_ours(const struct shmid_ds *status, size_t bytes)
{
    return status->shm_segsz == bytes && status->shm_perm.cuid == geteuid() &&
           (status->shm_perm.mode & 0777) == OWNER_ONLY;
}

static struct header *attach(int id)
{
    void *address = shmat(id, NULL, 0);
    return (intptr_t)address != -1 ? address : NULL;
}

static struct header *make_candidate(key_t key, uint64_t name, size_t bytes)
{
    struct shmid_ds status;
    int id = shmget(key, bytes, IPC_CREAT | OWNER_ONLY);
    if (id < 0 || shmctl(id, IPC_STAT, &status) != 0 || !is_ours(&status, bytes)) {
        return NULL;
    }
    struct header *header = attach(id);
    if (header != NULL) {
        uint64_t unset = 0;
        atomic_compare_exchange_strong(&header->name, &unset, name);
        unset = 0;
        atomic_compare_exchange_strong(&header->created_at, &unset,
                                       lull_read_clock(CLOCK_MONOTONIC));
    }
    shmctl(id, IPC_RMID, NULL);
    return header;
}

/* Returns the oldest candidate of that name. If that is not `own`, it detaches `own`. */
static struct header *pick_oldest(struct header *own, uint64_t name, size_t bytes)
{
    struct shm_info totals;
    int last_index = shmctl(0, SHM_INFO, (struct shmid_ds *)(void *)&totals);
    for (int index = 0; index <= last_index; index++) {
        struct shmid_ds status;
        int id = shmctl(index, SHM_STAT, &status);
        struct header *other = id >= 0 && is_ours(&status, bytes) ? attach(id) : NULL;
        if (other == NULL) {
            continue;
        }
        uint64_t created_at = atomic_load(&other->created_at);
        bool is_older = created_at != 0 && created_at < atomic_load(&own->created_at) &&
                        atomic_load(&other->name) == name;
        shmdt(is_older ? own : other);
        own = is_older ? other : own;
    }
    return own;
}

void *lull_shared_memory_attach(uint64_t name, size_t bytes)
{
    bytes += sizeof(struct header);
    key_t key = (key_t)((name ^ name >> 32 ^ geteuid()) & INT32_MAX) | 1;
    for (int tries = 1; tries <= MAX_TRIES; tries++) {
        /* An unrelated segment may hold the key permanently, so the last try uses no key. */
        struct header *own = make_candidate(tries < MAX_TRIES ? key : IPC_PRIVATE, name, bytes);
        if (own != NULL && atomic_load(&own->name) == name) {
            return pick_oldest(own, name, bytes) + 1;
        }
        if (own != NULL) {
            shmdt(own);
        }
    }
    return NULL;
}
