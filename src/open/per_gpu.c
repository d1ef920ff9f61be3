#include "open/per_gpu.h"

#include "base/text.h"
#include "payload/blank.h"
#include "payload/offer.h"

/* Gives what follows the word in a path, or NULL. Paths may differ from it in case, and have a dash
 * for an underscore or the reverse. */
static const char *after_word(const char *path, const char *word)
{
    for (; path && *word; path++, word++) {
        if (kb_to_lower(*path) != *word && !(*path && strchr("-_", *path) && strchr("-_", *word)))
            return NULL;
    }
    return path;
}

static const char *after_any_word(const char *path, const char *const *words, size_t count)
{
    const char *rest = NULL;
    for (size_t i = 0; i < count && !rest; i++)
        rest = after_word(path, words[i]);
    return rest;
}

static const char *after_features(const char *path)
{
    static const char *const features[] = {"xnack", "sramecc"};
    static const char *const settings[] = {"+", "-on", "-off", "-plus", "-minus", "on", "off", "-"};
    while (*path && strchr("-_:", *path)) {
        const char *rest = after_any_word(after_any_word(path + 1, features, KB_COUNT(features)),
                                          settings, KB_COUNT(settings));
        if (!rest)
            break;
        path = rest;
    }
    return path;
}

static const char *after_nvidia_name(const char *path, uint64_t *number)
{
    static const char *const prefixes[] = {"sm_", "sm", "compute_"};
    return kb_scan_decimal(after_any_word(path, prefixes, KB_COUNT(prefixes)), number);
}

/* Gives what follows the processor's name if the path starts with that, and otherwise NULL. */
static const char *after_processor(const char *path, const struct kb_target *processor)
{
    uint64_t number;
    const char *rest = processor->family == KB_FAMILY_NVPTX
                           ? after_nvidia_name(path, &number)
                           : after_word(path, processor->processor);
    if (!rest || kb_is_digit(*rest))
        return NULL;
    if (processor->family != KB_FAMILY_NVPTX)
        return after_features(rest);
    return number == processor->sm ? rest + (processor->sm_suffix && *rest == processor->sm_suffix)
                                   : NULL;
}

/* Does the same for the name of any of AMD's and NVIDIA's processors. */
static const char *after_any_processor(const char *path)
{
    uint64_t number;
    const char *rest = after_nvidia_name(path, &number);
    if (rest)
        return number >= 20 ? rest + (*rest && strchr("af", *rest) && !kb_is_word(rest[1])) : NULL;
    rest = after_word(path, "gfx");
    size_t digits = rest && kb_is_digit(*rest) ? strspn(rest, "0123456789ac") : 0;
    return digits >= 3 ? after_features(rest + digits) : NULL;
}

static bool is_named_in(const char *path, const struct kb_target *processor)
{
    while (*path && !after_processor(path, processor))
        path++;
    return *path;
}

/* Intel's labels mostly name no GPU, so the payload has to. */
static kbundle_error *read_processor(const kbundle_image *image, const char *path,
                                     struct kb_target *processor)
{
    *processor = kb_label_parse(image->triple, image->target);
    if (!kb_equal(processor->ahead_of_time, "spir64_gen"))
        return NULL;
    const struct kb_intel_gpu *gpu, *labelled = kb_intel_gpu_named(image->target);
    for (size_t i = 0; (gpu = kb_intel_gpu_at(i)); i++) {
        struct kb_target device;
        kb_device_of_name(gpu->name, &device);
        if (!is_named_in(path, &device))
            continue;
        struct kb_offer offer = kb_offer_of(image);
        KB_TRY(kb_complete_offer(&offer, image, &device));
        if (labelled ? labelled == gpu : offer.code.intel_gpus & kb_intel_gpu_bit(gpu))
            *processor = device;
    }
    return NULL;
}

/* Tells whether the bundle is for the processor alone. The first that the path names sets that. */
static kbundle_error *check_bundle(struct kb_images bundle, const char *path,
                                   struct kb_target *processor, bool *is_for_it)
{
    *is_for_it = true;
    for (size_t i = 0; i < bundle.count && *is_for_it; i++) {
        if (bundle.items[i]->is_for_host)
            continue;
        struct kb_target own;
        KB_TRY(read_processor(bundle.items[i], path, &own));
        if (!processor->processor[0] && own.processor[0] && is_named_in(path, &own))
            *processor = own;
        *is_for_it = own.processor[0] && (own.sm ? own.sm == processor->sm
                                                 : kb_equal(own.processor, processor->processor));
    }
    return NULL;
}

/* The processor has no name if this is no per-GPU file. */
static kbundle_error *find_processor(const kbundle_file *file, struct kb_target *processor)
{
    *processor = (struct kb_target){0};
    bool is_sound = true;
    for (struct kb_images rest = file->root.images; rest.count && is_sound;) {
        struct kb_images bundle = kb_take_bundle(&rest);
        KB_TRY(check_bundle(bundle, kbundle_file_name(file), processor, &is_sound));
        if (!is_sound)
            KB_TRY(kb_check_blank(bundle, &is_sound));
    }
    if (!is_sound)
        *processor = (struct kb_target){0};
    return NULL;
}

kbundle_error *kbundle_file_is_per_gpu(const kbundle_file *file, bool *is_per_gpu)
{
    struct kb_target processor;
    *is_per_gpu = false;
    KB_TRY(find_processor(file, &processor));
    *is_per_gpu = processor.processor[0];
    return NULL;
}

bool kb_ends_package_name(const char *at)
{
    return *at == ':' && after_features(at) == at;
}

/* Measures the directory or package at the start of the file's path or pattern. */
static size_t directory_length(const kbundle_file *file, const char *path)
{
    const char *name = kb_base_name(path), *colon = file->is_in_package ? strchr(name, ':') : NULL;
    return (size_t)((colon && kb_ends_package_name(colon) ? colon + 1 : name) - path);
}

/* With a directory for each GPU, as in hsa/gfx942/moe/a.co, all that lies below counts as in it,
 * since libraries sort each GPU's files in another way. */
kbundle_error *kb_name_per_gpu_file(const kbundle_file *file, struct kb_arena *arena,
                                    struct kb_per_gpu_name *name)
{
    struct kb_target processor;
    *name = (struct kb_per_gpu_name){0};
    KB_TRY(find_processor(file, &processor));
    if (!processor.processor[0])
        return NULL;
    KB_BUFFER(text);
    const char *start = kbundle_file_name(file), *base_name = start + directory_length(file, start);
    size_t length = 0;
    for (const char *path = start; *path;) {
        const char *rest = after_processor(path, &processor);
        bool is_directory = rest && *rest == '/' && (path == start || strchr("/:", path[-1]));
        if (rest)
            length = is_directory ? text.size + strlen("*/") : 0;
        /* The files for all GPUs may lie in a directory that happens to name one of them. */
        if (!rest && path < base_name)
            rest = after_any_processor(path);
        kb_append(&text, rest ? "*" : path, 1);
        path = rest ? rest : path + 1;
    }
    const char *pattern = kb_copy_buffer(arena, &text);
    if (!pattern)
        return kb_arena_error(arena);
    length = length ? length : directory_length(file, pattern);
    *name =
        (struct kb_per_gpu_name){length ? kb_copy(arena, pattern, length) : "./", pattern + length};
    return kb_arena_check(arena);
}
