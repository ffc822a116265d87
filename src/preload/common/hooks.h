/*
 * Redirects calls from a library's functions to lull's, by writing to the dynamic linker's tables.
 * No code is patched.
 */
#ifndef LULL_PRELOAD_HOOKS_H
#define LULL_PRELOAD_HOOKS_H

#include "preload/common/object.h"

/*
 * Redirects the calls that `object` makes to the imported function `name`, by rewriting its global
 * offset table (GOT). Other callers are not affected. Returns false if the object does not import
 * the function or its GOT cannot be written.
 */
bool lull_hook_import(const struct lull_object *object, const char *name, lull_function hook);

struct lull_hook {
    const char *name;
    lull_function replacement;
    lull_function *original; /* receives the library's own function, or NULL if it has none */
};

/*
 * Replaces functions of `library` for all callers. It rewrites the library's symbol table, which
 * covers dlsym() and objects that are loaded later, and also the GOT entries that are bound
 * already. Returns false, and changes nothing, if the symbol table cannot be written.
 */
bool lull_hook_exports(const struct lull_object *library, const struct lull_hook *hooks,
                       size_t count);

#endif
