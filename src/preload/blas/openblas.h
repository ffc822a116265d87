/* Takes over the waiting of OpenBLAS with its own threads. */
#ifndef LULL_PRELOAD_OPENBLAS_H
#define LULL_PRELOAD_OPENBLAS_H

#include "preload/common/object.h"

/* Hooks the object if it is that library, under any name. Call it before its constructors run. */
void lull_openblas_inspect(const struct lull_object *object);

#endif
