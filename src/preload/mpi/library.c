#include "preload/mpi/library.h"

#include "preload/mpi/mpich.h"
#include "preload/mpi/openmpi.h"
#include "preload/mpi/symbols.h"

#include <stdlib.h>
#include <string.h>

enum {
    OLDEST_RELEASE = LULL_MPI_RELEASE(4, 0),
    FIRST_UNKNOWN_RELEASE = LULL_MPI_RELEASE(6, 0),
    /*
     * The library is still unknown here, so allow 8 times MPICH's MPI_MAX_LIBRARY_VERSION_STRING.
     */
    VERSION_BYTES = 65536,
    /* The values of MPI_THREAD_MULTIPLE: in the libraries' own ABIs, and in MPI's standard ABI. */
    THREAD_MULTIPLE = 3,
    DRAFT_ABI_THREAD_MULTIPLE = 7, /* the draft that MPICH 4.3 implements */
    STANDARD_ABI_THREAD_MULTIPLE = 4096
};

int lull_mpi_thread_multiple(const struct lull_object *library)
{
    /* MPI 5 allows this call before MPI_Init(). A library with an ABI of its own returns -1. */
    lull_function get_version = lull_object_function(library, "PMPI_Abi_get_version");
    int major = -1;
    int minor = -1;
    if (get_version != NULL) {
        ((int (*)(int *, int *))get_version)(&major, &minor);
    } else if (strstr(library->path, "libmpi_abi") != NULL) {
        return DRAFT_ABI_THREAD_MULTIPLE;
    }
    return major > 0 ? STANDARD_ABI_THREAD_MULTIPLE : THREAD_MULTIPLE;
}

/* Returns the release that follows `banner`, or 0 if the version does not start with `banner`. */
static long read_release(const char *version, const char *banner)
{
    if (strncmp(version, banner, strlen(banner)) != 0) {
        return 0;
    }
    char *rest = NULL;
    uint8_t major = (uint8_t)strtoul(version + strlen(banner), &rest, 10);
    return LULL_MPI_RELEASE(major, *rest == '.' ? (uint8_t)strtoul(rest + 1, NULL, 10) : 0);
}

/* Copies the version up to its first comma or line end, with runs of white space collapsed. */
static void make_title(char *title, size_t size, const char *version)
{
    size_t length = 0;
    for (; length + 1 < size && strchr(",\r\n", *version) == NULL; version++) {
        if (*version > ' ') {
            title[length++] = *version;
        } else if (length > 0 && title[length - 1] != ' ') {
            title[length++] = ' ';
        }
    }
    title[length] = '\0';
}

const struct lull_mpi_implementation *lull_mpi_hook_library(const struct lull_object *library,
                                                            char *title, size_t size)
{
    static const struct lull_mpi_implementation *const known[] = {&lull_open_mpi, &lull_mpich};
    static char version[VERSION_BYTES];
    lull_function get_version = lull_object_function(library, "PMPI_Get_library_version");
    int length = 0;
    if (((int (*)(char *, int *))get_version)(version, &length) != 0) {
        make_title(title, size, "it does not report its version");
        return NULL;
    }
    make_title(title, size, version);
    if (!lull_mpi_symbols_open(library)) {
        return NULL;
    }
    for (size_t index = 0; index < sizeof known / sizeof known[0]; index++) {
        long release = read_release(version, known[index]->banner);
        if (release >= OLDEST_RELEASE && release < FIRST_UNKNOWN_RELEASE &&
            known[index]->hook(library, release)) {
            return known[index];
        }
    }
    return NULL;
}
