/* Finds libfabric's functions with dlopen() and dlsym(). */
#include "job/transport/ofi/library.h"

#include "job/transport/ofi/workarounds.h"

#include <dlfcn.h>

struct lull_libfabric lull_libfabric;

/* Looks up one of the functions, and yields NULL if it is missing. */
#define LOAD(library, name)                                                                        \
    (lull_libfabric.name = __extension__(__typeof__(fi_##name) *) dlsym(library, "fi_" #name))

int lull_libfabric_load(void)
{
    /* This function is looked up last, so if it is set then all are. */
    if (lull_libfabric.strerror != NULL) {
        return 0;
    }
    void *library = lull_ofi_dlopen_keeping_signals("libfabric.so.1");
    if (library != NULL && LOAD(library, getinfo) && LOAD(library, freeinfo) &&
        LOAD(library, dupinfo) && LOAD(library, fabric) && LOAD(library, strerror)) {
        return 0;
    }
    return lull_set_error(
        -ELIBACC, "a job needs libfabric between hosts, and it cannot be loaded: %s", dlerror());
}
