#include "model/target.h"

#include <fnmatch.h>

#include "base/text.h"

bool kb_target_narrow(struct kb_target *label, const struct kb_target *code)
{
    if (label->family != code->family || !code->processor[0])
        return false;
    if (!label->processor[0]) {
        *label = *code;
        return true;
    }
    bool takes_xnack = label->xnack == KB_ANY && code->xnack != KB_ANY;
    bool takes_sramecc = label->sramecc == KB_ANY && code->sramecc != KB_ANY;
    if (takes_xnack)
        label->xnack = code->xnack;
    if (takes_sramecc)
        label->sramecc = code->sramecc;
    return takes_xnack || takes_sramecc;
}

static bool setting_matches(enum kb_setting wanted, enum kb_setting found)
{
    return wanted == KB_ANY || wanted == found;
}

bool kb_target_matches(const char *pattern, const char *target)
{
    struct kb_target wanted, found;
    kb_target_parse(target, &found);
    if (fnmatch(pattern, target, 0) == 0 ||
        (found.processor[0] && fnmatch(pattern, found.processor, 0) == 0))
        return true;
    return !kb_target_parse(pattern, &wanted) && wanted.processor[0] &&
           kb_equal(wanted.processor, found.processor) &&
           setting_matches(wanted.xnack, found.xnack) &&
           setting_matches(wanted.sramecc, found.sramecc);
}

const char *kb_spell_target(const struct kb_target *target, char text[KB_TARGET_TEXT_SIZE])
{
    static const char *const sramecc[] = {"", ":sramecc-", ":sramecc+"};
    static const char *const xnack[] = {"", ":xnack-", ":xnack+"};
    stpcpy(stpcpy(stpcpy(text, target->processor), sramecc[target->sramecc]), xnack[target->xnack]);
    return text;
}

const char *kb_target_text(struct kb_arena *arena, const struct kb_target *target)
{
    char text[KB_TARGET_TEXT_SIZE];
    return kb_copy_string(arena, kb_spell_target(target, text));
}

const char *kb_target_canonical(struct kb_arena *arena, const char *text)
{
    struct kb_target target;
    if (!text || kb_target_parse(text, &target) || target.family != KB_FAMILY_AMDGPU ||
        !target.processor[0])
        return text;
    return kb_target_text(arena, &target);
}

/* The version in amdgpu9.0a is that of gfx90a. One with fewer than two digits after the dot is that
 * of a generic target: amdgpu11 is gfx11-generic, and amdgpu9.4 is gfx9-4-generic. */
static const char *processor_of_version(struct kb_arena *arena, const char *version)
{
    uint64_t major;
    const char *rest = version ? kb_scan_decimal(version, &major) : NULL;
    if (!rest)
        return NULL;
    const char *minor = rest + (*rest == '.');
    size_t digits = strcspn(minor, "-");
    if (digits == 2)
        return kb_sprintf(arena, "gfx%" PRIu64 "%.2s", major, minor);
    if (digits == 1)
        return kb_sprintf(arena, "gfx%" PRIu64 "-%c-generic", major, *minor);
    return digits == 0 && major >= 9 ? kb_sprintf(arena, "gfx%" PRIu64 "-generic", major) : NULL;
}

const char *kb_target_of_triple(struct kb_arena *arena, const char *triple)
{
    const char *processor = processor_of_version(arena, kb_after(triple, "amdgpu"));
    if (processor)
        return processor;
    if (kb_triple_parse(triple).family == KB_FAMILY_AMDGCNSPIRV)
        return "amdgcnspirv";
    return triple && *triple ? kb_copy(arena, triple, kb_architecture_length(triple)) : NULL;
}

/* Copies the text without its trailing dashes. Gives `fallback` if nothing is left. */
static const char *copy_field(struct kb_arena *arena, const char *start, const char *end,
                              const char *fallback)
{
    while (end > start && end[-1] == '-')
        end--;
    const char *copy = end > start ? kb_copy(arena, start, (size_t)(end - start)) : NULL;
    return copy ? copy : fallback;
}

static const char *take_field(struct kb_arena *arena, const char **rest)
{
    const char *start = *rest, *end = start + strcspn(start, "-");
    *rest = *end ? end + 1 : end;
    return copy_field(arena, start, end, "unknown");
}

struct kb_label_fields kb_split_label(struct kb_arena *arena, const char *text, bool bare_processor)
{
    struct kb_label_fields fields = {.environment = "unknown"};
    const char *rest = text;
    fields.architecture = take_field(arena, &rest);
    /* GNU's triples, such as x86_64-linux-gnu, have no vendor. */
    bool has_vendor = !kb_after(rest, "linux");
    fields.vendor = has_vendor ? take_field(arena, &rest) : "unknown";
    bool ends_with_system = !strchr(rest, '-');
    fields.system = take_field(arena, &rest);
    fields.lacks_environment = ends_with_system ||
                               (bare_processor && has_vendor && !strchr(rest, '-')) ||
                               kb_label_parse(NULL, rest).family != KB_FAMILY_OTHER;
    const char *after_system = rest;
    if (!fields.lacks_environment)
        fields.environment = take_field(arena, &rest);
    fields.triple =
        copy_field(arena, text, kb_after(fields.environment, "unknown") ? after_system : rest, "");

    /* LLVM 19 appends a dash to a processor that it does not know, and 22 to one that it takes
     * for the environment. Old releases of DPC++ had "sycldevice" for an environment. */
    fields.features = rest + strcspn(rest, ":");
    fields.processor = copy_field(arena, rest, fields.features, "");
    if (kb_equal(fields.processor, "unknown") || kb_equal(fields.processor, "sycldevice"))
        fields.processor = "";
    return fields;
}

const char *kb_target_of_fields(struct kb_arena *arena, const struct kb_label_fields *fields)
{
    /* HIP's driver ends the ID of SPIR-V in an AMD processor, although the code is for any. */
    if (kb_after(fields->architecture, "spirv") && kb_after(fields->processor, "gfx"))
        return NULL;
    const char *target = kb_sprintf(arena, "%s%s", fields->processor, fields->features);
    return target && *target && !kb_equal(target, "generic") ? kb_target_canonical(arena, target)
                                                             : NULL;
}

void kb_split_triple(struct kb_arena *arena, const char *text, bool bare_processor,
                     const char **triple, const char **target)
{
    KB_ARENA(scratch);
    struct kb_label_fields fields = kb_split_label(&scratch, text, bare_processor);
    *triple = kb_copy_string(arena, fields.triple);
    *target = kb_copy_string(arena, kb_target_of_fields(&scratch, &fields));
    kb_arena_inherit_failure(arena, &scratch);
}
