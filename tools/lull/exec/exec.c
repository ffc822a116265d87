/* `lull exec`: adds the preload library to the environment, and replaces itself with the program.
 */
#include "cli.h"
#include "commands.h"
#include "exec/reporter.h"
#include "program.h"
#include "sys/settings.h"

#include <lull/base.h>

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PRELOAD_NAME "liblull-mpi.so"

static const char help[] =
    "Usage: lull exec [OPTION...] PROGRAM [ARGUMENT...]\n"
    "\n"
    "Runs PROGRAM so that the MPI, OpenMP and OpenBLAS libraries in it, and in every\n"
    "process under it, wait as lull does. It needs no rebuild, and results do not\n"
    "change. It knows Open MPI and MPICH 4 and 5, libgomp, libomp and OpenBLAS.\n"
    "\n"
    "      --runtimes LIST  take over only these of mpi, openmp and blas, with commas\n"
    "                       between\n"
    "      --async          add a progress thread to each MPI rank; this raises the\n"
    "                       thread level to MPI_THREAD_MULTIPLE\n"
    "      --stats          print at the end what lull did on this host, and whether\n"
    "                       it helped\n"
    "      --require        fail if lull finds such a library and cannot take it over\n"
    "  -h, --help           print this\n"
    "\n"
    "The exit status is PROGRAM's; 125 if lull cannot be used, 126 if PROGRAM cannot\n"
    "run, and 127 if it is not found.\n"
    "\n"
    "Examples:\n"
    "  lull exec python3 train.py\n"
    "  lull exec mpirun -np 4 ./app\n"
    "  mpirun -np 4 lull exec --stats ./app\n"
    "  lull exec ctest -j 8";

static int fail_to_set(const char *name)
{
    return cli_error(CLI_STATUS_FAILED, "cannot set %s: %s", name, strerror(errno));
}

static int find_preload(char found[PATH_MAX])
{
    if (!cli_find_file(PRELOAD_NAME, LULL_BIN_TO_LIB, "../lib", found))
        return CLI_STATUS_FAILED;
    if (strpbrk(found, " :$") == NULL)
        return 0;
    return cli_error(CLI_STATUS_FAILED,
                     "LD_PRELOAD cannot hold '%s', which has a space, a colon or a dollar "
                     "sign in it; install lull somewhere else",
                     found);
}

/* Adds `entry` to one end of the colon-separated list in a variable, unless it is already there. */
static int add_to_list(const char *name, const char *entry, bool at_front)
{
    const char *old = getenv(name);
    if (old == NULL)
        old = "";
    for (const char *rest = old; *rest != '\0'; rest += strspn(rest, " :")) {
        size_t length = strcspn(rest, " :");
        if (length == strlen(entry) && strncmp(rest, entry, length) == 0)
            return 0;
        rest += length;
    }
    char *list = NULL;
    if (asprintf(&list, "%s%s%s", at_front ? entry : old, *old != '\0' ? ":" : "",
                 at_front ? old : entry) < 0)
        return fail_to_set(name);
    int status = setenv(name, list, 1) == 0 ? 0 : fail_to_set(name);
    free(list);
    return status;
}

static int set_environment(void)
{
    /* The variables that Open MPI 5 forwards to other hosts: its default, plus the preload's. */
    static const char forwarded[] = "PMIX_MCA_pmdl_ompi_include_envars";
    static const char patterns[] = "OMPI_*,OPAL_*,LD_PRELOAD,ASAN_OPTIONS,LULL_*";
    if (lull_settings_check() < 0)
        return cli_error(CLI_STATUS_FAILED, "%s", lull_last_error());
    char preload[PATH_MAX];
    int status = find_preload(preload);
    /* The preload goes last, because a preloaded profiler or sanitizer expects to come first. */
    if (status == 0)
        status = add_to_list("LD_PRELOAD", preload, false);
    /*
     * The preload sets this option too, but a program's own __asan_default_options() overrides
     * that.
     */
    if (status == 0)
        status = add_to_list("ASAN_OPTIONS", "verify_asan_link_order=0", true);
    if (status == 0 && setenv(forwarded, patterns, 0) != 0)
        status = fail_to_set(forwarded);
    return status;
}

int exec_main(int argc, char **argv)
{
    static const struct option options[] = {
        {"runtimes", required_argument, NULL, LULL_SETTING_RUNTIMES},
        {"async", no_argument, NULL, LULL_SETTING_MPI_ASYNC},
        {"stats", no_argument, NULL, LULL_SETTING_MPI_STATS},
        {"require", no_argument, NULL, LULL_SETTING_MPI_REQUIRE},
        {"help", no_argument, NULL, 'h'},
        {0}};

    for (int option; (option = cli_next_option(argc, argv, "+h", options)) != -1;) {
        if (option == 'h') {
            puts(help);
            return EXIT_SUCCESS;
        }
        if (option == '?')
            return CLI_STATUS_USAGE;
        const char *name = lull_setting_describe((enum lull_setting_id)option)->name;
        if (setenv(name, option == LULL_SETTING_RUNTIMES ? optarg : "on", 1) != 0)
            return fail_to_set(name);
    }
    if (optind >= argc)
        return cli_usage_error("name a program to run");
    char path[PATH_MAX];
    int status = program_find(argv[optind], path);
    if (status == 0)
        status = set_environment();
    if (status == 0 && lull_setting_value(LULL_SETTING_MPI_STATS) != 0)
        status = reporter_start();
    if (status != 0)
        return status;
    execv(path, argv + optind);
    return program_print_error(path, errno);
}
