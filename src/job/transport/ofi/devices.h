/* Which network devices become a rank's rails. */
#ifndef LULL_JOB_OFI_DEVICES_H
#define LULL_JOB_OFI_DEVICES_H

#include "job/bootstrap/directory.h"
#include "job/transport/ofi/library.h"

#include <net/if.h>

struct lull_device {
    struct fi_info *info;
    char interface[IF_NAMESIZE]; /* "" if it has no IP address */
    bool is_loopback;
    /* What goes on the info, but for the endpoint's address, the regions and the port. */
    struct lull_rail_info entry;
};

struct lull_devices {
    struct fi_info *offers; /* for fi_freeinfo(), even after a failure */
    int count;
    struct lull_device chosen[LULL_MAX_RAILS];
};

/* Those that LULL_RAILS names and this host has, or else all of the best provider's. */
int lull_devices_choose(struct lull_devices *devices);

/* Hosts may lack some of the names in LULL_RAILS, but one that no rank has is a mistake. */
int lull_devices_check_names(const struct lull_directory *directory);

#endif
