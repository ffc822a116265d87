#include "harness/launch.h"

#include "cli.h"
#include "harness/host.h"

#include <err.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    MOST_ARGUMENTS = 64
};

static char self[PATH_MAX];
static char tool[PATH_MAX];
static char peers[PATH_MAX];

bool launch_init(const char *folder)
{
    if (readlink("/proc/self/exe", self, sizeof self - 1) <= 0)
        err(EXIT_FAILURE, "cannot read /proc/self/exe");
    if (!cli_find_file("lull", LULL_BENCH_TO_BIN, "../../bin", tool))
        return false;
    if (folder != NULL)
        words_append(peers, sizeof peers, "%s", folder);
    else
        words_append(peers, sizeof peers, "%.*s/../peers", (int)(strrchr(tool, '/') - tool), tool);
    return true;
}

static char *peer_path(char path[PATH_MAX], const char *program)
{
    path[0] = '\0';
    words_append(path, PATH_MAX, "%s/%s", peers, program);
    return path;
}

static char *mpirun_path(char path[PATH_MAX], const struct subject *subject)
{
    return peer_path(path, subject->is_mpich ? "mpirun.mpich" : "mpirun");
}

bool launch_is_installed(const struct subject *subject)
{
    char path[PATH_MAX];
    if (!LULL_JOB_HAS_OFI && subject->environment != NULL &&
        strstr(subject->environment, "LULL_TRANSPORT=ofi") != NULL)
        return false;
    if (subject->launch == LAUNCH_MPIRUN && access(mpirun_path(path, subject), X_OK) != 0)
        return false;
    return subject->program == NULL || access(peer_path(path, subject->program), X_OK) == 0;
}

int launch_ending_signal(const struct subject *subject)
{
    /* mpirun has files to remove. */
    return subject->launch == LAUNCH_MPIRUN ? SIGTERM : SIGKILL;
}

struct start {
    const struct subject *subject;
    const char *control;
    unsigned parties;
    unsigned rank;
    int shared;
};

/* A process that the ranks spawn starts as they did, on the CPU after the last rank's. */
static void set_spawn_wrapper(const struct start *start)
{
    char wrapper[3 * PATH_MAX] = "";
    if (start->subject->binding == BIND_RANKS)
        words_append(wrapper, sizeof wrapper, "'%s' --bind %u ", self, start->parties);
    if (start->subject->exec != NULL)
        words_append(wrapper, sizeof wrapper, "'%s' exec --require %s", tool, start->subject->exec);
    setenv("PATTERN_WRAPPER", wrapper, 1);
}

static void set_environment(const struct start *start)
{
    static char text[2 * WORDS_LINE_BYTES];
    if (start->subject->environment != NULL)
        words_append(text, sizeof text, "%s", start->subject->environment);
    if (start->subject->launch == LAUNCH_RANKS)
        words_append(text, sizeof text, " LULL_JOB=%s LULL_RANK=%u LULL_SIZE=%u", start->control,
                     start->rank, start->parties);
    for (char *word = strtok(text, " "); word != NULL; word = strtok(NULL, " "))
        putenv(word);
    if (start->subject->launch == LAUNCH_MPIRUN)
        set_spawn_wrapper(start);
}

static size_t add_words(char **argv, size_t count, char *text)
{
    for (char *word = strtok(text, " "); word != NULL; word = strtok(NULL, " ")) {
        if (count >= MOST_ARGUMENTS - 2)
            errx(EXIT_FAILURE, "a subject has over %d arguments", MOST_ARGUMENTS);
        argv[count++] = word;
    }
    return count;
}

static size_t add_program(char **argv, size_t count, const struct start *start)
{
    const struct subject *subject = start->subject;
    static char program[PATH_MAX];
    static char words[WORDS_LINE_BYTES];
    argv[count++] = subject->program != NULL ? peer_path(program, subject->program) : self;
    words_append(words, sizeof words, "%s control=%s parties=%u shared=%d %s",
                 subject->program != NULL ? "" : "--subject", start->control, start->parties,
                 start->shared, subject->arguments != NULL ? subject->arguments : "");
    if (subject->launch == LAUNCH_RANKS)
        words_append(words, sizeof words, " rank=%u", start->rank);
    return add_words(argv, count, words);
}

static _Noreturn void execute(const struct start *start)
{
    const struct subject *subject = start->subject;
    char *argv[MOST_ARGUMENTS] = {0};
    size_t count = 0;
    char separator[] = "--";
    if (subject->inner_ranks != 0) {
        count = add_program(argv, count, start);
        argv[count++] = separator;
    }

    char mpirun[PATH_MAX];
    char mpirun_words[WORDS_LINE_BYTES] = "";
    if (subject->launch == LAUNCH_MPIRUN) {
        argv[count++] = mpirun_path(mpirun, subject);
        words_append(mpirun_words, sizeof mpirun_words, "%s -n %u",
                     subject->is_mpich ? "-launcher fork -iface lo"
                                       : "--allow-run-as-root --oversubscribe --bind-to none",
                     subject->inner_ranks != 0 ? subject->inner_ranks : start->parties);
        count = add_words(argv, count, mpirun_words);
    }
    char bind_words[] = "--bind 0";
    if (subject->binding == BIND_RANKS) {
        argv[count++] = self;
        count = add_words(argv, count, bind_words);
    }
    char exec_words[WORDS_LINE_BYTES] = "";
    if (subject->exec != NULL) {
        argv[count++] = tool;
        words_append(exec_words, sizeof exec_words, "exec --require %s", subject->exec);
        count = add_words(argv, count, exec_words);
    }

    if (subject->inner_ranks == 0)
        add_program(argv, count, start);

    set_environment(start);
    execv(argv[0], argv);
    warn("cannot run %s", argv[0]);
    _exit(EXIT_FAILURE);
}

void launch_bound(const char *first, char **program)
{
    const char *rank = getenv("OMPI_COMM_WORLD_RANK");
    if (rank == NULL)
        rank = getenv("PMI_RANK");
    if (rank == NULL)
        errx(EXIT_FAILURE, "--bind is for the ranks that `lull bench` starts");
    host_init();
    host_bind(0, (unsigned)(strtoul(first, NULL, 10) + strtoul(rank, NULL, 10)), 1);
    execv(program[0], program);
    err(EXIT_FAILURE, "cannot run %s", program[0]);
}

/* Keeps the terminal's signals and input, and the table, for the harness. */
static void detach(void)
{
    int null = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (setpgid(0, 0) != 0 || dup2(null, STDIN_FILENO) < 0 ||
        dup2(STDERR_FILENO, STDOUT_FILENO) < 0)
        err(EXIT_FAILURE, "cannot set up a subject's process");
}

unsigned launch_subject(const struct subject *subject, const struct regime *regime,
                        unsigned parties, const char *control, pid_t *children)
{
    struct start start = {subject, control, parties, .shared = memfd_create("lull-bench", 0)};
    if (start.shared < 0 || ftruncate(start.shared, (off_t)parties * BENCH_SHARED_BYTES) != 0)
        err(EXIT_FAILURE, "cannot make shared memory");
    unsigned count = subject->launch == LAUNCH_RANKS ? parties : 1;
    for (; start.rank < count; start.rank++) {
        children[start.rank] = host_fork(launch_ending_signal(subject));
        if (children[start.rank] == 0) {
            detach();
            regime_confine(regime);
            execute(&start);
        }
    }
    close(start.shared);
    return count;
}
