/* Fake /proc and /sys trees, and counting the entries of real directories. */
#include "support/support.h"

#include <dirent.h>
#include <errno.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static char root[PATH_MAX];

int test_sysroot_create(void **state)
{
    (void)state;
    const char *folder = getenv("TMPDIR");
    (void)snprintf(root, sizeof root, "%s/lull-test-XXXXXX", folder != NULL ? folder : "/tmp");
    CHECK(mkdtemp(root) != NULL);
    test_setenv("LULL_SYSROOT", root);
    return 0;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *position)
{
    (void)status;
    (void)kind;
    (void)position;
    return remove(path);
}

int test_sysroot_destroy(void **state)
{
    enum {
        OPEN_FOLDERS = 16
    };
    (void)state;
    test_setenv("LULL_SYSROOT", NULL);
    return nftw(root, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
}

void test_sysroot_write(const char *path, const char *format, ...)
{
    char whole[2 * PATH_MAX];
    (void)snprintf(whole, sizeof whole, "%s/%s", root, path);
    for (char *slash = strchr(whole + strlen(root) + 1, '/'); slash != NULL;
         slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        CHECK(mkdir(whole, S_IRWXU) == 0 || errno == EEXIST);
        *slash = '/';
    }
    FILE *file = fopen(whole, "we");
    va_list arguments;
    va_start(arguments, format);
    CHECK(file != NULL && vfprintf(file, format, arguments) >= 0 && fclose(file) == 0);
    va_end(arguments);
}

unsigned test_count_entries(const char *folder)
{
    DIR *entries = opendir(folder);
    CHECK(entries != NULL);
    unsigned count = 0;
    for (const struct dirent *entry = readdir(entries); entry != NULL; entry = readdir(entries)) {
        count += entry->d_name[0] != '.';
    }
    CHECK(closedir(entries) == 0);
    return count;
}
