#include "format/offload_bundle/entry_id.h"

#include "model/target.h"

static const char *next_field(char **rest)
{
    const char *field = strsep(rest, "-");
    return field && *field ? field : "unknown";
}

/* Whether what follows the system is a processor rather than an environment. */
static bool starts_with_processor(const struct entry_id *id, const char *rest)
{
    if (kb_label_parse(NULL, rest).family != KB_FAMILY_OTHER)
        return true;
    return kb_equal(id->kind, "sycl") && !strchr(rest, '-');
}

static void parse_processor(struct kb_arena *arena, struct entry_id *id, char *text)
{
    char *end = text + strcspn(text, ":");
    const char *features = kb_copy_string(arena, end);
    /* LLVM appends a dash to a processor that it does not recognise. */
    while (end > text && end[-1] == '-')
        end--;
    *end = '\0';
    /* Old releases of DPC++ had "sycldevice" for an environment. */
    if (!kb_equal(text, "unknown") && !kb_equal(text, "sycldevice"))
        id->processor = text;
    id->features = features ? features : "";
}

struct entry_id entry_id_parse(struct kb_arena *arena, const char *text)
{
    char *rest = kb_copy_string(arena, text);
    struct entry_id id = {text, .environment = "unknown", .processor = "", .features = ""};
    id.kind = next_field(&rest);
    id.architecture = next_field(&rest);
    id.vendor = kb_after(rest, "linux") ? "unknown" : next_field(&rest);
    id.system = next_field(&rest);
    id.lacks_environment = !rest || starts_with_processor(&id, rest);
    if (!id.lacks_environment)
        id.environment = next_field(&rest);
    /* After a host's triple, LLVM 19 may have stored the whole ID once more. */
    if (rest && !entry_id_is_host(&id))
        parse_processor(arena, &id, rest);
    return id;
}

static bool is_architecture(const char *name)
{
    static const char *const families[] = {
        "aarch64", "amd64", "amdgcn", "arm",       "fpga",       "hexagon", "i386",
        "i486",    "i586",  "i686",   "loongarch", "mips",       "nvptx",   "powerpc",
        "ppc",     "r600",  "riscv",  "s390x",     "native_cpu", "sparc",   "spir",
        "systemz", "thumb", "wasm",   "x86_64",
    };
    for (size_t i = 0; i < KB_COUNT(families); i++) {
        if (kb_after(name, families[i]))
            return true;
    }
    return kb_equal(name, "ve");
}

kbundle_error *entry_id_check(const struct entry_id *id)
{
    bool is_one_word = strlen(id->text) <= 4096;
    for (const char *at = id->text; *at; at++)
        is_one_word &= (unsigned char)*at > ' ';
    const char *problem = NULL;
    if (!entry_id_is_host(id) && !entry_id_is_hip(id) && !kb_equal(id->kind, "openmp") &&
        !kb_equal(id->kind, "sycl"))
        problem = "the offload kinds are host, hip, hipv4, openmp and sycl";
    else if (!is_architecture(id->architecture))
        problem = "its triple has an unknown architecture";
    else if (!is_one_word)
        problem = "a target is one word of at most 4096 bytes";
    return problem ? kb_error(KBUNDLE_ERROR_INVALID, "invalid target '%s': %s", id->text, problem)
                   : NULL;
}

const char *entry_id_spell(struct kb_arena *arena, const struct entry_id *id)
{
    bool is_blank = id->lacks_environment || kb_equal(id->system, "amdhsa");
    return kb_sprintf(arena, "%s-%s-%s-%s-%s-%s%s", id->kind, id->architecture, id->vendor,
                      id->system, is_blank ? "" : id->environment, id->processor, id->features);
}

bool entry_id_is_host(const struct entry_id *id)
{
    return kb_equal(id->kind, "host");
}

bool entry_id_is_hip(const struct entry_id *id)
{
    return kb_equal(id->kind, "hip") || kb_equal(id->kind, "hipv4");
}

bool entry_id_is_intels(const struct entry_id *id)
{
    return kb_equal(id->kind, "sycl") ||
           (kb_after(id->architecture, "spir") && !kb_after(id->architecture, "spirv"));
}

static bool have_same_processor(const struct entry_id *a, const struct entry_id *b)
{
    return kb_equal(a->architecture, b->architecture) && kb_equal(a->vendor, b->vendor) &&
           kb_equal(a->system, b->system) && kb_equal(a->environment, b->environment) &&
           kb_equal(a->processor, b->processor);
}

/* Of the feature at a colon: with that colon, and with its sign or without. */
static size_t feature_length(const char *feature, bool with_sign)
{
    size_t length = 1 + strcspn(feature + 1, ":");
    return length - (!with_sign && strchr("+-", feature[length - 1]));
}

static bool has_features_of(const struct entry_id *id, const struct entry_id *other, bool with_sign)
{
    for (const char *wanted = other->features; *wanted; wanted += feature_length(wanted, true)) {
        size_t length = feature_length(wanted, with_sign);
        const char *own = id->features;
        while (*own &&
               (feature_length(own, with_sign) != length || strncmp(own, wanted, length) != 0))
            own += feature_length(own, true);
        if (!*own)
            return false;
    }
    return true;
}

static bool have_same_features(const struct entry_id *a, const struct entry_id *b, bool with_sign)
{
    return has_features_of(a, b, with_sign) && has_features_of(b, a, with_sign);
}

bool entry_ids_equal(const struct entry_id *a, const struct entry_id *b)
{
    return kb_equal(a->kind, b->kind) && have_same_processor(a, b) &&
           have_same_features(a, b, true);
}

bool entry_ids_conflict(const struct entry_id *a, const struct entry_id *b)
{
    return kb_equal(a->kind, b->kind) && have_same_processor(a, b) &&
           !have_same_features(a, b, false);
}

static bool counts_as_hip(const struct entry_id *id, bool hip_is_openmp)
{
    return entry_id_is_hip(id) || (hip_is_openmp && kb_equal(id->kind, "openmp"));
}

unsigned entry_id_fit(const struct entry_id *stored, const struct entry_id *request,
                      bool hip_is_openmp)
{
    bool is_same_kind = kb_equal(stored->kind, request->kind);
    bool both_are_hip =
        counts_as_hip(stored, hip_is_openmp) && counts_as_hip(request, hip_is_openmp);
    if (!(is_same_kind || both_are_hip) || !have_same_processor(stored, request) ||
        !has_features_of(request, stored, true))
        return 0;
    unsigned fit = 1 + is_same_kind;
    for (const char *at = stored->features; *at; at++)
        fit += *at == ':' ? 2 : 0;
    return fit;
}
