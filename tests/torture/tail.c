#include "torture/tail.h"

#include "support/support.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    /* These hold the first event, which is rewritten in place. */
    KEPT_HEAD_BYTES = 64 << 10,
    /* To show what led to a failure. */
    KEPT_TAIL_BYTES = 8 << 20,
    PATH_BYTES = 256
};

void tail_open(struct tail *tail)
{
    *tail = (struct tail){.folder = "/tmp/lull-torture-XXXXXX"};
    /* A rank may change its user. */
    CHECK(mkdtemp(tail->folder) != NULL && chmod(tail->folder, 01733) == 0);
}

/* NULL until the trace has begun. */
static FILE *open_trace(const struct tail *tail, char path[PATH_BYTES])
{
    (void)snprintf(path, PATH_BYTES, "%s/*", tail->folder);
    glob_t found;
    if (glob(path, 0, NULL, &found) != 0) {
        return NULL;
    }
    CHECK(found.gl_pathc == 1 && snprintf(path, PATH_BYTES, "%s", found.gl_pathv[0]) < PATH_BYTES);
    globfree(&found);
    return fopen(path, "r+e");
}

/* While the trace goes on, the next write changes what follows its last comma. */
static void count_lines(struct tail *tail, FILE *file, bool has_ended)
{
    CHECK(fseeko(file, tail->offset, SEEK_SET) == 0);
    char *line = NULL;
    size_t room = 0;
    for (ssize_t length = 0; (length = getline(&line, &room, file)) > 0; tail->offset += length) {
        bool is_settled = length >= 2 && (line[0] == '[' || strcmp(line + length - 2, ",\n") == 0);
        if (!is_settled && !has_ended) {
            break;
        }
        tail->tasks += strstr(line, "\"cat\":\"task\"") != NULL;
        tail->stops +=
            strstr(line, "\"cat\":\"stop\"") != NULL && strstr(line, "timed_out") == NULL;
    }
    free(line);
}

void tail_follow(struct tail *tail)
{
    char path[PATH_BYTES];
    FILE *file = open_trace(tail, path);
    if (file == NULL) {
        return;
    }
    count_lines(tail, file, false);
    off_t spent = tail->offset - KEPT_HEAD_BYTES - KEPT_TAIL_BYTES;
    CHECK(spent <= 0 ||
          fallocate(fileno(file), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, KEPT_HEAD_BYTES,
                    spent) == 0 ||
          errno == EOPNOTSUPP);
    CHECK(fclose(file) == 0);
}

bool tail_close(struct tail *tail, uint64_t tasks, uint64_t stops)
{
    char path[PATH_BYTES];
    FILE *file = open_trace(tail, path);
    char head[4096] = "";
    CHECK(file != NULL && fread(head, 1, sizeof head - 1, file) > 0);
    count_lines(tail, file, true);
    CHECK(fclose(file) == 0);
    static const char ending[] = "\"ended\":true,\"dropped\":";
    const char *state = strstr(head, ending);
    uint64_t dropped = state != NULL ? strtoull(state + strlen(ending), NULL, 10) : 0;
    if (state != NULL && tail->tasks <= tasks && tail->stops <= stops &&
        tail->tasks + tail->stops + dropped >= tasks + stops) {
        CHECK(unlink(path) == 0 && rmdir(tail->folder) == 0);
        return true;
    }
    (void)fprintf(stderr,
                  "The trace %s has %s, %" PRIu64 " of %" PRIu64 " tasks and %" PRIu64
                  " of %" PRIu64 " stops; %" PRIu64 " dropped.\n",
                  path, state != NULL ? "ended" : "not ended", tail->tasks, tasks, tail->stops,
                  stops, dropped);
    return false;
}
