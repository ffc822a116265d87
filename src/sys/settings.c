/*
 * The table of settings, and their parser. The clock and the waits read settings inside signal
 * handlers, so parsing uses neither the locale nor stdio.
 */
#include "sys/settings.h"

#include "sys/cpu.h"
#include "sys/nanoseconds.h"

#include <lull/base.h>

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define KIB UINT64_C(1024)

/*
 * The choices of a LULL_SETTING_WORD must be in the same order as the enum of the code that reads
 * it. The limits of LULL_RANK and LULL_SIZE are LULL_MAX_HOST_RANKS; tests/sys/settings.c checks
 * that.
 */
static const struct lull_setting table[LULL_SETTING_COUNT] = {
    [LULL_SETTING_CLOCK] = {"LULL_CLOCK", "auto", "auto|monotonic|counter|tsc|cntvct",
                            "Where ticks come from; read once a process.", LULL_SETTING_WORD, 0, 0},
    [LULL_SETTING_WAIT] = {"LULL_WAIT", "auto", "auto|spin|yield|sleep", "How threads wait.",
                           LULL_SETTING_WORD, 0, 0},
    [LULL_SETTING_POLL_MODE] = {"LULL_POLL_MODE", "serialized", "serialized|exclusive|unserialized",
                                "Who polls a source that does not choose for itself.",
                                LULL_SETTING_WORD, 0, 0},
    [LULL_SETTING_QUEUE_SIZE] = {"LULL_QUEUE_SIZE", "4M", "a size from 1K to 1G",
                                 "The bytes in each rank's incoming queue.", LULL_SETTING_BYTES,
                                 KIB, UINT64_C(1) << 30},
    [LULL_SETTING_BACKLOG_SIZE] = {"LULL_BACKLOG_SIZE", "256M", "a size from 1 to 1T",
                                   "The cap on what a rank's handlers have sent and no queue has "
                                   "taken yet.",
                                   LULL_SETTING_BYTES, 1, UINT64_C(1) << 40},
    [LULL_SETTING_TRANSPORT] =
        {"LULL_TRANSPORT", "auto", "auto|shm|ofi",
         "Whether ranks use shared memory, libfabric, or each where it fits.", LULL_SETTING_WORD, 0,
         0},
    [LULL_SETTING_RAILS] = {"LULL_RAILS", "", "names of network devices, with commas between",
                            "The devices that a job uses between hosts, if not all.",
                            LULL_SETTING_TEXT, 1, 511},
    [LULL_SETTING_SILENCE_TIMEOUT] = {"LULL_SILENCE_TIMEOUT", "60s",
                                      "a time from 2s to 24h, or off",
                                      "How long another host may be silent before the job fails.",
                                      LULL_SETTING_TIME, 2 * LULL_SECOND, 86400 * LULL_SECOND},
    [LULL_SETTING_TRACE] = {"LULL_TRACE", "", "a directory, or off",
                            "Where each process writes a trace; made if it is missing.",
                            LULL_SETTING_DIRECTORY, 1, 4095},
    [LULL_SETTING_TRACE_BUFFER] = {"LULL_TRACE_BUFFER", "8M", "a size from 16K to 1G",
                                   "The memory for events that have not been written yet.",
                                   LULL_SETTING_BYTES, 16 * KIB, UINT64_C(1) << 30},
    [LULL_SETTING_SYSROOT] = {"LULL_SYSROOT", "", "a directory",
                              "Where /proc and /sys are found, if not in /.", LULL_SETTING_TEXT, 1,
                              4095},
    [LULL_SETTING_RUNTIMES] =
        {"LULL_RUNTIMES", "mpi,openmp,blas", "mpi|openmp|blas",
         "The runtimes whose waiting lull exec takes over, with commas between; or none.",
         LULL_SETTING_WORDS, 0, UINT64_MAX},
    [LULL_SETTING_MPI_ASYNC] = {"LULL_MPI_ASYNC", "off", "on or off",
                                "Whether lull exec adds a progress thread to each MPI rank.",
                                LULL_SETTING_SWITCH, 0, 1},
    [LULL_SETTING_MPI_STATS] = {"LULL_MPI_STATS", "off", "on or off",
                                "Whether lull exec prints a summary on each host, for any runtime.",
                                LULL_SETTING_SWITCH, 0, 1},
    [LULL_SETTING_MPI_REQUIRE] = {"LULL_MPI_REQUIRE", "off", "on or off",
                                  "Whether a runtime that lull exec cannot take over is an error.",
                                  LULL_SETTING_SWITCH, 0, 1},
    [LULL_SETTING_STATS_RUN] = {"LULL_STATS_RUN", "", "a number of up to 15 digits",
                                "The run whose summary a process adds to; set by lull exec.",
                                LULL_SETTING_NUMBER, 1, LULL_MAX_STATS_RUN},
    [LULL_SETTING_JOB] = {"LULL_JOB", "", "a name of at most 64 bytes",
                          "The name by which ranks find each other; set by the launcher.",
                          LULL_SETTING_TEXT, 1, 64},
    [LULL_SETTING_RANK] = {"LULL_RANK", "0", "a number from 0 to 4095",
                           "This process's rank; set by the launcher.", LULL_SETTING_NUMBER, 0,
                           4095},
    [LULL_SETTING_SIZE] = {"LULL_SIZE", "1", "a number from 1 to 4096",
                           "The number of ranks; set by the launcher. 1 asks for a job of one.",
                           LULL_SETTING_NUMBER, 1, 4096},
};

