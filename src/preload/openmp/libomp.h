/* Takes over the waiting of LLVM's libomp. */
#ifndef LULL_PRELOAD_LIBOMP_H
#define LULL_PRELOAD_LIBOMP_H

#include "preload/common/object.h"

/* Hooks the object if it is that library, under any name. Call it before its constructors run. */
void lull_libomp_inspect(const struct lull_object *object);

#endif
