/*
 * Subjects that run with tracing on. The trace file is unlinked as soon as it is open, so that a
 * subject that is killed leaves nothing behind.
 */
#include "harness/participant/participant.h"
#include "subjects/check.h"
#include "subjects/subjects.h"

#include <lull/wait.h>

#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status;
    (void)type;
    (void)place;
    return remove(path);
}

static void start_tracing(void)
{
    char folder[PATH_MAX];
    bench_make_temp_folder(folder, sizeof folder);
    setenv("LULL_TRACE", folder, 1);
    /* Initialising the first lull object makes the library open its trace file. */
    lull_event event;
    int result = lull_event_init(&event, 0);
    nftw(folder, remove_entry, 2, FTW_DEPTH | FTW_PHYS);
    must_succeed(result);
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
