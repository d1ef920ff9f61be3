#include "object/elf_loads.h"

#define PAGE_SIZE (4 * KB_KIB)
/* Padding comes in these units, and no system has larger pages for programs. */
#define MAX_ALIGNMENT (16 * KB_MIB)
/* Keeps sums of addresses and sizes far from overflowing. */
#define MAX_ADDRESS (UINT64_C(1) << 56)

static kbundle_error *check_load(const struct kb_loads *loads, const GElf_Phdr *segment)
{
    const struct kb_elf *elf = loads->elf;
    const GElf_Phdr *last =
        loads->list.count ? &loads->list.items[loads->list.count - 1].header : NULL;
    uint64_t offset = elf->header.e_phoff + (uint64_t)(segment - elf->segments) * sizeof *segment;
    if (!kb_fits(segment->p_offset, segment->p_filesz, elf->range.size) ||
        !kb_fits(segment->p_vaddr, segment->p_memsz, MAX_ADDRESS) ||
        segment->p_filesz > segment->p_memsz || (segment->p_align & (segment->p_align - 1)) ||
        (segment->p_align && (segment->p_vaddr - segment->p_offset) % segment->p_align) ||
        (last && segment->p_vaddr < last->p_vaddr + last->p_memsz))
        return kb_damaged(elf->range, offset, "a segment has a bad size, alignment or order");
    if (segment->p_align > MAX_ALIGNMENT)
        return kb_unsupported(elf->range, offset, "a segment is aligned to %" PRIu64 " bytes",
                              segment->p_align);
    return NULL;
}

/* In a program at a fixed address, patchelf lets a table run on into the next segment. */
static uint64_t mapped_size(const struct kb_loads *loads, const struct kb_load *load)
{
    const GElf_Phdr *first = &load->header;
    if (load + 1 == loads->list.items + loads->list.count)
        return first->p_filesz;
    const GElf_Phdr *next = &load[1].header;
    bool continues = next->p_vaddr == first->p_vaddr + first->p_filesz &&
                     next->p_offset == first->p_offset + first->p_filesz;
    return first->p_filesz + (continues ? next->p_filesz : 0);
}

static kbundle_error *check_section(const struct kb_loads *loads, const struct kb_section *section)
{
    const GElf_Shdr *header = &section->header;
    if (!(header->sh_flags & SHF_ALLOC) || !section->bytes.size)
        return NULL;
    const struct kb_load *load = kb_load_at(loads, header->sh_addr);
    uint64_t inside = load ? header->sh_addr - load->header.p_vaddr : 0;
    if (load && kb_fits(inside, header->sh_size, mapped_size(loads, load)) &&
        header->sh_offset == load->header.p_offset + inside)
        return NULL;
    return kb_unsupported(section->bytes, 0, "no segment maps the section %s to its address",
                          section->name);
}

/* Older linkers align segments to 2 MiB, which a cut would lose. Less will do if it suits the
 * machine's pages and every section. */
static uint64_t needed_alignment(const struct kb_elf *elf)
{
    uint64_t alignment = elf->header.e_machine == EM_X86_64 ? PAGE_SIZE : 64 * KB_KIB;
    for (size_t i = 1; i < elf->section_count; i++) {
        const GElf_Shdr *header = &elf->sections[i].header;
        while ((header->sh_flags & SHF_ALLOC) &&
               alignment < kb_min(header->sh_addralign, MAX_ALIGNMENT))
            alignment *= 2;
    }
    return alignment;
}

kbundle_error *kb_loads_read(struct kb_loads *loads, struct kb_elf *elf)
{
    *loads = (struct kb_loads){elf, .alignment = PAGE_SIZE};
    if (elf->segment_count > 1024)
        return kb_unsupported(elf->range, elf->header.e_phoff, "there are too many segments");
    for (size_t i = 0; i < elf->segment_count; i++) {
        const GElf_Phdr *segment = &elf->segments[i];
        if (segment->p_type == PT_GNU_RELRO)
            loads->relro = segment;
        if (segment->p_type != PT_LOAD)
            continue;
        KB_TRY(check_load(loads, segment));
        loads->alignment = kb_max(loads->alignment, segment->p_align);
        KB_PUSH(&elf->arena, &loads->list,
                (struct kb_load){*segment, .needed_flags = segment->p_flags});
    }
    KB_TRY(kb_arena_check(&elf->arena));
    loads->alignment = kb_min(loads->alignment, needed_alignment(elf));
    for (size_t i = 1; i < elf->section_count; i++)
        KB_TRY(check_section(loads, &elf->sections[i]));
    return NULL;
}

