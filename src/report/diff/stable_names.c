#include "report/diff/stable_names.h"

#include "base/text.h"

#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdefABCDEF"

enum {
    HASH_SIZE = 8,
    MAX_LENGTH_DIGITS = 4,
};

/* A part of a symbol that is left out, but for `kept`. */
struct cut {
    const char *start, *end;
    const char *kept;
    size_t kept_size;
};

/* The cut comes with its start at a marker and its end just after that. `text` is as far back as it
 * may be extended. Gives false if the marker is not followed by what it should be. */
typedef bool cutter(const char *text, struct cut *cut);

/* Gives what follows at least `least` hexadecimal digits, or NULL. */
static const char *after_hex(const char *text, size_t least)
{
    size_t count = text ? strspn(text, HEX_DIGITS) : 0;
    return count >= least ? text + count : NULL;
}

static bool has_room(const char *text, uint64_t size)
{
    return size <= 10000 && strnlen(text, size) == size;
}

/* A mangled identifier follows its length. Nothing divides that from digits at the end of the
 * identifier before it, so this takes the fewest digits that reach beyond the end of the cut. */
static bool cut_identifier(const char *text, struct cut *cut)
{
    const char *digit = cut->start;
    uint64_t length = 0, weight = 1;
    while (digit > text && cut->start - digit < MAX_LENGTH_DIGITS && kb_is_digit(digit[-1])) {
        length += weight * (uint64_t)(*--digit - '0');
        weight *= 10;
        if (length > (uint64_t)(cut->end - cut->start) && has_room(cut->start, length)) {
            cut->end = cut->start + length;
            cut->start = digit;
            return true;
        }
    }
    return false;
}

/*
 * nvcc names a source file "PATH_LENGTH_FILE_FIRST[_PID]". PATH is a hash of its path, FIRST is its
 * first external name or a hash of that, and the compiler's process ID is added if there is none.
 * Older versions have no PATH, and may put "tmpxft_PID_COUNT_COUNT-" into FILE. This keeps the name
 * of the file, since the internal kernels of two files are not the same, and ends the cut at FIRST.
 */
static bool cut_source_id(const char *id, struct cut *cut)
{
    if (after_hex(id, HASH_SIZE) == id + HASH_SIZE)
        id = kb_after(id + HASH_SIZE, "_");
    uint64_t length, count;
    const char *file = kb_after(kb_scan_decimal(id, &length), "_");
    if (!file || !has_room(file, length) || file[length] != '_')
        return false;
    const char *rest = kb_after(after_hex(kb_after(file, "tmpxft_"), HASH_SIZE), "_");
    rest = kb_after(kb_scan_decimal(kb_after(after_hex(rest, HASH_SIZE), "_"), &count), "_");
    cut->end = file + length + 1;
    cut->kept = rest && rest < cut->end ? rest : file;
    cut->kept_size = (size_t)(cut->end - cut->kept);
    return true;
}

/* This is an anonymous namespace, or the one that nvcc makes up for static names. */
static bool cut_nvcc_namespace(const char *text, struct cut *cut)
{
    return cut_source_id(cut->end, cut) && cut_identifier(text, cut);
}

/* For a device link, internal names get the prefix "__nv_static_LENGTH__ID_". */
static bool cut_nvcc_prefix(const char *text, struct cut *cut)
{
    (void)text;
    uint64_t length;
    const char *id = kb_after(kb_scan_decimal(cut->end, &length), "__");
    if (!id || !has_room(id, length) || !cut_source_id(id, cut) || cut->end > id + length)
        return false;
    cut->end = id + length;
    return true;
}

/* Clang's suffix is a hash of the unit's ID, or else "INODE_HASH". LLVM's own are decimal. */
static bool cut_llvm_suffix(const char *text, struct cut *cut)
{
    (void)text;
    const char *second = after_hex(kb_after(after_hex(cut->end, 1), "_"), HASH_SIZE);
    cut->end = second ? second : after_hex(cut->end, HASH_SIZE);
    return cut->end != NULL;
}

/* An OpenMP region is "__omp_offloading_DEVICE_INODE_FUNCTION_lLINE". */
static bool cut_openmp_file(const char *text, struct cut *cut)
{
    (void)text;
    cut->end = after_hex(kb_after(after_hex(cut->end, 1), "_"), 1);
    return cut->end != NULL;
}

