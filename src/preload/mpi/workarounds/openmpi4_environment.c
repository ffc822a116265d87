/*
 * The mpirun of Open MPI 4 passes to other hosts only the environment variables that it is told to.
 * Each of its settings for that overrides or conflicts with something that the user may have set.
 * So the preload hooks the function with which mpirun reads the `-x` lines of its configuration
 * files, and adds lull's variables to the result.
 */
#include "preload/mpi/workarounds/openmpi4_environment.h"

#include "preload/common/hooks.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <unistd.h>

static lull_function read_files;
static lull_function prepend;

static int add_variables(char ***variables)
{
    int result = ((int (*)(char ***))read_files)(variables);
    /* mpirun rejects `-x` lines if this setting is also present. */
    if (result != 0 || getenv("OMPI_MCA_mca_base_env_list") != NULL) {
        return result;
    }
    /* Later entries take precedence, so prepending lets the user's own entries win. */
    for (char **variable = environ; *variable != NULL && result == 0; variable++) {
        if (fnmatch("@(LD_PRELOAD=|ASAN_OPTIONS=|LULL_)*", *variable, FNM_EXTMATCH) == 0) {
            result = ((int (*)(char ***, const char *))prepend)(variables, *variable);
        }
    }
    return result;
}

void lull_openmpi4_forward_environment(void)
{
    static const struct lull_hook hook = {"mca_base_var_process_env_list_from_file",
                                          (lull_function)add_variables, &read_files};
    struct lull_object opal;
    if (read_files == NULL && lull_objects_find(hook.name, &opal)) {
        prepend = lull_object_function(&opal, "opal_argv_prepend_nosize");
        if (prepend != NULL) {
            lull_hook_exports(&opal, &hook, 1);
        }
    }
}
