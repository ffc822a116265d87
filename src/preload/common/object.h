/*
 * Reads the ELF objects that are loaded in this process. Nothing here calls dlopen() or dlsym(), so
 * it is safe to use while the dynamic linker is in the middle of loading.
 */
#ifndef LULL_PRELOAD_OBJECT_H
#define LULL_PRELOAD_OBJECT_H

#include <link.h>
#include <stdbool.h>
#include <stdint.h>

/* A pointer to a function of any type. Cast it to the real type to call it. */
typedef void (*lull_function)(void);

/* Returns the function of that name, or NULL. */
typedef lull_function (*lull_lookup_fn)(const char *name);

struct lull_object {
    unsigned index; /* in load order, among the objects that are loaded now */
    uintptr_t base;
    const char *path; /* "" for the main program */
    const Elf64_Phdr *segments;
    unsigned segment_count;
    const Elf64_Dyn *dynamic;
    Elf64_Sym *symbols;
    const char *names;
};

/*
 * Calls visit() for each object in load order until it returns true, and returns whether it did.
 * That object is then copied to `found`, unless `found` is NULL.
 */
bool lull_objects_visit(bool (*visit)(const struct lull_object *object, void *arg), void *arg,
                        struct lull_object *found);

/* Finds the first object that defines `name`. */
bool lull_objects_find(const char *name, struct lull_object *found);

/* Finds the object that is mapped at `address`. */
bool lull_objects_find_at(const void *address, struct lull_object *found);

/* Whether the object calls a function of that name through the dynamic linker. */
bool lull_object_imports(const struct lull_object *object, const char *name);

/* Returns the object's own definition of a dynamic symbol, or NULL. */
Elf64_Sym *lull_object_symbol(const struct lull_object *object, const char *name);

/* Returns the address of the object's own function of that name, or NULL. */
lull_function lull_object_function(const struct lull_object *object, const char *name);

/* Whether the object's symbols have a version node of that name. */
bool lull_object_defines_version(const struct lull_object *object, const char *name);

/* Returns the name that the library was given when it was linked, or "" if it has none. */
const char *lull_object_soname(const struct lull_object *object);

/*
 * Calls visit() for each word that the dynamic linker fills with the address of a named function.
 * These are the GOT entries, and any function pointers in initialised data.
 */
void lull_object_visit_got(const struct lull_object *object,
                           void (*visit)(const char *name, lull_function *got_entry, void *arg),
                           void *arg);

/* The addresses of an object's code and static data. */
struct lull_extent {
    uintptr_t start;
    uintptr_t end;
};

struct lull_extent lull_object_extent(const struct lull_object *object);

static inline bool lull_extent_contains(struct lull_extent extent, uintptr_t address)
{
    return address >= extent.start && address < extent.end;
}

/* A range of pages that lie in one segment and have the same protection. */
struct lull_pages {
    void *start;
    size_t bytes;
    int protection;
};

/* Returns the range that contains `address`. Its size is 0 if the object has no such address. */
struct lull_pages lull_object_pages(const struct lull_object *object, const void *address);

#endif
