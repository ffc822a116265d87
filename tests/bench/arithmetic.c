/*
 * Tests the path from samples to figures: statistics, the choice of a rival, targets and
 * formatting.
 */
#include "harness/metric.h"
#include "harness/results.h"
#include "harness/stats.h"
#include "support/support.h"

#include <math.h>

#define assert_near(value, expected) assert_true(fabs((value) - (expected)) < 1e-9)

static json_t *owned;

/* Takes ownership of `value`, which is freed when the tests end. */
static json_t *keep(json_t *value)
{
    assert_non_null(value);
    json_array_append_new(owned, value);
    return value;
}

static json_t *parse(const char *text)
{
    return keep(json_loads(text, 0, NULL));
}

static json_t *random_samples(uint64_t *state, size_t count)
{
    json_t *samples = keep(json_array());
    for (size_t i = 0; i < count; i++)
        json_array_append_new(samples, json_real((double)test_below(state, 1000)));
    return samples;
}

static void quantiles_interpolate(void **unused)
{
    (void)unused;
    assert_near(stats_quantile(parse("[7]"), 0.9), 7);
    assert_near(stats_quantile(parse("[9, 1, 5]"), 0.5), 5);
    assert_near(stats_quantile(parse("[4, 1, 3, 2]"), 0.5), 2.5);
    assert_near(stats_quantile(parse("[4, 1, 3, 2]"), 0.25), 1.75);
    assert_near(stats_quantile(parse("[4, 1, 3, 2]"), 0), 1);
    assert_near(stats_quantile(parse("[4, 1, 3, 2]"), 1), 4);
}

static void a_median_splits_any_samples_in_half(void **unused)
{
    (void)unused;
    uint64_t state = test_seed(0);
    for (int round = 0; round < 300; round++) {
        size_t count = 1 + test_below(&state, 40);
        json_t *samples = random_samples(&state, count);
        double median = stats_quantile(samples, 0.5);
        size_t below = 0;
        size_t above = 0;
        for (size_t i = 0; i < count; i++) {
            below += json_real_value(json_array_get(samples, i)) < median;
            above += json_real_value(json_array_get(samples, i)) > median;
        }
        assert_true(below <= count / 2 && above <= count / 2);
    }
}

static void the_z_score_standardises_u(void **unused)
{
    (void)unused;
    /* U is 17 of 20 here, with a mean of 10 and a variance of 5 * 4 * 10 / 12. */
    json_t *small = parse("[20, 11, 17, 12]");
    json_t *large = parse("[19, 22, 16, 29, 24]");
    assert_near(stats_mann_whitney_z(small, large), 7 / sqrt(200.0 / 12));
    assert_near(stats_mann_whitney_z(large, small), -7 / sqrt(200.0 / 12));
    assert_near(stats_mann_whitney_z(parse("[3, 3, 3]"), parse("[3, 3]")), 0);
}

static void noise_alone_seldom_gives_a_high_z_score(void **unused)
{
    (void)unused;
    uint64_t state = test_seed(1);
    int false_positives = 0;
    for (int round = 0; round < 2000; round++) {
        json_t *before = random_samples(&state, 9);
        false_positives += fabs(stats_mann_whitney_z(before, random_samples(&state, 9))) >= 3;
    }
    assert_in_range(false_positives, 0, 20);
}

static const char SUBJECTS[] = "[{\"name\": \"lull\", \"group\": \"lull\","
                               "  \"samples\": {\"time\": [10, 100, 30], \"rate\": [8, 8, 8]}},"
                               " {\"name\": \"lucky\", \"group\": \"fixed\","
                               "  \"samples\": {\"time\": [1, 200, 60], \"rate\": [4, 4, 4]}},"
                               " {\"name\": \"steady\", \"group\": \"fixed\","
                               "  \"samples\": {\"time\": [8, 50, 30], \"rate\": [2, 2, 2]}},"
                               " {\"name\": \"absent\", \"group\": \"peer\", \"samples\": {}}]";

static json_t *compute_figure(struct figure figure)
{
    return keep(results_figure(&figure, parse(SUBJECTS)));
}

