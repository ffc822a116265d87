/* `lull bench --compare`, which lists the figures that differ between two runs. */
#ifndef LULL_BENCH_HARNESS_COMPARE_H
#define LULL_BENCH_HARNESS_COMPARE_H

enum {
    COMPARE_NO_WORSE = 0,
    COMPARE_WORSE = 1,
    /* `git bisect run` takes this status to mean that the commit cannot be tested. */
    COMPARE_IMPOSSIBLE = 125
};

/* Prints the figures that changed beyond the noise, and returns one of the statuses above. */
int compare_files(const char *old_path, const char *new_path);

#endif
