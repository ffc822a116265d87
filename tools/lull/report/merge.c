/*
 * The preload contains its own copy of liblull, so a program that also links liblull writes two
 * trace files. Each file has the CPU time of the whole process, but only its own workers and waits.
 */
#include "report/merge.h"

#include <math.h>

static double start_of(const json_t *process)
{
    return 1000 * number_at(process, "unix_time_us");
}

static double end_of(const json_t *process)
{
    return start_of(process) + number_at(process, "duration_ns");
}

static bool is_preload(const json_t *process)
{
    return json_is_true(value_at(process, "preload"));
}

static bool is_same_process(const json_t *program, const json_t *preload)
{
    return !is_preload(program) && json_equal(value_at(program, "pid"), value_at(preload, "pid")) &&
           json_equal(value_at(program, "host"), value_at(preload, "host")) &&
           start_of(program) <= end_of(preload) && start_of(preload) <= end_of(program);
}

/*
 * Adds up the parts from both traces. The application's part is then recomputed, as the larger of
 * the two totals minus all other parts.
 */
static void merge_usage(json_t *program, const json_t *preload, const char *key)
{
    json_t *parts = object_at(program, key);
    double total = fmax(sum_values(parts), sum_values(value_at(preload, key)));
    EACH_MEMBER(name, time, value_at(preload, key)) {
        add_to(parts, name, json_number_value(time));
    }
    double others = sum_values(parts) - number_at(parts, "application_ns");
    json_object_set_new(parts, "application_ns", whole(fmax(total - others, 0)));
}

static void merge(json_t *program, const json_t *preload)
{
    merge_usage(program, preload, "cpu");
    merge_usage(program, preload, "runnable");
    double start = fmin(start_of(program), start_of(preload));
    json_object_set_new(program, "duration_ns",
                        whole(fmax(end_of(program), end_of(preload)) - start));
    json_object_set_new(program, "unix_time_us", whole(start / 1000));
    /* Without MPI, any rank is that of the program's own job. */
    if (json_is_true(value_at(preload, "mpi"))) {
        json_object_set(program, "rank", value_at(preload, "rank"));
        json_object_set_new(program, "mpi", json_true());
    }
    json_object_set_new(program, "preload", json_true());
    add_to(program, "dropped", number_at(preload, "dropped"));
}

void merge_preload_traces(json_t *processes)
{
    for (size_t index = json_array_size(processes); index-- > 0;) {
        const json_t *preload = json_array_get(processes, index);
        for (size_t other = 0; is_preload(preload) && other < json_array_size(processes); other++) {
            if (is_same_process(json_array_get(processes, other), preload)) {
                merge(json_array_get(processes, other), preload);
                json_array_remove(processes, index);
                break;
            }
        }
    }
}