/* These libraries name an inline namespace after their version and all the GPUs of the build, as in
 * CUB_200802_SM_800_860. So one more GPU renames every kernel that has to do with them. */
static bool cut_library_namespace(const char *text, struct cut *cut)
{
    if (strspn(cut->end, DIGITS) < 6)
        return false;
    cut->end += 5;
    return cut_identifier(text, cut);
}

/* PTX allows no dot in a name, so some suffixes have a second spelling. */
static const struct {
    const char *marker;
    cutter *cut;
} kinds[] = {
    {"_GLOBAL__N__", cut_nvcc_namespace}, {"_INTERNAL_", cut_nvcc_namespace},
    {"__nv_static_", cut_nvcc_prefix},    {"__omp_offloading_", cut_openmp_file},
    {".intern.", cut_llvm_suffix},        {"__intern__", cut_llvm_suffix},
    {".static.", cut_llvm_suffix},        {"__static__", cut_llvm_suffix},
    {".anon.", cut_llvm_suffix},          {"__anon__", cut_llvm_suffix},
    {".llvm.", cut_llvm_suffix},          {"_$_llvm_$_", cut_llvm_suffix},
    {".__uniq.", cut_llvm_suffix},        {"_$___uniq_$_", cut_llvm_suffix},
    {"CUB_", cut_library_namespace},      {"THRUST_", cut_library_namespace},
    {"_V_", cut_library_namespace},       {"ROCPRIM_", cut_library_namespace},
    {"HIPCUB_", cut_library_namespace},
};

/* Finds the first cut in the text, and gives its marker or NULL. */
static const char *find_cut(const char *text, struct cut *cut)
{
    for (const char *at = text; (at = strpbrk(at, "_.CTRH")) != NULL; at++) {
        for (size_t i = 0; i < KB_COUNT(kinds); i++) {
            const char *marker = kinds[i].marker;
            if (at[0] != marker[0] || at[1] != marker[1])
                continue;
            *cut = (struct cut){at, kb_after(at, marker), "", 0};
            if (cut->end && kinds[i].cut(text, cut))
                return marker;
        }
    }
    return NULL;
}

void kb_append_stable_symbol(struct kb_buffer *stable, const char *text)
{
    struct cut cut;
    for (const char *marker; (marker = find_cut(text, &cut)) != NULL; text = cut.end) {
        kb_append(stable, text, (size_t)(cut.start - text));
        kb_append_text(stable, marker);
        kb_append(stable, cut.kept, cut.kept_size);
    }
    kb_append_text(stable, text);
}

#define SEPARATORS "/:-_.+~"

static bool is_one_of(const char *word, size_t size, const char *const *list)
{
    while (*list && (strlen(*list) != size || memcmp(word, *list, size) != 0))
        list++;
    return *list != NULL;
}

/* Gives how much of one word of a path is no version: all of "fp16" and "gfx90a", the letters of
 * "python3.12", and none of "6", "0rc1", "b7700", "cu121" or a hash such as auditwheel adds. */
static size_t stable_part(const char *word, size_t size)
{
    static const char *const prefixes[] = {"",   "v",  "b",  "r",   "cu",  "cuda", "rocm",
                                           "py", "cp", "rc", "dev", "git", "post", NULL};
    size_t letters = 0;
    while (letters < size && !kb_is_digit(word[letters]))
        letters++;
    if (letters == size || kb_after(word, "gfx") || kb_after(word, "sm"))
        return size;
    if (is_one_of(word, letters, prefixes) || (size >= 7 && strspn(word, HEX_DIGITS) == size))
        return 0;
    return word[size] == '.' && kb_is_digit(word[size + 1]) ? letters : size;
}

void kb_append_stable_path(struct kb_buffer *stable, const char *path)
{
    static const char *const before_gpus[] = {"sm", "compute", NULL};
    for (bool is_gpu = false; *path;) {
        const char *word = path + strspn(path, SEPARATORS);
        size_t size = strcspn(word, SEPARATORS), kept = is_gpu ? size : stable_part(word, size);
        /* A word goes with the separator before it, so that libm.so.6 is libm.so. */
        if (kept || memchr(path, '/', (size_t)(word - path)))
            kb_append(stable, path, (size_t)(word - path) + kept);
        is_gpu = is_one_of(word, size, before_gpus);
        path = word + size;
    }
}
