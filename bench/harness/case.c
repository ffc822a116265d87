/* Helpers with which a suite fills in a case. */
#include "harness/case.h"

#include <err.h>
#include <stdarg.h>
#include <stdlib.h>

void case_set_name(struct bench_case *self, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(self->name, sizeof self->name, format, arguments);
    va_end(arguments);
    if (length >= CASE_NAME_BYTES)
        errx(EXIT_FAILURE, "a case's name is too long: %s", self->name);
}

void case_add_subject(struct bench_case *self, struct subject subject)
{
    for (size_t i = 0; i < CASE_MAX_SUBJECTS; i++) {
        if (self->subjects[i].name == NULL) {
            self->subjects[i] = subject;
            return;
        }
    }
    errx(EXIT_FAILURE, "%s has over %d subjects", self->name, CASE_MAX_SUBJECTS);
}

void case_add_figure(struct bench_case *self, struct figure figure)
{
    for (size_t i = 0; i < CASE_MAX_FIGURES; i++) {
        if (self->figures[i].name == NULL) {
            self->figures[i] = figure;
            return;
        }
    }
    errx(EXIT_FAILURE, "%s has over %d figures", self->name, CASE_MAX_FIGURES);
}
