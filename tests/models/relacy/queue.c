/*
 * The shared-memory transport with its doorbells: src/job/transport/shm and src/node/doorbell.c, on
 * real engines. Two threads, of one rank or of two, send more than a queue holds to another rank,
 * where two threads handle the messages.
 */
#include "check.h"
#include "engine/private.h"
#include "job/failure/failure.h"
#include "job/transport/shm/fast_path.h"
#include "job/transport/shm/lane_writer.h"
#include "job/transport/transport.h"

#include <stdlib.h>
#include <sys/eventfd.h>

enum {
    RANKS = 3,
    QUEUE_BYTES = 256, /* a queue this small has four slots */
    MESSAGES = 4,
    LARGE_BYTES = 72
};

struct outgoing {
    lull_job *job;
    struct lull_packet_header header;
    char data[LARGE_BYTES];
};

extern const struct lull_transport_ops lull_shm_transport;

static lull_job *jobs[RANKS];
static int doorbells[RANKS];
static void *memory;
static struct lull_node_member *members;
static struct lull_handler handlers[RANKS][LULL_HANDLER_SLOTS];
static atomic_int handled;
static bool arrived[RANKS][MESSAGES];

static void handle(lull_job *job, const lull_message *message, void *arg)
{
    (void)job;
    (void)arg;
    const unsigned char *data = message->data;
    if (machine_random(4) == 0) {
        /* This lets another thread finish a later message first. */
        machine_yield();
    }
    MACHINE_ASSERT(data[0] < MESSAGES && data[message->size - 1] == message->rank);
    MACHINE_ASSERT(!arrived[message->rank][data[0]]);
    arrived[message->rank][data[0]] = true;
    atomic_fetch_add_explicit(&handled, 1, memory_order_relaxed);
}

void lull_job_fail_with_code(lull_job *job, uint64_t code)
{
    (void)job;
    MACHINE_ASSERT(code == 0);
}

static void begin(void)
{
    static const int ranks[RANKS] = {0, 1, 2};
    static struct lull_location locations[RANKS] = {{.member = 0}, {.member = 1}, {.member = 2}};
    static struct lull_peer_info info = {.header.queue_size = QUEUE_BYTES};
    memset(arrived, 0, sizeof arrived);
    memory = calloc(1, lull_shm_transport.shared_bytes(RANKS, QUEUE_BYTES));
    members = calloc(RANKS, sizeof *members);
    for (int rank = 0; rank < RANKS; rank++) {
        doorbells[rank] = eventfd(0, 0);
        lull_job *job = jobs[rank] = calloc(1, sizeof *job);
        job->rank = rank;
        job->size = RANKS;
        job->handlers = handlers[rank];
        lull_job_set_handler(job, 0, handle, NULL);
        job->directory.locations = locations;
        job->node = (struct lull_node){.self = rank,
                                       .count = RANKS,
                                       .members = members,
                                       .doorbells = doorbells,
                                       .ranks = ranks};
        MACHINE_ASSERT(lull_engine_create(NULL, &job->engine) == 0);
        MACHINE_ASSERT(lull_shm_transport.open(job, &info, memory, &job->local) == 0);
    }
}

static void end(void)
{
    for (int rank = 0; rank < RANKS; rank++) {
        struct lull_transport *transport = jobs[rank]->local;
        uint32_t count = 0;
        MACHINE_ASSERT(lull_shm_transport.is_idle(transport, &count));
        lull_engine_destroy(jobs[rank]->engine);
        lull_shm_transport.destroy(transport);
        free(jobs[rank]);
    }
    free(members);
    free(memory);
}

static bool try_push(void *arg)
{
    struct outgoing *outgoing = arg;
    struct lull_transport *transport = outgoing->job->local;
    size_t size = outgoing->header.size;
    struct lull_packet packet = {.header = outgoing->header,
                                 .cursor = {.bytes = outgoing->data, .length = size}};
    struct lull_lane_writer *writer = lull_lane_find(&outgoing->job->rings, 0);
    if (writer != NULL && size <= LULL_LANE_MAX_SIZE) {
        /* A real writer would first send a few messages of each new kind through the ring. */
        writer->size = size;
        writer->handler = 0;
        writer->stride = machine_random(2) ? LULL_LINE_BYTES : writer->stride;
        return lull_shm_transport.push(transport, 0, &packet);
    }
    return lull_rings_try_push(&outgoing->job->rings, 0, outgoing->header, outgoing->data, size) ||
           lull_shm_transport.push(transport, 0, &packet);
}

static void request_room(void *arg)
{
    struct outgoing *outgoing = arg;
    lull_shm_transport.request_room(outgoing->job->local, 0);
}

