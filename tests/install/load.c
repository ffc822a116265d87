/* Loads liblull as a plug-in would, with no link to it, and prints its release. */
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    void *library = dlopen(argv[argc - 1], RTLD_NOW | RTLD_LOCAL);
    if (library == NULL) {
        fprintf(stderr, "%s\n", dlerror());
        return 1;
    }
    const char *(*version)(void) = NULL;
    int (*set_error)(int, const char *, ...) = NULL;
    const char *(*last_error)(void) = NULL;
    *(void **)&version = dlsym(library, "lull_version");
    *(void **)&set_error = dlsym(library, "lull_set_error");
    *(void **)&last_error = dlsym(library, "lull_last_error");

    /* The error message is thread-local, which is what can fail in a library loaded late. */
    set_error(-1, "lull %s", version());
    puts(last_error());
    return dlclose(library);
}
