/* Caches LULL_WAIT, because every wait needs it and reading the environment is slow. */
#include "wait/mode.h"

#include "sys/cpu.h"
#include "sys/settings.h"

enum {
    MODE_UNREAD = -1
};

static LULL_OWN_LINE atomic_int mode = MODE_UNREAD;

enum lull_wait_mode lull_wait_reload_mode(void)
{
    int value = (int)lull_setting_value(LULL_SETTING_WAIT);
    LULL_SET(&mode, value);
    return (enum lull_wait_mode)value;
}

enum lull_wait_mode lull_wait_get_mode(void)
{
    int value = LULL_GET(&mode);
    return value != MODE_UNREAD ? (enum lull_wait_mode)value : lull_wait_reload_mode();
}
