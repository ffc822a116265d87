#include "preload/common/launcher.h"

#include "preload/common/shared_memory.h"

#include <stdlib.h>
#include <sys/socket.h>

/* Returns the value of the first of these variables that is set, or NULL. */
static const char *first_set(const char *const *names)
{
    const char *text = NULL;
    for (; text == NULL && *names != NULL; names++) {
        text = getenv(*names);
    }
    return text;
}

static int number(const char *const *names, int fallback)
{
    const char *text = first_set(names);
    return text != NULL ? (int)strtol(text, NULL, 10) : fallback;
}

bool lull_launcher_job(uint64_t *job)
{
    const char *name = first_set((const char *[]){"PMIX_NAMESPACE", "PMI_PORT", NULL});
    if (name != NULL) {
        *job = lull_hash_text(name);
        return true;
    }
    /*
     * MPICH's launcher, Hydra, gives the job no name. But one proxy process creates the PMI sockets
     * of all ranks on a host, so its pid serves as one.
     */
    struct ucred peer;
    socklen_t length = sizeof peer;
    int pmi_socket = number((const char *[]){"PMI_FD", NULL}, -1);
    if (pmi_socket < 0 || getsockopt(pmi_socket, SOL_SOCKET, SO_PEERCRED, &peer, &length) != 0) {
        return false;
    }
    *job = (uint64_t)peer.pid;
    return true;
}

int lull_launcher_rank(void)
{
    return number((const char *[]){"PMIX_RANK", "PMI_RANK", "PMI_ID", NULL}, 0);
}

int lull_launcher_size(void)
{
    return number((const char *[]){"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_NTASKS", NULL}, 1);
}
