/* The LULL_* environment variables: one table for the parser, `lull info` and the manual. */
#ifndef LULL_SYS_SETTINGS_H
#define LULL_SYS_SETTINGS_H

#include "sys/private.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum lull_setting_id {
    LULL_SETTING_CLOCK,
    LULL_SETTING_WAIT,
    LULL_SETTING_POLL_MODE,
    LULL_SETTING_QUEUE_SIZE,
    LULL_SETTING_BACKLOG_SIZE,
    LULL_SETTING_TRANSPORT,
    LULL_SETTING_RAILS,
    LULL_SETTING_SILENCE_TIMEOUT,
    LULL_SETTING_TRACE,
    LULL_SETTING_TRACE_BUFFER,
    LULL_SETTING_SYSROOT,
    LULL_SETTING_RUNTIMES,
    LULL_SETTING_MPI_ASYNC,
    LULL_SETTING_MPI_STATS,
    LULL_SETTING_MPI_REQUIRE,
    LULL_SETTING_STATS_RUN,
    LULL_SETTING_JOB,
    LULL_SETTING_RANK,
    LULL_SETTING_SIZE,
    LULL_SETTING_COUNT
};

#define LULL_MAX_STATS_RUN UINT64_C(999999999999999)

enum lull_setting_kind {
    LULL_SETTING_WORD,     /* one of a list of words; its value is the word's index */
    LULL_SETTING_WORDS,    /* any of the words, with commas between; its value has a bit for each */
    LULL_SETTING_SWITCH,   /* on or off; its value is 1 or 0 */
    LULL_SETTING_BYTES,    /* a number with an optional unit */
    LULL_SETTING_TIME,     /* a number with an optional unit; its value is in ns */
    LULL_SETTING_NUMBER,   /* a whole number */
    LULL_SETTING_TEXT,     /* any text; its value is its length */
    LULL_SETTING_DIRECTORY /* as TEXT, for the path of a directory to create */
};

struct lull_setting {
    const char *name;
    const char *default_text; /* the default, as a user would type it; "" for none */
    const char *accepted;     /* a phrase for messages; for a word, the choices as "a|b|c" */
    const char *description;  /* one sentence, for `lull info` */
    enum lull_setting_kind kind;
    uint64_t min;
    uint64_t max;
};

/* Returns the setting's row of the table, or NULL if `id` is past the end. */
LULL_PRIVATE const struct lull_setting *lull_setting_describe(enum lull_setting_id id);

/* Returns the raw text, or NULL if it is unset, blank or turned off. Async-signal-safe. */
LULL_PRIVATE const char *lull_setting_text(enum lull_setting_id id);

/* Copies that text without the blanks or quotes around it, truncated to fit; "" if unset. */
LULL_PRIVATE void lull_setting_copy(enum lull_setting_id id, char *text, size_t size);

/* Returns the current value, or the default if it is unset or invalid. Async-signal-safe. */
LULL_PRIVATE uint64_t lull_setting_value(enum lull_setting_id id);

/* Whether LULL_CLOCK names a counter that this CPU does not have. Async-signal-safe. */
bool lull_setting_clock_is_unavailable(void);

/* Returns 0, or -EINVAL with an error message if the variable has an invalid value. */
LULL_PRIVATE int lull_setting_check(enum lull_setting_id id);

/* Checks every setting, and returns the first error. */
LULL_PRIVATE int lull_settings_check(void);

/* Parses `text` as a value of `setting`. Returns whether it is valid. Async-signal-safe. */
LULL_PRIVATE bool lull_setting_parse(const struct lull_setting *setting, const char *text,
                                     uint64_t *value);

#endif
