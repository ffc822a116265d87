/* Asks libfabric which endpoints it offers, and reduces that list to one for each usable device. */
#include "job/transport/ofi/devices.h"

#include "sys/settings.h"

#include <ifaddrs.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The oldest release of libfabric that has everything that the transport uses. */
#define API_VERSION FI_VERSION(1, 9)

#define SEPARATORS ", \t"

enum {
    NAMES_BYTES = 512,
    MAX_CANDIDATES = 256
};

/* The usable devices of this host. */
struct candidates {
    struct lull_device devices[MAX_CANDIDATES];
    int count;
    const char *text_provider; /* a provider that was left out for its FI_ADDR_STR addresses */
};

static int get_offers(struct fi_info **offers)
{
    struct fi_info *hints = lull_libfabric.dupinfo(NULL);
    if (hints == NULL) {
        return lull_fail_memory();
    }
    hints->caps = FI_MSG | FI_TAGGED | FI_RMA;
    hints->mode = FI_CONTEXT | FI_CONTEXT2;
    hints->ep_attr->type = FI_EP_RDM;
    hints->domain_attr->threading = FI_THREAD_SAFE;
    hints->domain_attr->data_progress = FI_PROGRESS_MANUAL;
    hints->domain_attr->resource_mgmt = FI_RM_ENABLED;
    /* Leaving out FI_MR_LOCAL makes the provider register local buffers itself, if it must. */
    hints->domain_attr->mr_mode =
        FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT;
    int status = lull_libfabric.getinfo(API_VERSION, NULL, NULL, 0, hints, offers);
    lull_libfabric.freeinfo(hints);
    return status == 0 || status == -FI_ENODATA
               ? 0
               : lull_set_error(-lull_ofi_errno(status), "fi_getinfo failed: %s",
                                lull_libfabric.strerror(-status));
}

static const unsigned char *address_bytes(const struct sockaddr *address, size_t *size)
{
    const union lull_socket_address *inet = (const void *)address;
    bool is_v4 = address->sa_family == AF_INET;
    *size = is_v4 ? sizeof inet->v4.sin_addr : sizeof inet->v6.sin6_addr;
    return is_v4 ? (const void *)&inet->v4.sin_addr : (const void *)&inet->v6.sin6_addr;
}

/*
 * Finds the running interface that has the device's address, and records its name and subnet.
 * Returns false if there is none.
 */
static bool find_interface(struct lull_device *device, const struct ifaddrs *interfaces)
{
    const struct sockaddr *address = &device->rail_info.liveness_address.any;
    size_t size = 0;
    const unsigned char *bytes = address_bytes(address, &size);
    for (const struct ifaddrs *next = interfaces; next != NULL; next = next->ifa_next) {
        if (next->ifa_addr != NULL && next->ifa_addr->sa_family == address->sa_family &&
            (next->ifa_flags & IFF_RUNNING) != 0 &&
            memcmp(address_bytes(next->ifa_addr, &size), bytes, size) == 0) {
            const unsigned char *mask = address_bytes(next->ifa_netmask, &size);
            device->rail_info.subnet = 0;
            for (size_t index = 0; index < size; index++) {
                device->rail_info.subnet = lull_hash(
                    device->rail_info.subnet, &(unsigned char){bytes[index] & mask[index]}, 1);
            }
            (void)snprintf(device->interface, sizeof device->interface, "%s", next->ifa_name);
            device->is_loopback = (next->ifa_flags & IFF_LOOPBACK) != 0;
            return true;
        }
    }
    return false;
}

static uint32_t hash_text(const char *text)
{
    return lull_hash(0, text, strlen(text));
}

/* Fills in `device` from one of libfabric's offers. Returns whether lull can use the offer. */
static bool describe_device(struct lull_device *device, struct fi_info *info,
                            const struct ifaddrs *interfaces)
{
    const char *provider = info->fabric_attr->prov_name;
    uint32_t format = info->addr_format;
    *device = (struct lull_device){.info = info};
    device->rail_info.kind = lull_hash(hash_text(provider), &format, sizeof format);
    device->rail_info.subnet = hash_text(info->fabric_attr->name);
    union lull_socket_address *address = &device->rail_info.liveness_address;
    if ((format != FI_SOCKADDR && format != FI_SOCKADDR_IN && format != FI_SOCKADDR_IN6) ||
        info->src_addr == NULL || info->src_addrlen > sizeof *address) {
        /* A text address has no limit on its length, and fi_av_insert() takes it differently. */
        return format != FI_ADDR_STR;
    }
    memcpy(address, info->src_addr, info->src_addrlen);
    address->v4.sin_port = 0;
    /* A link-local address is useless without an interface index, which differs between hosts. */
    return (address->any.sa_family == AF_INET ||
            (address->any.sa_family == AF_INET6 &&
             !IN6_IS_ADDR_LINKLOCAL(&address->v6.sin6_addr))) &&
           find_interface(device, interfaces);
}

static const char *provider_of(const struct lull_device *device)
{
    return device->info->fabric_attr->prov_name;
}

static bool is_same_device(const struct lull_device *first, const struct lull_device *second)
{
    return strcmp(first->info->domain_attr->name, second->info->domain_attr->name) == 0 &&
           strcmp(first->interface, second->interface) == 0;
}

/*
 * libfabric lists its offers best first. This keeps the first for each device, except that the same
 * provider's IPv4 offer replaces its IPv6 one.
 */
