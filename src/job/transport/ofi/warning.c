/* Compares a rank's rails with the RDMA cards that the kernel lists. */
#include "job/transport/ofi/warning.h"

#include "sys/settings.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

/* A layered provider's name, such as "tcp;ofi_rxm", starts with that of its core provider. */
static bool uses_sockets(const struct lull_device *device)
{
    static const char *const cores[] = {"tcp", "net", "udp", "sockets"};
    const char *provider = lull_device_provider(device);
    size_t length = strcspn(provider, ";");
    for (size_t index = 0; index < sizeof cores / sizeof *cores; index++) {
        if (strlen(cores[index]) == length && strncmp(provider, cores[index], length) == 0) {
            return true;
        }
    }
    return false;
}

/* Stores the name of a device of the class in `name`, and returns whether there is one. */
static bool find_card(const char *class, char name[NAME_MAX + 1])
{
    const char *root = lull_setting_text(LULL_SETTING_SYSROOT);
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/sys/class/%s", root != NULL ? root : "", class);
    DIR *folder = opendir(path);
    if (folder == NULL) {
        return false;
    }
    const struct dirent *entry = readdir(folder);
    while (entry != NULL && entry->d_name[0] == '.') {
        entry = readdir(folder);
    }
    bool found = entry != NULL;
    (void)snprintf(name, NAME_MAX + 1, "%s", found ? entry->d_name : "");
    closedir(folder);
    return found;
}

void lull_warn_of_unused_card(const struct lull_devices *devices, char warning[LULL_ERROR_BYTES])
{
    const char *reason =
        "libfabric offers no provider for it, or LULL_RAILS leaves it out; see `lull info`";
    /* This goes from the worst device to the best, whose failure is the one to give. */
    for (int index = devices->count - 1; index >= 0; index--) {
        const struct lull_device *device = &devices->all[index];
        if (uses_sockets(device)) {
            continue;
        }
        if (device->rail >= 0) {
            return;
        }
        reason = device->has_failed ? device->left_out : reason;
    }
    char card[NAME_MAX + 1];
    /* InfiniBand, RoCE, Omni-Path and EFA cards are all of the first class. Slingshot has its own.
     */
    if (find_card("infiniband", card) || find_card("cxi", card)) {
        (void)snprintf(warning, LULL_ERROR_BYTES,
                       "the job uses TCP, although this host has the RDMA card %.32s: %.160s", card,
                       reason);
    }
}
