#include "job/transport/ofi/devices.h"

#include "sys/settings.h"

#include <ifaddrs.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The oldest release with all that the transport uses. */
#define API_VERSION FI_VERSION(1, 9)

#define SEPARATORS ", \t"

enum {
    NAMES_BYTES = 512,
    MOST_OFFERS = 256
};

struct survey {
    struct lull_device devices[MOST_OFFERS];
    int count;
    const char *textual; /* a provider that was left out for its FI_ADDR_STR addresses */
};

static int ask_for_offers(struct fi_info **offers)
{
    struct fi_info *hints = lull_fabric_calls.dupinfo(NULL);
    if (hints == NULL) {
        return lull_fail_memory();
    }
    hints->caps = FI_MSG | FI_TAGGED | FI_RMA;
    hints->mode = FI_CONTEXT | FI_CONTEXT2;
    hints->ep_attr->type = FI_EP_RDM;
    hints->domain_attr->threading = FI_THREAD_SAFE;
    hints->domain_attr->data_progress = FI_PROGRESS_MANUAL;
    hints->domain_attr->resource_mgmt = FI_RM_ENABLED;
    /* Without FI_MR_LOCAL the provider registers the buffers that it needs to by itself. */
    hints->domain_attr->mr_mode =
        FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT;
    int status = lull_fabric_calls.getinfo(API_VERSION, NULL, NULL, 0, hints, offers);
    lull_fabric_calls.freeinfo(hints);
    return status == 0 || status == -FI_ENODATA
               ? 0
               : lull_set_error(-lull_ofi_errno(status), "fi_getinfo failed: %s",
                                lull_fabric_calls.strerror(-status));
}

static const unsigned char *bytes_of(const struct sockaddr *address, size_t *size)
{
    const union lull_socket_address *either = (const void *)address;
    bool is_v4 = address->sa_family == AF_INET;
    *size = is_v4 ? sizeof either->v4.sin_addr : sizeof either->v6.sin6_addr;
    return is_v4 ? (const void *)&either->v4.sin_addr : (const void *)&either->v6.sin6_addr;
}

