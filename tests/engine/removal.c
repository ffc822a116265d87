/*
 * Adding and removing from any thread and from callbacks. Each object's argument is freed in
 * `release`, so a late callback or a second release is an error that ASan and TSan report.
 */
#include "engine/fixture.h"

#include <stdlib.h>
#include <unistd.h>

enum kind {
    SOURCE,
    DESCRIPTOR,
    TIMER,
    KINDS
};

enum site {
    NOWHERE,
    MAIN_CALLBACK,
    PENDING,
    ARM,
    PEER_CPU
};

struct object {
    enum kind kind;
    lull_source *source;
    lull_descriptor *descriptor;
    lull_timer *timer;
    int fd;
    atomic_uint running;
    atomic_uint *releases;
    /* What its callbacks do, if anything. */
    void (*act)(struct object *object, enum site site);
    void *arg;
};

static void remove_object(const struct object *object)
{
    enum kind kind = object->kind;
    if (kind == SOURCE) {
        lull_source_remove(object->source);
    } else if (kind == DESCRIPTOR) {
        lull_descriptor_remove(object->descriptor);
    } else {
        lull_timer_remove(object->timer);
    }
}

static void run_callback(struct object *object, enum site site)
{
    atomic_fetch_add_explicit(&object->running, 1, memory_order_relaxed);
    if (object->act != NULL) {
        object->act(object, site);
    }
    atomic_fetch_sub_explicit(&object->running, 1, memory_order_relaxed);
}

static int on_poll(lull_source *source, void *arg)
{
    struct object *object = arg;
    CHECK(source == object->source);
    run_callback(object, MAIN_CALLBACK);
    return 0;
}

static bool on_pending(void *object)
{
    run_callback(object, PENDING);
    return true;
}

static int on_arm(void *object)
{
    run_callback(object, ARM);
    return 0;
}

static int on_peer_cpu(void *object)
{
    run_callback(object, PEER_CPU);
    return -1;
}

static void on_ready(lull_descriptor *descriptor, unsigned events, void *arg)
{
    (void)events;
    struct object *object = arg;
    CHECK(descriptor == object->descriptor);
    run_callback(object, MAIN_CALLBACK);
}

static void on_fire(lull_timer *timer, void *arg)
{
    struct object *object = arg;
    CHECK(timer == object->timer);
    run_callback(object, MAIN_CALLBACK);
}

static void on_release(void *arg)
{
    struct object *object = arg;
    atomic_uint *releases = object->releases;
    CHECK(atomic_load_explicit(&object->running, memory_order_relaxed) == 0);
    CHECK(close(object->fd) == 0);
    free(object);
    count_call(releases);
}

static struct object *add_object(enum kind kind, atomic_uint *releases,
                                 void (*act)(struct object *object, enum site site), void *arg)
{
    struct object *object = test_allocate(sizeof *object);
    *object = (struct object){
        .kind = kind, .fd = event_fd_create(), .releases = releases, .act = act, .arg = arg};
    if (kind == SOURCE) {
        lull_source_options options = {.size = sizeof options,
                                       .arg = object,
                                       .poll = on_poll,
                                       .pending = on_pending,
                                       .arm = on_arm,
                                       .peer_cpu = on_peer_cpu,
                                       .release = on_release,
                                       .fd = object->fd};
        CHECK(lull_source_add(engine, &options, &object->source) == 0);
    } else if (kind == DESCRIPTOR) {
        lull_descriptor_options options = {.size = sizeof options,
                                           .arg = object,
                                           .ready = on_ready,
                                           .release = on_release,
                                           .fd = object->fd};
        event_fd_signal(object->fd);
        CHECK(lull_descriptor_add(engine, &options, &object->descriptor) == 0);
    } else {
        lull_timer_options options = {.size = sizeof options,
                                      .arg = object,
                                      .fire = on_fire,
                                      .release = on_release,
                                      .period_ns = 100 * TEST_US};
        CHECK(lull_timer_add(engine, &options, &object->timer) == 0);
    }
    return object;
}

static const struct {
    enum kind kind;
    enum site site;
} sites[] = {{SOURCE, MAIN_CALLBACK},
             {SOURCE, PENDING},
             {SOURCE, ARM},
             {DESCRIPTOR, MAIN_CALLBACK},
             {TIMER, MAIN_CALLBACK}};

/* An object with a thread that is held inside one of its callbacks. */
struct stall {
    enum site site;
    struct object *object;
    struct test_team *waiter;
    atomic_uint entered;
    atomic_uint may_leave;
    atomic_uint releases;
    atomic_uint stop;
};

static void stall_at_site(struct object *object, enum site site)
{
    struct stall *stall = object->arg;
    if (site == stall->site) {
        count_call(&stall->entered);
        test_await(&stall->may_leave, 1);
    }
}

static void begin_stall(struct stall *stall, size_t index)
{
    *stall = (struct stall){.site = sites[index].site};
    stall->object = add_object(sites[index].kind, &stall->releases, stall_at_site, stall);
    stall->waiter = start_waiters(1, &stall->stop);
    test_await(&stall->entered, 1);
}

static void end_stall(struct stall *stall)
{
    assert_int_equal(stall->releases, 0);
    atomic_store(&stall->may_leave, 1);
    test_await(&stall->releases, 1);
    stop_waiters(stall->waiter, &stall->stop);
}

static void remove_on_a_thread(void *object, unsigned index)
{
    (void)index;
    atomic_uint *releases = ((struct object *)object)->releases;
    remove_object(object);
    CHECK(atomic_load(releases) == 1);
}

