/* `lull bench`. docs/bench.md describes the method, and how the parts fit. */
#ifndef LULL_BENCH_BENCH_H
#define LULL_BENCH_BENCH_H

/* argv[0] is the subcommand's name, and the result is the exit status. */
int bench_main(int argc, char **argv);

#endif
