/* Which network devices become a rank's rails. */
#ifndef LULL_JOB_TRANSPORT_OFI_DEVICES_H
#define LULL_JOB_TRANSPORT_OFI_DEVICES_H

#include "job/bootstrap/directory.h"
#include "job/transport/ofi/library.h"

#include <net/if.h>

/* One provider's offer of one device. */
struct lull_device {
    struct fi_info *info;
    char interface[IF_NAMESIZE]; /* "" if it has no IP address */
    bool is_loopback;
    bool has_failed;                 /* to open */
    int rail;                        /* its number as a rail, or -1 */
    char left_out[LULL_ERROR_BYTES]; /* why it is not a rail */
    /* The rail's peer info, except for the endpoint's address, the segment and the port. */
    struct lull_rail_info rail_info;
};

struct lull_devices {
    /* The caller sets these. `open` makes a rail of a device, or returns an error. */
    int (*open)(const struct lull_device *device, int rail, void *arg);
    void *arg;

    struct fi_info *offers;  /* the caller passes this to fi_freeinfo(), even after a failure */
    struct lull_device *all; /* best first; the caller frees this */
    int count;
    int rail_count;
};

/*
 * Opens the devices that LULL_RAILS names and this host has. If the setting is empty, opens all
 * devices of the best provider that has one that works, with loopback only if there is no other.
 */
int lull_devices_open(struct lull_devices *devices);

static inline const char *lull_device_provider(const struct lull_device *device)
{
    return device->info->fabric_attr->prov_name;
}

static inline const char *lull_device_name(const struct lull_device *device)
{
    return device->info->domain_attr->name;
}

/* Fails if LULL_RAILS has a name that no rank uses. A name that only some hosts lack is fine. */
int lull_devices_check_names(const struct lull_directory *directory);

#endif
