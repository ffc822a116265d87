/* The table of transports, and the choice between them. */
#include "job/transports.h"

#include "sys/settings.h"

#include <strings.h>

/* One line for each transport. The first local one and the first network one are the defaults. */
#define FOR_EACH_TRANSPORT(X)                                                                      \
    X(lull_shm_transport)                                                                          \
    X(lull_ofi_transport)

#define DECLARE(name) extern const struct lull_transport_ops name;
#define ADDRESS(name) &(name),

FOR_EACH_TRANSPORT(DECLARE)

static const struct lull_transport_ops *const transports[] = {FOR_EACH_TRANSPORT(ADDRESS)};

enum {
    TRANSPORT_COUNT = sizeof transports / sizeof(transports[0]),
    MAX_NAME_BYTES = 32
};

const struct lull_transport_ops *lull_transport_requested(void)
{
    char name[MAX_NAME_BYTES];
    lull_setting_copy(LULL_SETTING_TRANSPORT, name, sizeof name);
    for (size_t index = 0; index < TRANSPORT_COUNT; index++) {
        if (strcasecmp(transports[index]->name, name) == 0) {
            return transports[index];
        }
    }
    return NULL;
}

const struct lull_transport_ops *lull_transport_select(bool is_network)
{
    const struct lull_transport_ops *ops = lull_transport_requested();
    for (size_t index = 0;
         index < TRANSPORT_COUNT && (ops == NULL || ops->is_network != is_network); index++) {
        ops = transports[index];
    }
    return ops;
}

int lull_network_open(lull_job *job, struct lull_peer_info *info)
{
    return lull_transport_select(true)->open(job, info, NULL, &job->network);
}

int lull_network_survey(struct lull_survey *survey)
{
    return lull_transport_select(true)->survey(survey);
}