static const char blanks[] = " \t\r\n";
static const char off_words[] = "off|no|false|0|none";
static const char on_words[] = "on|yes|true|1";

struct span {
    const char *start;
    const char *end;
};

/* Strips blanks and quotes, which environment files often leave in a value. */
static struct span trim(const char *text)
{
    struct span span = {text + strspn(text, blanks), text + strlen(text)};
    while (span.end > span.start && strchr(blanks, span.end[-1]) != NULL) {
        span.end--;
    }
    if (span.end - span.start >= 2 && strchr("\"'", *span.start) != NULL &&
        span.end[-1] == *span.start) {
        span.start++;
        span.end--;
    }
    return span;
}

static int lower(char letter)
{
    return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter;
}

/* Finds the index of the span in `choices`, which has the form "a|b|c". Case is ignored. */
static bool parse_word(struct span span, const char *choices, uint64_t *index)
{
    size_t length = (size_t)(span.end - span.start);
    for (*index = 0;; ++*index) {
        size_t choice_length = strcspn(choices, "|");
        size_t same = 0;
        while (same < length && same < choice_length && lower(span.start[same]) == choices[same]) {
            same++;
        }
        if (same == length && same == choice_length) {
            return true;
        }
        if (choices[choice_length] == '\0') {
            return false;
        }
        choices += choice_length + 1;
    }
}

static bool matches_any(struct span span, const char *choices)
{
    uint64_t index = 0;
    return parse_word(span, choices, &index);
}

/*
 * Whether the text is unlikely to be the directory that the user meant. `LULL_TRACE=1` was meant as
 * a switch, and a leading `~` was meant to be expanded by a shell.
 */
static bool is_mistaken_directory(struct span span)
{
    return matches_any(span, on_words) || *span.start == '~';
}

/* Consumes the span's leading digits. Returns how many, or 0 if the number is too large. */
static unsigned parse_digits(struct span *span, uint64_t *value)
{
    unsigned count = 0;
    for (*value = 0; span->start < span->end && *span->start >= '0' && *span->start <= '9';
         span->start++, count++) {
        if (*value > UINT64_MAX / 100) {
            return 0;
        }
        *value = *value * 10 + (uint64_t)(*span->start - '0');
    }
    return count;
}

/* Parses a number with up to six decimals and one of `units`. `factors` has each unit's value. */
static bool parse_amount(struct span span, const char *units, const uint64_t *factors,
                         uint64_t *amount)
{
    const unsigned max_decimals = 6;
    uint64_t whole = 0;
    uint64_t fraction = 0;
    unsigned decimals = 0;
    if (*span.start != '.' && parse_digits(&span, &whole) == 0) {
        return false;
    }
    if (span.start < span.end && *span.start == '.') {
        span.start++;
        decimals = parse_digits(&span, &fraction);
        if (decimals == 0 || decimals > max_decimals) {
            return false;
        }
    }
    while (span.start < span.end && *span.start == ' ') {
        span.start++;
    }
    uint64_t index = 0;
    if (!parse_word(span, units, &index)) {
        return false;
    }
    uint64_t factor = factors[index];
    /* With no unit, "1.024" may have been meant as a thousand and twenty-four. */
    if ((factor == 1 && decimals > 0) || whole > UINT64_MAX / 2 / factor) {
        return false;
    }
    fraction *= factor;
    for (; decimals > 0; decimals--) {
        fraction /= 10;
    }
    *amount = whole * factor + fraction;
    return true;
}

/* Parses a size such as "4096", "64k" or "1.5 MiB". Every unit is a power of 1024. */
static bool parse_bytes(struct span span, uint64_t *bytes)
{
    static const uint64_t factors[] = {1,         1,         1,         KIB,       KIB,
                                       KIB,       KIB << 10, KIB << 10, KIB << 10, KIB << 20,
                                       KIB << 20, KIB << 20, KIB << 30, KIB << 30, KIB << 30};
    return parse_amount(span, "|b|bytes|k|kb|kib|m|mb|mib|g|gb|gib|t|tb|tib", factors, bytes);
}

/* Parses a time such as "30", "2500ms" or "1.5 min". A number without a unit is in seconds. */
static bool parse_time(struct span span, uint64_t *ns)
{
    static const uint64_t factors[] = {LULL_SECOND,       LULL_SECOND / 1000, LULL_SECOND,
                                       LULL_SECOND,       60 * LULL_SECOND,   60 * LULL_SECOND,
                                       3600 * LULL_SECOND};
    return parse_amount(span, "|ms|s|sec|m|min|h", factors, ns);
}

