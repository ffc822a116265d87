/*
 * Reads the traces into a summary: the JSON object that --json prints and docs/trace.md describes.
 * The text and the HTML page are both made from that object.
 */
#ifndef LULL_CLI_REPORT_SUMMARY_H
#define LULL_CLI_REPORT_SUMMARY_H

#include "report/inputs.h"

enum {
    SUMMARY_VERSION = 1
};

/* Reads all the inputs. Prints a message and returns NULL on an error. */
json_t *summary_read(struct inputs *inputs);

#endif
