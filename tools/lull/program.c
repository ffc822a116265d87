/*
 * execvp() would do the search too, but it passes any file that the kernel refuses to /bin/sh. A
 * program for another architecture would then end in a shell syntax error from each rank.
 */
#include "program.h"

#include "cli.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Returns 0 or an errno. */
static int check_executable(const char *path)
{
    struct stat file;
    if (stat(path, &file) != 0)
        return errno;
    if (S_ISDIR(file.st_mode))
        return EISDIR;
    return access(path, X_OK) == 0 ? 0 : errno;
}

static int search_path(const char *name, char path[PATH_MAX])
{
    const char *folder = getenv("PATH");
    if (folder == NULL)
        folder = "/bin:/usr/bin";
    bool denied = false;
    do {
        int length = (int)strcspn(folder, ":");
        const char *slash = length > 0 ? "/" : "./"; /* an empty entry is the current folder */
        if (snprintf(path, PATH_MAX, "%.*s%s%s", length, folder, slash, name) < PATH_MAX) {
            int error = check_executable(path);
            if (error == 0)
                return 0;
            denied |= error == EACCES && access(path, F_OK) == 0;
        }
        folder += length;
    } while (*folder++ != '\0');

    if (denied)
        return program_print_error(name, EACCES);
    if (check_executable(name) == 0)
        return cli_error(CLI_STATUS_NOT_FOUND,
                         "cannot run '%s': it is not in PATH; for the one here, write './%s'", name,
                         name);
    return cli_error(CLI_STATUS_NOT_FOUND, "cannot run '%s': it is not in PATH", name);
}

int program_find(const char *name, char path[PATH_MAX])
{
    if (strchr(name, '/') == NULL)
        return search_path(name, path);
    int error = check_executable(name);
    if (error != 0)
        return program_print_error(name, error);
    /* The name fits, because stat() accepted it. */
    (void)snprintf(path, PATH_MAX, "%s", name);
    return 0;
}

int program_print_error(const char *path, int error)
{
    int status = CLI_STATUS_CANNOT_RUN;
    const char *cause = strerror(error);
    if (error == ENOEXEC)
        cause = "it is neither a program for this machine nor a script that starts with #!";
    else if (error == ENOENT && access(path, F_OK) == 0)
        cause = "its interpreter is missing, or its #! line ends in a carriage return";
    else if (error == ENOENT)
        status = CLI_STATUS_NOT_FOUND;
    return cli_error(status, "cannot run '%s': %s", path, cause);
}
