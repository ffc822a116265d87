#include "preload/mpi/library.h"

#include "preload/mpi/calls.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

enum {
    OLDEST_RELEASE = LULL_MPI_RELEASE(4, 0),
    FIRST_UNKNOWN_RELEASE = LULL_MPI_RELEASE(6, 0),
    /* Eight times MPICH's MPI_MAX_LIBRARY_VERSION_STRING, since the library may be any. */
    VERSION_BYTES = 65536,
    THREAD_MULTIPLE = 3,
    DRAFT_ABI_THREAD_MULTIPLE = 7, /* of MPICH 4.3 */
    STANDARD_ABI_THREAD_MULTIPLE = 4096
};

static void *library_handle;
static int thread_multiple;

/* The global scope comes first, since a program has its own copy of each variable that it uses. */
void *lull_mpi_variable(const char *name)
{
    void *address = dlsym(RTLD_DEFAULT, name);
    if (address == NULL) {
        address = dlsym(library_handle, name);
        /* A failure would otherwise show in the program's next dlerror(). */
        dlerror();
    }
    return address;
}

lull_function lull_mpi_function(const char *name)
{
    lull_function function = lull_calls_original(name);
    if (function == NULL) {
        *(void **)&function = lull_mpi_variable(name);
    }
    return function;
}

int lull_mpi_thread_multiple(void)
{
    return thread_multiple;
}

static int find_thread_multiple(const struct lull_object *library)
{
    /* MPI 5 lets this be called at any time. A library with an ABI of its own gives -1. */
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

/* 0 if the version does not start with that banner. */
static long read_release(const char *version, const char *banner)
{
    if (strncmp(version, banner, strlen(banner)) != 0) {
        return 0;
    }
    char *rest = NULL;
    uint8_t major = (uint8_t)strtoul(version + strlen(banner), &rest, 10);
    return LULL_MPI_RELEASE(major, *rest == '.' ? (uint8_t)strtoul(rest + 1, NULL, 10) : 0);
}

/* The start of the version's first line, with single blanks. */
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

const struct lull_mpi_flavour *lull_mpi_recognise(const struct lull_object *library, char *title,
                                                  size_t size)
{
    static const struct lull_mpi_flavour *const flavours[] = {&lull_open_mpi, &lull_mpich};
    static char version[VERSION_BYTES];
    lull_function describe = lull_object_function(library, "PMPI_Get_library_version");
    int length = 0;
    if (((int (*)(char *, int *))describe)(version, &length) != 0) {
        make_title(title, size, "it gives no version");
        return NULL;
    }
    make_title(title, size, version);
    thread_multiple = find_thread_multiple(library);
    /* It is never closed, since the hooks keep addresses inside the library. */
    library_handle = dlopen(library->path, RTLD_LAZY | RTLD_NOLOAD);
    for (size_t index = 0; library_handle != NULL && index < sizeof flavours / sizeof flavours[0];
         index++) {
        long release = read_release(version, flavours[index]->banner);
        if (release >= OLDEST_RELEASE && release < FIRST_UNKNOWN_RELEASE &&
            flavours[index]->hook(library, release)) {
            return flavours[index];
        }
    }
    return NULL;
}
