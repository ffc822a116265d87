#include "cli.h"

#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char title[32] = "lull";

void cli_set_command(const char *name)
{
    (void)snprintf(title, sizeof title, "lull %s", name);
}

int cli_error(int status, const char *format, ...)
{
    char message[PIPE_BUF - sizeof title - sizeof ": \n"];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    fprintf(stderr, "%s: %s\n", title, message);
    return status;
}

int cli_suggest_help(void)
{
    fprintf(stderr, "Try '%s --help'.\n", title);
    return CLI_STATUS_USAGE;
}

int cli_next_option(int argc, char **argv, const char *letters, const struct option *options)
{
    /* getopt_long() starts its messages with argv[0]. */
    char *name = argv[0];
    argv[0] = title;
    int option = getopt_long(argc, argv, letters, options, NULL);
    argv[0] = name;
    if (option == '?')
        cli_suggest_help();
    return option;
}

bool cli_find_file(const char *name, const char *installed, const char *built, char *found)
{
    char self[PATH_MAX];
    if (realpath("/proc/self/exe", self) == NULL)
        return cli_error(false, "cannot read /proc/self/exe: %s", strerror(errno));
    *strrchr(self, '/') = '\0';
    const char *const folders[] = {installed, built};
    for (size_t i = 0; i < sizeof folders / sizeof *folders; i++) {
        char path[2 * PATH_MAX];
        (void)snprintf(path, sizeof path, "%s/%s/%s", self, folders[i], name);
        if (realpath(path, found) != NULL)
            return true;
    }
    return cli_error(false, "there is no %s in %s/%s", name, self, installed);
}
