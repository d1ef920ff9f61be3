#include "format/offload_bundle/entry_id.h"

#include "base/text.h"

struct kb_entry_id kb_entry_id_parse(struct kb_arena *arena, const char *text)
{
    size_t length = strcspn(text, "-");
    const char *kind = length ? kb_copy(arena, text, length) : NULL;
    struct kb_entry_id id = {
        text, kind ? kind : "unknown",
        kb_split_label(arena, text + length + (text[length] != '\0'), kb_equal(kind, "sycl"))};
    /* After a host's triple, LLVM 19 may have stored the whole ID once more. */
    if (kb_entry_id_is_host(&id))
        id.label.processor = id.label.features = "";
    return id;
}

void kb_entry_id_describe(const char *text, struct kb_arena *arena, kbundle_image *image)
{
    if (!strchr(text, '-'))
        return;
    KB_ARENA(scratch);
    struct kb_entry_id id = kb_entry_id_parse(&scratch, text);
    /* HIP's runtime still takes the kind of its first compiler, hcc, which the bundlers do not. */
    bool is_hip = kb_entry_id_is_hip(&id) || kb_equal(id.kind, "hcc");
    image->kind = is_hip                        ? KBUNDLE_KIND_HIP
                  : kb_equal(id.kind, "openmp") ? KBUNDLE_KIND_OPENMP
                  : kb_equal(id.kind, "sycl")   ? KBUNDLE_KIND_SYCL
                                                : KBUNDLE_KIND_NONE;
    image->is_for_host = kb_entry_id_is_host(&id);
    image->may_be_anything |= image->is_for_host;
    image->triple = kb_copy_string(arena, id.label.triple);
    image->target = kb_copy_string(arena, kb_target_of_fields(&scratch, &id.label));
    /* Compilers use this kind only for code objects, which spares decoding the entry to tell. */
    if (kb_equal(id.kind, "hipv4") && kb_triple_parse(image->triple).family == KB_FAMILY_AMDGPU)
        image->stage = KB_STAGE_MACHINE;
    kb_arena_inherit_failure(arena, &scratch);
}

const char *kb_entry_id_spell(struct kb_arena *arena, const struct kb_entry_id *id)
{
    bool is_blank = id->label.lacks_environment || kb_equal(id->label.system, "amdhsa");
    return kb_sprintf(arena, "%s-%s-%s-%s-%s-%s%s", id->kind, id->label.architecture,
                      id->label.vendor, id->label.system, is_blank ? "" : id->label.environment,
                      id->label.processor, id->label.features);
}

bool kb_entry_id_is_host(const struct kb_entry_id *id)
{
    return kb_equal(id->kind, "host");
}

bool kb_entry_id_is_hip(const struct kb_entry_id *id)
{
    return kb_equal(id->kind, "hip") || kb_equal(id->kind, "hipv4");
}

bool kb_entry_id_is_intels(const struct kb_entry_id *id)
{
    return kb_equal(id->kind, "sycl") ||
           (kb_after(id->label.architecture, "spir") && !kb_after(id->label.architecture, "spirv"));
}

static bool have_same_processor(const struct kb_entry_id *a, const struct kb_entry_id *b)
{
    return kb_equal(a->label.architecture, b->label.architecture) &&
           kb_equal(a->label.vendor, b->label.vendor) &&
           kb_equal(a->label.system, b->label.system) &&
           kb_equal(a->label.environment, b->label.environment) &&
           kb_equal(a->label.processor, b->label.processor);
}

/* `feature` points at a colon, as in ":xnack-". The length includes that colon. */
static size_t feature_length(const char *feature, bool with_sign)
{
    size_t length = 1 + strcspn(feature + 1, ":");
    return length - (!with_sign && strchr("+-", feature[length - 1]));
}

static bool has_features_of(const struct kb_entry_id *id, const struct kb_entry_id *other,
                            bool with_sign)
{
    for (const char *wanted = other->label.features; *wanted;
         wanted += feature_length(wanted, true)) {
        size_t length = feature_length(wanted, with_sign);
        const char *own = id->label.features;
        while (*own &&
               (feature_length(own, with_sign) != length || strncmp(own, wanted, length) != 0))
            own += feature_length(own, true);
        if (!*own)
            return false;
    }
    return true;
}

static bool have_same_features(const struct kb_entry_id *a, const struct kb_entry_id *b,
                               bool with_sign)
{
    return has_features_of(a, b, with_sign) && has_features_of(b, a, with_sign);
}

bool kb_entry_ids_equal(const struct kb_entry_id *a, const struct kb_entry_id *b)
{
    return kb_equal(a->kind, b->kind) && have_same_processor(a, b) &&
           have_same_features(a, b, true);
}

bool kb_entry_ids_conflict(const struct kb_entry_id *a, const struct kb_entry_id *b)
{
    return kb_equal(a->kind, b->kind) && have_same_processor(a, b) &&
           !have_same_features(a, b, false);
}

static bool counts_as_hip(const struct kb_entry_id *id, bool hip_is_openmp)
{
    return kb_entry_id_is_hip(id) || (hip_is_openmp && kb_equal(id->kind, "openmp"));
}

unsigned kb_entry_id_fit(const struct kb_entry_id *stored, const struct kb_entry_id *request,
                         bool hip_is_openmp)
{
    bool is_same_kind = kb_equal(stored->kind, request->kind);
    bool both_are_hip =
        counts_as_hip(stored, hip_is_openmp) && counts_as_hip(request, hip_is_openmp);
    if (!(is_same_kind || both_are_hip) || !have_same_processor(stored, request) ||
        !has_features_of(request, stored, true))
        return 0;
    unsigned fit = 1 + is_same_kind;
    for (const char *at = stored->label.features; *at; at++)
        fit += *at == ':' ? 2 : 0;
    return fit;
}
