/* Start-up under `lull run`, which sets three variables, or under no launcher. */
#include "job/startup.h"

#include "sys/error.h"
#include "sys/settings.h"

#include <stdio.h>

int lull_startup_place(unsigned joins, struct lull_placement *placement)
{
    const char *name = lull_setting_text(LULL_SETTING_JOB);
    int rank = (int)lull_setting_value(LULL_SETTING_RANK);
    int size = (int)lull_setting_value(LULL_SETTING_SIZE);
    if (rank >= size) {
        return lull_set_error(-EINVAL, "LULL_RANK is %d, but must be below LULL_SIZE, which is %d",
                              rank, size);
    }
    if (size > 1 && (name == NULL || lull_setting_text(LULL_SETTING_RANK) == NULL)) {
        return lull_set_error(-EINVAL, "LULL_SIZE is %d, but %s is not set; `lull run` sets both",
                              size, name == NULL ? "LULL_JOB" : "LULL_RANK");
    }
    *placement = (struct lull_placement){.rank = rank, .size = size, .host_ranks = size};
    (void)snprintf(placement->name, sizeof placement->name, "%u/%s", joins,
                   name != NULL ? name : "");
    return 0;
}