static void add_candidate(struct candidates *found, const struct lull_device *device)
{
    for (struct lull_device *known = found->devices; known != found->devices + found->count;
         known++) {
        if (is_same_device(known, device)) {
            if (strcmp(provider_of(known), provider_of(device)) == 0 &&
                known->rail_info.liveness_address.any.sa_family == AF_INET6 &&
                device->rail_info.liveness_address.any.sa_family == AF_INET) {
                *known = *device;
            }
            return;
        }
    }
    if (found->count < MAX_CANDIDATES) {
        found->devices[found->count++] = *device;
    }
}

/* Chooses all devices of the best provider, among either the loopback ones or the others. */
static void choose_all(struct lull_devices *devices, const struct candidates *found, bool loopback)
{
    for (int index = 0; index < found->count && devices->count < LULL_MAX_RAILS; index++) {
        const struct lull_device *device = &found->devices[index];
        if (device->is_loopback == loopback &&
            (devices->count == 0 ||
             strcmp(provider_of(device), provider_of(devices->chosen)) == 0)) {
            devices->chosen[devices->count++] = *device;
        }
    }
}

static const struct lull_device *find_named(const struct candidates *found, const char *name)
{
    for (int index = 0; index < found->count; index++) {
        const struct lull_device *device = &found->devices[index];
        if (strcmp(name, device->interface) == 0 ||
            strcmp(name, device->info->domain_attr->name) == 0) {
            return device;
        }
    }
    return NULL;
}

static int choose_named(struct lull_devices *devices, const struct candidates *found, char *names)
{
    char *rest = NULL;
    for (const char *name = strtok_r(names, SEPARATORS, &rest); name != NULL;
         name = strtok_r(NULL, SEPARATORS, &rest)) {
        const struct lull_device *device = find_named(found, name);
        for (int index = 0; device != NULL && index < devices->count; index++) {
            if (is_same_device(device, &devices->chosen[index])) {
                return lull_set_error(-EINVAL, "LULL_RAILS names the device \"%.60s\" twice", name);
            }
        }
        if (device != NULL && devices->count == LULL_MAX_RAILS) {
            return lull_set_error(-EINVAL, "LULL_RAILS names more than %d devices", LULL_MAX_RAILS);
        }
        if (device != NULL) {
            devices->chosen[devices->count] = *device;
            devices->chosen[devices->count++].rail_info.name = hash_text(name);
        }
    }
    return 0;
}

static int fail_no_device(const struct candidates *found)
{
    const char *names = lull_setting_text(LULL_SETTING_RAILS);
    if (found->count == 0 && found->text_provider != NULL) {
        return lull_set_error(-ENODEV,
                              "libfabric offers only \"%.60s\", whose addresses are text "
                              "(FI_ADDR_STR), which lull does not support; see FI_PROVIDER",
                              found->text_provider);
    }
    if (found->count == 0) {
        return lull_fail(-ENODEV, "libfabric offers no network device that is running and has "
                                  "reliable messages and remote access; see FI_PROVIDER");
    }
    lull_set_error(0, "LULL_RAILS is \"%.60s\", but the devices of this host are:", names);
    for (int index = 0; index < found->count; index++) {
        lull_set_error(0, "%s %s", lull_last_error(),
                       found->devices[index].info->domain_attr->name);
    }
    return -ENODEV;
}

static int choose(struct lull_devices *devices, const struct candidates *found)
{
    char names[NAMES_BYTES];
    lull_setting_copy(LULL_SETTING_RAILS, names, sizeof names);
    int result = 0;
    if (names[0] != '\0') {
        result = choose_named(devices, found, names);
    } else {
        choose_all(devices, found, false);
        if (devices->count == 0) {
            choose_all(devices, found, true);
        }
    }
    return result < 0 || devices->count > 0 ? result : fail_no_device(found);
}

int lull_devices_choose(struct lull_devices *devices)
{
    struct ifaddrs *interfaces = NULL;
    int result = get_offers(&devices->offers);
    if (result < 0) {
        return result;
    }
    if (getifaddrs(&interfaces) < 0) {
        return lull_fail_errno("list the network interfaces");
    }
    struct candidates *found = calloc(1, sizeof *found);
    for (struct fi_info *info = devices->offers; found != NULL && info != NULL; info = info->next) {
        struct lull_device device;
        if (describe_device(&device, info, interfaces)) {
            add_candidate(found, &device);
        } else if (info->addr_format == FI_ADDR_STR) {
            found->text_provider = info->fabric_attr->prov_name;
        }
    }
    freeifaddrs(interfaces);
    result = found != NULL ? choose(devices, found) : lull_fail_memory();
    free(found);
    return result;
}

static bool some_rank_has(const struct lull_directory *directory, uint32_t name)
{
    for (int rank = 0; rank < (int)directory->ranks; rank++) {
        for (int rail = 0; rail < directory->peers[rank].rail_count; rail++) {
            if (lull_directory_rail(directory, rank, rail)->name == name) {
                return true;
            }
        }
    }
    return false;
}

int lull_devices_check_names(const struct lull_directory *directory)
{
    char names[NAMES_BYTES];
    char *rest = NULL;
    lull_setting_copy(LULL_SETTING_RAILS, names, sizeof names);
    for (const char *name = strtok_r(names, SEPARATORS, &rest); name != NULL;
         name = strtok_r(NULL, SEPARATORS, &rest)) {
        if (!some_rank_has(directory, hash_text(name))) {
            return lull_set_error(-ENODEV, "LULL_RAILS names \"%.60s\", which no rank's host has",
                                  name);
        }
    }
    return 0;
}
