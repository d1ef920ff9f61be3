/* What compilers and generators for GPUs put around a C++ name, or in place of one. */
#include "base/kernel_name.h"

#include "base/mangled.h"
#include "base/text.h"

/* A longer name stays as it is, since its tree takes about 100 bytes for each of its own. */
#define MAX_MANGLED_SIZE (128 * KB_KIB)

struct kernel {
    const char *name;
    const char *own_name; /* without a compiler's prefix */
    struct kb_mangled mangled;
};

/* With -rdc, nvcc names a static kernel "__nv_static_N_ID_NAME", where ID has N characters. An
 * OpenMP region is "__omp_offloading_DEVICE_FILE_NAME_lLINE", after the function around it. */
static const char *without_prefix(const char *name)
{
    const char *function = strstr(name, "__Z");
    if (function && kb_after(name, "__omp_offloading_"))
        return function + 1;
    uint64_t size;
    const char *id = kb_after(kb_scan_decimal(kb_after(name, "__nv_static_"), &size), "_");
    return id && size < strlen(id) && id[size] == '_' && id[size + 1] ? id + size + 1 : name;
}

static struct kernel read_kernel(struct kb_arena *arena, const char *name)
{
    struct kernel kernel = {name, .own_name = without_prefix(name)};
    if (kb_after(kernel.own_name, "_Z") && strlen(name) <= MAX_MANGLED_SIZE)
        kernel.mangled = kb_read_mangled(arena, kernel.own_name);
    /* Where PTX allows no dot before a suffix, clang writes "__intern__1f2e". */
    const char *rest = kernel.mangled.rest;
    if (rest && *rest && *rest != '.' && !kb_after(rest, "__") && !kb_after(rest, "_l"))
        kernel.mangled.rest = NULL;
    return kernel;
}

/* A suffix such as ".kd" or ".intern.1f2e" is shown as c++filt shows it. */
static void append_suffixes(struct kb_buffer *out, const char *rest)
{
    while (*rest) {
        size_t size = 1 + strcspn(rest + 1, ".");
        while (rest[size] == '.' && kb_is_digit(rest[size + 1]))
            size += 1 + strcspn(rest + size + 1, ".");
        kb_append_text(out, " [clone ");
        kb_append(out, rest, size);
        kb_append_text(out, "]");
        rest += size;
    }
}

/* Tensile, which writes the kernels of rocBLAS and hipBLASLt, names first the problem and then,
 * from the size of the macro tile on, how it is solved: "Cijk_Ailk_Bljk_SB_MT64x64x8_…". */
static size_t family_size(const char *name)
{
    const char *at = strstr(name, "Cijk_");
    while (at && (at = strstr(at + 1, "_MT")) != NULL) {
        if (kb_is_digit(at[strlen("_MT")]))
            return (size_t)(at - name);
    }
    /* AMD's code objects have a symbol with this suffix for each kernel's descriptor. */
    return strlen(name) - (kb_ends_with(name, ".kd") ? strlen(".kd") : 0);
}

static void write_form(struct kb_buffer *out, const struct kernel *kernel,
                       enum kbundle_name_form form)
{
    const struct kb_mangled *mangled = &kernel->mangled;
    bool is_readable =
        form == KBUNDLE_NAME_TEMPLATE ? mangled->tree != NULL : mangled->rest != NULL;
    kb_buffer_clear(out);
    if (is_readable && kb_print_mangled(out, mangled, form) && out->size) {
        if (form == KBUNDLE_NAME_DEMANGLED)
            append_suffixes(out, mangled->rest);
        return;
    }
    kb_buffer_clear(out);
    if (form == KBUNDLE_NAME_TEMPLATE)
        kb_append(out, kernel->own_name, family_size(kernel->own_name));
    else
        kb_append_text(out, kernel->name);
}

static const char *copy_form(struct kb_arena *arena, const char *name, enum kbundle_name_form form)
{
    KB_ARENA(scratch);
    KB_BUFFER(text);
    struct kernel kernel = read_kernel(&scratch, name);
    write_form(&text, &kernel, form);
    kb_arena_inherit_failure(arena, &scratch);
    const char *copy = kb_copy_buffer(arena, &text);
    return copy ? copy : "";
}

const char *kb_demangle(struct kb_arena *arena, const char *name)
{
    return copy_form(arena, name, KBUNDLE_NAME_DEMANGLED);
}

const char *kb_kernel_instance(struct kb_arena *arena, const char *name)
{
    return copy_form(arena, name, KBUNDLE_NAME_INSTANCE);
}

const char *kb_kernel_template(struct kb_arena *arena, const char *name)
{
    return copy_form(arena, name, KBUNDLE_NAME_TEMPLATE);
}

/* nvcc makes what is local to a file unique with "_HASH_N_FILE_", where FILE has N characters and
 * an underscore for each dot. */
const char *kb_kernel_source(struct kb_arena *arena, const char *name)
{
    static const char *const marks[] = {"_GLOBAL__N__", "_INTERNAL_"};
    /* Such a kernel may have been linked with those of many other files. */
    if (without_prefix(name) != name)
        return NULL;
    for (size_t i = 0; i < KB_COUNT(marks); i++) {
        const char *hash = kb_after(strstr(name, marks[i]), marks[i]);
        if (!hash || strspn(hash, "0123456789abcdef") != 8)
            continue;
        uint64_t size;
        const char *file = kb_after(kb_scan_decimal(kb_after(hash + 8, "_"), &size), "_");
        char *source = file && size && size < strlen(file) ? kb_copy(arena, file, size) : NULL;
        char *dot = source ? strrchr(source, '_') : NULL;
        if (dot) {
            *dot = '.';
            return source;
        }
    }
    return NULL;
}

kbundle_error *kb_match_kernel(const char *name, const char *const *globs, size_t count,
                               bool *matches)
{
    *matches = kb_matches_any(name, globs, count);
    if (*matches)
        return NULL;
    KB_ARENA(arena);
    KB_BUFFER(text);
    struct kernel kernel = read_kernel(&arena, name);
    for (unsigned form = 0; form <= KBUNDLE_NAME_TEMPLATE && !*matches; form++) {
        write_form(&text, &kernel, form);
        if (text.failed)
            return kb_out_of_memory();
        *matches = kb_matches_any(kb_buffer_text(&text), globs, count);
        /* A name that was pasted may have brackets, which a glob takes for a set. */
        for (size_t i = 0; i < count; i++)
            *matches |= kb_equal(kb_buffer_text(&text), globs[i]);
    }
    return kb_arena_check(&arena);
}

kbundle_error *kbundle_kernel_name(const char *name, enum kbundle_name_form form, char **text)
{
    *text = NULL;
    if ((unsigned)form > KBUNDLE_NAME_TEMPLATE)
        return kb_error(KBUNDLE_ERROR_INVALID, "unknown form of a name: %u", (unsigned)form);
    KB_ARENA(arena);
    const char *written = copy_form(&arena, name, form);
    KB_TRY(kb_arena_check(&arena));
    *text = strdup(written);
    return *text ? NULL : kb_out_of_memory();
}

void kbundle_string_free(char *text)
{
    free(text);
}

kbundle_error *kbundle_kernel_matches(const char *name, const char *glob, bool *matches)
{
    return kb_match_kernel(name, &glob, 1, matches);
}
