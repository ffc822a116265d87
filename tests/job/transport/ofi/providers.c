/* How the transport copes with providers: devices that fail, writes that carry less, full queues,
 * leaks. */
#include "job/transport/ofi/rail.h"
#include "job/transport/survey.h"

#include "job/fixture.h"

#include <errno.h>
#include <rdma/fi_rma.h>
#include <stdio.h>
#include <stdlib.h>

/* ---- Choosing devices ---- */

static __typeof__(fi_getinfo) *real_getinfo;

static struct fi_info *prepend_offer(struct fi_info *first, const char *provider, const char *name,
                                     uint32_t format)
{
    struct fi_info *offer = lull_libfabric.dupinfo(first);
    free(offer->fabric_attr->prov_name);
    free(offer->domain_attr->name);
    offer->fabric_attr->prov_name = strdup(provider);
    offer->domain_attr->name = strdup(name);
    offer->addr_format = format;
    offer->next = first;
    return offer;
}

/* Puts the offers of a host with RDMA cards before the real ones. libfabric cannot open any of
 * them. */
static int offer_cards(uint32_t version, const char *node, const char *service, uint64_t flags,
                       const struct fi_info *hints, struct fi_info **offers)
{
    CHECK(real_getinfo(version, node, service, flags, hints, offers) == 0);
    /* Only the offers on loopback stay, so that the test opens nothing else. */
    for (struct fi_info **link = offers; *link != NULL;) {
        struct fi_info *offer = *link;
        if (strcmp(offer->domain_attr->name, "lo") == 0) {
            link = &offer->next;
            continue;
        }
        *link = offer->next;
        offer->next = NULL;
        lull_libfabric.freeinfo(offer);
    }
    CHECK(*offers != NULL);
    *offers = prepend_offer(*offers, (*offers)->fabric_attr->prov_name, "lo", FI_SOCKADDR_IB);
    *offers = prepend_offer(*offers, "faulty", "card0", FI_SOCKADDR_IB);
    *offers = prepend_offer(*offers, "psm3", "autoselect_one:card0;card1", FI_ADDR_PSMX3);
    return 0;
}

static void fake_the_offers(void)
{
    CHECK(lull_libfabric_load() == 0);
    real_getinfo = lull_libfabric.getinfo;
    lull_libfabric.getinfo = offer_cards;
    test_setenv("LULL_RAILS", NULL);
}

static void describe(const struct lull_device_report *device, void *text)
{
    CHECK(fprintf(text, "%s: %s\n", device->name, device->can_sleep ? "sleeps" : device->left_out) >
          0);
}

static void join_beside_faulty_cards(int rank)
{
    (void)rank;
    fake_the_offers();
    join((lull_job_options){0});
    CHECK(lull_job_rail_count(job) == 1 && strncmp(lull_job_rail_name(job, 0), "lo (tcp", 7) == 0);
    CHECK(strstr(lull_job_network_warning(job),
                 "TCP, although this host has the RDMA card card0: fi_fabric failed") != NULL);
    leave();

    char text[4096] = "";
    struct lull_survey survey = {.report = describe, .arg = fmemopen(text, sizeof text, "w")};
    CHECK(lull_network_survey(&survey) == 0 && fclose(survey.arg) == 0);
    CHECK(strstr(text, "card1: it only stands for") != NULL &&
          strstr(text, "\ncard0: fi_fabric failed") != NULL &&
          strstr(text, "\nlo: sleeps\n") != NULL);
    CHECK(strstr(survey.warning, "card0") != NULL);

    test_setenv("LULL_RAILS", "lo,card0");
    CHECK(lull_job_join(NULL, LULL_FOREVER, &job) < 0);
    CHECK(strstr(lull_last_error(), "failed on card0 (faulty)") != NULL);
}

static void only_a_named_device_that_cannot_open_is_an_error(void **state)
{
    (void)state;
    test_sysroot_write("sys/class/infiniband/card0/node_type", "1: CA\n");
    run_ranks(2, join_beside_faulty_cards);
}

/* ---- Writes ---- */

static struct fi_ops_rma real_rma;

/* cxi refuses completion data on a write, and opx ignores it before libfabric 2.1. */
static ssize_t write_without_data(struct fid_ep *endpoint, const struct fi_msg_rma *message,
                                  uint64_t flags)
{
    CHECK((flags & FI_REMOTE_CQ_DATA) == 0);
    return real_rma.writemsg(endpoint, message, flags);
}

