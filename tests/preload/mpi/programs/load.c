/* Runs greet() from a module, as Python would: MPI is loaded late, and with RTLD_LOCAL. */
#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    void *module = argc > 1 ? dlopen(argv[1], RTLD_NOW | RTLD_LOCAL) : NULL;
    if (module == NULL) {
        fprintf(stderr, "cannot load the module: %s\n", dlerror());
        return 1;
    }
    int (*greet)(bool awaits_sleep) = NULL;
    *(void **)&greet = dlsym(module, "greet");
    return greet(true);
}
