#include "job/transport/ofi/library.h"

#include "sys/error.h"

#include <dlfcn.h>
#include <signal.h>
#include <string.h>

struct lull_fabric_calls lull_fabric_calls;

/* Some of the libraries that it links take these signals as they load, so lull gives them back. */
static void *open_library(void)
{
    static const int signals[] = {SIGINT, SIGTERM, SIGSEGV, SIGBUS, SIGILL, SIGABRT};
    struct sigaction actions[sizeof signals / sizeof *signals];
    for (size_t index = 0; index < sizeof signals / sizeof *signals; index++) {
        sigaction(signals[index], NULL, &actions[index]);
    }
    void *library = dlopen("libfabric.so.1", RTLD_NOW);
    for (size_t index = 0; index < sizeof signals / sizeof *signals; index++) {
        sigaction(signals[index], &actions[index], NULL);
    }
    return library;
}

int lull_fabric_load(void)
{
    const struct {
        const char *name;
        void *call;
    } symbols[] = {{"fi_getinfo", &lull_fabric_calls.getinfo},
                   {"fi_freeinfo", &lull_fabric_calls.freeinfo},
                   {"fi_dupinfo", &lull_fabric_calls.dupinfo},
                   {"fi_fabric", &lull_fabric_calls.fabric},
                   {"fi_strerror", &lull_fabric_calls.strerror}};
    if (lull_fabric_calls.strerror != NULL) {
        return 0;
    }
    void *library = open_library();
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
