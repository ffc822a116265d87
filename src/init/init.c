/* Runs the start-up steps of the lower folders in order, so that none of them knows the others. */
#include "init/init.h"

#include "sys/cpu.h"
#include "sys/fork.h"
#include "sys/settings.h"
#include "trace/writer.h"
#include "wait/mode.h"

/*
 * lull_fork_count plus one if the last initialisation succeeded, and 0 otherwise. A forked child
 * has another count, so it initialises again and starts a trace of its own.
 */
static atomic_uint initialised_in;

/* `result` is that of checking the settings. */
static int start(int result)
{
    if (result == 0) {
        result = lull_trace_start();
    }
    lull_wait_reload_mode();
    LULL_SET(&initialised_in, result == 0 ? lull_fork_count + 1 : 0);
    return result;
}

int lull_init(void)
{
    return start(lull_settings_check());
}

int lull_init_waiting(void)
{
    if (LULL_GET(&initialised_in) == lull_fork_count + 1) {
        return 0;
    }
    int result = lull_setting_check(LULL_SETTING_WAIT);
    if (result == 0) {
        result = lull_setting_check(LULL_SETTING_TRACE);
    }
    if (result == 0 && lull_setting_text(LULL_SETTING_TRACE) != NULL) {
        result = lull_setting_check(LULL_SETTING_TRACE_BUFFER);
    }
    return start(result);
}
