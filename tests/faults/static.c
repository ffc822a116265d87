/*
 * Uses every part in a statically linked program. tests/install builds one too, but does little in
 * it.
 */
#include "faults/lifecycles.h"

#include <sys/auxv.h>

int main(void)
{
    use_everything();
    return getauxval(AT_BASE) == 0 ? 0 : 1;
}
