#include "preload/mpi/hook_switch.h"

_Atomic(void (*)(bool is_on)) lull_mpi_hook_switch;
atomic_bool lull_mpi_hooks_are_off;

void lull_mpi_switch_hooks(bool is_on)
{
    void (*change)(bool is_on) = LULL_GET(&lull_mpi_hook_switch);
    if (change != NULL) {
        change(is_on);
        LULL_SET(&lull_mpi_hooks_are_off, !is_on);
    }
}
