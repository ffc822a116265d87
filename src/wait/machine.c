#include "wait/machine.h"

#include "sys/cpu.h"
#include "sys/settings.h"
#include "wait/scribe.h"

enum {
    MODE_UNREAD = -1
};

static LULL_OWN_LINE atomic_int mode = MODE_UNREAD;
static atomic_bool settings_good;

static int read_mode(void)
{
    int value = (int)lull_setting_value(LULL_SETTING_WAIT);
    atomic_store_explicit(&mode, value, memory_order_relaxed);
    return value;
}

int lull_settings_load(void)
{
    int result = lull_settings_check();
    if (result == 0) {
        result = lull_scribe_start();
    }
    read_mode();
    atomic_store_explicit(&settings_good, result == 0, memory_order_relaxed);
    return result;
}

int lull_settings_load_once(void)
{
    return atomic_load_explicit(&settings_good, memory_order_relaxed) ? 0 : lull_settings_load();
}

void lull_settings_forget(void)
{
    atomic_store_explicit(&settings_good, false, memory_order_relaxed);
}

enum lull_wait_mode lull_machine_mode(void)
{
    int value = atomic_load_explicit(&mode, memory_order_relaxed);
    return (enum lull_wait_mode)(value != MODE_UNREAD ? value : read_mode());
}