static void removal_waits_for_a_running_callback(void **state)
{
    (void)state;
    for (size_t index = 0; index < TEST_COUNT(sites); index++) {
        struct stall stall;
        begin_stall(&stall, index);
        struct test_team *remover = test_team_start(1, remove_on_a_thread, stall.object);
        test_team_await_sleep(remover);
        end_stall(&stall);
        test_team_join(remover);
    }
}

static void remove_in_a_call(void *object)
{
    remove_object(object);
}

/* The stalled thread is the last user and then sleeps, so it alone can release the object. */
static void removal_in_a_callback_does_not_wait(void **state)
{
    (void)state;
    for (size_t index = 0; index < TEST_COUNT(sites); index++) {
        struct stall stall;
        begin_stall(&stall, index);
        lull_engine *own = NULL;
        assert_int_equal(lull_engine_create(NULL, &own), 0);
        assert_int_equal(lull_engine_post(own, remove_in_a_call, stall.object), 0);
        assert_int_equal(lull_progress(own), 1);
        lull_engine_destroy(own);
        end_stall(&stall);
    }
}

static void remove_self_twice(struct object *object, enum site site)
{
    if (site == *(const enum site *)object->arg) {
        remove_object(object);
        remove_object(object);
    }
}

static void an_object_may_remove_itself(void **state)
{
    (void)state;
    for (size_t index = 0; index < TEST_COUNT(sites); index++) {
        atomic_uint releases = 0;
        enum site site = sites[index].site;
        add_object(sites[index].kind, &releases, remove_self_twice, &site);
        progress_to(&releases, 1);
        full_pass();
        assert_int_equal(releases, 1);
    }
}

static void remove_both(struct object *object, enum site site)
{
    struct object **pair = object->arg;
    if (site == MAIN_CALLBACK) {
        CHECK(pair[0] != NULL);
        remove_object(pair[0]);
        remove_object(pair[1]);
        pair[0] = NULL;
    }
}

static void what_is_removed_earlier_in_a_pass_is_not_called(void **state)
{
    (void)state;
    for (unsigned kinds = 0; kinds < KINDS * KINDS; kinds++) {
        atomic_uint releases = 0;
        struct object *pair[2];
        pair[0] = add_object((enum kind)(kinds % KINDS), &releases, remove_both, (void *)pair);
        pair[1] = add_object((enum kind)(kinds / KINDS), &releases, remove_both, (void *)pair);
        progress_to(&releases, 2);
    }
}

static void destroy_releases_everything(void **state)
{
    (void)state;
    lull_source_remove(NULL);
    lull_descriptor_remove(NULL);
    lull_timer_remove(NULL);
    lull_engine_destroy(NULL);
    atomic_uint releases = 0;
    for (unsigned index = 0; index < 100 * KINDS; index++) {
        add_object((enum kind)(index % KINDS), &releases, NULL, NULL);
    }
    add_timer((lull_timer_options){
        .fire = count_fire, .release = count_call, .arg = &releases, .deadline = LULL_FOREVER});
    full_pass();
    lull_engine_destroy(engine);
    engine = NULL;
    assert_int_equal(releases, 100 * KINDS + 1);
}

enum {
    SLOTS = 12
};

struct churn {
    _Atomic(struct object *) slots[SLOTS];
    atomic_uint adds;
    atomic_uint releases;
    atomic_uint calls;
    atomic_uint stop_churning;
};

static void churn_in_callback(struct object *object, enum site site);

/* Whoever takes an object out of its slot removes it. */
static void replace_one(struct churn *churn, uint64_t *random)
{
    count_call(&churn->adds);
    struct object *fresh = add_object((enum kind)test_below(random, KINDS), &churn->releases,
                                      churn_in_callback, churn);
    struct object *old = atomic_exchange(&churn->slots[test_below(random, SLOTS)], fresh);
    if (old != NULL) {
        remove_object(old);
    }
}

static void churn_in_callback(struct object *object, enum site site)
{
    struct churn *churn = object->arg;
    uint64_t random = test_seed(atomic_fetch_add_explicit(&churn->calls, 1, memory_order_relaxed));
    if (site != PEER_CPU && !test_is_set(&churn->stop_churning) && test_below(&random, 30) == 0) {
        replace_one(churn, &random);
    }
}

static void churn_outside(void *churn, unsigned index)
{
    uint64_t random = test_seed(index);
    for (struct test_budget budget = test_budget(200 * TEST_MS); test_budget_left(&budget);) {
        replace_one(churn, &random);
        CHECK(lull_progress(engine) >= 0);
        test_random_pause(&random);
    }
}

static void everything_at_once(void **state)
{
    (void)state;
    struct churn churn = {.adds = 0};
    atomic_uint stop = 0;
    struct test_team *waiters = start_waiters(3, &stop);
    test_team_run(2, churn_outside, &churn);
    atomic_store(&churn.stop_churning, 1);
    stop_waiters(waiters, &stop);
    lull_engine_destroy(engine);
    engine = NULL;
    assert_int_equal(churn.releases, churn.adds);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ENGINE_TEST(removal_waits_for_a_running_callback),
        ENGINE_TEST(removal_in_a_callback_does_not_wait),
        ENGINE_TEST(an_object_may_remove_itself),
        ENGINE_TEST(what_is_removed_earlier_in_a_pass_is_not_called),
        ENGINE_TEST(destroy_releases_everything),
        ENGINE_TEST(everything_at_once),
    };
    return TEST_RUN_UNDER("auto sleep", tests);
}