/* Returns whether an interface that is running has the device's address. */
static bool find_interface(struct lull_device *device, const struct ifaddrs *interfaces)
{
    const struct sockaddr *address = &device->entry.liveness_address.any;
    size_t size = 0;
    const unsigned char *bytes = bytes_of(address, &size);
    for (const struct ifaddrs *next = interfaces; next != NULL; next = next->ifa_next) {
        if (next->ifa_addr != NULL && next->ifa_addr->sa_family == address->sa_family &&
            (next->ifa_flags & IFF_RUNNING) != 0 &&
            memcmp(bytes_of(next->ifa_addr, &size), bytes, size) == 0) {
            const unsigned char *mask = bytes_of(next->ifa_netmask, &size);
            device->entry.subnet = 0;
            for (size_t index = 0; index < size; index++) {
                device->entry.subnet = lull_hash(device->entry.subnet,
                                                 &(unsigned char){bytes[index] & mask[index]}, 1);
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

/* Returns whether the offer can lead to another host. */
static bool describe(struct lull_device *device, struct fi_info *info,
                     const struct ifaddrs *interfaces)
{
    const char *provider = info->fabric_attr->prov_name;
    uint32_t format = info->addr_format;
    *device =
        (struct lull_device){.info = info,
                             .entry.kind = lull_hash(hash_text(provider), &format, sizeof format),
                             .entry.subnet = hash_text(info->fabric_attr->name)};
    union lull_socket_address *address = &device->entry.liveness_address;
    if ((format != FI_SOCKADDR && format != FI_SOCKADDR_IN && format != FI_SOCKADDR_IN6) ||
        info->src_addr == NULL || info->src_addrlen > sizeof *address) {
        /* Text has no bound on its length, and fi_av_insert() takes it in another way. */
        return format != FI_ADDR_STR;
    }
    memcpy(address, info->src_addr, info->src_addrlen);
    address->v4.sin_port = 0;
    /* A link-local address means nothing without an interface's number, which differs by host. */
    return (address->any.sa_family == AF_INET ||
            (address->any.sa_family == AF_INET6 &&
             !IN6_IS_ADDR_LINKLOCAL(&address->v6.sin6_addr))) &&
           find_interface(device, interfaces);
}

static const char *provider_of(const struct lull_device *device)
{
    return device->info->fabric_attr->prov_name;
}

static bool are_one_device(const struct lull_device *first, const struct lull_device *second)
{
    return strcmp(first->info->domain_attr->name, second->info->domain_attr->name) == 0 &&
           strcmp(first->interface, second->interface) == 0;
}

/* Keeps libfabric's order, which is best first, and one offer a device: IPv4 if there is one. */
static void add_to_survey(struct survey *survey, const struct lull_device *device)
{
    for (struct lull_device *known = survey->devices; known != survey->devices + survey->count;
         known++) {
        if (are_one_device(known, device)) {
            if (strcmp(provider_of(known), provider_of(device)) == 0 &&
                known->entry.liveness_address.any.sa_family == AF_INET6 &&
                device->entry.liveness_address.any.sa_family == AF_INET) {
                *known = *device;
            }
            return;
        }
    }
    if (survey->count < MOST_OFFERS) {
        survey->devices[survey->count++] = *device;
    }
}

static void choose_all(struct lull_devices *devices, const struct survey *survey, bool loopback)
{
    for (int index = 0; index < survey->count && devices->count < LULL_MAX_RAILS; index++) {
        const struct lull_device *device = &survey->devices[index];
        if (device->is_loopback == loopback &&
            (devices->count == 0 ||
             strcmp(provider_of(device), provider_of(devices->chosen)) == 0)) {
            devices->chosen[devices->count++] = *device;
        }
    }
}

static const struct lull_device *find_named(const struct survey *survey, const char *name)
{
    for (const struct lull_device *device = survey->devices;
         device != survey->devices + survey->count; device++) {
        if (strcmp(name, device->interface) == 0 ||
            strcmp(name, device->info->domain_attr->name) == 0) {
            return device;
        }
    }
    return NULL;
}

static int choose_named(struct lull_devices *devices, const struct survey *survey, char *names)
{
    char *rest = NULL;
    for (const char *name = strtok_r(names, SEPARATORS, &rest); name != NULL;
         name = strtok_r(NULL, SEPARATORS, &rest)) {
        const struct lull_device *device = find_named(survey, name);
        for (int index = 0; device != NULL && index < devices->count; index++) {
            if (are_one_device(device, &devices->chosen[index])) {
                return lull_set_error(-EINVAL, "LULL_RAILS names the device \"%.60s\" twice", name);
            }
        }
        if (device != NULL && devices->count == LULL_MAX_RAILS) {
            return lull_set_error(-EINVAL, "LULL_RAILS names more than %d devices", LULL_MAX_RAILS);
        }
        if (device != NULL) {
            devices->chosen[devices->count] = *device;
            devices->chosen[devices->count++].entry.name = hash_text(name);
        }
    }
    return 0;
}

static int refuse_for_want_of_devices(const struct survey *survey)
{
    const char *names = lull_setting_text(LULL_SETTING_RAILS);
    if (survey->count == 0 && survey->textual != NULL) {
        return lull_set_error(-ENODEV,
                              "libfabric offers only \"%.60s\", whose addresses are text "
                              "(FI_ADDR_STR), which lull does not support; see FI_PROVIDER",
                              survey->textual);
    }
    if (survey->count == 0) {
        return lull_fail(-ENODEV, "libfabric offers no network device that is running and has "
                                  "reliable messages and remote access; see FI_PROVIDER");
    }
    lull_set_error(0, "LULL_RAILS is \"%.60s\", but the devices of this host are:", names);
    for (int index = 0; index < survey->count; index++) {
        lull_set_error(0, "%s %s", lull_last_error(),
                       survey->devices[index].info->domain_attr->name);
    }
    return -ENODEV;
}

static int choose(struct lull_devices *devices, const struct survey *survey)
{
    char names[NAMES_BYTES];
    lull_setting_copy(LULL_SETTING_RAILS, names, sizeof names);
    int result = 0;
    if (names[0] != '\0') {
        result = choose_named(devices, survey, names);
    } else {
        choose_all(devices, survey, false);
        if (devices->count == 0) {
            choose_all(devices, survey, true);
        }
    }
    return result < 0 || devices->count > 0 ? result : refuse_for_want_of_devices(survey);
}

int lull_devices_choose(struct lull_devices *devices)
{
    struct ifaddrs *interfaces = NULL;
    int result = ask_for_offers(&devices->offers);
    if (result < 0) {
        return result;
    }
    if (getifaddrs(&interfaces) < 0) {
        return lull_fail_errno("list the network interfaces");
    }
    struct survey *survey = calloc(1, sizeof *survey);
    for (struct fi_info *info = devices->offers; survey != NULL && info != NULL;
         info = info->next) {
        struct lull_device device;
        if (describe(&device, info, interfaces)) {
            add_to_survey(survey, &device);
        } else if (info->addr_format == FI_ADDR_STR) {
            survey->textual = info->fabric_attr->prov_name;
        }
    }
    freeifaddrs(interfaces);
    result = survey != NULL ? choose(devices, survey) : lull_fail_memory();
    free(survey);
    return result;
}

static bool some_rank_has(const struct lull_directory *directory, const char *name)
{
    uint32_t hash = hash_text(name);
    for (int rank = 0; rank < (int)directory->ranks; rank++) {
        for (int rail = 0; rail < directory->peers[rank].rail_count; rail++) {
            if (lull_directory_rail(directory, rank, rail)->name == hash) {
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
        if (!some_rank_has(directory, name)) {
            return lull_set_error(-ENODEV, "LULL_RAILS names \"%.60s\", which no rank's host has",
                                  name);
        }
    }
    return 0;
}
