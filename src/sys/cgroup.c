/*
 * Finds the process's cgroup and reads its CPU quota. This runs inside waits, which signal handlers
 * may call, so it must not use stdio or strtoull(), or allocate.
 */
#include "sys/cgroup.h"

#include "sys/file.h"

#include <stdbool.h>
#include <string.h>

struct search {
    struct lull_cgroup_scratch *scratch;
    bool v1;
    size_t mount_length; /* the length of the mount point at the start of scratch->path */
};

/* Splits the next field off the line and returns it. Returns "" after the last field. */
static char *next_field(char **rest, char separator)
{
    char *field = *rest;
    char *end = strchr(field, separator);
    if (end == NULL) {
        *rest = field + strlen(field);
    } else {
        *end = '\0';
        *rest = end + 1;
    }
    return field;
}

static bool lists_cpu(char *list)
{
    while (*list != '\0') {
        if (strcmp(next_field(&list, ','), "cpu") == 0) {
            return true;
        }
    }
    return false;
}

/* mountinfo writes a space, tab, newline or backslash as a backslash and three octal digits. */
static void unescape(char *text)
{
    const char *from = text;
    while (*from != '\0') {
        if (*from == '\\' && strspn(from + 1, "01234567") >= 3) {
            *text++ = (char)((from[1] - '0') * 64 + (from[2] - '0') * 8 + (from[3] - '0'));
            from += 4;
        } else {
            *text++ = *from++;
        }
    }
    *text = '\0';
}

/* Writes `text` at `offset` in a path buffer. Returns false if it does not fit. */
static bool put_path(char *path, size_t offset, const char *text)
{
    size_t length = strlen(text);
    if (offset + length >= LULL_CGROUP_PATH_BYTES) {
        return false;
    }
    memcpy(path + offset, text, length + 1);
    return true;
}

/*
 * Parses a line of /proc/self/cgroup, "ID:CONTROLLERS:PATH". The cpu controller belongs to cgroup
 * v2 only if no v1 hierarchy has it, so only a v1 match ends the search.
 */
static bool visit_membership(char *line, void *arg)
{
    struct search *search = arg;
    next_field(&line, ':');
    char *controllers = next_field(&line, ':');
    bool v2 = *controllers == '\0';
    search->v1 = lists_cpu(controllers);
    if (v2 || search->v1) {
        put_path(search->scratch->group, 0, line);
    }
    return search->v1;
}

/*
 * Parses a line of /proc/self/mountinfo. If it is the mount of the process's cgroup, this stores
 * the cgroup's directory in scratch->path and returns true. The fields are:
 *
 *     ID PARENT DEVICE ROOT MOUNT-POINT OPTIONS [TAG...] - TYPE SOURCE SUPER-OPTIONS
 */
static bool visit_mount(char *line, void *arg)
{
    struct search *search = arg;
    for (int skipped = 0; skipped < 3; skipped++) {
        next_field(&line, ' ');
    }
    char *root = next_field(&line, ' ');
    char *mount = next_field(&line, ' ');
    while (*line != '\0' && strcmp(next_field(&line, ' '), "-") != 0) {
    }
    const char *type = next_field(&line, ' ');
    next_field(&line, ' ');
    if (search->v1 ? strcmp(type, "cgroup") != 0 || !lists_cpu(line)
                   : strcmp(type, "cgroup2") != 0) {
        return false;
    }

    /* A container's mount shows only the tree below `root`. */
    unescape(root);
    unescape(mount);
    const char *group = search->scratch->group;
    size_t root_length = strcmp(root, "/") == 0 ? 0 : strlen(root);
    if (strncmp(group, root, root_length) != 0 ||
        (group[root_length] != '/' && group[root_length] != '\0')) {
        return false;
    }
    const char *below = strcmp(group + root_length, "/") == 0 ? "" : group + root_length;
    search->mount_length = strlen(mount);
    return put_path(search->scratch->path, 0, mount) &&
           put_path(search->scratch->path, search->mount_length, below);
}

/* Parses the digits at the start of `text`. "max" and "-1", which mean no limit, give 0. */
static uint64_t parse_number(const char *text)
{
    uint64_t value = 0;
    for (; *text >= '0' && *text <= '9'; text++) {
        value = value * 10 + (uint64_t)(*text - '0');
    }
    return value;
}

/*
 * Reads the file `name` in the directory that the first `length` bytes of scratch->path name.
 * Returns "" if it cannot be read.
 */
static char *read_group_file(struct lull_cgroup_scratch *scratch, size_t length, const char *name)
{
    if (!put_path(scratch->path, length, name) ||
        lull_file_read(scratch->path, scratch->text, sizeof scratch->text) < 0) {
        scratch->text[0] = '\0';
    }
    return scratch->text;
}

static uint64_t read_millicpus(const struct search *search, size_t length)
{
    char *text =
        read_group_file(search->scratch, length, search->v1 ? "/cpu.cfs_quota_us" : "/cpu.max");
    uint64_t quota = parse_number(next_field(&text, ' '));
    if (quota != 0 && search->v1) {
        text = read_group_file(search->scratch, length, "/cpu.cfs_period_us");
    }
    uint64_t period = parse_number(text);
    return period == 0 ? 0 : (quota * 1000 + period - 1) / period;
}

/* Merges one cgroup's limit and statistics into `quota`, if that cgroup has a limit. */
static void add_level(const struct search *search, size_t length, struct lull_quota *quota)
{
    uint64_t millicpus = read_millicpus(search, length);
    if (millicpus == 0) {
        return;
    }
    bool smallest = quota->millicpus == 0 || millicpus <= quota->millicpus;
    if (smallest) {
        quota->millicpus = millicpus;
        quota->usage_ns = 0;
    }
    char *lines = read_group_file(search->scratch, length, "/cpu.stat");
    while (*lines != '\0') {
        char *value = next_field(&lines, '\n');
        const char *key = next_field(&value, ' ');
        if (strcmp(key, "nr_throttled") == 0) {
            quota->throttles += parse_number(value);
        } else if (smallest && strcmp(key, "usage_usec") == 0) {
            quota->usage_ns = parse_number(value) * 1000;
        }
    }
}

struct lull_quota lull_cgroup_quota(struct lull_cgroup_scratch *scratch)
{
    struct lull_quota quota = {0};
    struct search search = {.scratch = scratch};
    scratch->group[0] = '\0';
    lull_file_find_line("/proc/self/cgroup", scratch->text, sizeof scratch->text, visit_membership,
                        &search);
    if (scratch->group[0] == '\0' ||
        !lull_file_find_line("/proc/self/mountinfo", scratch->text, sizeof scratch->text,
                             visit_mount, &search)) {
        return quota;
    }
    size_t length = strlen(scratch->path);
    add_level(&search, length, &quota);
    while (length > search.mount_length) {
        length--;
        if (scratch->path[length] == '/') {
            add_level(&search, length, &quota);
        }
    }
    return quota;
}
