/*
 * Which of Intel's GPUs a binary is for. Its label mostly says no more than "spir64_gen".
 *
 *   several GPUs   each member is named after an IP version, as in 64.12.10.0
 *   zebin          a note has the IP version, or from older compilers the product
 *   patch tokens   the header has the core, and the driver compares nothing else
 */
#include "object/archive.h"
#include "payload/elf_code.h"
#include "portable/intel_gpus.h"

enum {
    NOTE_PRODUCT = 1,
    NOTE_IP_VERSION = 6,
    CORE_OFFSET = 8,
};

/* Each is 0 unless the binary states it. */
struct numbers {
    uint32_t ip_version, product, core;
};

static uint32_t gpus_with(struct numbers numbers)
{
    uint32_t gpus = 0;
    const struct kb_intel_gpu *gpu;
    for (size_t i = 0; (gpu = kb_intel_gpu_at(i)); i++) {
        /* An IP version has ten bits for its major number, and below them eight for its minor. */
        if (numbers.ip_version ? numbers.ip_version >> 14 == KB_VERSION(gpu->major, gpu->minor)
            : numbers.product  ? numbers.product == gpu->product
                               : numbers.core && numbers.core == gpu->core)
            gpus |= kb_intel_gpu_bit(gpu);
    }
    bool states_any = numbers.ip_version || numbers.product || numbers.core;
    return gpus || !states_any ? gpus : KB_OTHER_INTEL_GPU;
}

static kbundle_error *read_number(struct kb_range bytes, uint64_t offset, uint32_t *number)
{
    uint8_t word[4];
    KB_TRY(kb_range_read(bytes, offset, word, sizeof word));
    *number = (uint32_t)kb_load_le(word, sizeof word);
    return NULL;
}

static kbundle_error *read_notes(struct kb_range notes, struct numbers *numbers)
{
    struct kb_cursor cursor;
    kb_cursor_init(&cursor, notes);
    while (kb_left(&cursor)) {
        struct kb_elf_note note;
        KB_TRY(kb_elf_read_note(&cursor, &note));
        if (note.type == NOTE_PRODUCT)
            KB_TRY(read_number(note.bytes, 0, &numbers->product));
        else if (note.type == NOTE_IP_VERSION)
            KB_TRY(read_number(note.bytes, 0, &numbers->ip_version));
    }
    return NULL;
}

static kbundle_error *add_gpus_of_elf(struct kb_range range, uint32_t *gpus)
{
    KB_ELF(elf);
    KB_TRY(kb_elf_open(&elf, range));
    const struct kb_section *notes = kb_elf_section(&elf, ".note.intelgt.compat");
    const struct kb_section *tokens = kb_elf_section_of_type(&elf, KB_SECTION_PATCH_TOKENS);
    struct numbers numbers = {0};
    if (notes)
        KB_TRY(read_notes(notes->bytes, &numbers));
    else if (tokens)
        KB_TRY(read_number(tokens->bytes, CORE_OFFSET, &numbers.core));
    *gpus |= gpus_with(numbers);
    return NULL;
}

kbundle_error *kb_read_intel_targets(struct kb_range range, uint32_t *gpus)
{
    *gpus = 0;
    KB_HOLD(held, range);
    struct kb_head head;
    KB_TRY(kb_range_head(range, &head));
    if (kb_is_intel_elf(&head))
        return add_gpus_of_elf(range, gpus);
    KB_ARCHIVE(archive);
    KB_TRY(kb_archive_open(&archive, range));
    for (;;) {
        struct kb_member member;
        bool is_intel;
        KB_TRY(kb_next_intel_member(&archive, &member, &is_intel));
        if (!member.name)
            return NULL;
        const char *after_width = strchr(member.name, '.');
        const struct kb_intel_gpu *gpu = after_width ? kb_intel_gpu_named(after_width + 1) : NULL;
        if (gpu)
            *gpus |= kb_intel_gpu_bit(gpu);
        else if (is_intel)
            KB_TRY(add_gpus_of_elf(member.bytes, gpus));
    }
}
