/* Teams of threads: starting them, signalling them, and waiting until they sleep. */
#include "support/support.h"

#include "sys/thread.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct member {
    struct test_team *team;
    pthread_t thread;
    unsigned index;
    atomic_uint id;
};

struct test_team {
    void (*run)(void *arg, unsigned index);
    void *arg;
    unsigned count;
    struct member members[];
};

static void *run_member(void *arg)
{
    struct member *member = arg;
    atomic_store(&member->id, (unsigned)lull_thread_id());
    member->team->run(member->team->arg, member->index);
    return NULL;
}

struct test_team *test_team_start(unsigned count, void (*run)(void *arg, unsigned index), void *arg)
{
    struct test_team *team = test_allocate(sizeof *team + count * sizeof(struct member));
    team->run = run;
    team->arg = arg;
    team->count = count;
    for (unsigned index = 0; index < count; index++) {
        struct member *member = &team->members[index];
        member->team = team;
        member->index = index;
        member->thread = test_thread_start(run_member, member);
    }
    return team;
}

void test_team_join(struct test_team *team)
{
    for (unsigned index = 0; index < team->count; index++) {
        test_thread_join(team->members[index].thread);
    }
    free(team);
}

void test_team_run(unsigned count, void (*run)(void *arg, unsigned index), void *arg)
{
    test_team_join(test_team_start(count, run, arg));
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

void test_team_await_sleep(struct test_team *team)
{
    enum {
        CONSECUTIVE_CHECKS = 3
    };
    unsigned checks = 0;
    while (checks < CONSECUTIVE_CHECKS) {
        checks++;
        for (unsigned index = 0; index < team->count; index++) {
            test_await(&team->members[index].id, 1);
            if (!is_asleep(atomic_load(&team->members[index].id))) {
                checks = 0;
            }
        }
        test_sleep(300 * TEST_US);
    }
}

void test_team_signal(struct test_team *team)
{
    for (unsigned index = 0; index < team->count; index++) {
        (void)pthread_kill(team->members[index].thread, SIGUSR1);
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
