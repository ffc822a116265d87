/*
 * Only direct children are ever signalled. A child's pid cannot be reused until its parent has
 * reaped it, so a signal never hits an unrelated process. Deeper descendants are reached
 * later: when a child dies, its own children become the subreaper's.
 */
#include "run/children.h"

#include <dirent.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>

static bool can_wait_for(idtype_t kind, id_t id)
{
    siginfo_t unused;
    return waitid(kind, id, &unused, WEXITED | WNOHANG | WNOWAIT) == 0;
}

bool children_exist(void)
{
    return can_wait_for(P_ALL, 0);
}

/* /proc/PID/task/TID/children needs a kernel option, so this tests every process with waitid(). */
struct children children_list(void)
{
    struct children children = {0};
    DIR *processes = children_exist() ? opendir("/proc") : NULL;
    if (processes == NULL)
        return children;
    for (const struct dirent *entry; (entry = readdir(processes)) != NULL;) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid <= 0 || !can_wait_for(P_PID, (id_t)pid))
            continue;
        pid_t *pids = reallocarray(children.pids, children.count + 1, sizeof *pids);
        if (pids == NULL)
            break;
        children.pids = pids;
        children.pids[children.count++] = pid;
    }
    closedir(processes);
    return children;
}

static bool contains(pid_t pid, const struct children *children)
{
    for (size_t i = 0; children != NULL && i < children->count; i++) {
        if (children->pids[i] == pid)
            return true;
    }
    return false;
}

pid_t children_signal(int signal, const struct children *spared)
{
    struct children children = children_list();
    pid_t signalled = 0;
    for (size_t i = 0; i < children.count; i++) {
        if (!contains(children.pids[i], spared) && kill(children.pids[i], signal) == 0)
            signalled = children.pids[i];
    }
    free(children.pids);
    return signalled;
}

void children_kill_all(const struct children *spared)
{
    for (pid_t killed; (killed = children_signal(SIGKILL, spared)) != 0;) {
        waitpid(killed, NULL, 0);
        while (waitpid(-1, NULL, WNOHANG) > 0) {
        }
    }
}
