/* Builds a subject's command line and environment, and starts its processes. */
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
    MAX_ARGUMENTS = 64
};

static char own_path[PATH_MAX];
static char tool_path[PATH_MAX];
static char peers_folder[PATH_MAX];

bool launch_init(const char *folder)
{
    if (readlink("/proc/self/exe", own_path, sizeof own_path - 1) <= 0)
        err(EXIT_FAILURE, "cannot read /proc/self/exe");
    if (!cli_find_file("lull", LULL_BENCH_TO_BIN, "../../bin", tool_path))
        return false;
    if (folder != NULL)
        bench_append(peers_folder, sizeof peers_folder, "%s", folder);
    else
        bench_append(peers_folder, sizeof peers_folder, "%.*s/../peers",
                     (int)(strrchr(tool_path, '/') - tool_path), tool_path);
    return true;
}

static char *peer_path(char path[PATH_MAX], const char *program)
{
    path[0] = '\0';
    bench_append(path, PATH_MAX, "%s/%s", peers_folder, program);
    return path;
}

static char *mpirun_path(char path[PATH_MAX], const struct subject *subject)
{
    if (subject->mpirun != NULL)
        return peer_path(path, subject->mpirun);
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

int launch_termination_signal(const struct subject *subject)
{
    /* mpirun must get the chance to remove its temporary files. */
    return subject->launch == LAUNCH_MPIRUN ? SIGTERM : SIGKILL;
}

static bool starts_each_participant(const struct subject *subject)
{
    return subject->launch == LAUNCH_RANKS || subject->launch == LAUNCH_COPIES;
}

struct launch_request {
    const struct subject *subject;
    const char *control;
    unsigned participants;
    unsigned rank;
    int shared;
};

/*
 * Makes a process that the ranks start with MPI_Comm_spawn run as they do: under `lull exec` if
 * they are, and bound to the CPU after the last rank's if they are bound. The `spawn` pattern puts
 * these shell words before its command.
 */
static void set_spawn_wrapper(const struct launch_request *request)
{
    char wrapper[3 * PATH_MAX] = "";
    if (request->subject->binding == BIND_RANKS)
        bench_append(wrapper, sizeof wrapper, "'%s' --bind %u ", own_path, request->participants);
    if (request->subject->exec != NULL)
        bench_append(wrapper, sizeof wrapper, "'%s' exec --require %s", tool_path,
                     request->subject->exec);
    setenv("PATTERN_WRAPPER", wrapper, 1);
}

static void set_environment(const struct launch_request *request)
{
    static char text[2 * PROTOCOL_LINE_BYTES];
    if (request->subject->environment != NULL)
        bench_append(text, sizeof text, "%s", request->subject->environment);
    if (request->subject->launch == LAUNCH_RANKS)
        bench_append(text, sizeof text, " LULL_JOB=%s LULL_RANK=%u LULL_SIZE=%u", request->control,
                     request->rank, request->participants);
    if (request->subject->team != 0)
        bench_append(text, sizeof text, " OMP_NUM_THREADS=%u", request->subject->team);
    for (char *word = strtok(text, " "); word != NULL; word = strtok(NULL, " "))
        putenv(word);
    if (request->subject->launch == LAUNCH_MPIRUN)
        set_spawn_wrapper(request);
}

/* Splits `text` in place at its spaces, appends the words to `argv`, and returns the new count. */
static size_t add_words(char **argv, size_t count, char *text)
{
    for (char *word = strtok(text, " "); word != NULL; word = strtok(NULL, " ")) {
        if (count >= MAX_ARGUMENTS - 2)
            errx(EXIT_FAILURE, "a subject has over %d arguments", MAX_ARGUMENTS);
        argv[count++] = word;
    }
    return count;
}

static size_t add_program(char **argv, size_t count, const struct launch_request *request)
{
    const struct subject *subject = request->subject;
    static char program[PATH_MAX];
    static char words[PROTOCOL_LINE_BYTES];
    argv[count++] = subject->program != NULL ? peer_path(program, subject->program) : own_path;
    bench_append(words, sizeof words, "%s control=%s parties=%u shared=%d %s",
                 subject->program != NULL ? "" : "--subject", request->control,
                 request->participants, request->shared,
                 subject->arguments != NULL ? subject->arguments : "");
    if (starts_each_participant(subject))
        bench_append(words, sizeof words, " rank=%u", request->rank);
    if (subject->team != 0)
        bench_append(words, sizeof words, " team=%u", subject->team);
    return add_words(argv, count, words);
}

/*
 * Runs in the child. The command is [mpirun ...] [lull-bench --bind 0] [lull exec ...] PROGRAM,
 * except that with `inner_ranks` the program comes first and receives the rest as arguments.
 */
static _Noreturn void execute(const struct launch_request *request)
{
    const struct subject *subject = request->subject;
    char *argv[MAX_ARGUMENTS] = {0};
    size_t count = 0;
    char separator[] = "--";
    if (subject->inner_ranks != 0) {
        count = add_program(argv, count, request);
        argv[count++] = separator;
    }

    char mpirun[PATH_MAX];
    char mpirun_words[PROTOCOL_LINE_BYTES] = "";
    if (subject->launch == LAUNCH_MPIRUN) {
        argv[count++] = mpirun_path(mpirun, subject);
        bench_append(mpirun_words, sizeof mpirun_words, "%s -n %u",
                     subject->is_mpich ? "-launcher fork -iface lo"
                                       : "--allow-run-as-root --oversubscribe --bind-to none",
                     subject->inner_ranks != 0 ? subject->inner_ranks : request->participants);
        count = add_words(argv, count, mpirun_words);
    }
    char bind_words[] = "--bind 0";
    if (subject->binding == BIND_RANKS) {
        argv[count++] = own_path;
        count = add_words(argv, count, bind_words);
    }
    char exec_words[PROTOCOL_LINE_BYTES] = "";
    if (subject->exec != NULL) {
        argv[count++] = tool_path;
        bench_append(exec_words, sizeof exec_words, "exec --require %s", subject->exec);
        count = add_words(argv, count, exec_words);
    }

    if (subject->inner_ranks == 0)
        add_program(argv, count, request);

    set_environment(request);
    execv(argv[0], argv);
    warn("cannot run %s", argv[0]);
    _exit(EXIT_FAILURE);
}

void launch_exec_bound(const char *first, char **program)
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

/*
 * Moves the calling process out of the harness's process group, so that the terminal's signals and
 * input reach only the harness. Its output goes to standard error, away from the tables.
 */
static void detach(void)
{
    int null = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (setpgid(0, 0) != 0 || dup2(null, STDIN_FILENO) < 0 ||
        dup2(STDERR_FILENO, STDOUT_FILENO) < 0)
        err(EXIT_FAILURE, "cannot set up a subject's process");
}

unsigned launch_subject(const struct subject *subject, const struct regime *regime,
                        unsigned participants, const char *control, pid_t *children)
{
    struct launch_request request = {subject, control, participants,
                                     .shared = memfd_create("lull-bench", 0)};
    if (request.shared < 0 ||
        ftruncate(request.shared, (off_t)participants * BENCH_SHARED_BYTES) != 0)
        err(EXIT_FAILURE, "cannot make shared memory");
    unsigned count = starts_each_participant(subject) ? participants : 1;
    for (; request.rank < count; request.rank++) {
        children[request.rank] = bench_fork(launch_termination_signal(subject));
        if (children[request.rank] == 0) {
            detach();
            regime_confine(regime);
            execute(&request);
        }
    }
    close(request.shared);
    return count;
}
