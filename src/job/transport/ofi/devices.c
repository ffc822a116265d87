/* Asks libfabric which endpoints it offers, and decides which of them become rails. */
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
    NAMES_BYTES = 512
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

/* Fills in `device` from one of libfabric's offers. Returns why lull cannot use it, or "". */
static const char *describe_device(struct lull_device *device, struct fi_info *info,
                                   const struct ifaddrs *interfaces)
{
    uint32_t format = info->addr_format;
    *device = (struct lull_device){.info = info, .rail = -1};
    device->rail_info.kind =
        lull_hash(hash_text(lull_device_provider(device)), &format, sizeof format);
    device->rail_info.subnet = hash_text(info->fabric_attr->name);
    if (strncmp(lull_device_name(device), "autoselect_one:", strlen("autoselect_one:")) == 0) {
        return "it only stands for one of psm3's other devices";
    }
    if (format == FI_ADDR_STR) {
        /* A text address has no limit on its length, and fi_av_insert() takes it differently. */
        return "its addresses are text (FI_ADDR_STR), which lull does not support";
    }
    union lull_socket_address *address = &device->rail_info.liveness_address;
    if ((format != FI_SOCKADDR && format != FI_SOCKADDR_IN && format != FI_SOCKADDR_IN6) ||
        info->src_addr == NULL || info->src_addrlen > sizeof *address) {
        return "";
    }
    memcpy(address, info->src_addr, info->src_addrlen);
    address->v4.sin_port = 0;
    /* A link-local address is useless without an interface index, which differs between hosts. */
    if (address->any.sa_family != AF_INET &&
        (address->any.sa_family != AF_INET6 || IN6_IS_ADDR_LINKLOCAL(&address->v6.sin6_addr))) {
        return "it has only a link-local address";
    }
    return find_interface(device, interfaces) ? "" : "its interface is not running";
}

static void leave_out(struct lull_device *device, const char *reason)
{
    (void)snprintf(device->left_out, sizeof device->left_out, "%s", reason);
}

/* Whether the device has neither become a rail nor been left out. */
static bool is_candidate(const struct lull_device *device)
{
    return device->rail < 0 && device->left_out[0] == '\0';
}

static bool has_same_provider(const struct lull_device *first, const struct lull_device *second)
{
    return strcmp(lull_device_provider(first), lull_device_provider(second)) == 0;
}

/*
 * A provider offers a device once for each of its addresses. verbs also offers a card by its GID,
 * which has no interface, and which ofi_rxm cannot open up to libfabric 2.2.
 */
static bool is_same_device(const struct lull_device *first, const struct lull_device *second)
{
    return has_same_provider(first, second) &&
           strcmp(lull_device_name(first), lull_device_name(second)) == 0 &&
           (first->interface[0] == '\0' || second->interface[0] == '\0' ||
            strcmp(first->interface, second->interface) == 0);
}

/* Of one device's offers, IPv4 is best, then IPv6, and then any other that lull can use. */
static int preference(const struct lull_device *device)
{
    sa_family_t family = device->rail_info.liveness_address.any.sa_family;
    return is_candidate(device) ? 1 + (family != AF_UNSPEC) + (family == AF_INET) : 0;
}

static void add_device(struct lull_devices *devices, const struct lull_device *device)
{
    struct lull_device *known = devices->all;
    while (known != devices->all + devices->count && !is_same_device(known, device)) {
        known++;
    }
    if (known == devices->all + devices->count) {
        devices->all[devices->count++] = *device;
    } else if (preference(device) > preference(known)) {
        *known = *device;
    }
}

static int list_devices(struct lull_devices *devices)
{
    int result = get_offers(&devices->offers);
    if (result < 0) {
        return result;
    }
    size_t offers = 0;
    for (const struct fi_info *info = devices->offers; info != NULL; info = info->next) {
        offers++;
    }
    devices->count = 0;
    devices->all = malloc((offers + 1) * sizeof *devices->all);
    if (devices->all == NULL) {
        return lull_fail_memory();
    }
    struct ifaddrs *interfaces = NULL;
    if (getifaddrs(&interfaces) < 0) {
        return lull_fail_errno("list the network interfaces");
    }
    for (struct fi_info *info = devices->offers; info != NULL; info = info->next) {
        struct lull_device device;
        leave_out(&device, describe_device(&device, info, interfaces));
        add_device(devices, &device);
    }
    freeifaddrs(interfaces);
    return 0;
}

static int open_device(struct lull_devices *devices, struct lull_device *device)
{
    int result = devices->open(device, devices->rail_count, devices->arg);
    if (result < 0) {
        device->has_failed = true;
        leave_out(device, lull_last_error());
    } else {
        device->rail = devices->rail_count++;
    }
    return result;
}

