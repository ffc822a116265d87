#include "preload/common/object.h"

#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>

/* NOLINTBEGIN(performance-no-int-to-ptr): ELF gives addresses as numbers. */

static uintptr_t dynamic_value(const struct lull_object *object, Elf64_Sxword tag)
{
    for (const Elf64_Dyn *entry = object->dynamic; entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag == tag) {
            return entry->d_un.d_val;
        }
    }
    return 0;
}

/* The dynamic linker has already added the base to the entry, unless the section is read-only. */
static void *dynamic_address(const struct lull_object *object, Elf64_Sxword tag)
{
    uintptr_t value = dynamic_value(object, tag);
    return (void *)(value != 0 && value < object->base ? value + object->base : value);
}

struct visitor {
    bool (*visit)(const struct lull_object *object, void *arg);
    void *arg;
    struct lull_object *found;
    unsigned visited;
};

static int visit_object(struct dl_phdr_info *info, size_t size, void *arg)
{
    (void)size;
    struct visitor *visitor = arg;
    struct lull_object object = {.index = visitor->visited++,
                                 .base = info->dlpi_addr,
                                 .path = info->dlpi_name,
                                 .segments = info->dlpi_phdr,
                                 .segment_count = info->dlpi_phnum};
    for (unsigned index = 0; index < object.segment_count; index++) {
        if (object.segments[index].p_type == PT_DYNAMIC) {
            object.dynamic = (const Elf64_Dyn *)(object.base + object.segments[index].p_vaddr);
            object.symbols = dynamic_address(&object, DT_SYMTAB);
            object.names = dynamic_address(&object, DT_STRTAB);
        }
    }
    bool is_found =
        object.symbols != NULL && object.names != NULL && visitor->visit(&object, visitor->arg);
    if (is_found && visitor->found != NULL) {
        *visitor->found = object;
    }
    return is_found;
}

bool lull_objects_visit(bool (*visit)(const struct lull_object *object, void *arg), void *arg,
                        struct lull_object *found)
{
    return dl_iterate_phdr(visit_object, &(struct visitor){visit, arg, found, 0}) != 0;
}

static bool has_definition(const struct lull_object *object, void *name)
{
    return lull_object_symbol(object, name) != NULL;
}

bool lull_objects_find(const char *name, struct lull_object *found)
{
    return lull_objects_visit(has_definition, (void *)name, found);
}

static bool is_mapped_at(const struct lull_object *object, void *address)
{
    return lull_object_pages(object, address).bytes != 0;
}

bool lull_objects_find_at(const void *address, struct lull_object *found)
{
    return lull_objects_visit(is_mapped_at, (void *)address, found);
}

static bool defines(const struct lull_object *object, uint32_t index, const char *name)
{
    const Elf64_Sym *symbol = &object->symbols[index];
    return symbol->st_shndx != SHN_UNDEF && strcmp(object->names + symbol->st_name, name) == 0;
}

/*
 * Returns the symbol's index, or 0. A DT_GNU_HASH table consists of four counts, a Bloom filter of
 * 64-bit words, the buckets, and one hash for each symbol.
 */
static uint32_t search_gnu_hash(const struct lull_object *object, const uint32_t *table,
                                const char *name)
{
    uint32_t hash = 5381;
    for (const char *character = name; *character != '\0'; character++) {
        hash = hash * 33 + (unsigned char)*character;
    }
    const uint32_t *buckets = table + 4 + 2 * (size_t)table[2];
    const uint32_t *hashes = buckets + table[0];
    uint32_t first_hashed = table[1];
    for (uint32_t index = buckets[hash % table[0]]; index != 0; index++) {
        uint32_t entry = hashes[index - first_hashed];
        if ((entry | 1) == (hash | 1) && defines(object, index, name)) {
            return index;
        }
        /* The lowest bit ends the chain. */
        if ((entry & 1) != 0) {
            break;
        }
    }
    return 0;
}

/* The same for a DT_HASH table: two counts, the buckets, and one chain link for each symbol. */
static uint32_t search_sysv_hash(const struct lull_object *object, const uint32_t *table,
                                 const char *name)
{
    uint32_t hash = 0;
    for (const char *character = name; *character != '\0'; character++) {
        hash = (hash << 4) + (unsigned char)*character;
        hash = (hash ^ (hash & 0xf0000000U) >> 24) & 0x0fffffffU;
    }
    const uint32_t *links = table + 2 + table[0];
    uint32_t index = table[2 + hash % table[0]];
    while (index != 0 && !defines(object, index, name)) {
        index = links[index];
    }
    return index;
}

