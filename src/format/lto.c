#include "format/lto.h"

#include "bytes/cursor.h"

/* Starts the name of the section in which GCC keeps top-level assembly, such as nvcc's fatbins. */
#define GCC_ASSEMBLY ".gnu.lto_.asm"

/* GCC compresses all of its LTO sections but the symbol table, where names stand as they are. */
static kbundle_error *registers_device_code(struct kb_range lto_symbols, bool *registers)
{
    static const char *const functions[] = {"__cudaRegisterFatBinary", "__cudaRegisterLinkedBinary",
                                            "__hipRegisterFatBinary"};
    for (size_t i = 0; i < KB_COUNT(functions) && !*registers; i++) {
        struct kb_cursor cursor;
        kb_cursor_init(&cursor, lto_symbols);
        *registers = kb_find(&cursor, functions[i], strlen(functions[i]));
        KB_TRY(kb_cursor_check(&cursor, "the LTO symbol table"));
    }
    return NULL;
}

kbundle_error *kb_refuse_slim_lto(const struct kb_host *host)
{
    bool has_assembly = false, registers = false;
    for (size_t i = 0; i < host->sections.count; i++) {
        const struct kb_host_section *section = &host->sections.items[i];
        if (kb_after(section->name, GCC_ASSEMBLY))
            has_assembly = true;
        else if (kb_after(section->name, ".gnu.lto_.symtab"))
            KB_TRY(registers_device_code(section->bytes, &registers));
    }
    if (!has_assembly || !registers)
        return NULL;
    return kb_unsupported(host->range, KBUNDLE_NO_OFFSET,
                          "the device code is inside GCC's LTO data, which cannot be read; use the "
                          "linked file, or compile without -flto");
}

kbundle_error *kb_refuse_fat_lto(const struct kb_host *host)
{
    for (size_t i = 0; i < host->sections.count; i++) {
        const char *name = host->sections.items[i].name;
        if (kb_after(name, GCC_ASSEMBLY) || kb_equal(name, ".llvm.lto"))
            return kb_unsupported(host->range, KBUNDLE_NO_OFFSET,
                                  "a fat LTO object has a second copy of its device code, which "
                                  "the link would bring back; compile without -flto");
    }
    return NULL;
}