/* Commas or blanks separate the words. A word for "off" stands for none of them. */
static bool parse_words(struct span span, const char *choices, uint64_t *bits)
{
    static const char separators[] = ", \t";
    *bits = 0;
    if (matches_any(span, off_words)) {
        return true;
    }
    for (const char *start = span.start; start < span.end; start++) {
        struct span word = {start, start + strcspn(start, separators)};
        word.end = word.end < span.end ? word.end : span.end;
        uint64_t index = 0;
        if (word.end != start && !parse_word(word, choices, &index)) {
            return false;
        }
        *bits |= (uint64_t)(word.end != start) << index;
        start = word.end;
    }
    return *bits != 0;
}

bool lull_setting_parse(const struct lull_setting *setting, const char *text, uint64_t *value)
{
    struct span span = trim(text);
    bool parsed = true;
    switch (setting->kind) {
    case LULL_SETTING_WORD:
        return parse_word(span, setting->accepted, value);
    case LULL_SETTING_WORDS:
        return parse_words(span, setting->accepted, value);
    case LULL_SETTING_SWITCH:
        *value = matches_any(span, on_words);
        parsed = *value != 0 || matches_any(span, off_words);
        break;
    case LULL_SETTING_BYTES:
        parsed = parse_bytes(span, value);
        break;
    case LULL_SETTING_TIME:
        /* Where 0 is too short to be a time, it stands for no limit. */
        if (setting->min > 0 && matches_any(span, off_words)) {
            *value = 0;
            return true;
        }
        parsed = parse_time(span, value);
        break;
    case LULL_SETTING_NUMBER:
        parsed = parse_digits(&span, value) > 0 && span.start == span.end;
        break;
    case LULL_SETTING_TEXT:
    case LULL_SETTING_DIRECTORY:
        *value = strlen(text);
        parsed = setting->kind == LULL_SETTING_TEXT || !is_mistaken_directory(span);
        break;
    }
    return parsed && *value >= setting->min && *value <= setting->max;
}

const struct lull_setting *lull_setting_describe(enum lull_setting_id id)
{
    return (unsigned)id < LULL_SETTING_COUNT ? &table[id] : NULL;
}

const char *lull_setting_text(enum lull_setting_id id)
{
    const char *text = secure_getenv(table[id].name);
    if (text == NULL) {
        return NULL;
    }
    struct span span = trim(text);
    bool is_off = id == LULL_SETTING_TRACE && matches_any(span, off_words);
    return span.start == span.end || is_off ? NULL : text;
}

void lull_setting_copy(enum lull_setting_id id, char *text, size_t size)
{
    const char *value = lull_setting_text(id);
    struct span span = trim(value != NULL ? value : "");
    size_t length = lull_min((size_t)(span.end - span.start), size - 1);
    *(char *)mempcpy(text, span.start, length) = '\0';
}

uint64_t lull_setting_value(enum lull_setting_id id)
{
    const char *text = lull_setting_text(id);
    uint64_t value = 0;
    bool parsed = (text != NULL && lull_setting_parse(&table[id], text, &value)) ||
                  lull_setting_parse(&table[id], table[id].default_text, &value);
    return parsed ? value : 0;
}

bool lull_setting_clock_is_unavailable(void)
{
    const char *text = lull_setting_text(LULL_SETTING_CLOCK);
    uint64_t index = 0;
    if (text == NULL || !parse_word(trim(text), "counter|tsc|cntvct", &index)) {
        return false;
    }
    bool accepts_any = index == 0;
    const char *name = lull_cpu_counter_name();
    return name == NULL || !(accepts_any || matches_any(trim(text), name));
}

int lull_setting_check(enum lull_setting_id id)
{
    const char *text = lull_setting_text(id);
    if (id == LULL_SETTING_CLOCK && lull_setting_clock_is_unavailable()) {
        return lull_set_error(
            -EINVAL,
            "LULL_CLOCK is \"%.100s\", but this CPU has no such counter; it takes "
            "auto or monotonic anywhere",
            text);
    }
    if (text != NULL && table[id].kind == LULL_SETTING_DIRECTORY &&
        is_mistaken_directory(trim(text))) {
        return lull_set_error(-EINVAL,
                              "%s is \"%.100s\", but takes a directory; give its path, starting "
                              "with / or ./",
                              table[id].name, text);
    }
    uint64_t value = 0;
    struct stat status;
    if (text == NULL ||
        (lull_setting_parse(&table[id], text, &value) &&
         (id != LULL_SETTING_SYSROOT || (stat(text, &status) == 0 && S_ISDIR(status.st_mode))))) {
        return 0;
    }
    if (table[id].kind == LULL_SETTING_WORDS) {
        return lull_set_error(-EINVAL,
                              "%s is \"%.100s\", but takes any of %s with commas between, or none",
                              table[id].name, text, table[id].accepted);
    }
    return lull_set_error(-EINVAL, "%s is \"%.100s\", but takes %s", table[id].name, text,
                          table[id].accepted);
}

int lull_settings_check(void)
{
    int result = 0;
    for (unsigned id = 0; id < LULL_SETTING_COUNT && result == 0; id++) {
        result = lull_setting_check((enum lull_setting_id)id);
    }
    return result;
}
