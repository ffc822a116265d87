#include "torture/trace_check.h"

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
    /*
     * The head is kept because it holds the first event, which the trace writer rewrites in place.
     */
    KEPT_HEAD_BYTES = 64 << 10,
    /* The tail is kept to show what led to a failure. */
    KEPT_TAIL_BYTES = 8 << 20,
    PATH_BYTES = 256
};

void trace_check_open(struct trace_check *check)
{
    *check = (struct trace_check){.folder = "/tmp/lull-torture-XXXXXX"};
    /* Anyone may write there, because a rank may switch to another user. */
    CHECK(mkdtemp(check->folder) != NULL && chmod(check->folder, 01733) == 0);
}

/* Returns NULL until the trace file exists. */
static FILE *open_trace(const struct trace_check *check, char path[PATH_BYTES])
{
    (void)snprintf(path, PATH_BYTES, "%s/*", check->folder);
    glob_t found;
    if (glob(path, 0, NULL, &found) != 0) {
        return NULL;
    }
    CHECK(found.gl_pathc == 1 && snprintf(path, PATH_BYTES, "%s", found.gl_pathv[0]) < PATH_BYTES);
    globfree(&found);
    return fopen(path, "r+e");
}

/* Until the trace has ended, the next write replaces whatever follows its last comma. */
static void count_lines(struct trace_check *check, FILE *file, bool has_ended)
{
    CHECK(fseeko(file, check->offset, SEEK_SET) == 0);
    char *line = NULL;
    size_t room = 0;
    for (ssize_t length = 0; (length = getline(&line, &room, file)) > 0; check->offset += length) {
        bool is_settled = length >= 2 && (line[0] == '[' || strcmp(line + length - 2, ",\n") == 0);
        if (!is_settled && !has_ended) {
            break;
        }
        check->tasks += strstr(line, "\"cat\":\"task\"") != NULL;
        check->stops +=
            strstr(line, "\"cat\":\"stop\"") != NULL && strstr(line, "timed_out") == NULL;
    }
    free(line);
}

void trace_check_poll(struct trace_check *check)
{
    char path[PATH_BYTES];
    FILE *file = open_trace(check, path);
    if (file == NULL) {
        return;
    }
    count_lines(check, file, false);
    off_t spent = check->offset - KEPT_HEAD_BYTES - KEPT_TAIL_BYTES;
    CHECK(spent <= 0 ||
          fallocate(fileno(file), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, KEPT_HEAD_BYTES,
                    spent) == 0 ||
          errno == EOPNOTSUPP);
    CHECK(fclose(file) == 0);
}

bool trace_check_close(struct trace_check *check, uint64_t tasks, uint64_t stops)
{
    char path[PATH_BYTES];
    FILE *file = open_trace(check, path);
    char head[4096] = "";
    CHECK(file != NULL && fread(head, 1, sizeof head - 1, file) > 0);
    count_lines(check, file, true);
    CHECK(fclose(file) == 0);
    static const char ending[] = "\"ended\":true,\"dropped\":";
    const char *state = strstr(head, ending);
    uint64_t dropped = state != NULL ? strtoull(state + strlen(ending), NULL, 10) : 0;
    if (state != NULL && check->tasks <= tasks && check->stops <= stops &&
        check->tasks + check->stops + dropped >= tasks + stops) {
        CHECK(unlink(path) == 0 && rmdir(check->folder) == 0);
        return true;
    }
    (void)fprintf(stderr,
                  "The trace %s has %s, %" PRIu64 " of %" PRIu64 " tasks and %" PRIu64
                  " of %" PRIu64 " stops; %" PRIu64 " dropped.\n",
                  path, state != NULL ? "ended" : "not ended", check->tasks, tasks, check->stops,
                  stops, dropped);
    return false;
}
