/*
 * Start-up under a launcher that speaks PMIx, such as mpirun or srun. The library is loaded at the
 * first such join. The process stays a client until it exits, since a launcher takes a second
 * PMIx_Init of one rank for a fault.
 */
#include "job/bootstrap/startup.h"
#include "job/failure/failure.h"
#include "sys/futex.h"

#include <dlfcn.h>
#include <pmix.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* After a join's deadline: how long one rank's card may take to come, and all of them. */
#define ANSWER_NS (500 * LULL_MS)
#define SEARCH_NS (1000 * LULL_MS)

enum {
    PENDING = 1,
    KEY_BYTES = 32
};

static struct {
    __typeof__(PMIx_Init) *init;
    __typeof__(PMIx_Finalize) *finalize;
    __typeof__(PMIx_Get) *get;
    __typeof__(PMIx_Get_nb) *ask;
    __typeof__(PMIx_Put) *put;
    __typeof__(PMIx_Commit) *commit;
    __typeof__(PMIx_Fence_nb) *fence;
    __typeof__(PMIx_Abort) *abort;
    __typeof__(PMIx_Register_event_handler) *listen;
    __typeof__(PMIx_Error_string) *explain;
} calls;

/* These belong to the thread that is joining. */
static pid_t client; /* the process that has initialised, or 0 */
static pmix_proc_t self;
static unsigned publications;
/* On a fence. Even once that has ended, the other ranks are at another step than a new join. */
static bool has_given_up;
static lull_event fence_event;
static atomic_int fence_status;  /* a pmix_status_t, or PENDING */
static atomic_int answer_status; /* the same, of the last card that was asked for */

/* The jobs that PMIx's thread tells of a death. */
struct listener {
    struct listener *next;
    lull_job *job;
};
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct listener *listeners;

static int fail(const char *call, pmix_status_t status)
{
    return lull_set_error(-EIO, "%s failed: %s", call, calls.explain(status));
}

static int load(void)
{
    const struct {
        const char *name;
        void *call;
    } symbols[] = {{"PMIx_Init", &calls.init},
                   {"PMIx_Finalize", &calls.finalize},
                   {"PMIx_Get", &calls.get},
                   {"PMIx_Get_nb", &calls.ask},
                   {"PMIx_Put", &calls.put},
                   {"PMIx_Commit", &calls.commit},
                   {"PMIx_Fence_nb", &calls.fence},
                   {"PMIx_Abort", &calls.abort},
                   {"PMIx_Register_event_handler", &calls.listen},
                   {"PMIx_Error_string", &calls.explain}};
    /* The plug-ins of older releases find the library's symbols only if they are global. */
    void *library = dlopen("libpmix.so.2", RTLD_NOW | RTLD_GLOBAL);
    for (size_t index = 0; index < sizeof symbols / sizeof *symbols; index++) {
        void *call = library != NULL ? dlsym(library, symbols[index].name) : NULL;
        if (call == NULL) {
            return lull_set_error(-ELIBACC, "the launcher speaks PMIx, which cannot be loaded: %s",
                                  dlerror());
        }
        memcpy(symbols[index].call, &call, sizeof call);
    }
    return 0;
}

static void hear_of_death(size_t registration, pmix_status_t status, const pmix_proc_t *source,
                          pmix_info_t info[], size_t info_count, pmix_info_t *results,
                          size_t result_count, pmix_event_notification_cbfunc_fn_t done, void *arg)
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
    for (const struct listener *listener = listeners; listener != NULL; listener = listener->next) {
        if (dead != NULL && strcmp(dead->nspace, self.nspace) == 0 &&
            dead->rank < (pmix_rank_t)lull_job_size(listener->job)) {
            lull_job_fail(listener->job, LULL_CAUSE_LAUNCHER, (int)dead->rank, 0);
        }
    }
    pthread_mutex_unlock(&mutex);
    /* PMIX_EVENT_ACTION_COMPLETE would keep it from other handlers, such as an MPI library's. */
    if (done != NULL) {
        done(PMIX_SUCCESS, NULL, 0, NULL, NULL, arg);
    }
}

static void finalize(void)
{
    if (getpid() == client) {
        calls.finalize(NULL, 0);
    }
}

