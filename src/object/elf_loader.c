/*
 * What the dynamic loader makes of an ELF file. It goes by the program headers alone, while kbundle
 * goes by the sections, so a file can list well and yet not load.
 *
 * Only what would fail is a fault here. Tools such as patchelf leave odd layouts that work, which
 * elf_loads.h does not accept, since it has to rearrange them.
 */
#include "base/text.h"
#include "object/elf_host.h"

/* No 64-bit system has smaller ones. */
#define PAGE_SIZE (4 * KB_KIB)

/* NULL for a static program, and for a separate debug file, whose loaded sections have no bytes. */
static const struct kb_section *dynamic_section(const struct kb_host *host)
{
    return kb_elf_section_of_type(&kb_elf_host(host)->elf, SHT_DYNAMIC);
}

kbundle_error *kb_elf_needed_libraries(struct kb_host *host, kb_names *libraries)
{
    struct kb_elf *elf = &kb_elf_host(host)->elf;
    const struct kb_section *dynamic = dynamic_section(host);
    if (!dynamic || !host->is_64_bit_le || dynamic->header.sh_link >= elf->section_count)
        return NULL;
    struct kb_range strings = elf->sections[dynamic->header.sh_link].bytes;
    const Elf64_Dyn *entries;
    size_t count;
    KB_TRY(kb_elf_table(elf, dynamic->bytes, ELF_T_DYN, &entries, &count));
    for (size_t i = 0; i < count && entries[i].d_tag != DT_NULL; i++) {
        if (entries[i].d_tag != DT_NEEDED)
            continue;
        if (entries[i].d_un.d_val >= strings.size)
            return kb_damaged(dynamic->bytes, i * sizeof *entries,
                              "the name of a needed library lies outside its table");
        /* The table may have megabytes, and the start of a name tells enough. */
        struct kb_head name;
        KB_TRY(kb_range_head(kb_rest(strings, entries[i].d_un.d_val), &name));
        KB_PUSH(host->arena, libraries, kb_copy_string(host->arena, name.bytes));
    }
    return kb_arena_check(host->arena);
}

/* Tools that pack a library into a wheel add a hash to its name: libcudart-9335f6a2.so.11.0. */
bool kb_elf_is_version_of(const char *name, const char *library, uint64_t *version)
{
    const char *rest = kb_after(kb_after(name, "lib"), library);
    if (!rest || (*rest != '.' && *rest != '-'))
        return false;
    return kb_scan_decimal(kb_after(strstr(rest, ".so."), ".so."), version) != NULL;
}

static bool is_loaded(const struct kb_host *host, uint64_t address, uint64_t size,
                      struct kb_range *bytes)
{
    return kb_host_bytes_at(host, address, bytes) && size <= bytes->size;
}

/* `previous` is the last loadable segment before it, or NULL. */
static const char *fault_of_load(const struct kb_elf *elf, const GElf_Phdr *segment,
                                 const GElf_Phdr *previous)
{
    if (segment->p_filesz && !kb_fits(segment->p_offset, segment->p_filesz, elf->range.size))
        return "lies outside the file";
    if (segment->p_filesz > segment->p_memsz)
        return "is larger in the file than in memory";
    if ((segment->p_vaddr - segment->p_offset) % PAGE_SIZE)
        return "has an address and an offset that are not aligned alike";
    /* The room for a library is reserved from its first segment to its last. */
    if (previous && segment->p_vaddr < previous->p_vaddr && elf->header.e_type == ET_DYN)
        return "is out of order";
    return NULL;
}

/* The other segments point out a part of what is loaded. */
static const char *fault_of_part(const struct kb_host *host, const GElf_Phdr *segment)
{
    uint32_t type = segment->p_type;
    bool is_read = type == PT_PHDR || type == PT_DYNAMIC || type == PT_TLS ||
                   type == PT_GNU_EH_FRAME || type == PT_GNU_RELRO;
    /* RELRO is rounded up to a page, and so may end beyond the bytes of the file. */
    uint64_t size = type == PT_GNU_RELRO ? 0 : segment->p_filesz;
    struct kb_range bytes;
    if (is_read && segment->p_filesz && !is_loaded(host, segment->p_vaddr, size, &bytes))
        return "leads to an address at which nothing is loaded";
    return NULL;
}

static kbundle_error *check_segments(const struct kb_host *host)
{
    const struct kb_elf *elf = &kb_elf_host(host)->elf;
    const GElf_Phdr *last_load = NULL, *dynamic = NULL;
    for (size_t i = 0; i < elf->segment_count; i++) {
        const GElf_Phdr *segment = &elf->segments[i];
        const char *fault = segment->p_type == PT_LOAD ? fault_of_load(elf, segment, last_load)
                                                       : fault_of_part(host, segment);
        if (fault)
            return kb_damaged(elf->range, elf->header.e_phoff + i * sizeof *segment,
                              "program header %zu %s", i, fault);
        last_load = segment->p_type == PT_LOAD ? segment : last_load;
        dynamic = segment->p_type == PT_DYNAMIC ? segment : dynamic;
    }
    const struct kb_section *section = dynamic_section(host);
    if (section && (!dynamic || dynamic->p_vaddr != section->header.sh_addr))
        return kb_damaged(elf->range, elf->header.e_phoff,
                          "no program header leads to the dynamic section");
    return NULL;
}

kbundle_error *kb_elf_check_loadable(struct kb_host *host, bool has_device_code)
{
    /* Firmware, kernels and core dumps have loaders with other rules. */
    if (!host->is_64_bit_le || (!dynamic_section(host) && !has_device_code))
        return NULL;
    KB_TRY(kb_host_map(host));
    KB_TRY(check_segments(host));
    for (size_t i = 0; i < host->sections.count; i++) {
        const struct kb_host_section *section = &host->sections.items[i];
        struct kb_range bytes;
        if (section->is_loaded && section->bytes.size &&
            !(is_loaded(host, section->address, section->bytes.size, &bytes) &&
              bytes.offset == section->bytes.offset))
            return kb_damaged(section->bytes, 0, "no program header loads %s at its address",
                              section->name);
    }
    return NULL;
}
