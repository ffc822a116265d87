/*
 * These are System V segments that have been marked for removal, so that no way of dying leaves one
 * behind. Such a segment has lost its key, but Linux still lists it and lets it be attached.
 *
 * Each process makes a candidate under a common key, stamps it with the time unless another has,
 * marks it, and then picks the oldest that is listed. The key is free again only once its segment
 * is stamped, so every older candidate is listed and stamped by then, and all pick the same.
 */
#include "preload/common/shared_memory.h"

#include "sys/cpu.h"
#include "sys/futex.h"

#include <errno.h>
#include <sys/shm.h>
#include <unistd.h>

struct header {
    LULL_OWN_LINE _Atomic uint64_t stamp;
    _Atomic uint64_t name;
};

enum {
    OWNER_ONLY = 0600,
    /* A try fails only if another process drops the same candidate at that moment. */
    MOST_TRIES = 16
};

uint64_t lull_hash_text(const char *text)
{
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (; *text != '\0'; text++) {
        hash = (hash ^ (unsigned char)*text) * UINT64_C(0x100000001b3);
    }
    return hash;
}

/* Anyone may have made a segment under any key, so each is checked. */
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
        atomic_compare_exchange_strong(&header->stamp, &unset, lull_read_clock(CLOCK_MONOTONIC));
    }
    shmctl(id, IPC_RMID, NULL);
    return header;
}

/* Gives up `own` if there is an older candidate. */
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
        uint64_t stamp = atomic_load(&other->stamp);
        bool is_older =
            stamp != 0 && stamp < atomic_load(&own->stamp) && atomic_load(&other->name) == name;
        shmdt(is_older ? own : other);
        own = is_older ? other : own;
    }
    return own;
}

void *lull_shared_memory_attach(uint64_t name, size_t bytes)
{
    bytes += sizeof(struct header);
    key_t key = (key_t)((name ^ name >> 32 ^ geteuid()) & INT32_MAX) | 1;
    for (int tries = 1; tries <= MOST_TRIES; tries++) {
        /* Something else may hold the key for good, so the last try does without one. */
        struct header *own = make_candidate(tries < MOST_TRIES ? key : IPC_PRIVATE, name, bytes);
        if (own != NULL && atomic_load(&own->name) == name) {
            return pick_oldest(own, name, bytes) + 1;
        }
        if (own != NULL) {
            shmdt(own);
        }
    }
    return NULL;
}
