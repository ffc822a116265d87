/*
 * Loads a plug-in that uses every part, and unloads it while a thread that has used lull is still
 * alive. Then that thread exits, the process forks, and the safepoints' signal arrives. None of
 * these may call into unloaded code. This program does not link lull. Its argument is the plug-in's
 * path.
 */
#include "adapters/loopback/must.h"

#include <dirent.h>
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    LOADS = 20
};

static int count_descriptors(void)
{
    DIR *folder = opendir("/proc/self/fd");
    MUST(folder != NULL);
    int count = 0;
    while (readdir(folder) != NULL) {
        count++;
    }
    MUST_EQUAL(closedir(folder), 0);
    return count;
}

static void *load_use_and_unload(void *path)
{
    void *plugin = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (plugin == NULL) {
        (void)fprintf(stderr, "%s\n", dlerror());
        abort();
    }
    void (*use)(void) = NULL;
    *(void **)&use = dlsym(plugin, "use_everything");
    use();
    MUST_EQUAL(dlclose(plugin), 0);
    return NULL;
}

static void fork_a_child(void)
{
    pid_t child = fork();
    if (child == 0) {
        _exit(0);
    }
    int status = 1;
    MUST(waitpid(child, &status, 0) == child && status == 0);
}

int main(int argc, char **argv)
{
    MUST_EQUAL(argc, 2);
    int descriptors = count_descriptors();
    for (int load = 0; load < LOADS; load++) {
        pthread_t thread;
        MUST_EQUAL(pthread_create(&thread, NULL, load_use_and_unload, argv[1]), 0);
        MUST_EQUAL(pthread_join(thread, NULL), 0);
        fork_a_child();
        MUST_EQUAL(raise(SIGURG), 0);
    }
    MUST_EQUAL(count_descriptors(), descriptors);
    return 0;
}