struct kb_load *kb_load_at(const struct kb_loads *loads, uint64_t address)
{
    struct kb_load *found = NULL;
    for (size_t i = 0; i < loads->list.count; i++) {
        if (address - loads->list.items[i].header.p_vaddr <= loads->list.items[i].header.p_memsz)
            found = &loads->list.items[i];
    }
    return found;
}

static void consider(uint64_t *next, uint64_t from, uint64_t offset, uint64_t size)
{
    if (size && offset >= from)
        *next = kb_min(*next, offset);
}

uint64_t kb_next_used_offset(const struct kb_elf *elf, uint64_t offset)
{
    uint64_t next = UINT64_MAX;
    consider(&next, offset, elf->header.e_phoff, elf->segment_count);
    consider(&next, offset, elf->header.e_shoff, elf->section_count);
    for (size_t i = 0; i < elf->segment_count; i++)
        consider(&next, offset, elf->segments[i].p_offset, elf->segments[i].p_filesz);
    for (size_t i = 1; i < elf->section_count; i++)
        consider(&next, offset, elf->sections[i].header.sh_offset, elf->sections[i].bytes.size);
    return next <= elf->range.size ? next : offset;
}

/* Joining two segments puts zeros into the file for the addresses between them. That is right for
 * the padding with which lld and mold end RELRO, but tools expect a real .bss to stay out. */
static bool can_bridge(const struct kb_loads *loads, const GElf_Phdr *lower, const GElf_Phdr *upper)
{
    uint64_t file_end = lower->p_offset + lower->p_filesz;
    uint64_t gap = upper->p_vaddr - lower->p_vaddr - lower->p_filesz;
    const GElf_Phdr *relro = loads->relro;
    bool has_bss =
        lower->p_memsz > lower->p_filesz &&
        !(relro && kb_fits(lower->p_vaddr - relro->p_vaddr, lower->p_memsz, relro->p_memsz));
    return !has_bss && gap <= 2 * loads->alignment && upper->p_filesz &&
           kb_next_used_offset(loads->elf, file_end) == upper->p_offset &&
           (gap - (upper->p_offset - file_end)) % loads->alignment == 0;
}

static enum kb_join_cost join_cost(const struct kb_loads *loads, const struct kb_load *lower,
                                   const struct kb_load *upper)
{
    uint32_t flags = lower->needed_flags | upper->needed_flags;
    uint32_t lower_gains = flags & ~lower->header.p_flags,
             upper_gains = flags & ~upper->header.p_flags;
    if (upper->follows_hole || !can_bridge(loads, &lower->header, &upper->header))
        return KB_JOIN_IMPOSSIBLE;
    if (!lower_gains && !upper_gains)
        return KB_JOIN_FREE;
    if ((flags & (PF_W | PF_X)) == (PF_W | PF_X))
        return KB_JOIN_IMPOSSIBLE;
    if ((lower_gains | upper_gains) == PF_X)
        return KB_JOIN_EXECUTABLE;
    if (lower_gains != PF_W || upper_gains || lower->has_device_code)
        return KB_JOIN_IMPOSSIBLE;
    return loads->relro && loads->relro->p_vaddr == upper->header.p_vaddr ? KB_JOIN_UNDER_RELRO
                                                                          : KB_JOIN_WRITABLE;
}

struct kb_join kb_best_join(const struct kb_loads *loads)
{
    struct kb_join best = {.cost = KB_JOIN_IMPOSSIBLE};
    for (size_t i = 1; i < loads->list.count; i++) {
        struct kb_load *upper = &loads->list.items[i];
        const GElf_Phdr *lower = &upper[-1].header;
        struct kb_join join = {join_cost(loads, upper - 1, upper), upper,
                               (int64_t)(upper->header.p_vaddr - lower->p_vaddr) -
                                   (int64_t)(upper->header.p_offset - lower->p_offset)};
        if (join.cost < best.cost || (join.cost == best.cost && join.growth < best.growth))
            best = join;
    }
    return best;
}
