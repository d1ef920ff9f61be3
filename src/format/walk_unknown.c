/* Files of no type that is read. Most are unrelated, but some hide device code or are damaged. */
#include "base/text.h"
#include "format/search.h"

enum {
    SMALLEST_HEADER = 20,
};

/* A linker script starts with a comment, or with a command such as INPUT(...). */
static bool is_linker_script(const char *text)
{
    static const char spaces[] = " \t\r\n";
    text += strspn(text, spaces);
    const char *end = text + strspn(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_");
    char next = end[strspn(end, spaces)];
    return kb_after(text, "/*") || *text == '#' || (end > text && (next == '(' || next == '{'));
}

/* Windows ignores case, and its files are often named in capitals. */
static bool has_windows_ending(const char *name, const char *const *endings, size_t count)
{
    const char *ending = strrchr(name, '.');
    for (size_t i = 0; ending && i < count; i++) {
        if (kb_equal_ignoring_case(ending, endings[i]))
            return true;
    }
    return false;
}

static bool is_lfs_pointer(const struct kb_head *head)
{
    return KB_HEAD_IS(head, "version https://git-lfs.");
}

/* Names a format of objects whose first bytes could also be chance, or gives NULL. */
static const char *likely_foreign_host(const struct kb_head *head)
{
    /* COFF starts with its machine, or with the mark of one of its later forms. */
    if (KB_HEAD_IS(head, "\x64\x86") || KB_HEAD_IS(head, "\x64\xaa") ||
        KB_HEAD_IS(head, "\x4c\x01") || KB_HEAD_IS(head, "\xc4\x01") ||
        KB_HEAD_IS(head, "\0\0\xff\xff"))
        return "nonstandard COFF";
    if (KB_HEAD_IS(head, "\x01\xdf") || KB_HEAD_IS(head, "\x01\xf7"))
        return "XCOFF";
    if (KB_HEAD_IS(head, "MZ"))
        return "DOS and 16-bit Windows";
    return KB_HEAD_IS(head, "go object ") ? "Go" : NULL;
}

const char *kb_foreign_host(const struct kb_head *head)
{
    enum {
        FIRST_JAVA_VERSION = 45
    };
    /* A universal binary counts its architectures where a Java class has its version. */
    bool is_universal = (KB_HEAD_IS(head, "\xca\xfe\xba\xbe\0\0\0") &&
                         (uint8_t)head->bytes[7] < FIRST_JAVA_VERSION) ||
                        KB_HEAD_IS(head, "\xca\xfe\xba\xbf");
    if (is_universal || KB_HEAD_IS(head, "\xcf\xfa\xed\xfe") ||
        KB_HEAD_IS(head, "\xce\xfa\xed\xfe") || KB_HEAD_IS(head, "\xfe\xed\xfa\xcf") ||
        KB_HEAD_IS(head, "\xfe\xed\xfa\xce"))
        return "Mach-O";
    return KB_HEAD_IS(head, "\0asm") ? "WebAssembly" : NULL;
}

static bool name_promises_code(const char *name, const struct kb_head *head)
{
    static const char *const payloads[] = {"*.spv", "*.bc", "*.hsaco", "*.co", "*.cubin", "*.ptx"};
    static const char *const libraries[] = {"*.a", "*.so", "*.dylib"};
    static const char *const dlls[] = {".dll", ".pyd"};
    /* These also stand for 3D models, scripts and much else. */
    static const char *const shared_endings[] = {".obj", ".lib", ".exe", ".node"};
    /* macOS keeps the attributes of NAME in such a file, ._NAME, when it packs or copies NAME. */
    if (KB_HEAD_IS(head, "\0\x05\x16\x07"))
        return false;
    if (kb_matches_any(name, payloads, KB_COUNT(payloads)))
        return true;
    KB_EACH_FORMAT (format) {
        if (format->ending && kb_ends_with(name, format->ending))
            return true;
    }
    if (has_windows_ending(name, shared_endings, KB_COUNT(shared_endings)))
        return likely_foreign_host(head) || is_lfs_pointer(head) ||
               KB_HEAD_IS(head, "\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0");
    const char *version = strstr(kb_base_name(name), ".so.");
    bool is_library = kb_matches_any(name, libraries, KB_COUNT(libraries)) ||
                      has_windows_ending(name, dlls, KB_COUNT(dlls)) ||
                      (version && version[strspn(version + 4, ".0123456789") + 4] == '\0');
    if (head->size == 0 || strlen(head->bytes) < head->size || is_lfs_pointer(head))
        return is_library;
    /* Text may have such an ending by chance, as the manual page ld.so.8 has. */
    return is_library && (kb_after(kb_base_name(name), "lib") || kb_ends_with(name, ".so")) &&
           !is_linker_script(head->bytes);
}

static kbundle_error *not_read(const struct kb_walk *walk, const struct kb_place *place,
                               const char *format, bool has_found)
{
    return kb_fail(
        KBUNDLE_ERROR_FOREIGN, place->range, KBUNDLE_NO_OFFSET, "%s objects are not read%s", format,
        has_found ? "; this one has the code that a search of its bytes finds, and perhaps more"
        : kb_is_searched(walk->file)
            ? ", and a search of this one's bytes finds nothing"
            : ", and this one was not searched, so any device code in it is not seen");
}

kbundle_error *kb_walk_unknown_file(struct kb_walk *walk, struct kb_place *place,
                                    const struct kb_head *head)
{
    const kbundle_file *file = walk->file;
    bool is_member = place->role == KB_AS_MEMBER;
    bool may_be_unrelated = is_member || (file->pool.options.flags & KBUNDLE_OPEN_ANY_FILE);
    bool is_promised = name_promises_code(is_member ? place->name : kbundle_file_name(file), head);
    const char *foreign = kb_foreign_host(head);
    /* A file that is shorter than the header of any such format has been cut. */
    if (!foreign && is_promised && head->size >= SMALLEST_HEADER)
        foreign = likely_foreign_host(head);

    size_t images = file->images.count;
    bool takes_any_file = file->pool.options.flags & KBUNDLE_OPEN_SCAN;
    if (takes_any_file || (foreign && kb_is_searched(file)))
        KB_TRY(kb_search(&(struct kb_search){walk, place, .takes_payloads = true,
                                             .numbers_containers_in_place = takes_any_file}));
    bool has_found = images < file->images.count;
    if (has_found && takes_any_file)
        return NULL;
    if (foreign)
        return not_read(walk, place, foreign, has_found);
    if (may_be_unrelated && !is_promised)
        return NULL;
    if (is_lfs_pointer(head))
        return kb_fail(KBUNDLE_ERROR_UNRECOGNIZED, place->range, KBUNDLE_NO_OFFSET,
                       "a Git LFS pointer stands in for the file; 'git lfs pull' fetches it");
    return kb_unexpected_bytes(place->range, head, KBUNDLE_ERROR_UNRECOGNIZED,
                               may_be_unrelated
                                   ? "damaged: not the kind of file that its name promises"
                                   : "neither a container nor device code of a known format");
}
