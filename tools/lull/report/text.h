/* Prints a summary or a comparison as text, to standard output. */
#ifndef LULL_CLI_REPORT_TEXT_H
#define LULL_CLI_REPORT_TEXT_H

#include "values.h"

void text_print(const json_t *report);

#endif
