/* `lull bench`: executes the benchmark program, lull-bench, which handles all the arguments. */
#include "cli.h"
#include "commands.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

/*
 * A failure exits with 125: `git bisect run` then skips the commit, whereas 1 means a regression.
 */
int bench_main(int argc, char **argv)
{
    (void)argc;
    char path[PATH_MAX];
    if (!cli_find_file("lull-bench", LULL_BIN_TO_LIBEXEC "/lull", "../libexec/lull", path))
        return cli_error(CLI_STATUS_FAILED, "the benchmarks need it, so install lull again");
    argv[0] = path;
    execv(path, argv);
    return cli_error(CLI_STATUS_FAILED, "cannot run %s: %s", path, strerror(errno));
}
