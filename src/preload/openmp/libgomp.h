/* Takes over the waiting of GCC's libgomp. */
#ifndef LULL_PRELOAD_LIBGOMP_H
#define LULL_PRELOAD_LIBGOMP_H

#include "preload/common/object.h"

/* Hooks the object if it is that library, under any name. Call it before its constructors run. */
void lull_libgomp_inspect(const struct lull_object *object);

#endif
