/* Writes a summary or a comparison as one self-contained HTML page. */
#ifndef LULL_CLI_REPORT_HTML_H
#define LULL_CLI_REPORT_HTML_H

#include "values.h"

void html_write(const json_t *report, FILE *file);

#endif