Elf64_Sym *lull_object_symbol(const struct lull_object *object, const char *name)
{
    const uint32_t *gnu = dynamic_address(object, DT_GNU_HASH);
    const uint32_t *table = gnu != NULL ? gnu : dynamic_address(object, DT_HASH);
    if (table == NULL || table[0] == 0) {
        return NULL;
    }
    uint32_t index = (gnu != NULL ? search_gnu_hash : search_sysv_hash)(object, table, name);
    return index != 0 ? &object->symbols[index] : NULL;
}

lull_function lull_object_function(const struct lull_object *object, const char *name)
{
    const Elf64_Sym *symbol = lull_object_symbol(object, name);
    bool is_function = symbol != NULL && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC;
    return is_function ? (lull_function)(object->base + symbol->st_value) : NULL;
}

bool lull_object_defines_version(const struct lull_object *object, const char *name)
{
    const char *entry = dynamic_address(object, DT_VERDEF);
    for (uintptr_t left = dynamic_value(object, DT_VERDEFNUM); entry != NULL && left > 0; left--) {
        const Elf64_Verdef *version = (const void *)entry;
        const Elf64_Verdaux *own_name = (const void *)(entry + version->vd_aux);
        if (strcmp(object->names + own_name->vda_name, name) == 0) {
            return true;
        }
        entry += version->vd_next;
    }
    return false;
}

const char *lull_object_soname(const struct lull_object *object)
{
    return object->names + dynamic_value(object, DT_SONAME);
}

void lull_object_visit_got(const struct lull_object *object,
                           void (*visit)(const char *name, lull_function *got_entry, void *arg),
                           void *arg)
{
    static const Elf64_Sxword tags[][2] = {{DT_RELA, DT_RELASZ}, {DT_JMPREL, DT_PLTRELSZ}};
    for (size_t table = 0; table < sizeof tags / sizeof *tags; table++) {
        const Elf64_Rela *entries = dynamic_address(object, tags[table][0]);
        size_t count =
            entries != NULL ? dynamic_value(object, tags[table][1]) / sizeof *entries : 0;
        for (size_t index = 0; index < count; index++) {
            const Elf64_Sym *symbol = &object->symbols[ELF64_R_SYM(entries[index].r_info)];
            unsigned type = ELF64_ST_TYPE(symbol->st_info);
            uintptr_t got_entry = object->base + entries[index].r_offset;
            if (symbol->st_name != 0 && (type == STT_FUNC || type == STT_NOTYPE) &&
                entries[index].r_addend == 0 && got_entry % sizeof(lull_function) == 0) {
                visit(object->names + symbol->st_name, (lull_function *)got_entry, arg);
            }
        }
    }
}

/* Sets the name that `arg` points to to NULL once it has been found. */
static void match_import(const char *name, lull_function *got_entry, void *arg)
{
    const char **wanted = arg;
    (void)got_entry;
    if (*wanted != NULL && strcmp(name, *wanted) == 0) {
        *wanted = NULL;
    }
}

bool lull_object_imports(const struct lull_object *object, const char *name)
{
    lull_object_visit_got(object, match_import, (void *)&name);
    return name == NULL;
}

struct lull_extent lull_object_extent(const struct lull_object *object)
{
    struct lull_extent extent = {.start = object->base};
    /* ELF lists the loaded segments in the order of their addresses. */
    for (unsigned index = 0; index < object->segment_count; index++) {
        const Elf64_Phdr *segment = &object->segments[index];
        if (segment->p_type == PT_LOAD) {
            extent.end = object->base + segment->p_vaddr + segment->p_memsz;
        }
    }
    return extent;
}

struct lull_pages lull_object_pages(const struct lull_object *object, const void *address)
{
    uintptr_t page_bytes = getauxval(AT_PAGESZ);
    struct lull_pages pages = {0};
    for (unsigned index = 0; index < object->segment_count; index++) {
        const Elf64_Phdr *segment = &object->segments[index];
        bool is_relro = segment->p_type == PT_GNU_RELRO;
        uintptr_t start = (object->base + segment->p_vaddr) & -page_bytes;
        /* The dynamic linker makes only the whole pages of a RELRO segment read-only. */
        uintptr_t end = object->base + segment->p_vaddr + segment->p_memsz;
        end = (is_relro ? end : end + page_bytes - 1) & -page_bytes;
        if ((uintptr_t)address < start || (uintptr_t)address >= end) {
            continue;
        }
        if (is_relro) {
            return (struct lull_pages){(void *)start, end - start, PROT_READ};
        }
        if (segment->p_type == PT_LOAD) {
            pages = (struct lull_pages){(void *)start, end - start,
                                        PROT_READ | ((segment->p_flags & PF_W) ? PROT_WRITE : 0) |
                                            ((segment->p_flags & PF_X) ? PROT_EXEC : 0)};
        }
    }
    return pages;
}

/* NOLINTEND(performance-no-int-to-ptr) */
