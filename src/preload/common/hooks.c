#include "preload/common/hooks.h"

#include <string.h>
#include <sys/mman.h>

static bool unseal(struct lull_pages pages)
{
    return pages.bytes != 0 &&
           ((pages.protection & PROT_WRITE) != 0 ||
            mprotect(pages.start, pages.bytes, pages.protection | PROT_WRITE) == 0);
}

static void seal(struct lull_pages pages)
{
    if ((pages.protection & PROT_WRITE) == 0) {
        mprotect(pages.start, pages.bytes, pages.protection);
    }
}

static bool write_slot(const struct lull_object *object, lull_function *slot, lull_function value)
{
    struct lull_pages pages = lull_object_pages(object, slot);
    if (!unseal(pages)) {
        return false;
    }
    /* Other threads may be calling through it. */
    __atomic_store_n(slot, value, __ATOMIC_RELEASE);
    seal(pages);
    return true;
}

struct import {
    const struct lull_object *object;
    const char *name;
    lull_function hook;
    bool is_hooked;
};

static void hook_slot(const char *name, lull_function *slot, void *arg)
{
    struct import *import = arg;
    if (strcmp(name, import->name) == 0) {
        import->is_hooked |= write_slot(import->object, slot, import->hook);
    }
}

bool lull_hook_import(const struct lull_object *object, const char *name, lull_function hook)
{
    struct import import = {.object = object, .name = name, .hook = hook};
    lull_object_visit_slots(object, hook_slot, &import);
    return import.is_hooked;
}

struct rebinding {
    const struct lull_hook *hooks;
    size_t count;
    uintptr_t lowest; /* of the original functions */
    uintptr_t highest;
    const struct lull_object *object;
};

/* A slot that is bound to another object's function of that name, such as a profiler's, stays. */
static void rebind_slot(const char *name, lull_function *slot, void *arg)
{
    const struct rebinding *rebinding = arg;
    lull_function bound = __atomic_load_n(slot, __ATOMIC_RELAXED);
    if ((uintptr_t)bound < rebinding->lowest || (uintptr_t)bound > rebinding->highest) {
        return;
    }
    for (size_t index = 0; index < rebinding->count; index++) {
        const struct lull_hook *hook = &rebinding->hooks[index];
        if (*hook->original == bound && strcmp(name, hook->name) == 0) {
            write_slot(rebinding->object, slot, hook->replacement);
            return;
        }
    }
}

static bool rebind_object(const struct lull_object *object, void *arg)
{
    struct rebinding *rebinding = arg;
    rebinding->object = object;
    lull_object_visit_slots(object, rebind_slot, rebinding);
    return false;
}

bool lull_hook_exports(const struct lull_object *library, const struct lull_hook *hooks,
                       size_t count)
{
    struct lull_pages pages = lull_object_pages(library, library->symbols);
    if (!unseal(pages)) {
        return false;
    }
    struct rebinding rebinding = {.hooks = hooks, .count = count, .lowest = UINTPTR_MAX};
    for (const struct lull_hook *hook = hooks; hook < hooks + count; hook++) {
        *hook->original = lull_object_function(library, hook->name);
        uintptr_t original = (uintptr_t)*hook->original;
        if (original != 0) {
            rebinding.lowest = original < rebinding.lowest ? original : rebinding.lowest;
            rebinding.highest = original > rebinding.highest ? original : rebinding.highest;
            /* The dynamic linker adds the base again, and the sum wraps as this does. */
            __atomic_store_n(&lull_object_symbol(library, hook->name)->st_value,
                             (uintptr_t)hook->replacement - library->base, __ATOMIC_RELEASE);
        }
    }
    seal(pages);
    lull_objects_visit(rebind_object, &rebinding);
    return true;
}
