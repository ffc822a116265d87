/* Which network devices become a rank's rails. */
#ifndef LULL_JOB_TRANSPORT_OFI_DEVICES_H
#define LULL_JOB_TRANSPORT_OFI_DEVICES_H

#include "job/bootstrap/directory.h"
#include "job/transport/ofi/library.h"

#include <net/if.h>

struct lull_device {
    struct fi_info *info;
    char interface[IF_NAMESIZE]; /* "" if it has no IP address */
    bool is_loopback;
    /* The rail's peer info, except for the endpoint's address, the regions and the port. */
    struct lull_rail_info rail_info;
};

struct lull_devices {
    struct fi_info *offers; /* the caller passes this to fi_freeinfo(), even after a failure */
    int count;
    struct lull_device chosen[LULL_MAX_RAILS];
};

/*
 * Chooses the devices that LULL_RAILS names and this host has. If the setting is empty, chooses all
 * devices of the best provider, with loopback only if there is no other.
 */
int lull_devices_choose(struct lull_devices *devices);

/* Fails if LULL_RAILS has a name that no rank uses. A name that only some hosts lack is fine. */
int lull_devices_check_names(const struct lull_directory *directory);

#endif