/* Waits for room as job/messaging/send.c does. */
static void send_all(int rank, lull_job *job)
{
    for (int number = 0; number < MESSAGES; number++) {
        uint32_t size = machine_random(3) == 0 ? LARGE_BYTES : 2;
        struct outgoing outgoing = {job, {.size = size, .sender = rank}, {(char)number}};
        outgoing.data[size - 1] = (char)rank;
        const struct lull_wait_ops ops = {
            .ready = try_push, .arg = &outgoing, .prepare = request_room};
        for (unsigned yields = machine_random(4); yields > 0; yields--) {
            machine_yield();
        }
        MACHINE_ASSERT(lull_progress_until_ops(job->engine, &ops, LULL_FOREVER) == 0);
    }
}

static void send_first(void)
{
    send_all(1, jobs[1]);
}

static void send_second(void)
{
    send_all(2, jobs[1 + machine_random(2)]);
}

static bool has_handled_all(void *arg)
{
    (void)arg;
    return atomic_load_explicit(&handled, memory_order_relaxed) == (RANKS - 1) * MESSAGES;
}

static void receive(void)
{
    MACHINE_ASSERT(lull_progress_until(jobs[0]->engine, has_handled_all, NULL, LULL_FOREVER) == 0);
}

/*
 * One thread subscribes for a wake-up from another rank, as a collective does. A second thread
 * waits on the same engine, and may be the one that the doorbell wakes.
 */
static struct collective {
    struct lull_doorbell_subscribers subscribers;
    atomic_bool has_arrived;
    atomic_bool has_left;
} * collective;

static void begin_collective(void)
{
    begin();
    collective = calloc(1, sizeof *collective);
}

static void end_collective(void)
{
    free(collective);
    end();
}

static bool is_set(void *flag)
{
    return atomic_load_explicit((atomic_bool *)flag, memory_order_acquire);
}

static void subscribe(void *unused)
{
    (void)unused;
    lull_doorbell_subscribe(&jobs[0]->node, &collective->subscribers);
}

static void await_arrival(void)
{
    const struct lull_wait_ops ops = {
        .ready = is_set, .arg = &collective->has_arrived, .prepare = subscribe};
    for (unsigned yields = machine_random(4); yields > 0; yields--) {
        machine_yield();
    }
    MACHINE_ASSERT(lull_progress_until_ops(jobs[0]->engine, &ops, LULL_FOREVER) == 0);
    atomic_store_explicit(&collective->has_left, true, memory_order_release);
    lull_engine_notify(jobs[0]->engine);
}

static void wait_beside(void)
{
    MACHINE_ASSERT(
        lull_progress_until(jobs[0]->engine, is_set, &collective->has_left, LULL_FOREVER) == 0);
}

static void arrive(void)
{
    /* Usually arrive just as the other thread subscribes, and otherwise at a random time. */
    for (unsigned yields = machine_random(40); yields > 0; yields--) {
        if (atomic_load_explicit(&collective->subscribers.bits[0], memory_order_relaxed) == 0) {
            machine_yield();
        }
    }
    atomic_store(&collective->has_arrived, true);
    lull_doorbell_notify(&jobs[1]->node, &collective->subscribers);
}

/*
 * A writer has a lane to a rank whose two threads sleep whenever they can, and so close it. Those
 * start once the lane is open.
 */
static void send_on_lane(void)
{
    lull_job *job = jobs[1];
    for (int step = 0; lull_lane_find(&job->rings, 0) == NULL; step++) {
        lull_lanes_sample(job, 0, 0);
        MACHINE_ASSERT(step < 100 && lull_progress(jobs[0]->engine) >= 0);
    }
    atomic_store(&collective->has_arrived, true);
    machine_unblock(collective, MACHINE_THREADS);
    send_all(1, job);
}

static void receive_on_lane(void)
{
    while (!atomic_load(&collective->has_arrived)) {
        if (machine_newest(&collective->has_arrived, sizeof collective->has_arrived) == 0) {
            machine_block(collective, false);
        }
    }
    receive();
}

const struct check queue_checks[] = {
    {"queue/doorbells",
     {begin, {send_first, send_second, receive, receive}, end},
     8000,
     {{"lull_ring_publish", "sequence", MACHINE_RACE},
      {"lull_doorbell_notify", "any", MACHINE_HANG}}},
    {"queue/a wake-up for a subscriber",
     {begin_collective, {await_arrival, wait_beside, arrive}, end_collective},
     20000,
     {{"lull_doorbell_subscribe", "lull_fence", MACHINE_HANG}}},
    {"queue/lanes",
     {begin_collective,
      {send_on_lane, send_second, receive_on_lane, receive_on_lane},
      end_collective},
     3000,
     {{"lull_lane_try_append", "position", MACHINE_RACE},
      {"close_lanes", "lull_node_fence_heavy", MACHINE_HANG}}},
    {0}};
