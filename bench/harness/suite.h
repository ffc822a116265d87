/* The description of a suite, which is a group of cases that the user selects by name. */
#ifndef LULL_BENCH_HARNESS_SUITE_H
#define LULL_BENCH_HARNESS_SUITE_H

/* How a suite's results are printed. */
enum layout {
    LAYOUT_PER_CASE, /* table_print_case(), as soon as each case has run */
    LAYOUT_GRID,     /* table_print_grid() */
    LAYOUT_OVERVIEW, /* table_print_overview() */
    LAYOUT_MATRIX    /* matrix_print() */
};

struct suite {
    const char *name;
    const char *summary;
    void (*run)(void);
    enum layout layout;
    const char *metric; /* the metric that a grid or an overview shows */
};

#endif
