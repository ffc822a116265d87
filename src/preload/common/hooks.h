/* Putting lull's functions in the place of a library's, by writing to the dynamic linker's tables.
 */
#ifndef LULL_PRELOAD_HOOKS_H
#define LULL_PRELOAD_HOOKS_H

#include "preload/common/object.h"

/*
 * Redirects the calls that one object makes to `name` in another, through its global offset table.
 * Every other caller is left alone. Returns false if it makes none, or cannot be changed.
 */
bool lull_hook_import(const struct lull_object *object, const char *name, lull_function hook);

struct lull_hook {
    const char *name;
    lull_function replacement;
    lull_function *original; /* is set to the library's own function, or to NULL if it has none */
};

/*
 * Replaces functions of `library` for all callers. It changes the library's symbol table, which
 * covers dlsym() and objects that are loaded later, and the addresses that are bound already.
 * Returns false, and changes nothing, if the table may not be written.
 */
bool lull_hook_exports(const struct lull_object *library, const struct lull_hook *hooks,
                       size_t count);

#endif
