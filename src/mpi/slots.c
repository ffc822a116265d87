#include "mpi/slots.h"

#include <dlfcn.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* NOLINTBEGIN(performance-no-int-to-ptr): ELF gives addresses as numbers. */

struct imports {
    const struct link_map *object;
    const Elf64_Sym *symbols;
    const char *names;
    lull_choose_fn choose;
    const void *arg;
};

struct page_query {
    uintptr_t address;
    uintptr_t page_mask;
    bool is_data;
    bool is_sealed; /* made read-only once it was relocated */
};

const struct link_map *lull_object_at(const void *address)
{
    Dl_info info;
    struct link_map *object = NULL;
    return dladdr1(address, &info, (void **)&object, RTLD_DL_LINKMAP) != 0 ? object : NULL;
}

static uintptr_t dynamic_value(const struct link_map *object, Elf64_Sxword tag)
{
    for (const Elf64_Dyn *entry = object->l_ld; entry != NULL && entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag == tag) {
            return entry->d_un.d_val;
        }
    }
    return 0;
}

/* The loader has added the base already, unless the dynamic section is read-only. */
static const void *dynamic_address(const struct link_map *object, Elf64_Sxword tag)
{
    uintptr_t value = dynamic_value(object, tag);
    return (const void *)(value != 0 && value < object->l_addr ? value + object->l_addr : value);
}

static int classify(struct dl_phdr_info *object, size_t size, void *arg)
{
    (void)size;
    struct page_query *query = arg;
    for (unsigned index = 0; index < object->dlpi_phnum; index++) {
        const Elf64_Phdr *segment = &object->dlpi_phdr[index];
        uintptr_t start = object->dlpi_addr + segment->p_vaddr;
        uintptr_t end = start + segment->p_memsz;
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_W) != 0) {
            query->is_data |= query->address >= start && query->address < end;
        } else if (segment->p_type == PT_GNU_RELRO) {
            /* The loader rounds both ends down. */
            query->is_sealed |= query->address >= (start & query->page_mask) &&
                                query->address < (end & query->page_mask);
        }
    }
    return query->is_data;
}

static bool write_slot(uintptr_t address, lull_function hook)
{
    size_t page_bytes = (size_t)sysconf(_SC_PAGESIZE);
    struct page_query query = {.address = address, .page_mask = ~(page_bytes - 1)};
    dl_iterate_phdr(classify, &query);
    void *page = (void *)(address & query.page_mask);
    if (!query.is_data ||
        (query.is_sealed && mprotect(page, page_bytes, PROT_READ | PROT_WRITE) != 0)) {
        return false;
    }
    __atomic_store_n((lull_function *)address, hook, __ATOMIC_RELAXED);
    if (query.is_sealed) {
        mprotect(page, page_bytes, PROT_READ);
    }
    return true;
}

static unsigned rewrite(const struct imports *imports, Elf64_Sxword table, Elf64_Sxword size)
{
    const Elf64_Rela *entries = dynamic_address(imports->object, table);
    size_t count = entries != NULL ? dynamic_value(imports->object, size) / sizeof *entries : 0;
    unsigned changed = 0;
    for (const Elf64_Rela *entry = entries; count > 0; entry++, count--) {
        const Elf64_Sym *symbol = &imports->symbols[ELF64_R_SYM(entry->r_info)];
        if (symbol->st_name == 0 || symbol->st_shndx != SHN_UNDEF || entry->r_addend != 0) {
            continue;
        }
        lull_function hook = imports->choose(imports->names + symbol->st_name, imports->arg);
        if (hook != NULL && write_slot(imports->object->l_addr + entry->r_offset, hook)) {
            changed++;
        }
    }
    return changed;
}

/* NOLINTEND(performance-no-int-to-ptr) */

unsigned lull_slots_choose(const struct link_map *object, lull_choose_fn choose, const void *arg)
{
    const struct imports imports = {object, dynamic_address(object, DT_SYMTAB),
                                    dynamic_address(object, DT_STRTAB), choose, arg};
    if (imports.symbols == NULL || imports.names == NULL) {
        return 0;
    }
    unsigned changed = rewrite(&imports, DT_RELA, DT_RELASZ);
    if (dynamic_value(object, DT_PLTREL) == DT_RELA) {
        changed += rewrite(&imports, DT_JMPREL, DT_PLTRELSZ);
    }
    return changed;
}

struct redirection {
    const char *name;
    lull_function hook;
};

static lull_function choose_one(const char *name, const void *arg)
{
    const struct redirection *redirection = arg;
    return strcmp(name, redirection->name) == 0 ? redirection->hook : NULL;
}

struct query {
    const char *name;
    bool *found;
};

static lull_function choose_none(const char *name, const void *arg)
{
    const struct query *query = arg;
    *query->found |= strcmp(name, query->name) == 0;
    return NULL;
}

bool lull_slots_has(const struct link_map *object, const char *name)
{
    bool found = false;
    lull_slots_choose(object, choose_none, &(struct query){name, &found});
    return found;
}

bool lull_slots_redirect(const struct link_map *object, const char *name, lull_function hook)
{
    return lull_slots_choose(object, choose_one, &(struct redirection){name, hook}) > 0;
}
