/*
 * Tortures the adapters that were built, on one engine. Each queue's messages must arrive exactly
 * once, and in order.
 */
#include "torture/part.h"

#include <errno.h>

struct channel {
    void (*add)(lull_engine *engine, struct channel *channel);
    void (*send)(struct channel *channel);
    void (*progress_sender)(void); /* optional */
    lull_source *source;
    unsigned sent;
    atomic_uint received;
};

enum {
    STEPS = 30,
    MAX_CHANNELS = 3
};

static struct channel channels[MAX_CHANNELS];
static unsigned channel_count;

static inline void receive(uint64_t word, void *arg)
{
    struct channel *channel = arg;
    CHECK(atomic_fetch_add(&channel->received, 1) == word);
}

#ifdef TORTURE_URING
#include <lull/uring.h>

#include <liburing.h>

static struct io_uring ring;
static bool has_ring;

static void on_entries(lull_source *source, const struct io_uring_cqe *const *cqes, size_t count,
                       void *channel)
{
    (void)source;
    for (size_t index = 0; index < count; index++) {
        receive(cqes[index]->user_data, channel);
    }
}

static void add_ring(lull_engine *engine, struct channel *channel)
{
    lull_uring_options options = {
        .size = sizeof options, .arg = channel, .complete = on_entries, .batch = 2};
    CHECK(lull_uring_add(engine, &ring, &options, &channel->source) == 0);
}

static void send_on_ring(struct channel *channel)
{
    struct io_uring_sqe *entry = io_uring_get_sqe(&ring);
    io_uring_prep_nop(entry);
    entry->user_data = channel->sent;
    CHECK(io_uring_submit(&ring) == 1);
}
#endif

#ifdef TORTURE_OFI
#include "adapters/loopback/ofi_end.h"

#include <lull/ofi.h>

static struct ofi_end ofi_sender;
static struct ofi_end ofi_receiver;

static void on_completions(lull_source *source, const void *entries, const fi_addr_t *senders,
                           size_t count, void *channel)
{
    (void)source;
    (void)senders;
    for (size_t index = 0; index < count; index++) {
        receive(ofi_end_take(&ofi_receiver, (const struct fi_cq_msg_entry *)entries + index),
                channel);
    }
}

static void add_queue(lull_engine *engine, struct channel *channel)
{
    lull_ofi_options options = {.size = sizeof options,
                                .arg = channel,
                                .complete = on_completions,
                                .fabric = ofi_receiver.fabric,
                                .info = ofi_receiver.info};
    CHECK(lull_ofi_add(engine, ofi_receiver.cq, &options, &channel->source) == 0);
}

static void progress_queue(void)
{
    (void)fi_cq_read(ofi_sender.cq, NULL, 0);
}

static void send_to_queue(struct channel *channel)
{
    while (!ofi_end_send(&ofi_sender, channel->sent)) {
        progress_queue();
        test_sleep(TEST_MS);
    }
}
#endif

#ifdef TORTURE_UCX
#include "adapters/loopback/ucx_end.h"

#include <lull/ucx.h>

static struct ucx_end ucx_sender;
static struct ucx_end ucx_receiver;

static void add_worker(lull_engine *engine, struct channel *channel)
{
    CHECK(lull_ucx_add(engine, ucx_receiver.worker, NULL, &channel->source) == 0);
}

static void progress_worker(void)
{
    (void)ucp_worker_progress(ucx_sender.worker);
}

static void send_to_worker(struct channel *channel)
{
    ucx_end_send(&ucx_sender, channel->sent);
}
#endif

void adapters_open(void)
{
#ifdef TORTURE_URING
    int result = io_uring_queue_init(16, &ring, 0);
    has_ring = result == 0;
    CHECK(has_ring || result == -EPERM || result == -ENOSYS);
    if (has_ring) {
        channels[channel_count++] = (struct channel){.add = add_ring, .send = send_on_ring};
    }
#endif
#ifdef TORTURE_OFI
    struct ofi_setup tcp = {"tcp", "127.0.0.1", FI_WAIT_FD, FI_THREAD_DOMAIN, 0};
    ofi_ends_open(&ofi_sender, &ofi_receiver, &tcp);
    channels[channel_count++] = (struct channel){
        .add = add_queue, .send = send_to_queue, .progress_sender = progress_queue};
#endif
#ifdef TORTURE_UCX
    ucx_sender.received = ucx_receiver.received = receive;
    ucx_receiver.arg = &channels[channel_count];
    struct ucx_setup posix = {"posix", true, UCS_THREAD_MODE_SERIALIZED};
    ucx_ends_open(&ucx_sender, &ucx_receiver, &posix);
    channels[channel_count++] = (struct channel){
        .add = add_worker, .send = send_to_worker, .progress_sender = progress_worker};
#endif
}

void adapters_close(void)
{
#ifdef TORTURE_URING
    if (has_ring) {
        io_uring_queue_exit(&ring);
    }
#endif
#ifdef TORTURE_OFI
    ofi_end_close(&ofi_sender);
    ofi_end_close(&ofi_receiver);
#endif
#ifdef TORTURE_UCX
    ucx_ends_close(&ucx_sender, &ucx_receiver);
#endif
}

struct round {
    lull_engine *engine;
    atomic_uint stop;
};

static void wait_in_engine(void *arg, unsigned index)
{
    (void)index;
    struct round *round = arg;
    CHECK(lull_progress_until(round->engine, test_is_set, &round->stop, LULL_FOREVER) == 0);
}

void adapters_round(uint64_t *random)
{
    if (channel_count == 0) {
        test_sleep(50 * TEST_MS);
        return;
    }
    struct round round = {0};
    CHECK(lull_engine_create(NULL, &round.engine) == 0);
    for (struct channel *channel = channels; channel < channels + channel_count; channel++) {
        channel->add(round.engine, channel);
    }
    unsigned waiters = between(random, 0, 2);
    CHECK((waiters > 0 && !one_in(random, 4)) ||
          lull_progress_thread_start(round.engine, NULL) == 0);
    struct test_team *team = test_team_start(waiters, wait_in_engine, &round);
    for (unsigned step = 0; step < STEPS; step++) {
        struct channel *channel = &channels[test_below(random, channel_count)];
        test_random_pause(random);
        for (unsigned burst = between(random, 1, 5); burst > 0; burst--) {
            channel->send(channel);
            channel->sent++;
        }
        if (one_in(random, 8)) {
            lull_source_remove(channel->source);
            channel->add(round.engine, channel);
        }
        await_count(&channel->received, channel->sent, channel->progress_sender);
    }
    atomic_store_explicit(&round.stop, 1, memory_order_release);
    lull_engine_notify(round.engine);
    test_team_join(team);
    lull_engine_destroy(round.engine);
}
