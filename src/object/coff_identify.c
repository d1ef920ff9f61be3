/*
 * Telling COFF from other files. An object has no magic number, and "MZ" also starts the programs
 * of DOS. So more of the headers must fit, but only their start: a file that is cut short has to be
 * recognized, so that it can be called damaged.
 */
#include "object/coff_reader.h"

enum {
    DOS_HEADER_SIZE = 64,
};

/* Later forms of objects start with an impossible count of sections, and then have a version. */
#define ANONYMOUS_START "\0\0\xff\xff"

static bool is_known_machine(uint64_t machine)
{
    enum {
        X86 = 0x14c,
        THUMB_2 = 0x1c4,
        ARM64EC = 0xa641,
        ARM64X = 0xa64e,
    };
    return machine == KB_COFF_X86_64 || machine == KB_COFF_ARM64 || machine == X86 ||
           machine == THUMB_2 || machine == ARM64EC || machine == ARM64X;
}

/* An object without code may be for any machine, which is 0. So many other files start with zeros
 * that its first section must then have a usual name. */
static bool starts_like_object(const struct kb_head *head)
{
    uint64_t machine = kb_load_le(head->bytes, 2);
    return machine ? is_known_machine(machine) : head->bytes[KB_COFF_HEADER_SIZE] == '.';
}

bool kb_starts_like_coff(const struct kb_head *head)
{
    return KB_HEAD_IS(head, "MZ") || KB_HEAD_IS(head, ANONYMOUS_START) || starts_like_object(head);
}

static kbundle_error *identify_pe(struct kb_coff *coff, const struct kb_head *head)
{
    uint64_t offset =
        head->size < DOS_HEADER_SIZE ? DOS_HEADER_SIZE : kb_load_le(head->bytes + 60, 4);
    char signature[4] = {0};
    if (kb_fits(offset, sizeof signature, coff->range.size))
        KB_TRY(kb_range_read(coff->range, offset, signature, sizeof signature));
    /* The DOS part of a PE file has no relocations, a header of 64 bytes, and little code. After
     * such a part, the signature has been cut off or zeroed unless it is that of another format. */
    bool is_lost = !kb_load_le(signature, sizeof signature) && !kb_load_le(head->bytes + 6, 2) &&
                   kb_load_le(head->bytes + 24, 2) == DOS_HEADER_SIZE &&
                   offset >= DOS_HEADER_SIZE && offset <= KB_KIB;
    if (is_lost || memcmp(signature, "PE\0", sizeof signature) == 0) {
        coff->kind = KB_COFF_PE;
        coff->header_offset = offset + sizeof signature;
    }
    return NULL;
}

static void identify_anonymous(struct kb_coff *coff, const struct kb_head *head)
{
    uint64_t version = kb_load_le(head->bytes + 4, 2);
    if (version >= 2 && memcmp(head->bytes + 12, KB_BIGOBJ_CLASS, sizeof KB_BIGOBJ_CLASS - 1) == 0)
        coff->kind = KB_COFF_BIGOBJ;
    else if (is_known_machine(kb_load_le(head->bytes + 6, 2)) && version <= 2)
        coff->kind = version ? KB_COFF_INTERMEDIATE : KB_COFF_STUB;
}

static kbundle_error *identify_object(struct kb_coff *coff, const struct kb_head *head)
{
    uint64_t machine = kb_load_le(head->bytes, 2), sections = kb_load_le(head->bytes + 2, 2),
             symbols = kb_load_le(head->bytes + 8, 4), optional = kb_load_le(head->bytes + 16, 2);
    /* Older import libraries have objects with the optional header of a PE file. */
    uint64_t table = KB_COFF_HEADER_SIZE + optional;
    if (!starts_like_object(head) || (optional && optional != 224 && optional != 240) ||
        table >= coff->range.size)
        return NULL;
    if (!sections) {
        coff->kind = machine && symbols == table ? KB_COFF_OBJECT : KB_NOT_COFF;
        return NULL;
    }
    struct kb_head first;
    KB_TRY(kb_range_head(kb_rest(coff->range, table), &first));
    bool has_name = first.bytes[0] != '\0';
    for (size_t i = 0; i < KB_COFF_NAME_SIZE && first.bytes[i]; i++)
        has_name &= first.bytes[i] > ' ' && first.bytes[i] <= '~';
    uint64_t end = table + sections * KB_COFF_SECTION_SIZE, bytes = kb_load_le(first.bytes + 20, 4);
    bool is_sure = machine || (symbols && symbols < coff->range.size);
    if (has_name && is_sure && (!symbols || symbols >= end) && (!bytes || bytes >= end))
        coff->kind = KB_COFF_OBJECT;
    return NULL;
}

kbundle_error *kb_coff_identify(struct kb_coff *coff, const struct kb_head *head)
{
    if (KB_HEAD_IS(head, "MZ"))
        return identify_pe(coff, head);
    if (!KB_HEAD_IS(head, ANONYMOUS_START))
        return identify_object(coff, head);
    identify_anonymous(coff, head);
    return NULL;
}