static int initialise(void)
{
    static pmix_status_t deaths[] = {PMIX_ERR_PROC_ABORTED, PMIX_ERR_PROC_ABORTED_BY_SIG,
                                     PMIX_ERR_PROC_TERM_WO_SYNC, PMIX_ERR_PROC_KILLED_BY_CMD,
                                     PMIX_ERR_EXIT_NONZERO_TERM};
    int result = load();
    if (result == 0) {
        result = lull_event_init(&fence_event, 0);
    }
    if (result < 0) {
        return result;
    }
    pmix_status_t status = calls.init(&self, NULL, 0);
    if (status != PMIX_SUCCESS) {
        return fail("PMIx_Init", status);
    }
    client = getpid();
    if (atexit(finalize) != 0) {
        return lull_fail_memory();
    }
    status =
        calls.listen(deaths, sizeof deaths / sizeof *deaths, NULL, 0, hear_of_death, NULL, NULL);
    return status < 0 ? fail("PMIx_Register_event_handler", status) : 0;
}

/* The value is the caller's to free, with what it points to. */
static int get(pmix_rank_t rank, const char *key, pmix_data_type_t type, pmix_value_t **value)
{
    pmix_proc_t owner = self;
    owner.rank = rank;
    pmix_status_t status = calls.get(&owner, key, NULL, 0, value);
    if (status == PMIX_SUCCESS && (*value)->type != type) {
        free(*value);
        status = PMIX_ERR_TYPE_MISMATCH;
    }
    if (status != PMIX_SUCCESS) {
        lull_set_error(-EIO, "the launcher cannot give \"%s\": %s", key, calls.explain(status));
        return -EIO;
    }
    return 0;
}

static void end_fence(pmix_status_t status, void *arg)
{
    (void)arg;
    atomic_store(&fence_status, status);
    lull_event_notify(&fence_event);
}

static bool fence_has_ended(void *arg)
{
    (void)arg;
    return atomic_load(&fence_status) != PENDING;
}

/* PMIx keeps values for good, so each join has a key of its own. */
static const char *name_card(char key[KEY_BYTES])
{
    (void)snprintf(key, KEY_BYTES, "lull.card.%u", publications);
    return key;
}

static void take_answer(pmix_status_t status, pmix_value_t *value, void *arg)
{
    (void)value;
    (void)arg;
    atomic_store(&answer_status, status);
    lull_event_notify(&fence_event);
}

static bool has_answer(void *arg)
{
    (void)arg;
    return atomic_load(&answer_status) != PENDING;
}

/*
 * A fence does not say whom it waits for, but a rank's server gives out its card only once it has
 * published one. Returns the first rank on another host whose card does not come, or -1.
 */
static int find_absent_rank(const struct lull_placement *placement)
{
    /* PMIx may read these until it answers. */
    static pmix_proc_t owner;
    static char key[KEY_BYTES];
    uint64_t end = lull_now() + SEARCH_NS;
    int near = 0;
    for (int rank = 0; rank < placement->size && has_answer(NULL) && lull_now() < end; rank++) {
        if (near < placement->local_count && placement->local_ranks[near] == rank) {
            near++;
            continue;
        }
        owner = self;
        owner.rank = (pmix_rank_t)rank;
        atomic_store(&answer_status, PENDING);
        if (calls.ask(&owner, name_card(key), NULL, 0, take_answer, NULL) != PMIX_SUCCESS) {
            atomic_store(&answer_status, PMIX_ERROR);
            return -1;
        }
        lull_event_wait(&fence_event, has_answer, NULL, lull_now() + ANSWER_NS);
        if (atomic_load(&answer_status) != PMIX_SUCCESS) {
            return rank;
        }
    }
    return -1;
}

static int fail_as_late(const struct lull_placement *placement, int absent)
{
    lull_set_error(0, "not all of the job's %d ranks had joined by the deadline", placement->size);
    return absent < 0 ? -ETIMEDOUT
                      : lull_set_error(-ETIMEDOUT, "%s: nothing has come from rank %d",
                                       lull_last_error(), absent);
}

static int fence(const struct lull_placement *placement, bool collect, uint64_t deadline)
{
    /* PMIx may read these until the fence ends, which can be after the deadline. */
    static pmix_proc_t everyone;
    static pmix_info_t option = {.key = PMIX_COLLECT_DATA, .value.type = PMIX_BOOL};
    everyone = self;
    everyone.rank = PMIX_RANK_WILDCARD;
    option.value.data.flag = collect;
    atomic_store(&fence_status, PENDING);
    pmix_status_t status = calls.fence(&everyone, 1, &option, 1, end_fence, NULL);
    if (status != PMIX_SUCCESS) {
        end_fence(status == PMIX_OPERATION_SUCCEEDED ? PMIX_SUCCESS : status, NULL);
    }
    int result = lull_event_wait(&fence_event, fence_has_ended, NULL, deadline);
    if (result < 0) {
        has_given_up = true;
        bool searches = collect && deadline != 0;
        return result == -ETIMEDOUT
                   ? fail_as_late(placement, searches ? find_absent_rank(placement) : -1)
                   : result;
    }
    status = atomic_load(&fence_status);
    return status == PMIX_SUCCESS
               ? 0
               : lull_set_error(-ECONNRESET,
                                "not all of the job's %d ranks have joined: PMIx says %s",
                                placement->size, calls.explain(status));
}

