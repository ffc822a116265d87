/* A program with no dynamic linker, which tests/install builds too but only to say hello. */
#include "faults/uses.h"

#include <sys/auxv.h>

int main(void)
{
    use_everything();
    return getauxval(AT_BASE) == 0 ? 0 : 1;
}
