/*
 * `lull info`. It gathers the facts into one JSON object, and prints either that or a text form of
 * it.
 */
#include "cli.h"
#include "commands.h"
#include "job/transport/survey.h"
#include "sys/affinity.h"
#include "sys/cgroup.h"
#include "sys/settings.h"
#include "values.h"

#include <lull/clock.h>

#include <errno.h>
#include <hwloc.h>
#include <hwloc/glibc-sched.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

static const char help[] =
    "Usage: lull info [--json]\n"
    "\n"
    "Shows the clock that lull chooses and why, the CPUs that it may use, the network\n"
    "devices that a job across hosts would use and why not the others, and each LULL_*\n"
    "setting with its value and origin. Exits with 1 if a setting is bad.\n"
    "\n"
    "      --json  print JSON, which adds what each setting takes and means\n"
    "  -h, --help  print this\n"
    "\n"
    "Example:\n"
    "  taskset -c 0 lull info";

/*
 * Returns the text as a JSON string, escaping what an environment variable may hold but the output
 * may not. Control characters become \xNN, because a terminal would act on them. So do the bytes
 * above 127 of text that is not valid UTF-8, which JSON cannot represent.
 */
static json_t *printable(const char *text)
{
    json_t *string = json_string(text);
    bool is_utf8 = string != NULL;
    json_decref(string);

    char *escaped = allocate(strlen(text) * strlen("\\xNN") + 1);
    size_t length = 0;
    for (const char *at = text; *at != '\0'; at++) {
        unsigned char byte = (unsigned char)*at;
        if (byte < ' ' || byte == 0x7f || (byte > 0x7f && !is_utf8))
            length += (size_t)sprintf(escaped + length, "\\x%02x", byte);
        else
            escaped[length++] = *at;
    }
    string = json_stringn(escaped, length);
    free(escaped);
    return string;
}

static json_t *describe_setting(enum lull_setting_id id)
{
    const struct lull_setting *setting = lull_setting_describe(id);
    const char *text = lull_setting_text(id);
    json_t *value = printable(text != NULL ? text : setting->default_text);
    json_t *error = lull_setting_check(id) < 0 ? printable(lull_last_error()) : json_null();
    return json_pack("{s:s, s:o, s:s, s:o, s:s, s:s, s:s}", "name", setting->name, "value", value,
                     "origin", text != NULL ? "environment" : "default", "error", error, "default",
                     setting->default_text, "takes", setting->accepted, "meaning",
                     setting->description);
}

static json_t *describe_settings(void)
{
    json_t *settings = json_array();
    for (enum lull_setting_id id = 0; lull_setting_describe(id) != NULL; id++)
        json_array_append_new(settings, describe_setting(id));
    return settings;
}

static bool is_setting(const char *name)
{
    for (enum lull_setting_id id = 0; lull_setting_describe(id) != NULL; id++) {
        if (strcmp(lull_setting_describe(id)->name, name) == 0)
            return true;
    }
    return false;
}

/* Lists the variables that start with LULL_ but are not settings. They are probably misspelt. */
static json_t *list_unknown(void)
{
    json_t *unknown = json_array();
    for (char **variable = environ; *variable != NULL; variable++) {
        if (strncasecmp(*variable, "LULL_", strlen("LULL_")) != 0)
            continue;
        size_t length = strcspn(*variable, "=");
        char *name = memcpy(allocate(length + 1), *variable, length);
        name[length] = '\0';
        if (!is_setting(name))
            json_array_append_new(unknown, printable(name));
        free(name);
    }
    return unknown;
}

/* Formats the CPUs as taskset does, such as "0-3,8". */
static json_t *list_cpus(const cpu_set_t *mask, size_t size)
{
    hwloc_bitmap_t cpus = hwloc_bitmap_alloc();
    char *text = NULL;
    json_t *list = NULL;
    if (cpus != NULL && hwloc_cpuset_from_glibc_sched_affinity(NULL, cpus, mask, size) == 0 &&
        hwloc_bitmap_list_asprintf(&text, cpus) >= 0)
        list = json_string(text);
    free(text);
    hwloc_bitmap_free(cpus);
    return list;
}

static json_t *describe_cpus(void)
{
    cpu_set_t mask[LULL_MAX_CPUS / CPU_SETSIZE];
    if (sched_getaffinity(0, sizeof mask, mask) != 0)
        return NULL;
    struct lull_cgroup_scratch scratch;
    uint64_t millicpus = lull_cgroup_quota(&scratch).millicpus;
    return json_pack("{s:i, s:i, s:o, s:o}", "usable", (int)lull_usable_cpus(), "affinity",
                     CPU_COUNT_S(sizeof mask, mask), "affinity_list", list_cpus(mask, sizeof mask),
                     "quota", millicpus != 0 ? json_real((double)millicpus / 1000) : json_null());
}