/*
 * Opens the best provider's devices, among either the loopback ones or the others. It skips those
 * that fail, and stores the first such error in `error` and its device in `failed`.
 */
static void open_best(struct lull_devices *devices, bool loopback, int *error,
                      const struct lull_device **failed)
{
    const struct lull_device *first_rail = NULL;
    for (struct lull_device *device = devices->all; device != devices->all + devices->count;
         device++) {
        if (!is_candidate(device) || device->is_loopback != loopback) {
            continue;
        }
        if (first_rail != NULL && !has_same_provider(first_rail, device)) {
            leave_out(device, "libfabric prefers the provider of the rails");
        } else if (first_rail == NULL && devices->rail_count > 0) {
            leave_out(device, "loopback cannot reach another host");
        } else if (devices->rail_count == LULL_MAX_RAILS) {
            leave_out(device, "a rank has no room for more rails");
        } else {
            int result = open_device(devices, device);
            first_rail = first_rail == NULL && result == 0 ? device : first_rail;
            if (result < 0 && *failed == NULL) {
                *error = result;
                *failed = device;
            }
        }
    }
}

static int fail_no_device(const struct lull_devices *devices)
{
    if (devices->count == 0) {
        return lull_fail(-ENODEV, "libfabric offers no network device that has reliable messages "
                                  "and remote access; see FI_PROVIDER");
    }
    return lull_set_error(-ENODEV,
                          "libfabric offers no usable device. Its first is %.40s of \"%.40s\", but "
                          "%s; see `lull info` and FI_PROVIDER",
                          lull_device_name(devices->all), lull_device_provider(devices->all),
                          devices->all->left_out);
}

static int open_unnamed(struct lull_devices *devices)
{
    int error = 0;
    const struct lull_device *failed = NULL;
    open_best(devices, false, &error, &failed);
    open_best(devices, true, &error, &failed);
    if (devices->rail_count > 0) {
        return 0;
    }
    return failed != NULL ? lull_set_error(error, "%s", failed->left_out) : fail_no_device(devices);
}

/* Returns the best provider's offer of the device, or NULL. */
static struct lull_device *find_named(const struct lull_devices *devices, const char *name)
{
    for (struct lull_device *device = devices->all; device != devices->all + devices->count;
         device++) {
        if (device->left_out[0] == '\0' &&
            (strcmp(name, device->interface) == 0 || strcmp(name, lull_device_name(device)) == 0)) {
            return device;
        }
    }
    return NULL;
}

static int fail_no_named_device(const struct lull_devices *devices)
{
    bool has_any = false;
    lull_set_error(0, "LULL_RAILS is \"%.60s\", but the devices of this host are:",
                   lull_setting_text(LULL_SETTING_RAILS));
    for (int index = 0; index < devices->count; index++) {
        const char *name = lull_device_name(&devices->all[index]);
        if (find_named(devices, name) == &devices->all[index]) {
            lull_set_error(0, "%s %s", lull_last_error(), name);
            has_any = true;
        }
    }
    return has_any ? -ENODEV : fail_no_device(devices);
}

static int open_named(struct lull_devices *devices, char *names)
{
    char *rest = NULL;
    for (const char *name = strtok_r(names, SEPARATORS, &rest); name != NULL;
         name = strtok_r(NULL, SEPARATORS, &rest)) {
        struct lull_device *device = find_named(devices, name);
        if (device == NULL) {
            continue;
        }
        if (device->rail >= 0) {
            return lull_set_error(-EINVAL, "LULL_RAILS names the device \"%.60s\" twice", name);
        }
        if (devices->rail_count == LULL_MAX_RAILS) {
            return lull_set_error(-EINVAL, "LULL_RAILS names more than %d devices", LULL_MAX_RAILS);
        }
        device->rail_info.name = hash_text(name);
        int result = open_device(devices, device);
        if (result < 0) {
            return lull_set_error(result, "%s; LULL_RAILS names that device", device->left_out);
        }
    }
    return devices->rail_count > 0 ? 0 : fail_no_named_device(devices);
}

int lull_devices_open(struct lull_devices *devices)
{
    char names[NAMES_BYTES];
    lull_setting_copy(LULL_SETTING_RAILS, names, sizeof names);
    int result = list_devices(devices);
    if (result == 0) {
        result = names[0] != '\0' ? open_named(devices, names) : open_unnamed(devices);
    }
    for (int index = 0; index < devices->count; index++) {
        if (is_candidate(&devices->all[index])) {
            leave_out(&devices->all[index], "LULL_RAILS does not select it");
        }
    }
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
