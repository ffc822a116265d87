/* Subjects that write a trace. Its file loses its name at once, so nothing can be left behind. */
#include "harness/participant/participant.h"
#include "subjects/subjects.h"

#include <lull/wait.h>

#include <errno.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status;
    (void)type;
    (void)place;
    return remove(path);
}

static void start_tracing(void)
{
    const char *parent = getenv("TMPDIR");
    char folder[PATH_MAX] = "";
    words_append(folder, sizeof folder, "%s/lull-bench-XXXXXX",
                 parent != NULL && *parent != '\0' ? parent : "/tmp");
    if (mkdtemp(folder) == NULL) {
        party_die("cannot make %s: %s", folder, strerror(errno));
    }
    setenv("LULL_TRACE", folder, 1);
    lull_event event;
    int result = lull_event_init(&event, 0);
    nftw(folder, remove_entry, 2, FTW_DEPTH | FTW_PHYS);
    subjects_check(result);
}

void serve_traced_events(void)
{
    start_tracing();
    serve_events();
}

void serve_traced_job_messages(void)
{
    start_tracing();
    serve_job_messages();
}