static void a_ratio_is_the_median_of_the_trials_against_the_best_rival(void **unused)
{
    (void)unused;
    json_t *figure =
        compute_figure((struct figure){"regret", "time", "lull", "fixed", .target = 1.3});
    assert_string_equal(results_text(figure, "rival"), "steady");
    assert_true(json_equal(json_object_get(figure, "samples"), parse("[1.25, 2.0, 1.0]")));
    assert_near(results_number(figure, "value"), 1.25);
    assert_near(results_number(figure, "low"), 1.125);
    assert_near(results_number(figure, "high"), 1.625);
    assert_true(json_is_true(json_object_get(figure, "met")));

    figure = compute_figure((struct figure){"regret", "time", "lull", "fixed", .target = 1.2});
    assert_true(json_is_false(json_object_get(figure, "met")));
    figure = compute_figure((struct figure){"named", "time", "lull", .against = "lucky"});
    assert_near(results_number(figure, "value"), 0.5);
    assert_null(json_object_get(figure, "met"));
}

static void where_more_is_better_the_target_is_a_floor(void **unused)
{
    (void)unused;
    json_t *figure = compute_figure((struct figure){"rate", "rate", "lull", "fixed", .target = 3});
    assert_string_equal(results_text(figure, "rival"), "lucky");
    assert_near(results_number(figure, "value"), 2);
    assert_true(json_is_false(json_object_get(figure, "met")));
    figure = compute_figure((struct figure){"rate", "rate", "lull", "fixed", .target = 2});
    assert_true(json_is_true(json_object_get(figure, "met")));
}

static void a_figure_can_be_a_quantile_of_the_subject_alone(void **unused)
{
    (void)unused;
    json_t *figure =
        compute_figure((struct figure){"late", "time", "lull", .target = 50, .quantile = 0.75});
    assert_near(results_number(figure, "value"), 65);
    assert_true(json_is_false(json_object_get(figure, "met")));
}

static void a_subject_that_did_not_run_gives_no_value(void **unused)
{
    (void)unused;
    const struct figure figures[] = {{"no rival", "time", "lull", "peer", .target = 1},
                                     {"no subject", "time", "absent", "fixed", .target = 1},
                                     {"neither", "time", "absent", .target = 1}};
    for (size_t i = 0; i < BENCH_COUNT(figures); i++) {
        assert_null(json_object_get(compute_figure(figures[i]), "value"));
        assert_null(json_object_get(compute_figure(figures[i]), "met"));
    }
}

static void values_have_three_significant_digits_and_a_unit(void **unused)
{
    (void)unused;
    assert_string_equal(metric_format("time", 4.567, false).text, "4.57 ns");
    assert_string_equal(metric_format("time", 999.4, false).text, "999 ns");
    assert_string_equal(metric_format("time", 999.6, false).text, "1.00 us");
    assert_string_equal(metric_format("startup", 2e12, false).text, "2000 s");
    assert_string_equal(metric_format("cpu", 0.0123, false).text, "0.012%");
    assert_string_equal(metric_format("cpu", 6400, false).text, "6400%");
    assert_string_equal(metric_format("rate", 45.67e6, false).text, "45.7 M/s");
    assert_string_equal(metric_format("bandwidth", 11e9, false).text, "11.0 GB/s");
    assert_string_equal(metric_format("time", 1234, true).text, "1234x");
}

static void the_protocol_matches_whole_keys_and_values(void **unused)
{
    (void)unused;
    const char *line = "mean resize=1 size=64  policy=spin2 last=18446744073709551615";
    assert_int_equal(protocol_number(line, "size", 0), 64);
    assert_int_equal(protocol_number(line, "last", 0), UINT64_MAX);
    assert_int_equal(protocol_number(line, "siz", 5), 5);
    assert_int_equal(protocol_number(line, "mean", 5), 5);
    assert_true(protocol_matches(line, "policy", "spin2"));
    assert_false(protocol_matches(line, "policy", "spin"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(quantiles_interpolate),
        cmocka_unit_test(a_median_splits_any_samples_in_half),
        cmocka_unit_test(the_z_score_standardises_u),
        cmocka_unit_test(noise_alone_seldom_gives_a_high_z_score),
        cmocka_unit_test(a_ratio_is_the_median_of_the_trials_against_the_best_rival),
        cmocka_unit_test(where_more_is_better_the_target_is_a_floor),
        cmocka_unit_test(a_figure_can_be_a_quantile_of_the_subject_alone),
        cmocka_unit_test(a_subject_that_did_not_run_gives_no_value),
        cmocka_unit_test(values_have_three_significant_digits_and_a_unit),
        cmocka_unit_test(the_protocol_matches_whole_keys_and_values),
    };
    owned = json_array();
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    json_decref(owned);
    return failures;
}
