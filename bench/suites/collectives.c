/* The `collectives` suite: a job's collectives on one host, against Open MPI's. */
#include "suites/peers.h"
#include "suites/suites.h"

#define MAX_TIMES_OPEN_MPI 0.9
#define MAX_TIMES_OPEN_MPI_WITH_BLOCKS 1.0

enum {
    /*
     * Each round of the barrier's case also has one allreduce, which is how the ranks end a trial.
     */
    BARRIERS_PER_ROUND = 15,
    /* Below its eager limit, Open MPI copies twice in any case. */
    MIN_SINGLE_COPY_BYTES = 4096
};

static void add_open_mpi(struct bench_case *spec, bool yields, bool copies_twice)
{
    static const char *const NAMES[2][2] = {{"Open MPI, spinning", "Open MPI, spinning, 2 copies"},
                                            {"Open MPI, yielding", "Open MPI, yielding, 2 copies"}};
    /* Ranks that spin on a shared CPU need a time slice each for every call. */
    if (!yields && spec->regime->placement != CPU_EACH)
        return;
    struct subject subject = copies_twice ? peer_open_mpi_copying(yields) : peer_open_mpi(yields);
    subject.name = NAMES[yields][copies_twice];
    subject.program = "mpi-openmpi";
    subject.arguments = "kind=collectives";
    case_add_subject(spec, subject);
}

static struct bench_case make_case(const struct regime *regime, double target)
{
    struct bench_case spec = {
        .regime = regime,
        .participants = regime_group_size(regime),
        .keeps_subjects = true,
        .subjects = {{"lull", "lull", .launch = LAUNCH_RANKS, .arguments = "kind=job-collectives"}},
        .figures = {{"against Open MPI's best", "time", "lull", "peer", .target = target}}};
    add_open_mpi(&spec, false, false);
    add_open_mpi(&spec, true, false);
    return spec;
}

static void run(const char *call, const struct regime *regime, unsigned barriers)
{
    struct bench_case spec = make_case(regime, MAX_TIMES_OPEN_MPI);
    case_set_name(&spec, "collectives/%s/%s", regime->name, call);
    bench_append(spec.load, sizeof spec.load, "barriers=%u", barriers);
    if (regime->is_idle)
        case_add_figure(&spec, (struct figure){"CPU use", "cpu", .subject = "lull"});
    run_case(&spec);
}

static void run_blocks(const struct regime *regime, bool gathers, const char *label, size_t size)
{
    struct bench_case spec = make_case(regime, MAX_TIMES_OPEN_MPI_WITH_BLOCKS);
    case_set_name(&spec, "collectives/%s/%s/%s", regime->name, gathers ? "allgather" : "alltoall",
                  label);
    bench_append(spec.load, sizeof spec.load, "size=%zu gathers=%d", size, gathers);
    if (size >= MIN_SINGLE_COPY_BYTES) {
        add_open_mpi(&spec, false, true);
        add_open_mpi(&spec, true, true);
    }
    run_case(&spec);
}

void suite_collectives(void)
{
    static const struct {
        const char *label;
        size_t size;
    } SIZES[] = {
        {"8B", 8}, {"256B", 256}, {"4KiB", 4 << 10}, {"64KiB", 64 << 10}, {"1MiB", 1 << 20}};
    for (size_t i = 0; i < BENCH_COUNT(REGIMES_STANDARD); i++) {
        const struct regime *regime = REGIMES_STANDARD[i];
        run("barrier", regime, BARRIERS_PER_ROUND);
        run("allreduce", regime, 0);
        for (size_t j = 0; !regime->is_idle && j < BENCH_COUNT(SIZES);
             j += run_is_quick() ? 4 : 1) {
            run_blocks(regime, true, SIZES[j].label, SIZES[j].size);
            run_blocks(regime, false, SIZES[j].label, SIZES[j].size);
        }
    }
}
