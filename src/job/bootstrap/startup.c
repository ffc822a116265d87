/* Chooses how to start up, from the caller's options and from the variables that launchers set. */
#include "job/bootstrap/startup.h"

#include "job/bootstrap/allgather.h"
#include "job/bootstrap/one_host.h"
#include "job/bootstrap/pmi.h"
#include "job/bootstrap/pmix.h"
#include "sys/settings.h"

#include <stdlib.h>

#define OR_JOB_OF_ONE "; LULL_SIZE=1 asks for a job of one"
#define PASS_ALLGATHER "pass `allgather` in lull_job_options"

/*
 * How launchers say that they have started several tasks. One launcher may run inside another, so
 * the inner ones come first, and the first count that is set decides.
 */
static const struct {
    const char *variable;
    bool is_count; /* otherwise it is the task's number, and 0 proves nothing */
} signs[] = {
    {"PMI_SIZE", true},
    {"PMI_ID", false},
    {"OMPI_COMM_WORLD_SIZE", true},
    {"FLUX_JOB_SIZE", true},
    {"PALS_RANKID", false},
    {"ALPS_APP_PE", false},
    /* Unlike SLURM_NTASKS, this is not set in a batch script itself, which runs only once. */
    {"SLURM_STEP_NUM_TASKS", true},
};

static const char *advise(void)
{
    if (secure_getenv("PMI_FD") != NULL) {
        return "its socket PMI_FD is not open here; keep it open in wrappers";
    }
    return secure_getenv("SLURM_STEP_NUM_TASKS") != NULL
               ? "it offers no PMI; pass --mpi=pmix or --mpi=pmi2 to srun"
               : "it offers neither PMIx nor PMI_FD; make it offer one";
}

/* Tasks that each ran as a job of one would give wrong answers, and report success. */
static int refuse_several_tasks(void)
{
    for (size_t index = 0; index < sizeof signs / sizeof *signs; index++) {
        const char *text = secure_getenv(signs[index].variable);
        if (text != NULL && strtol(text, NULL, 10) > signs[index].is_count) {
            return lull_set_error(
                -ENOTSUP,
                "a launcher has started several tasks (%s=%.10s), but %s, or " PASS_ALLGATHER
                    OR_JOB_OF_ONE,
                signs[index].variable, text, advise());
        }
        if (text != NULL && signs[index].is_count) {
            break;
        }
    }
    return 0;
}

int lull_startup_place(struct lull_placement *placement, const lull_job_options *options,
                       uint64_t deadline)
{
    if (options->allgather != NULL) {
        return lull_allgather_place_with(placement, options, deadline);
    }
    /* `lull run` comes before the other launchers, because one of them may have started it. */
    if (lull_setting_text(LULL_SETTING_SIZE) != NULL) {
        return lull_one_host_place(placement);
    }
    /* PMIx's variables may be left from an outer launcher, whereas an open socket is this task's.
     */
    const char *pmi_size = secure_getenv("PMI_SIZE");
    bool has_pmi = lull_pmi_is_offered() && pmi_size != NULL && strtol(pmi_size, NULL, 10) > 1;
    if (has_pmi && !lull_pmi_has_other_client()) {
        return lull_pmi_place(placement, deadline);
    }
    if (secure_getenv("PMIX_NAMESPACE") != NULL) {
        return lull_pmix_place(placement);
    }
    if (has_pmi) {
        return lull_fail(
            -EBUSY,
            "this program's MPI library needs the launcher's PMI connection; " PASS_ALLGATHER
            ", as a call of MPI_Allgather" OR_JOB_OF_ONE);
    }
    int result = refuse_several_tasks();
    return result < 0 ? result : lull_one_host_place(placement);
}
