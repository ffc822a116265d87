/*
 * Redirects the calls that one loaded object makes to another, by writing to its global offset
 * table. Unlike a preloaded symbol, that leaves every other caller in the process alone.
 */
#ifndef LULL_MPI_SLOTS_H
#define LULL_MPI_SLOTS_H

#include <link.h>
#include <stdbool.h>

/* Any function. It is cast to its own type for a call. */
typedef void (*lull_function)(void);

/* Gives what the imported `name` is to become, or NULL to leave it. */
typedef lull_function (*lull_choose_fn)(const char *name, const void *arg);

/* Returns how many slots it changed. */
unsigned lull_slots_choose(const struct link_map *object, lull_choose_fn choose, const void *arg);

/* Returns false if the object does not import `name`, or cannot be changed. */
bool lull_slots_redirect(const struct link_map *object, const char *name, lull_function hook);

bool lull_slots_has(const struct link_map *object, const char *name);

/* The object that holds the address, or NULL. */
const struct link_map *lull_object_at(const void *address);

#endif
