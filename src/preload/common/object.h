/*
 * Reading the ELF objects that are loaded. None of it calls dlopen() or dlsym(), so it may be used
 * while the dynamic linker is in the middle of loading.
 */
#ifndef LULL_PRELOAD_OBJECT_H
#define LULL_PRELOAD_OBJECT_H

#include <link.h>
#include <stdbool.h>
#include <stdint.h>

/* Any function. It is cast to its own type for a call. */
typedef void (*lull_function)(void);

struct lull_object {
    uintptr_t base;
    const char *path; /* "" for the program */
    const Elf64_Phdr *segments;
    unsigned segment_count;
    const Elf64_Dyn *dynamic;
    Elf64_Sym *symbols;
    const char *names;
};

/* Calls visit() for each object in the order of loading, until it returns true; returns that. */
bool lull_objects_visit(bool (*visit)(const struct lull_object *object, void *arg), void *arg);

/* Finds the first object that defines `name`. */
bool lull_objects_find(const char *name, struct lull_object *found);

/* The object's own definition of a dynamic symbol, or NULL. */
Elf64_Sym *lull_object_symbol(const struct lull_object *object, const char *name);

/* The same as a function. */
lull_function lull_object_function(const struct lull_object *object, const char *name);

/* Calls visit() for each word in which the dynamic linker puts the address of a function. */
void lull_object_visit_slots(const struct lull_object *object,
                             void (*visit)(const char *name, lull_function *slot, void *arg),
                             void *arg);

/* The pages around an address that lie in one segment and have one protection. */
struct lull_pages {
    void *start;
    size_t bytes;
    int protection;
};

struct lull_pages lull_object_pages(const struct lull_object *object, const void *address);

#endif
