#define _GNU_SOURCE
#include "library.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MOST_SEGMENTS = 64, HIDDEN_VERSION = 0x8000, END_OF_CHAIN = 1 };

/* The linker does not show an object's segments, so they come from its file. Returns how many. */
static int read_segments(const struct link_map *map, Elf64_Phdr segments[MOST_SEGMENTS]) {
    Elf64_Ehdr header;
    int fd = open(map->l_name, O_RDONLY | O_CLOEXEC), count = 0;
    if (fd < 0) return 0;
    if (read(fd, &header, sizeof header) == sizeof header && header.e_phnum <= MOST_SEGMENTS) {
        size_t size = header.e_phnum * sizeof *segments;
        if (pread(fd, segments, size, (off_t)header.e_phoff) == (ssize_t)size)
            count = header.e_phnum;
    }
    close(fd);
    return count;
}

static const Elf64_Dyn *entry(const struct link_map *map, Elf64_Sxword tag) {
    for (const Elf64_Dyn *found = map->l_ld; found && found->d_tag != DT_NULL; found++)
        if (found->d_tag == tag) return found;
    return NULL;
}

/* The linker has added the object's base already, unless the dynamic section is read-only. */
static void *address_in(const struct link_map *map, Elf64_Sxword tag) {
    const Elf64_Dyn *found = entry(map, tag);
    if (!found) return NULL;
    uintptr_t address = found->d_un.d_ptr;
    return (void *)(address < map->l_addr ? address + map->l_addr : address);
}

const char *object_soname(const struct link_map *map) {
    const Elf64_Dyn *soname = entry(map, DT_SONAME);
    return soname ? (const char *)address_in(map, DT_STRTAB) + soname->d_un.d_val : "";
}

int object_links_to(const struct link_map *map, int (*is_wanted)(const char *)) {
    const char *names = address_in(map, DT_STRTAB);
    for (const Elf64_Dyn *each = map->l_ld; each && each->d_tag != DT_NULL; each++)
        if (each->d_tag == DT_NEEDED && is_wanted(names + each->d_un.d_val)) return 1;
    return 0;
}

static void each_import_in(const struct link_map *map, Elf64_Sxword table_tag,
                           Elf64_Sxword size_tag, void (*visit)(const char *)) {
    const Elf64_Rela *relocations = address_in(map, table_tag);
    const Elf64_Dyn *size = entry(map, size_tag);
    const Elf64_Sym *symbols = address_in(map, DT_SYMTAB);
    const char *names = address_in(map, DT_STRTAB);
    if (!relocations || !size) return;
    for (size_t i = 0; i < size->d_un.d_val / sizeof *relocations; i++) {
        size_t index = ELF64_R_SYM(relocations[i].r_info);
        if (index && symbols[index].st_shndx == SHN_UNDEF) visit(names + symbols[index].st_name);
    }
}

/* By the relocations, since the hash table of a program that exports nothing counts no symbols. */
void object_each_import(const struct link_map *map, void (*visit)(const char *)) {
    each_import_in(map, DT_RELA, DT_RELASZ, visit);
    each_import_in(map, DT_JMPREL, DT_PLTRELSZ, visit);
}

size_t object_tls_size(const struct link_map *map) {
    Elf64_Phdr segments[MOST_SEGMENTS];
    for (int i = 0, count = read_segments(map, segments); i < count; i++)
        if (segments[i].p_type == PT_TLS) return segments[i].p_memsz + segments[i].p_align;
    return 0;
}

/* Only the hash table has the count. In the GNU kind, the symbols end with the chain that starts
 * last. */
static size_t symbol_count(const struct link_map *map) {
    const struct {
        uint32_t bucket_count, symbol_count;
    } *plain = address_in(map, DT_HASH);
    const struct {
        uint32_t bucket_count, first_hashed, filter_size, filter_shift;
        Elf64_Addr filter[];
    } *gnu = address_in(map, DT_GNU_HASH);
    if (!gnu) return plain ? plain->symbol_count : 0;

    const uint32_t *buckets = (const uint32_t *)(gnu->filter + gnu->filter_size);
    const uint32_t *chains = buckets + gnu->bucket_count;
    uint32_t last = 0;
    for (uint32_t i = 0; i < gnu->bucket_count; i++)
        if (buckets[i] > last) last = buckets[i];
    if (!last) return gnu->first_hashed;
    while (!(chains[last - gnu->first_hashed] & END_OF_CHAIN))
        last++;
    return last + 1;
}

/* Of the segment around `address`, or PROT_NONE. */
static int protection_at(const struct link_map *map, uintptr_t address) {
    Elf64_Phdr segments[MOST_SEGMENTS];
    for (int i = 0, count = read_segments(map, segments); i < count; i++) {
        const Elf64_Phdr *s = &segments[i];
        if (s->p_type != PT_LOAD || address - (map->l_addr + s->p_vaddr) >= s->p_memsz) continue;
        return PROT_READ | (s->p_flags & PF_W ? PROT_WRITE : 0) |
               (s->p_flags & PF_X ? PROT_EXEC : 0);
    }
    return PROT_NONE;
}

int object_edit(const struct link_map *map, int (*edit)(const symbol_table *)) {
    symbol_table table = {map, address_in(map, DT_SYMTAB), symbol_count(map),
                          address_in(map, DT_STRTAB), address_in(map, DT_VERSYM)};
    uintptr_t start = (uintptr_t)table.symbols, page = start - start % (uintptr_t)getpagesize();
    size_t size = start - page + table.count * sizeof *table.symbols;
    int protection = protection_at(map, start);
    if (protection == PROT_NONE) return 0;

    /* Older linkers put the table among the code. That stays executable throughout, since a system
     * that forbids changing code must refuse now, and not when it is too late to go back.
     * NOLINTBEGIN(clang-analyzer-security.MmapWriteExec) */
    if (mprotect((void *)page, size, protection | PROT_WRITE) != 0) return 0;
    int done = edit(&table);
    mprotect((void *)page, size, protection);
    /* NOLINTEND(clang-analyzer-security.MmapWriteExec) */
    return done;
}

const char *symbol_name(const symbol_table *table, size_t index) {
    const Elf64_Sym *symbol = &table->symbols[index];
    int defined = symbol->st_shndx != SHN_UNDEF && symbol->st_value != 0;
    return defined && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC ? table->names + symbol->st_name
                                                                 : "";
}

any_function symbol_address(const symbol_table *table, size_t index) {
    return (any_function)(table->map->l_addr + table->symbols[index].st_value);
}

any_function symbol_find(const symbol_table *table, const char *name) {
    for (size_t i = 0; i < table->count; i++)
        if (strcmp(symbol_name(table, i), name) == 0) return symbol_address(table, i);
    return NULL;
}

int symbol_is_default_version(const symbol_table *table, size_t index) {
    return !table->versions || !(table->versions[index] & HIDDEN_VERSION);
}

/* The linker passes over a symbol whose value is 0. */
void symbol_redirect(const symbol_table *table, size_t index, any_function address) {
    table->symbols[index].st_value = address ? (uintptr_t)address - table->map->l_addr : 0;
}
