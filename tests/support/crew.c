/* Groups of threads, and what a test does to them from outside. */
#include "support/support.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct member {
    struct test_crew *crew;
    pthread_t thread;
    unsigned index;
    atomic_uint id;
};

struct test_crew {
    void (*run)(void *arg, unsigned index);
    void *arg;
    unsigned count;
    struct member members[];
};

static void *run_member(void *arg)
{
    struct member *member = arg;
    atomic_store(&member->id, (unsigned)gettid());
    member->crew->run(member->crew->arg, member->index);
    return NULL;
}

struct test_crew *test_crew_start(unsigned count, void (*run)(void *arg, unsigned index), void *arg)
{
    struct test_crew *crew = test_allocate(sizeof *crew + count * sizeof(struct member));
    crew->run = run;
    crew->arg = arg;
    crew->count = count;
    for (unsigned index = 0; index < count; index++) {
        struct member *member = &crew->members[index];
        member->crew = crew;
        member->index = index;
        member->thread = test_thread_start(run_member, member);
    }
    return crew;
}

void test_crew_join(struct test_crew *crew)
{
    for (unsigned index = 0; index < crew->count; index++) {
        test_thread_join(crew->members[index].thread);
    }
    free(crew);
}

void test_crew_run(unsigned count, void (*run)(void *arg, unsigned index), void *arg)
{
    test_crew_join(test_crew_start(count, run, arg));
}

static bool is_asleep(unsigned id)
{
    char text[256];
    (void)snprintf(text, sizeof text, "/proc/self/task/%u/stat", id);
    FILE *file = fopen(text, "re");
    if (file == NULL) {
        return true;
    }
    bool asleep = fgets(text, sizeof text, file) == NULL || strstr(text, ") S ") != NULL;
    (void)fclose(file);
    return asleep;
}

void test_crew_await_sleep(struct test_crew *crew)
{
    enum {
        LOOKS_IN_A_ROW = 3
    };
    unsigned looks = 0;
    while (looks < LOOKS_IN_A_ROW) {
        looks++;
        for (unsigned index = 0; index < crew->count; index++) {
            test_await(&crew->members[index].id, 1);
            if (!is_asleep(atomic_load(&crew->members[index].id))) {
                looks = 0;
            }
        }
        test_sleep(300 * TEST_US);
    }
}

void test_crew_signal(struct test_crew *crew)
{
    for (unsigned index = 0; index < crew->count; index++) {
        (void)pthread_kill(crew->members[index].thread, SIGUSR1);
    }
}

static void do_nothing(int signal)
{
    (void)signal;
}

void test_on_signal(void (*handler)(int signal))
{
    struct sigaction action = {.sa_handler = handler != NULL ? handler : do_nothing};
    CHECK(sigaction(SIGUSR1, &action, NULL) == 0);
}
