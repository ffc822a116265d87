/*
 * Open MPI 4's mpirun gives ranks on other hosts only the variables that it is told to. Each of its
 * settings for that overrides or conflicts with something that the user may have set, so the
 * preload joins in where mpirun reads the `-x` lines of its files.
 */
#include "preload/mpi/workarounds/workarounds.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool is_ours(const char *variable)
{
    static const char *const starts[] = {"LD_PRELOAD=", "ASAN_OPTIONS=", "LULL_"};
    for (size_t index = 0; index < sizeof starts / sizeof *starts; index++) {
        if (strncmp(variable, starts[index], strlen(starts[index])) == 0) {
            return true;
        }
    }
    return false;
}

static lull_function read_files;
static lull_function prepend;

static int add_variables(char ***variables)
{
    int result = ((int (*)(char ***))read_files)(variables);
    /* mpirun refuses to have both this setting and such lines. */
    if (result != 0 || getenv("OMPI_MCA_mca_base_env_list") != NULL) {
        return result;
    }
    /* Later entries win, so the user's own do. */
    for (char **variable = environ; *variable != NULL && result == 0; variable++) {
        if (is_ours(*variable)) {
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
