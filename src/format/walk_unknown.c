/* Files of no type that is read. Most are unrelated, but some may hide device code or be damaged.
 */
#include "base/text.h"
#include "format/walk.h"

/* A linker script starts with a comment, or with a command such as INPUT(...). */
static bool is_linker_script(const char *text)
{
    static const char spaces[] = " \t\r\n";
    text += strspn(text, spaces);
    const char *end = text + strspn(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_");
    char next = end[strspn(end, spaces)];
    return kb_after(text, "/*") || *text == '#' || (end > text && (next == '(' || next == '{'));
}

static bool name_promises_code(const char *name, const struct kb_head *head)
{
    static const char *const payloads[] = {".spv", ".bc", ".hsaco", ".co", ".cubin", ".ptx"};
    for (size_t i = 0; i < KB_COUNT(payloads); i++) {
        if (kb_ends_with(name, payloads[i]))
            return true;
    }
    KB_EACH_FORMAT (format) {
        if (format->ending && kb_ends_with(name, format->ending))
            return true;
    }
    const char *version = strstr(kb_base_name(name), ".so.");
    bool is_library = kb_ends_with(name, ".a") || kb_ends_with(name, ".so") ||
                      (version && version[strspn(version + 4, ".0123456789") + 4] == '\0');
    if (head->size == 0 || strlen(head->bytes) < head->size)
        return is_library;
    /* Text may have such an ending by chance, as the manual page ld.so.8 has. */
    return is_library && (kb_after(kb_base_name(name), "lib") || kb_ends_with(name, ".so")) &&
           !is_linker_script(head->bytes);
}

/* Names the format of a host file that is not read, or gives NULL. */
static const char *foreign_format(const struct kb_head *head)
{
    if (KB_HEAD_IS(head, "\0asm"))
        return "WebAssembly";
    if (KB_HEAD_IS(head, "\xcf\xfa\xed\xfe") || KB_HEAD_IS(head, "\xce\xfa\xed\xfe") ||
        KB_HEAD_IS(head, "\xca\xfe\xba\xbe"))
        return "Mach-O";
    /* COFF starts with its machine, or with the mark of a big object or an import. */
    if (KB_HEAD_IS(head, "\x64\x86") || KB_HEAD_IS(head, "\x64\xaa") ||
        KB_HEAD_IS(head, "\x4c\x01") || KB_HEAD_IS(head, "\xc4\x01") ||
        KB_HEAD_IS(head, "\0\0\xff\xff"))
        return "COFF";
    return KB_HEAD_IS(head, "go object ") ? "Go" : NULL;
}

kbundle_error *kb_walk_unknown_file(struct kb_walk *walk, struct kb_place *place,
                                    const struct kb_head *head)
{
    const kbundle_file *file = walk->file;
    size_t images = file->images.count;
    if (file->pool.options.flags & KBUNDLE_OPEN_SCAN)
        KB_TRY(kb_walk_scan(walk, place));
    bool is_member = place->role == KB_AS_MEMBER;
    bool may_be_unrelated = is_member || (file->pool.options.flags & KBUNDLE_OPEN_ANY_FILE);
    if (images < file->images.count ||
        (may_be_unrelated &&
         !name_promises_code(is_member ? place->name : kbundle_file_name(file), head)))
        return NULL;
    const char *foreign = foreign_format(head);
    if (foreign && may_be_unrelated)
        return kb_fail(KBUNDLE_ERROR_FOREIGN, place->range, KBUNDLE_NO_OFFSET,
                       "%s objects are not read, so any device code in this one is not seen",
                       foreign);
    if (KB_HEAD_IS(head, "version https://git-lfs."))
        return kb_fail(KBUNDLE_ERROR_UNRECOGNIZED, place->range, KBUNDLE_NO_OFFSET,
                       "a Git LFS pointer stands in for the file; 'git lfs pull' fetches it");
    return kb_unexpected_bytes(place->range, head, KBUNDLE_ERROR_UNRECOGNIZED,
                               may_be_unrelated
                                   ? "damaged: not the kind of file that its name promises"
                                   : "neither a container nor device code of a known format");
}
