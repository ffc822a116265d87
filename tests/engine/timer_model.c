/* Adds, sets and removes timers at random, also in callbacks, and compares with a simple model. */
#include "engine/fake_clock.h"

enum {
    TIMERS = 60
};

static struct model {
    lull_timer *timer; /* NULL while there is none */
    uint64_t deadline;
    uint64_t period;
    uint64_t set_order; /* how many timers had been set before this one was */
} models[TIMERS];

static uint64_t random_state;
static uint64_t sets;
static unsigned alive;
static unsigned fires;
static bool callbacks_act;
static bool in_callback;

static void random_action(void);

static bool comes_before(const struct model *first, const struct model *second)
{
    return first->deadline != second->deadline ? first->deadline < second->deadline
                                               : first->set_order < second->set_order;
}

static void set_model(struct model *model, uint64_t deadline, uint64_t period)
{
    *model = (struct model){model->timer, deadline, period, sets++};
}

static void fire(lull_timer *timer, void *arg)
{
    struct model *model = arg;
    assert_ptr_equal(timer, model->timer);
    assert_true(model->deadline <= fake_now);
    for (const struct model *other = models; other < models + TIMERS; other++) {
        assert_false(other->timer != NULL && comes_before(other, model));
    }
    uint64_t next = model->period != 0 ? model->deadline : LULL_FOREVER;
    while (next <= fake_now) {
        next = model->period < LULL_FOREVER - next ? next + model->period : LULL_FOREVER;
    }
    set_model(model, next, model->period);
    fires++;
    in_callback = true;
    while (callbacks_act && test_below(&random_state, 2) == 0) {
        random_action();
    }
    in_callback = false;
}

static void release(void *model)
{
    (void)model;
    assert_true(alive-- > 0);
}

/* Deadlines are on a coarse grid, so many are equal. Outside callbacks, some are in the past. */
static uint64_t pick_deadline(void)
{
    if (test_below(&random_state, 10) == 0) {
        return LULL_FOREVER;
    }
    return fake_now + test_below(&random_state, 40) * TEST_US + TEST_US -
           (in_callback ? 0 : 5 * TEST_US);
}

static void random_action(void)
{
    static const uint64_t periods[] = {0, 0, 0, 3 * TEST_US, 7001, 50 * TEST_US, LULL_FOREVER - 1};
    struct model *model = &models[test_below(&random_state, TIMERS)];
    set_model(model, pick_deadline(), periods[test_below(&random_state, TEST_COUNT(periods))]);
    if (model->timer == NULL) {
        alive++;
        model->timer = add_timer((lull_timer_options){.fire = fire,
                                                      .release = release,
                                                      .arg = model,
                                                      .deadline = model->deadline,
                                                      .period_ns = model->period});
    } else if (test_below(&random_state, 4) == 0) {
        lull_timer_remove(model->timer);
        model->timer = NULL;
    } else {
        lull_timer_set(model->timer, model->deadline, model->period);
    }
}

static void follow_the_model(void)
{
    for (int step = 0; step < 10000; step++) {
        for (uint64_t actions = test_below(&random_state, 4); actions > 0; actions--) {
            random_action();
        }
        advance(test_below(&random_state, step % 50 == 0 ? 300 : 4) * TEST_US);
        full_pass();
        unsigned listed = 0;
        for (const struct model *model = models; model < models + TIMERS; model++) {
            assert_true(model->timer == NULL || model->deadline > fake_now);
            listed += model->timer != NULL;
        }
        assert_int_equal(alive, listed);
    }
}

static void timers_match_the_model(void **state)
{
    (void)state;
    random_state = test_seed(0);
    follow_the_model();
    callbacks_act = true;
    follow_the_model();
    assert_true(fires > 20000);
    lull_engine_destroy(engine);
    engine = NULL;
    assert_int_equal(alive, 0);
}

static void each_fire_counts_as_an_event(void **state)
{
    enum {
        MANY = 10000
    };
    (void)state;
    atomic_uint count = 0;
    for (unsigned index = 0; index < MANY; index++) {
        add_timer(
            (lull_timer_options){.fire = count_fire, .arg = &count, .deadline = fake_now + index});
    }
    advance(MANY / 2 - 1);
    assert_int_equal(lull_engine_dispatch(engine), MANY / 2);
    assert_int_equal(count, MANY / 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ENGINE_TEST(timers_match_the_model),
        ENGINE_TEST(each_fire_counts_as_an_event),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
