#include "mpi/library.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    OLDEST_MAJOR = 4,
    NEWEST_MAJOR = 5,
    NAME_BYTES = 64,
    /* Eight times MPICH's MPI_MAX_LIBRARY_VERSION_STRING, since the library may be any. */
    VERSION_BYTES = 65536
};

static const struct link_map *library;
static void *library_handle;

/* POSIX allows these two conversions, for which ISO C has no cast. */
union pointer {
    void *address;
    lull_function function;
};

static lull_function as_function(void *address)
{
    return (union pointer){.address = address}.function;
}

static const struct link_map *object_of(lull_function function)
{
    return lull_object_at((union pointer){.function = function}.address);
}

static void *open_loaded(const char *path)
{
    return dlopen(path[0] != '\0' ? path : NULL, RTLD_LAZY | RTLD_NOLOAD);
}

/* A failed look-up would otherwise show in the program's next dlerror(). */
static void *look_up(void *handle, const char *name)
{
    void *address = dlsym(handle, name);
    if (address == NULL) {
        dlerror();
        return NULL;
    }
    return lull_object_at(address) != lull_object_at(&library) ? address : NULL;
}

struct nth_object {
    unsigned to_skip;
    char path[PATH_MAX];
};

static int copy_nth_path(struct dl_phdr_info *object, size_t size, void *arg)
{
    (void)size;
    struct nth_object *nth = arg;
    if (nth->to_skip-- != 0) {
        return 0;
    }
    (void)snprintf(nth->path, sizeof nth->path, "%s", object->dlpi_name);
    return 1;
}

/* dlopen() inside dl_iterate_phdr() would take the loader's two locks in the wrong order. */
void lull_objects_visit(bool (*visit)(void *handle, void *arg), void *arg)
{
    bool done = false;
    for (unsigned index = 0; !done; index++) {
        struct nth_object nth = {.to_skip = index};
        if (dl_iterate_phdr(copy_nth_path, &nth) == 0) {
            return;
        }
        void *handle = open_loaded(nth.path);
        if (handle != NULL) {
            done = visit(handle, arg);
            dlclose(handle);
        }
    }
}

struct search {
    const char *name;
    void *found;
};

static bool search_in(void *handle, void *arg)
{
    struct search *search = arg;
    search->found = look_up(handle, search->name);
    return search->found != NULL;
}

/* Where a module that was opened with RTLD_LOCAL, as Python's are, looks after the global scope. */
static void *look_up_from(const void *caller, const char *name)
{
    struct search search = {name, look_up(RTLD_NEXT, name)};
    const struct link_map *object = search.found == NULL ? lull_object_at(caller) : NULL;
    void *handle = object != NULL ? open_loaded(object->l_name) : NULL;
    if (handle != NULL) {
        search_in(handle, &search);
        dlclose(handle);
    }
    return search.found;
}

lull_function lull_mpi_next(const char *name, const void *caller)
{
    struct search search = {name, look_up_from(caller, name)};
    if (search.found == NULL) {
        /* After a tail call, `caller` is in some other object. */
        lull_objects_visit(search_in, &search);
    }
    const struct link_map *object = search.found != NULL ? lull_object_at(search.found) : NULL;
    if (object != NULL) {
        /* The wrappers keep the address, so the object must stay. */
        open_loaded(object->l_name);
    }
    return as_function(search.found);
}

/* The global scope comes first, since a program holds its own copy of each variable that it uses.
 */
void *lull_mpi_variable(const char *name)
{
    void *address = look_up(RTLD_DEFAULT, name);
    return address != NULL ? address : look_up(library_handle, name);
}

lull_function lull_mpi_function(const char *name)
{
    void *address = look_up(RTLD_NEXT, name);
    return as_function(address != NULL ? address : look_up(library_handle, name));
}

bool lull_mpi_is_in_library(lull_function function)
{
    return library != NULL && object_of(function) == library;
}

bool lull_mpi_is_own(const char *name)
{
    return lull_mpi_is_in_library(as_function(lull_mpi_variable(name)));
}

bool lull_mpi_is_profiler(lull_function function, const char *name)
{
    char twin[NAME_BYTES];
    (void)snprintf(twin, sizeof twin, "P%s", name);
    const struct link_map *object = object_of(function);
    return object != NULL && lull_slots_has(object, twin);
}

static bool is_known_release(const char *version, const char *banner)
{
    size_t length = strlen(banner);
    long major = strncmp(version, banner, length) == 0 ? strtol(version + length, NULL, 10) : 0;
    return major >= OLDEST_MAJOR && major <= NEWEST_MAJOR;
}

/* The start of the version's first line, with single blanks. */
static void make_title(char *title, size_t size, const char *version)
{
    size_t length = 0;
    for (; length + 1 < size && strchr(",\r\n", *version) == NULL; version++) {
        if (*version > ' ') {
            title[length++] = *version;
        } else if (length > 0 && title[length - 1] != ' ') {
            title[length++] = ' ';
        }
    }
    title[length] = '\0';
}

const struct lull_mpi_flavour *lull_mpi_recognise(const void *caller, char *title, size_t size)
{
    static const struct lull_mpi_flavour *const flavours[] = {&lull_open_mpi, &lull_mpich};
    static char version[VERSION_BYTES];
    lull_function describe = lull_mpi_next("PMPI_Get_library_version", caller);
    int length = 0;
    if (describe == NULL || ((int (*)(char *, int *))describe)(version, &length) != 0) {
        make_title(title, size, "it gives no version");
        return NULL;
    }
    make_title(title, size, version);
    library = object_of(describe);
    library_handle = library != NULL ? open_loaded(library->l_name) : NULL;
    /* MPI 5's standard ABI has the same banner, but other constants. */
    if (library_handle == NULL || strstr(library->l_name, "libmpi_abi") != NULL) {
        return NULL;
    }
    for (size_t index = 0; index < sizeof flavours / sizeof flavours[0]; index++) {
        if (is_known_release(version, flavours[index]->banner) && flavours[index]->hook(library)) {
            return flavours[index];
        }
    }
    return NULL;
}
