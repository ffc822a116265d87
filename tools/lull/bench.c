/* `lull bench`: executes the benchmark program, lull-bench, which handles all the arguments. */
#include "cli.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

/* Status 1 would mean a regression to `git bisect run`, whereas this one skips the commit. */
#define STATUS_CANNOT_START 125

int bench_main(int argc, char **argv)
{
    (void)argc;
    char path[PATH_MAX];
    if (!cli_find_file("lull-bench", LULL_BIN_TO_LIBEXEC "/lull", "../libexec/lull", path))
        return cli_error(STATUS_CANNOT_START, "the benchmarks need it, so install lull again");
    argv[0] = path;
    execv(path, argv);
    return cli_error(STATUS_CANNOT_START, "cannot run %s: %s", path, strerror(errno));
}
