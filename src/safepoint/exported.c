/* The exported copy of the inline lull_safepoint(), for languages that cannot use a C header. */
#define lull_safepoint lull_safepoint_inline
#include <lull/safepoint.h>
#undef lull_safepoint

LULL_API void lull_safepoint(lull_mutator *self);

void lull_safepoint(lull_mutator *self)
{
    lull_safepoint_inline(self);
}
