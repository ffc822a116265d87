/*
 * Usage: load together|reopen|abandon|broken|lock MODULE...
 *
 * A program without OpenMP that opens copies of module.c with RTLD_LOCAL.
 */
#include "common.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_MODULES = 4,
    REOPENINGS = 10
};

static void *modules[MAX_MODULES];

static void *open_module(const char *path)
{
    void *module = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    require(module != NULL, dlerror());
    return module;
}

static int call(void *module, const char *name)
{
    int (*function)(void) = NULL;
    void *address = dlsym(module, name);
    require(address != NULL, name);
    memcpy(&function, &address, sizeof function);
    return function();
}

static void *run_module(void *index)
{
    require(call(modules[*(int *)index], "module_run") == 1234, "the module's result");
    return NULL;
}

/* Each copy is opened while the workers of the earlier ones wait. Then all run at once. */
static void run_together(int count, char **paths)
{
    for (int index = 0; index < count; index++) {
        modules[index] = open_module(paths[index]);
        run_module(&index);
    }
    run_on_threads(count, run_module);
}

/* Adds up the executable and the shared mappings. Others come and go with malloc() and threads. */
static unsigned long count_mapped_bytes(void)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    require(maps != NULL, "reading the mappings");
    unsigned long bytes = 0;
    for (char line[4400]; fgets(line, sizeof line, maps) != NULL;) {
        char *rest = NULL;
        unsigned long start = strtoul(line, &rest, 16);
        unsigned long end = strtoul(rest + 1, &rest, 16);
        bytes += rest[3] == 'x' || rest[4] == 's' ? end - start : 0;
    }
    (void)fclose(maps);
    return bytes;
}

/* The first module stays open, and must keep working while the second comes and goes. */
static void reopen(char **paths)
{
    unsigned long first_bytes = 0;
    modules[0] = open_module(paths[0]);
    for (int round = 0; round < REOPENINGS; round++) {
        modules[1] = open_module(paths[1]);
        run_module(&(int){1});
        run_module(&(int){0});
        require(call(modules[1], "module_stop") == 0 && dlclose(modules[1]) == 0, "closing");
        unsigned long bytes = count_mapped_bytes();
        first_bytes = round == 0 ? bytes : first_bytes;
        require(bytes == first_bytes, "mappings leak");
    }
}

/* Closes each module while its workers sleep, which they then do for ever. */
static void abandon(int count, char **paths)
{
    for (int index = 0; index < count; index++) {
        modules[index] = open_module(paths[index]);
        run_module(&index);
        await_sleeping_threads();
        require(dlclose(modules[index]) == 0, "closing");
    }
}

/* The second of the three modules must lack a library that it needs. */
static void open_broken(char **paths)
{
    modules[0] = open_module(paths[0]);
    require(dlopen(paths[1], RTLD_NOW) == NULL, "opening the broken module");
    modules[1] = open_module(paths[2]);
    run_on_threads(2, run_module);
}

/* libgomp's omp_lock_t is four bytes, and 0 when it is free. */
static uint32_t shared_lock;

static void call_on_lock(void *module, const char *name)
{
    void (*function)(uint32_t *) = NULL;
    void *address = dlsym(module, name);
    require(address != NULL, name);
    memcpy(&function, &address, sizeof function);
    function(&shared_lock);
}

static void *wait_for_lock(void *module)
{
    call_on_lock(module, "module_set_lock");
    call_on_lock(module, "module_unset_lock");
    return NULL;
}

/*
 * Each module releases a lock for which a thread sleeps in the other. The second is opened after
 * the program has chosen a wait policy, as a Python program may between two imports.
 */
static void share_lock(char **paths)
{
    modules[0] = open_module(paths[0]);
    require(setenv("OMP_WAIT_POLICY", "passive", 1) == 0, "setenv");
    modules[1] = open_module(paths[1]);
    for (int holder = 0; holder < 2; holder++) {
        pthread_t waiter;
        call_on_lock(modules[holder], "module_set_lock");
        require(pthread_create(&waiter, NULL, wait_for_lock, modules[1 - holder]) == 0, "a thread");
        await_sleeping_threads();
        call_on_lock(modules[holder], "module_unset_lock");
        pthread_join(waiter, NULL);
    }
}

int main(int argc, char **argv)
{
    require(argc > 2 && argc - 2 <= MAX_MODULES, "usage");
    if (strcmp(argv[1], "together") == 0) {
        run_together(argc - 2, argv + 2);
    } else if (strcmp(argv[1], "reopen") == 0) {
        reopen(argv + 2);
    } else if (strcmp(argv[1], "broken") == 0) {
        open_broken(argv + 2);
    } else if (strcmp(argv[1], "lock") == 0) {
        share_lock(argv + 2);
    } else {
        abandon(argc - 2, argv + 2);
    }
    puts("done");
    return 0;
}
