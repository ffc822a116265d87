#include "preload/common/hooks.h"

#include <string.h>
#include <sys/mman.h>

static bool make_writable(struct lull_pages pages)
{
    return pages.bytes != 0 &&
           ((pages.protection & PROT_WRITE) != 0 ||
            mprotect(pages.start, pages.bytes, pages.protection | PROT_WRITE) == 0);
}

static void restore_protection(struct lull_pages pages)
{
    if ((pages.protection & PROT_WRITE) == 0) {
        mprotect(pages.start, pages.bytes, pages.protection);
    }
}

static bool write_got_entry(const struct lull_object *object, lull_function *got_entry,
                            lull_function value)
{
    struct lull_pages pages = lull_object_pages(object, got_entry);
    if (!make_writable(pages)) {
        return false;
    }
    /*
     * The store is atomic because other threads may be calling through this entry. It releases so
     * that they also see what was stored for the hook beforehand, such as the original function.
     */
    __atomic_store_n(got_entry, value, __ATOMIC_RELEASE);
    restore_protection(pages);
    return true;
}

struct import {
    const struct lull_object *object;
    const char *name;
    lull_function hook;
    bool is_hooked;
};

static void hook_got_entry(const char *name, lull_function *got_entry, void *arg)
{
    struct import *import = arg;
    if (strcmp(name, import->name) == 0) {
        import->is_hooked |= write_got_entry(import->object, got_entry, import->hook);
    }
}

bool lull_hook_import(const struct lull_object *object, const char *name, lull_function hook)
{
    struct import import = {.object = object, .name = name, .hook = hook};
    lull_object_visit_got(object, hook_got_entry, &import);
    return import.is_hooked;
}

struct rebinding {
    const struct lull_hook *hooks;
    size_t count;
    uintptr_t lowest; /* the range of the original functions' addresses, for a quick rejection */
    uintptr_t highest;
    const struct lull_object *object;
};

/*
 * Only an entry that is bound to the library's own function is changed. One that is bound to
 * another object's function of the same name, such as a profiler's, is left alone.
 */
static void rebind_got_entry(const char *name, lull_function *got_entry, void *arg)
{
    const struct rebinding *rebinding = arg;
    lull_function bound = __atomic_load_n(got_entry, __ATOMIC_RELAXED);
    if ((uintptr_t)bound < rebinding->lowest || (uintptr_t)bound > rebinding->highest) {
        return;
    }
    for (size_t index = 0; index < rebinding->count; index++) {
        const struct lull_hook *hook = &rebinding->hooks[index];
        if (*hook->original == bound && strcmp(name, hook->name) == 0) {
            write_got_entry(rebinding->object, got_entry, hook->replacement);
            return;
        }
    }
}

static bool rebind_object(const struct lull_object *object, void *arg)
{
    struct rebinding *rebinding = arg;
    rebinding->object = object;
    lull_object_visit_got(object, rebind_got_entry, rebinding);
    return false;
}

bool lull_hook_exports(const struct lull_object *library, const struct lull_hook *hooks,
                       size_t count)
{
    struct lull_pages pages = lull_object_pages(library, library->symbols);
    if (!make_writable(pages)) {
        return false;
    }
    struct rebinding rebinding = {.hooks = hooks, .count = count, .lowest = UINTPTR_MAX};
    for (const struct lull_hook *hook = hooks; hook < hooks + count; hook++) {
        *hook->original = lull_object_function(library, hook->name);
        uintptr_t original = (uintptr_t)*hook->original;
        if (original != 0) {
            rebinding.lowest = original < rebinding.lowest ? original : rebinding.lowest;
            rebinding.highest = original > rebinding.highest ? original : rebinding.highest;
            /*
             * A symbol's value is an offset from the library's base. If this subtraction wraps
             * around, so does the dynamic linker's addition.
             */
            __atomic_store_n(&lull_object_symbol(library, hook->name)->st_value,
                             (uintptr_t)hook->replacement - library->base, __ATOMIC_RELEASE);
        }
    }
    restore_protection(pages);
    lull_objects_visit(rebind_object, &rebinding, NULL);
    return true;
}
