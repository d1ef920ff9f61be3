#include "object/address_search.h"

#include "bytes/cursor.h"

enum {
    LONGEST_INSTRUCTION = 10,
    AARCH64_REGISTERS = 32,
};

struct scan {
    const struct kb_address_search *search;
    uint64_t pages[AARCH64_REGISTERS]; /* What `adrp` last put into each register. */
};

/* Looks at what starts in the first `count` bytes. LONGEST_INSTRUCTION more can be read. */
typedef void scanner(struct scan *scan, const uint8_t *bytes, size_t count, uint64_t address);

static void report(const struct scan *scan, uint64_t address, uint64_t value)
{
    const struct kb_address_search *search = scan->search;
    if (value >= search->lowest && value <= search->highest)
        search->found(search->context, (struct kb_pointer){address, value});
}

static uint64_t sign_extended(uint64_t value, unsigned bits)
{
    uint64_t sign = UINT64_C(1) << (bits - 1);
    return (value ^ sign) - sign;
}

static void scan_x86_64(struct scan *scan, const uint8_t *bytes, size_t count, uint64_t address)
{
    for (size_t i = 0; i < count; i++) {
        uint64_t start = kb_load_le(bytes + i, 2);
        /* `lea` or `mov`, and a ModRM byte that counts from the end of the instruction. */
        if ((start & 0xc7ff) == 0x058d || (start & 0xc7ff) == 0x058b)
            report(scan, address + i,
                   address + i + 6 + sign_extended(kb_load_le(bytes + i + 2, 4), 32));
        /* `movabs`, with its prefix for 64 bits. */
        else if ((start & 0xf8f8) == 0xb848)
            report(scan, address + i, scan->search->offset_table + kb_load_le(bytes + i + 2, 8));
    }
}

/* A page alone tells nothing, as its neighbours share it. A later `add` or load completes it. */
static void scan_aarch64(struct scan *scan, const uint8_t *bytes, size_t count, uint64_t address)
{
    for (size_t i = -address % 4; i < count; i += 4) {
        uint64_t word = kb_load_le(bytes + i, 4), here = address + i;
        uint64_t distance = sign_extended((word >> 3 & 0x1ffffc) | (word >> 29 & 3), 21);
        uint64_t page = scan->pages[word >> 5 & 31], low_bits = word >> 10 & 0xfff;
        if ((word & 0x9f000000) == 0x10000000) /* adr */
            report(scan, here, here + distance);
        else if ((word & 0x9f000000) == 0x90000000) /* adrp */
            scan->pages[word & 31] = ((here >> 12) + distance) << 12;
        else if (page && (word & 0xffc00000) == 0x91000000) /* add */
            report(scan, here, page + low_bits);
        else if (page && (word & 0x3fc00000) == 0x39400000) /* ldr, which counts in its own size */
            report(scan, here, page + (low_bits << (word >> 30)));
    }
}

static void scan_immediates(struct scan *scan, const uint8_t *bytes, size_t count, uint64_t address)
{
    for (size_t i = 0; i < count; i++) {
        report(scan, address + i, kb_load_le(bytes + i, 4));
        report(scan, address + i, kb_load_le(bytes + i, 8));
    }
}

static void scan_pointers(struct scan *scan, const uint8_t *bytes, size_t count, uint64_t address)
{
    for (size_t i = -address % 8; i < count; i += 8)
        report(scan, address + i, kb_load_le(bytes + i, 8));
}

static kbundle_error *scan_section(const struct kb_address_search *search,
                                   const struct kb_host_section *section, scanner *scan_bytes)
{
    struct scan scan = {.search = search};
    struct kb_cursor cursor;
    kb_cursor_init(&cursor, section->bytes);
    const uint8_t *bytes;
    for (size_t visible; (visible = kb_peek(&cursor, LONGEST_INSTRUCTION + 1, &bytes)) != 0;) {
        scan_bytes(&scan, bytes, visible - LONGEST_INSTRUCTION, section->address + cursor.position);
        kb_skip(&cursor, visible - LONGEST_INSTRUCTION);
    }
    uint8_t last[2 * LONGEST_INSTRUCTION] = {0};
    size_t count = kb_min(kb_left(&cursor), LONGEST_INSTRUCTION);
    kb_read(&cursor, last, count);
    scan_bytes(&scan, last, count, section->address + cursor.position - count);
    return kb_cursor_check(&cursor, "a section");
}

kbundle_error *kb_search_addresses(const struct kb_address_search *search,
                                   const struct kb_host_section *section)
{
    if (section->is_code && kb_equal(search->architecture, "x86_64"))
        KB_TRY(scan_section(search, section, scan_x86_64));
    if (section->is_code && kb_equal(search->architecture, "aarch64"))
        KB_TRY(scan_section(search, section, scan_aarch64));
    if (!search->has_fixed_addresses || !(section->is_code || section->is_data))
        return NULL;
    return scan_section(search, section, section->is_code ? scan_immediates : scan_pointers);
}
