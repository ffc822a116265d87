/*
 * Start-up under a launcher that speaks PMIx. libpmix is loaded by the first such join. The process
 * then stays a PMIx client until it exits, because launchers treat a second PMIx_Init by the same
 * rank as an error.
 */
#include "job/bootstrap/pmix.h"

#include "sys/nanoseconds.h"

#include <dlfcn.h>
#include <pmix.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/*
 * A join that has timed out searches for a missing rank to name in its error message. These limit
 * how long it waits for one rank's peer info, and how long the whole search takes.
 */
#define LOOKUP_NS (500 * LULL_MS)
#define SEARCH_NS (1000 * LULL_MS)

enum {
    PENDING = 1, /* not a value that PMIx completes a call with */
    KEY_BYTES = 32
};

/* The functions of libpmix that lull calls. */
static struct {
    __typeof__(PMIx_Init) *Init;
    __typeof__(PMIx_Finalize) *Finalize;
    __typeof__(PMIx_Get) *Get;
    __typeof__(PMIx_Get_nb) *Get_nb;
    __typeof__(PMIx_Put) *Put;
    __typeof__(PMIx_Commit) *Commit;
    __typeof__(PMIx_Fence_nb) *Fence_nb;
    __typeof__(PMIx_Abort) *Abort;
    __typeof__(PMIx_Register_event_handler) *Register_event_handler;
    __typeof__(PMIx_Error_string) *Error_string;
} pmix;