static int publish(struct lull_placement *placement, const struct lull_peer_info *info,
                   uint64_t deadline)
{
    char key[KEY_BYTES];
    pmix_value_t value = {.type = PMIX_BYTE_OBJECT,
                          .data.bo = {.bytes = (char *)info, .size = lull_peer_info_bytes(info)}};
    publications++;
    pmix_status_t status = calls.put(PMIX_GLOBAL, name_card(key), &value);
    if (status == PMIX_SUCCESS) {
        status = calls.commit();
    }
    return status == PMIX_SUCCESS ? fence(placement, true, deadline) : fail("PMIx_Put", status);
}

static int look_up(struct lull_placement *placement, int rank, struct lull_peer_info *info)
{
    (void)placement;
    char key[KEY_BYTES];
    pmix_value_t *value = NULL;
    int result = get((pmix_rank_t)rank, name_card(key), PMIX_BYTE_OBJECT, &value);
    if (result < 0) {
        return lull_set_error(result, "rank %d has not joined: %s", rank, lull_last_error());
    }
    size_t size = value->data.bo.size;
    memcpy(info, value->data.bo.bytes, size < sizeof *info ? size : sizeof *info);
    free(value->data.bo.bytes);
    free(value);
    return size <= sizeof *info ? (int)size : (int)sizeof *info + 1;
}

static int confirm(struct lull_placement *placement, lull_job *job, uint64_t deadline)
{
    struct listener *listener = job != NULL ? malloc(sizeof *listener) : NULL;
    if (listener != NULL) {
        pthread_mutex_lock(&mutex);
        *listener = (struct listener){.next = listeners, .job = job};
        listeners = listener;
        pthread_mutex_unlock(&mutex);
        placement->state = listener;
    }
    int result = fence(placement, false, deadline);
    return result == 0 && job != NULL && listener == NULL ? lull_fail_memory() : result;
}

static void abort_job(struct lull_placement *placement, int status)
{
    (void)placement;
    calls.abort(status, "lull_job_abort was called", NULL, 0);
}

static void stop_listening(struct lull_placement *placement)
{
    pthread_mutex_lock(&mutex);
    for (struct listener **link = &listeners; *link != NULL; link = &(*link)->next) {
        if (*link == placement->state) {
            *link = (*link)->next;
            break;
        }
    }
    pthread_mutex_unlock(&mutex);
    free(placement->state);
}

static const struct lull_launcher launcher = {.publish = publish,
                                              .lookup = look_up,
                                              .confirm = confirm,
                                              .abort = abort_job,
                                              .close = stop_listening};

static int compare_ranks(const void *first, const void *second)
{
    return *(const int *)first - *(const int *)second;
}

/* `list` is such as "0,2,4". */
static int read_neighbours(struct lull_placement *placement, const char *list)
{
    placement->local_ranks = calloc(strlen(list) / 2 + 1, sizeof *placement->local_ranks);
    if (placement->local_ranks == NULL) {
        return lull_fail_memory();
    }
    bool is_sound = true;
    char *end = NULL;
    for (const char *next = list; is_sound && *next != '\0'; next = end + (*end == ',')) {
        long rank = strtol(next, &end, 10);
        is_sound =
            end != next && (*end == ',' || *end == '\0') && rank >= 0 && rank < placement->size;
        placement->local_ranks[placement->local_count++] = (int)rank;
    }
    size_t count = (size_t)placement->local_count;
    qsort(placement->local_ranks, count, sizeof(int), compare_ranks);
    const int *own =
        bsearch(&placement->rank, placement->local_ranks, count, sizeof(int), compare_ranks);
    if (!is_sound || own == NULL) {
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
    if (has_given_up) {
        return lull_fail(-EALREADY, "an earlier join has timed out, and PMIx cannot take it back");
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
    result = read_neighbours(placement, value->data.string);
    free(value->data.string);
    free(value);
    if (result < 0) {
        return result;
    }
    placement->launcher = &launcher;
    /* The namespace may be too long for a socket's name, so the hash tells those apart. */
    (void)snprintf(placement->name, sizeof placement->name, "%u/pmix/%d/%08x/%.40s",
                   placement->join_number, placement->local_ranks[0],
                   lull_hash(0, self.nspace, strlen(self.nspace)), self.nspace);
    return 0;
}