static void add_device(const struct lull_device_report *device, void *devices)
{
    bool is_rail = *device->left_out == '\0';
    json_array_append_new(
        devices,
        json_pack("{s:o, s:o, s:o, s:b, s:o, s:o}", "provider", printable(device->provider), "name",
                  printable(device->name), "interface", printable(device->interface), "rail",
                  is_rail, "can_sleep", is_rail ? json_boolean(device->can_sleep) : json_null(),
                  "left_out", is_rail ? json_null() : printable(device->left_out)));
}

static json_t *describe_network(void)
{
    json_t *devices = json_array();
    struct lull_survey survey = {.report = add_device, .arg = devices};
    json_t *error = lull_network_survey(&survey) < 0 ? printable(lull_last_error()) : json_null();
    return json_pack("{s:o, s:o, s:o}", "devices", devices, "error", error, "warning",
                     *survey.warning != '\0' ? printable(survey.warning) : json_null());
}

static json_t *describe(void)
{
    return json_pack("{s:s, s:{s:s, s:o}, s:o, s:o, s:o, s:o}", "version", lull_version(), "clock",
                     "name", lull_clock_name(), "reason", printable(lull_clock_reason()), "cpus",
                     describe_cpus(), "network", describe_network(), "settings",
                     describe_settings(), "unknown", list_unknown());
}

static void print_network(const json_t *network)
{
    printf("\n%-20s %-12s %s\n", "provider", "device", "in a job across hosts");
    EACH_ELEMENT(device, value_at(network, "devices")) {
        printf("%-20s %-12s ", text_at(device, "provider"), text_at(device, "name"));
        if (!json_is_true(value_at(device, "rail")))
            printf("left out: %s\n", text_at(device, "left_out"));
        else if (json_is_true(value_at(device, "can_sleep")))
            puts("a rail");
        else
            puts("a rail, which waiting threads poll because it cannot wake them");
    }
    if (*text_at(network, "error") != '\0')
        printf("  such a job cannot start: %s\n", text_at(network, "error"));
    if (*text_at(network, "warning") != '\0')
        printf("  warning: %s\n", text_at(network, "warning"));
}

static void print_text(const json_t *info)
{
    printf("version      %s\n", text_at(info, "version"));
    printf("clock        %s (%s)\n", text_at(info, "clock.name"), text_at(info, "clock.reason"));
    printf("usable CPUs  %g\n", number_at(info, "cpus.usable"));
    printf("  affinity   %g (%s)\n", number_at(info, "cpus.affinity"),
           text_at(info, "cpus.affinity_list"));
    if (number_at(info, "cpus.quota") > 0)
        printf("  quota      %g\n", number_at(info, "cpus.quota"));
    else
        puts("  quota      none");
    print_network(value_at(info, "network"));

    printf("\n%-20s %-12s %s\n", "setting", "origin", "value");
    EACH_ELEMENT(setting, value_at(info, "settings")) {
        const char *value = text_at(setting, "value");
        printf("%-20s %-12s %s\n", text_at(setting, "name"), text_at(setting, "origin"),
               *value != '\0' ? value : "(unset)");
        if (*text_at(setting, "error") != '\0')
            printf("  error: %s\n", text_at(setting, "error"));
    }
    EACH_ELEMENT(name, value_at(info, "unknown"))
        printf("%s is set, but lull has no such setting\n", json_string_value(name));
}

static int print_info(bool as_json)
{
    values_init();
    json_t *info = describe();
    if (info == NULL)
        return cli_error(EXIT_FAILURE, "cannot describe this machine: %s", strerror(errno));
    if (as_json) {
        json_dumpf(info, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(10));
        putchar('\n');
    } else {
        print_text(info);
    }
    json_decref(info);
    return lull_settings_check() < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

int info_main(int argc, char **argv)
{
    static const struct option options[] = {
        {"json", no_argument, NULL, 'j'}, {"help", no_argument, NULL, 'h'}, {0}};

    bool as_json = false;
    for (int option; (option = cli_next_option(argc, argv, "h", options)) != -1;) {
        if (option == 'h') {
            puts(help);
            return EXIT_SUCCESS;
        }
        if (option != 'j')
            return CLI_STATUS_USAGE;
        as_json = true;
    }
    if (optind < argc)
        return cli_usage_error("unexpected argument '%s'", argv[optind]);
    return print_info(as_json);
}
