/* `lull bench --compare`. */
#ifndef LULL_BENCH_COMPARE_H
#define LULL_BENCH_COMPARE_H

enum {
    COMPARE_NO_WORSE = 0,
    COMPARE_WORSE = 1,
    /* What `git bisect run` takes for "this commit cannot be tested". */
    COMPARE_CANNOT = 125
};

/* Prints what changed, and returns one of the above. */
int compare_files(const char *old_path, const char *new_path);

#endif