static void use_every_kind_of_write(void)
{
    static struct fi_ops_rma rma;
    struct fid_ep *endpoint = ((struct lull_ofi *)job->network)->rails[0].endpoint;
    rma = real_rma = *endpoint->rma;
    rma.writemsg = write_without_data;
    rma.writedata = NULL;
    rma.injectdata = NULL;
    endpoint->rma = &rma;
    static const char data[2 * LULL_MAX_SIGNALLED_BYTES];
    CHECK(lull_put_signal(job, next_rank(), 8, data, sizeof data, 0, 1, LULL_FOREVER) == 0);
    barrier();
    CHECK(*(const uint64_t *)lull_job_segment(job) == 1);
}

static void no_write_needs_completion_data(void **state)
{
    (void)state;
    run_plan((struct plan){.ranks = 2, .run = use_every_kind_of_write, .segment_size = 1 << 20});
}

/* ---- Ranks that make no progress ---- */

enum {
    STALLED_RANKS = 10,
    LARGE_BYTES = 200000
};

/* Ranks from 2 on stay outside lull until rank 0 has got through to rank 1, and rank 1 to rank 0.
 */
static void talk_past_stalled_ranks(void)
{
    static char bytes[LARGE_BYTES];
    CHECK(lull_get(job, 0, 0, bytes, 1, LULL_FOREVER) == 0);
    barrier();
    if (my_rank >= 2) {
        CHECK(send_pattern(0, 0, LARGE_BYTES, 0, lull_now() + 100 * TEST_SECOND) == 0);
        atomic_fetch_add(&shared_counters[0], 1);
        test_await(&shared_counters[1], 1);
        return;
    }
    while (atomic_load(&shared_counters[0]) < STALLED_RANKS) {
        CHECK(lull_progress(lull_job_engine(job)) >= 0);
        sched_yield();
    }
    if (my_rank == 1) {
        CHECK(lull_send(job, 0, 1, bytes, LARGE_BYTES, 0, LULL_FOREVER) == 0);
        return;
    }
    for (int rank = 2; rank < job_size; rank++) {
        for (int count = 0; count < 600; count++) {
            CHECK(lull_get_async(job, rank, 0, bytes, 8, NULL, NULL) == 0);
        }
    }
    CHECK(lull_get(job, 1, 0, &(char){0}, 1, LULL_FOREVER) == 0);
    progress_to(&shared_counters[2], 1);
    atomic_store(&shared_counters[1], 1);
}

static void note_arrival(lull_job *from, const lull_message *message, void *arg)
{
    (void)from;
    (void)arg;
    atomic_store(&shared_counters[2], message->rank == 1);
}

static void stalled_ranks_do_not_hold_up_a_live_one(void **state)
{
    (void)state;
    run_plan((struct plan){.ranks = STALLED_RANKS + 2,
                           .run = talk_past_stalled_ranks,
                           .handlers = {check_pattern, note_arrival},
                           .segment_size = 8});
}

/* ---- Failed jobs ---- */

static void fail_again_and_again(int rank)
{
    unsigned descriptors = 0;
    for (int round = 0; round < 3; round++) {
        join((lull_job_options){
            .handlers = (lull_handler_fn[]){check_pattern}, .handler_count = 1, .arg = &received});
        CHECK(send_pattern(next_rank(), 0, LARGE_BYTES, 0, LULL_FOREVER) == 0);
        quiesce();
        atomic_fetch_add(&shared_counters[0], 1);
        test_await(&shared_counters[0], 2 * ((unsigned)round + 1));
        CHECK((rank == 0 ? lull_job_barrier(job, LULL_FOREVER)
                         : lull_job_quiesce(job, LULL_FOREVER)) == -EPROTO);
        CHECK(lull_job_leave(job, LULL_FOREVER) == -EPROTO);
        CHECK(round == 0 || test_count_entries("/proc/self/fd") == descriptors);
        descriptors = test_count_entries("/proc/self/fd");
    }
}

static void a_failed_job_closes_its_endpoints(void **state)
{
    (void)state;
    run_ranks(2, fail_again_and_again);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST_WITH_SYSROOT(only_a_named_device_that_cannot_open_is_an_error),
        cmocka_unit_test(no_write_needs_completion_data),
        cmocka_unit_test(a_failed_job_closes_its_endpoints),
        cmocka_unit_test(stalled_ranks_do_not_hold_up_a_live_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
