/* What `lull info` shows of the network: the devices that a job would use, and why not the others.
 */
#ifndef LULL_JOB_TRANSPORT_SURVEY_H
#define LULL_JOB_TRANSPORT_SURVEY_H

#include "sys/error.h"

#include <stdbool.h>

/* The texts are valid only during the call that passes this. */
struct lull_device_report {
    const char *provider;
    const char *name;
    const char *interface; /* "" if the device has no IP address */
    const char *left_out;  /* why a job would not use the device, or "" if it would be a rail */
    bool can_sleep;        /* of a rail: it has a descriptor that wakes a sleeping thread */
};

struct lull_survey {
    void (*report)(const struct lull_device_report *device, void *arg);
    void *arg;
    char warning[LULL_ERROR_BYTES]; /* is set to what lull_job_network_warning() would return */
};

/*
 * Opens the rails as a join would, reports every device, and closes the rails again. Returns the
 * error with which such a join would fail, or 0.
 */
LULL_PRIVATE int lull_network_survey(struct lull_survey *survey);

#endif
