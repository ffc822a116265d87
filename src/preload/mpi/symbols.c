#include "preload/mpi/symbols.h"

#include "preload/mpi/wrappers.h"

#include <dlfcn.h>
#include <stddef.h>

static void *library_handle;

bool lull_mpi_symbols_open(const struct lull_object *library)
{
    /* The handle is never closed, because the hooks keep addresses inside the library. */
    library_handle = dlopen(library->path, RTLD_LAZY | RTLD_NOLOAD);
    return library_handle != NULL;
}

/*
 * The global scope is searched first, because a copy relocation gives the program its own copy of
 * each library variable that it uses, and the library then uses that copy too.
 */
void *lull_mpi_variable(const char *name)
{
    void *address = dlsym(RTLD_DEFAULT, name);
    if (address == NULL) {
        address = dlsym(library_handle, name);
        /* Clear the error, or a failed lookup would show in the program's next dlerror(). */
        dlerror();
    }
    return address;
}

lull_function lull_mpi_function(const char *name)
{
    lull_function function = lull_mpi_original(name);
    if (function == NULL) {
        *(void **)&function = lull_mpi_variable(name);
    }
    return function;
}
