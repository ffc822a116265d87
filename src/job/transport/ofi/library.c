/* Finds libfabric's functions with dlopen() and dlsym(). */
#include "job/transport/ofi/library.h"

#include "job/transport/ofi/workarounds.h"

#include <dlfcn.h>

struct lull_libfabric lull_libfabric;

int lull_libfabric_load(void)
{
    const struct {
        const char *name;
        void *call;
    } symbols[] = {{"fi_getinfo", &lull_libfabric.getinfo},
                   {"fi_freeinfo", &lull_libfabric.freeinfo},
                   {"fi_dupinfo", &lull_libfabric.dupinfo},
                   {"fi_fabric", &lull_libfabric.fabric},
                   {"fi_strerror", &lull_libfabric.strerror}};
    /* This one is found last, so if it is set then all are. */
    if (lull_libfabric.strerror != NULL) {
        return 0;
    }
    void *library = lull_ofi_dlopen_keeping_signals("libfabric.so.1");
    for (size_t index = 0; index < sizeof symbols / sizeof *symbols; index++) {
        void *call = library != NULL ? dlsym(library, symbols[index].name) : NULL;
        if (call == NULL) {
            return lull_set_error(
                -ELIBACC, "a job needs libfabric between hosts, and it cannot be loaded: %s",
                dlerror());
        }
        memcpy(symbols[index].call, &call, sizeof call);
    }
    return 0;
}
