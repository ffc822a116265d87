/* Checks the histogram's statistics against those from sorting the values. */
#include "support/support.h"

#include "report/histogram.h"
#include "values.h"

#include <math.h>
#include <stdlib.h>

static int compare(const void *first, const void *second)
{
    double one = *(const double *)first;
    double other = *(const double *)second;
    return (one > other) - (one < other);
}

static void the_statistics_agree_with_sorting(void **state)
{
    (void)state;
    static double values[3000];
    static struct histogram histogram;
    uint64_t random = test_seed(1);
    for (unsigned trial = 0; trial < 300; trial++) {
        size_t count = 1 + test_below(&random, trial % 2 == 0 ? 200 : TEST_COUNT(values));
        uint64_t octaves = 1 + test_below(&random, 40);
        double total = 0;
        for (size_t index = 0; index < count; index++) {
            values[index] =
                (double)test_below(&random, UINT64_C(2) << test_below(&random, octaves));
            total += values[index];
            histogram_add(&histogram, values[index]);
        }
        qsort(values, count, sizeof *values, compare);
        size_t rank = (99 * count + 99) / 100;
        json_t *result = histogram_finish(&histogram);
        double p99 = number_at(result, "p99");
        assert_true(p99 >= values[rank - 1] && p99 <= values[rank - 1] * 65 / 64);
        assert_non_null(bsearch(&p99, values, count, sizeof *values, compare));
        assert_true(number_at(result, "count") == (double)count);
        assert_true(number_at(result, "total") == total);
        assert_true(number_at(result, "mean") == round(total / (double)count));
        assert_true(number_at(result, "max") == values[count - 1]);
        json_decref(result);
    }
    assert_true(json_is_null(histogram_finish(&histogram)));
}

static void beyond_the_memory_limit_the_percentile_is_right_to_an_octave(void **state)
{
    (void)state;
    const size_t count = 600;
    struct histogram *histograms = test_allocate(count * sizeof *histograms);
    for (size_t index = 0; index < count * HISTOGRAM_OCTAVES; index++) {
        histogram_add(&histograms[index / HISTOGRAM_OCTAVES],
                      ldexp(1, (int)(index % HISTOGRAM_OCTAVES)));
    }
    assert_null(histograms[count - 1].octaves[0].bins);
    for (size_t index = 0; index < count; index++) {
        for (unsigned more = 0; more < 36; more++) {
            histogram_add(&histograms[index], 0);
        }
        json_t *result = histogram_finish(&histograms[index]);
        assert_true(number_at(result, "p99") == ldexp(1, 62));
        assert_true(json_integer_value(value_at(result, "max")) == INT64_MAX);
        json_decref(result);
    }
    free(histograms);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_statistics_agree_with_sorting),
        cmocka_unit_test(beyond_the_memory_limit_the_percentile_is_right_to_an_octave),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
