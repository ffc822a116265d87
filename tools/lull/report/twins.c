/*
 * The MPI preload has a copy of the library to itself, so a program that also links liblull writes
 * two files. Each has the whole process's CPU time, and knows only its own workers and waits.
 */
#include "report/summary.h"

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
    return json_is_true(value_at(process, "mpi"));
}

static bool are_twins(const json_t *own, const json_t *preload)
{
    return !is_preload(own) && json_equal(value_at(own, "pid"), value_at(preload, "pid")) &&
           json_equal(value_at(own, "host"), value_at(preload, "host")) &&
           start_of(own) <= end_of(preload) && start_of(preload) <= end_of(own);
}

/* The application's part is what the others leave of the larger total. */
static void merge_usage(json_t *own, const json_t *preload, const char *key)
{
    json_t *parts = object_at(own, key);
    double total = fmax(summary_total(parts), summary_total(value_at(preload, key)));
    const char *name = NULL;
    json_t *time = NULL;
    json_object_foreach(value_at(preload, key), name, time) {
        add_to(parts, name, json_number_value(time));
    }
    double others = summary_total(parts) - number_at(parts, "application_ns");
    json_object_set_new(parts, "application_ns", whole(fmax(total - others, 0)));
}

static void merge(json_t *own, const json_t *preload)
{
    merge_usage(own, preload, "cpu");
    merge_usage(own, preload, "runnable");
    double start = fmin(start_of(own), start_of(preload));
    json_object_set_new(own, "duration_ns", whole(fmax(end_of(own), end_of(preload)) - start));
    json_object_set_new(own, "unix_time_us", whole(start / 1000));
    json_object_set(own, "rank", value_at(preload, "rank"));
    json_object_set_new(own, "mpi", json_true());
    add_to(own, "dropped", number_at(preload, "dropped"));
}

void twins_merge(json_t *processes)
{
    for (size_t index = json_array_size(processes); index-- > 0;) {
        const json_t *preload = json_array_get(processes, index);
        for (size_t other = 0; is_preload(preload) && other < json_array_size(processes); other++) {
            if (are_twins(json_array_get(processes, other), preload)) {
                merge(json_array_get(processes, other), preload);
                json_array_remove(processes, index);
                break;
            }
        }
    }
}
