/*
 * lull's own stops, with a requester that only spins or only sleeps. LULL_WAIT would fix the
 * stopped threads' policy too, and make a far weaker baseline. So this links the static library,
 * and the linker sends its question for that setting here, where each thread has its own answer.
 */
#include "harness/participant/participant.h"
#include "subjects/subjects.h"
#include "wait/policy.h"

#include <lull/base.h>

static _Thread_local enum lull_wait_mode mode = LULL_WAIT_AUTO;

enum lull_wait_mode __wrap_lull_wait_get_mode(void);

enum lull_wait_mode __wrap_lull_wait_get_mode(void)
{
    return mode;
}

void subjects_check(int result)
{
    if (result < 0)
        party_die("%s", lull_last_error());
}

int main(int argc, char **argv)
{
    party_init(argc, argv);
    bool spins = party_option_is("requester", "spin");
    mode = spins ? LULL_WAIT_SPIN : LULL_WAIT_SLEEP;
    serve_world_stops();
    return 0;
}