/* Looks up one of them, and yields NULL if it is missing. */
#define LOAD(library, name)                                                                        \
    (pmix.name = __extension__(__typeof__(pmix.name)) dlsym(library, "PMIx_" #name))

/* Only the thread that is joining writes these, apart from the callbacks that set a status. */
static pid_t client; /* the process that has called PMIx_Init, or 0 */
static pmix_proc_t self;
static unsigned publish_count;
/*
 * A fence cannot be cancelled. Even if it completes later, the other ranks are then at a different
 * stage than a new join would be, so no further join is allowed.
 */
static bool fence_timed_out;
static lull_event completion_event;
static atomic_int fence_status;  /* a pmix_status_t, or PENDING */
static atomic_int lookup_status; /* the same, for the latest PMIx_Get_nb */

/* The placements whose `on_death` PMIx's thread calls, and the mutex that guards the list. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct lull_placement *listeners;

static int fail(const char *call, pmix_status_t status)
{
    return lull_set_error(-EIO, "%s failed: %s", call, pmix.Error_string(status));
}

static int load(void)
{
    /*
     * RTLD_GLOBAL is a precaution for the plug-ins of older releases, which find the library's
     * symbols only if they are global. The oldest release that lull is tested with is PMIx 4.2.2.
     */
    void *library = dlopen("libpmix.so.2", RTLD_NOW | RTLD_GLOBAL);
    if (library != NULL && LOAD(library, Init) && LOAD(library, Finalize) && LOAD(library, Get) &&
        LOAD(library, Get_nb) && LOAD(library, Put) && LOAD(library, Commit) &&
        LOAD(library, Fence_nb) && LOAD(library, Abort) && LOAD(library, Register_event_handler) &&
        LOAD(library, Error_string)) {
        return 0;
    }
    return lull_set_error(-ELIBACC, "the launcher speaks PMIx, which cannot be loaded: %s",
                          dlerror());
}

static void on_process_death(size_t registration, pmix_status_t status, const pmix_proc_t *source,
                             pmix_info_t info[], size_t info_count, pmix_info_t *results,
                             size_t result_count, pmix_event_notification_cbfunc_fn_t done,
                             void *arg)
{
    (void)registration;
    (void)status;
    (void)results;
    (void)result_count;
    const pmix_proc_t *dead = source;
    for (size_t index = 0; index < info_count; index++) {
        if (strcmp(info[index].key, PMIX_EVENT_AFFECTED_PROC) == 0 &&
            info[index].value.type == PMIX_PROC) {
            dead = info[index].value.data.proc;
        }
    }
    pthread_mutex_lock(&mutex);
    for (struct lull_placement *job = listeners; job != NULL; job = job->next) {
        if (dead != NULL && strcmp(dead->nspace, self.nspace) == 0 &&
            dead->rank < (pmix_rank_t)job->size) {
            job->on_death(job->arg, (int)dead->rank);
        }
    }
    pthread_mutex_unlock(&mutex);
    /* PMIX_EVENT_ACTION_COMPLETE would hide the event from other handlers, such as MPI's. */
    if (done != NULL) {
        done(PMIX_SUCCESS, NULL, 0, NULL, NULL, arg);
    }
}

/* Runs at exit. A forked child inherits this handler, but is not the client. */
static void finalize(void)
{
    if (getpid() == client) {
        pmix.Finalize(NULL, 0);
    }
}

static int initialise(void)
{
    /* PMIx 3.2 has only the first of these. */
    static pmix_status_t deaths[] = {
        PMIX_ERR_PROC_ABORTED,
#ifdef PMIX_ERR_PROC_TERM_WO_SYNC
        PMIX_ERR_PROC_TERM_WO_SYNC,
#endif
#ifdef PMIX_ERR_EXIT_NONZERO_TERM
        PMIX_ERR_EXIT_NONZERO_TERM, PMIX_ERR_PROC_ABORTED_BY_SIG, PMIX_ERR_PROC_KILLED_BY_CMD,
#endif
    };
    int result = load();
    if (result == 0) {
        result = lull_event_init(&completion_event, 0);
    }
    if (result < 0) {
        return result;
    }
    pmix_status_t status = pmix.Init(&self, NULL, 0);
    if (status != PMIX_SUCCESS) {
        return fail("PMIx_Init", status);
    }
    client = getpid();
    if (atexit(finalize) != 0) {
        return lull_fail_memory();
    }
    /* PMIx 3.2 returns nothing here. If it fails, the liveness sockets still report deaths. */
    pmix.Register_event_handler(deaths, sizeof deaths / sizeof *deaths, NULL, 0, on_process_death,
                                NULL, NULL);
    return 0;
}

/* Reads a key of the given type. The caller frees the value, and whatever it points to. */
static int get(pmix_rank_t rank, const char *key, pmix_data_type_t type, pmix_value_t **value)
{
    pmix_proc_t owner = self;
    owner.rank = rank;
    pmix_status_t status = pmix.Get(&owner, key, NULL, 0, value);
    if (status == PMIX_SUCCESS && (*value)->type != type) {
        free(*value);
        status = PMIX_ERR_TYPE_MISMATCH;
    }
    if (status != PMIX_SUCCESS) {
        lull_set_error(-EIO, "the launcher cannot provide \"%s\": %s", key,
                       pmix.Error_string(status));
        return -EIO;
    }
    return 0;
}

/* `arg` is `fence_status` or `lookup_status`, here and in the next two functions. */
static void complete(pmix_status_t status, void *arg)
{
    atomic_store((atomic_int *)arg, status);
    lull_event_notify(&completion_event);
}

static void complete_lookup(pmix_status_t status, pmix_value_t *value, void *arg)
{
    (void)value;
    complete(status, arg);
}

static bool is_complete(void *arg)
{
    return atomic_load((atomic_int *)arg) != PENDING;
}

/*
 * PMIx never forgets a value, so each join publishes under a new key. The key's spelling is part of
 * the protocol between releases of lull.
 */
static const char *peer_info_key(char key[KEY_BYTES])
{
    (void)snprintf(key, KEY_BYTES, "lull.card.%u", publish_count);
    return key;
}

/*
 * A fence does not report which ranks it is waiting for, but a rank's peer info can be fetched only
 * once that rank has published it. Returns the first rank on another host whose peer info does not
 * arrive, or -1.
 */
static int find_missing_rank(const struct lull_placement *placement)
{
    /* These are static because PMIx may read them until the lookup completes. */
    static pmix_proc_t owner;
    static char key[KEY_BYTES];
    uint64_t end = lull_now() + SEARCH_NS;
    int local = 0;
    for (int rank = 0; rank < placement->size && is_complete(&lookup_status) && lull_now() < end;
         rank++) {
        if (local < placement->local_count && placement->local_ranks[local] == rank) {
            local++;
            continue;
        }
        owner = self;
        owner.rank = (pmix_rank_t)rank;
        atomic_store(&lookup_status, PENDING);
        if (pmix.Get_nb(&owner, peer_info_key(key), NULL, 0, complete_lookup, &lookup_status) !=
            PMIX_SUCCESS) {
            atomic_store(&lookup_status, PMIX_ERROR);
            return -1;
        }
        lull_event_wait(&completion_event, is_complete, &lookup_status, lull_now() + LOOKUP_NS);
        if (atomic_load(&lookup_status) != PMIX_SUCCESS) {
            return rank;
        }
    }
    return -1;
}

/* A barrier of all ranks. With `collect`, it also distributes what they have published. */
static int fence(const struct lull_placement *placement, bool collect, uint64_t deadline)
{
    /* These are static because PMIx may read them until the fence completes, however late. */
    static pmix_proc_t everyone;
    static pmix_info_t option = {.key = PMIX_COLLECT_DATA, .value.type = PMIX_BOOL};
    everyone = self;
    everyone.rank = PMIX_RANK_WILDCARD;
    option.value.data.flag = collect;
    atomic_store(&fence_status, PENDING);
    pmix_status_t status = pmix.Fence_nb(&everyone, 1, &option, 1, complete, &fence_status);
    if (status != PMIX_SUCCESS) {
        complete(status == PMIX_OPERATION_SUCCEEDED ? PMIX_SUCCESS : status, &fence_status);
    }
    int result = lull_event_wait(&completion_event, is_complete, &fence_status, deadline);
    if (result == -ETIMEDOUT) {
        int missing = collect && deadline != 0 ? find_missing_rank(placement) : -1;
        lull_set_error(result, "not all of the job's %d ranks had joined by the deadline",
                       placement->size);
        if (missing >= 0) {
            lull_set_error(result, "%s: nothing has come from rank %d", lull_last_error(), missing);
        }
    }
    if (result < 0) {
        fence_timed_out = true;
        return result;
    }
    status = atomic_load(&fence_status);
    return status == PMIX_SUCCESS
               ? 0
               : lull_set_error(-ECONNRESET,
                                "not all of the job's %d ranks have joined: PMIx says %s",
                                placement->size, pmix.Error_string(status));
}

static int publish(struct lull_placement *placement, const struct lull_peer_info *info,
                   uint64_t deadline)
{
    char key[KEY_BYTES];
    pmix_value_t value = {.type = PMIX_BYTE_OBJECT,
                          .data.bo = {.bytes = (char *)info, .size = lull_peer_info_bytes(info)}};
    publish_count++;
    pmix_status_t status = pmix.Put(PMIX_GLOBAL, peer_info_key(key), &value);
    if (status == PMIX_SUCCESS) {
        status = pmix.Commit();
    }
    return status == PMIX_SUCCESS ? fence(placement, true, deadline) : fail("PMIx_Put", status);
}

static int lookup(struct lull_placement *placement, int rank, struct lull_peer_info *info)
{
    (void)placement;
    char key[KEY_BYTES];
    pmix_value_t *value = NULL;
    int result = get((pmix_rank_t)rank, peer_info_key(key), PMIX_BYTE_OBJECT, &value);
    if (result < 0) {
        return lull_set_error(result, "rank %d has not joined: %s", rank, lull_last_error());
    }
    size_t size = value->data.bo.size;
    memcpy(info, value->data.bo.bytes, lull_min(size, sizeof *info));
    free(value->data.bo.bytes);
    free(value);
    /* Any size that is too large will do to make the caller reject the peer info. */
    return (int)lull_min(size, sizeof *info + 1);
}

static int confirm(struct lull_placement *placement, uint64_t deadline)
{
    if (placement->on_death != NULL) {
        pthread_mutex_lock(&mutex);
        placement->next = listeners;
        listeners = placement;
        pthread_mutex_unlock(&mutex);
    }
    return fence(placement, false, deadline);
}

static void abort_job(struct lull_placement *placement, int status)
{
    (void)placement;
    pmix.Abort(status, "lull_job_abort was called", NULL, 0);
}

static void stop_reporting_deaths(struct lull_placement *placement)
{
    pthread_mutex_lock(&mutex);
    for (struct lull_placement **link = &listeners; *link != NULL; link = &(*link)->next) {
        if (*link == placement) {
            *link = (*link)->next;
            break;
        }
    }
    pthread_mutex_unlock(&mutex);
}

static const struct lull_launcher launcher = {.publish = publish,
                                              .lookup = lookup,
                                              .confirm = confirm,
                                              .abort = abort_job,
                                              .close = stop_reporting_deaths};

static int compare_ranks(const void *first, const void *second)
{
    return *(const int *)first - *(const int *)second;
}

/* Parses a list such as "0,2,4". */
static int parse_local_ranks(struct lull_placement *placement, const char *list)
{
    placement->local_ranks = calloc(strlen(list) / 2 + 1, sizeof *placement->local_ranks);
    if (placement->local_ranks == NULL) {
        return lull_fail_memory();
    }
    bool is_valid = true;
    char *end = NULL;
    for (const char *next = list; is_valid && *next != '\0'; next = end + (*end == ',')) {
        long rank = strtol(next, &end, 10);
        is_valid =
            end != next && (*end == ',' || *end == '\0') && rank >= 0 && rank < placement->size;
        placement->local_ranks[placement->local_count++] = (int)rank;
    }
    size_t count = (size_t)placement->local_count;
    qsort(placement->local_ranks, count, sizeof(int), compare_ranks);
    const int *own =
        bsearch(&placement->rank, placement->local_ranks, count, sizeof(int), compare_ranks);
    if (!is_valid || own == NULL) {
        return lull_set_error(-EPROTO,
                              "the launcher lists the ranks of rank %d's host as \"%.100s\"",
                              placement->rank, list);
    }
    placement->local_index = (int)(own - placement->local_ranks);
    return count <= LULL_MAX_HOST_RANKS
               ? 0
               : lull_set_error(-EINVAL, "this host has %zu ranks, and the limit is %d", count,
                                LULL_MAX_HOST_RANKS);
}

int lull_pmix_place(struct lull_placement *placement)
{
    int result = client == 0 ? initialise() : 0;
    if (result < 0) {
        return result;
    }
    if (client != getpid()) {
        return lull_fail(-EPERM, "this process is a rank's child, which cannot join in its place");
    }
    if (fence_timed_out) {
        return lull_fail(-EALREADY, "an earlier join has timed out, and PMIx cannot cancel it");
    }
    pmix_value_t *value = NULL;
    result = get(PMIX_RANK_WILDCARD, PMIX_JOB_SIZE, PMIX_UINT32, &value);
    if (result < 0) {
        return result;
    }
    placement->rank = (int)self.rank;
    placement->size = (int)value->data.uint32;
    free(value);
    result = get(PMIX_RANK_WILDCARD, PMIX_LOCAL_PEERS, PMIX_STRING, &value);
    if (result < 0) {
        return result;
    }
    result = parse_local_ranks(placement, value->data.string);
    free(value->data.string);
    free(value);
    if (result < 0) {
        return result;
    }
    placement->launcher = &launcher;
    /* A long namespace is cut short to fit a socket's name, so its hash keeps the name unique. */
    (void)snprintf(placement->name, sizeof placement->name, "%u/pmix/%d/%08x/%.40s",
                   placement->join_number, placement->local_ranks[0],
                   lull_hash(0, self.nspace, strlen(self.nspace)), self.nspace);
    return 0;
}
