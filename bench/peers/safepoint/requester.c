/*
 * lull's own stops, with a requester that only spins or only sleeps. Setting LULL_WAIT would fix
 * the stopped threads' policy too, which makes a far weaker baseline. So this program links the
 * static library and wraps the function that returns that setting, to give each thread its own
 * mode.
 */
#include "harness/participant/participant.h"
#include "subjects/subjects.h"
#include "wait/policy.h"

static _Thread_local enum lull_wait_mode mode = LULL_WAIT_AUTO;

enum lull_wait_mode __wrap_lull_wait_get_mode(void);

enum lull_wait_mode __wrap_lull_wait_get_mode(void)
{
    return mode;
}

int main(int argc, char **argv)
{
    participant_init(argc, argv);
    bool spins = participant_option_is("requester", "spin");
    mode = spins ? LULL_WAIT_SPIN : LULL_WAIT_SLEEP;
    serve_world_stops();
    return 0;
}
