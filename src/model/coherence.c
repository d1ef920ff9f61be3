/* The coherence profile: what a runtime measured of multi-GPU memory while it ran an image. */
#include "model/annotations.h"
#include "text/utc.h"

enum key {
    BUFFERS,
    COHERENT,
    INCOHERENT,
    ACCESSES,
    READS,
    WRITES,
    HITS,
    MISSES,
    SYNCS,
    LAZY,
    EAGER,
    INVALIDATIONS,
    MIGRATIONS,
    SYNC_TIME,
    COUNTER_COUNT,
    EFFICIENCY = COUNTER_COUNT,
    /* These are computed from the counters, so a value in the input is ignored: */
    HIT_RATE,
    LAZY_RATIO,
    AVERAGE_TIME,
    DOTNET_AVERAGE_TIME,
    /* These are .NET's other names for three of the counters: */
    DOTNET_BUFFERS,
    DOTNET_SYNCS,
    DOTNET_SYNC_TIME,
    KEY_COUNT,
};

static const char *const names[KEY_COUNT] = {
    [BUFFERS] = "total_buffers_tracked",
    [COHERENT] = "coherent_buffers",
    [INCOHERENT] = "incoherent_buffers",
    [ACCESSES] = "total_accesses",
    [READS] = "read_operations",
    [WRITES] = "write_operations",
    [HITS] = "coherence_hits",
    [MISSES] = "coherence_misses",
    [SYNCS] = "total_sync_operations",
    [LAZY] = "lazy_sync_operations",
    [EAGER] = "eager_sync_operations",
    [INVALIDATIONS] = "invalidations_performed",
    [MIGRATIONS] = "migrations_performed",
    [SYNC_TIME] = "total_sync_time_ns",
    [EFFICIENCY] = "coherence_efficiency",
    [HIT_RATE] = "coherence_hit_rate",
    [LAZY_RATIO] = "lazy_sync_ratio",
    [AVERAGE_TIME] = "average_sync_time_ns",
    [DOTNET_AVERAGE_TIME] = "AverageSyncTime",
    [DOTNET_BUFFERS] = "TotalTrackedBuffers",
    [DOTNET_SYNCS] = "SynchronizationOperations",
    [DOTNET_SYNC_TIME] = "TotalSyncTime",
};

struct counters {
    uint64_t values[COUNTER_COUNT];
    bool is_given[COUNTER_COUNT];
};

/* .NET writes some counters under two names. A program may fill in just one and leave the other at
 * 0, so the two conflict only if both are set and differ. */
static kbundle_error *read_counter(const struct kb_text *text, const kbundle_value *member,
                                   enum key key, struct counters *counters)
{
    enum key counter = key == DOTNET_BUFFERS     ? BUFFERS
                       : key == DOTNET_SYNCS     ? SYNCS
                       : key == DOTNET_SYNC_TIME ? SYNC_TIME
                                                 : key;
    uint64_t value = kbundle_value_unsigned(member);
    if (kbundle_value_type(member) == KBUNDLE_VALUE_NULL)
        return NULL;
    if (key != DOTNET_SYNC_TIME)
        KB_TRY(kb_json_expect_number(text, member, 0, UINT64_MAX));
    else if (!kb_parse_time_span(kbundle_value_string(member), &value))
        return kb_bad_value(text, member, "\"%s\" must be a time span such as 00:00:01.5000000",
                            member->key);
    if (value && counters->values[counter] && value != counters->values[counter])
        return kb_bad_value(text, member, "\"%s\" is %" PRIu64 ", but its twin %s is %" PRIu64,
                            member->key, value, names[counter], counters->values[counter]);
    counters->values[counter] |= value;
    counters->is_given[counter] = true;
    return NULL;
}

static void put_ratio(kbundle_value *profile, enum key key, uint64_t dividend, double divisor)
{
    kb_put_real(profile, names[key], divisor > 0 ? (double)dividend / divisor : 0);
}

kbundle_error *kb_coherence_parse(const struct kb_text *text, const kbundle_value *json,
                                  struct kb_arena *arena, kbundle_value **profile)
{
    const kbundle_value *members[KEY_COUNT] = {0};
    KB_TRY(kb_json_find_members(text, json, names, KEY_COUNT, kb_is_same_annotation_key, members));
    struct counters counters = {0};
    for (enum key key = BUFFERS; key < KEY_COUNT; key++) {
        if (key < COUNTER_COUNT || key >= DOTNET_BUFFERS)
            KB_TRY(read_counter(text, members[key], key, &counters));
    }
    *profile = kb_value_new(arena, KBUNDLE_VALUE_MAP);
    const uint64_t *values = counters.values;
    for (enum key key = BUFFERS; key < COUNTER_COUNT; key++) {
        if (counters.is_given[key])
            kb_put_unsigned(*profile, names[key], values[key]);
    }
    const kbundle_value *score = members[EFFICIENCY];
    enum kbundle_value_type type = kbundle_value_type(score);
    if (type != KBUNDLE_VALUE_NULL) {
        double number = kbundle_value_real(score);
        if ((type != KBUNDLE_VALUE_UNSIGNED && type != KBUNDLE_VALUE_REAL) || number < 0 ||
            number > 1)
            return kb_bad_value(text, score, "\"%s\" must be a number from 0 to 1", score->key);
        kb_put_real(*profile, names[EFFICIENCY], number);
    }
    put_ratio(*profile, HIT_RATE, values[HITS], (double)values[HITS] + (double)values[MISSES]);
    put_ratio(*profile, LAZY_RATIO, values[LAZY], (double)values[SYNCS]);
    put_ratio(*profile, AVERAGE_TIME, values[SYNC_TIME], (double)values[SYNCS]);
    return kb_arena_check(arena);
}

void kb_check_coherence(const kbundle_image *image, struct kb_findings *findings)
{
    /* Each pair must add up to its whole, except that an access may be neither hit nor miss. */
    static const struct {
        enum key whole, parts[2];
        bool is_exact;
    } sums[] = {
        {BUFFERS, {COHERENT, INCOHERENT}, true},
        {ACCESSES, {READS, WRITES}, true},
        {ACCESSES, {HITS, MISSES}, false},
        {SYNCS, {LAZY, EAGER}, true},
    };
    for (size_t i = 0; i < KB_COUNT(sums); i++) {
        const kbundle_value *whole = kbundle_value_get(image->coherence, names[sums[i].whole]);
        const kbundle_value *first = kbundle_value_get(image->coherence, names[sums[i].parts[0]]);
        const kbundle_value *second = kbundle_value_get(image->coherence, names[sums[i].parts[1]]);
        uint64_t total = kbundle_value_unsigned(whole);
        uint64_t a = kbundle_value_unsigned(first), b = kbundle_value_unsigned(second);
        bool exceeds = !kb_fits(a, b, total);
        bool falls_short = sums[i].is_exact && first && second && (a || b) && a + b != total;
        if (whole && (exceeds || falls_short))
            kb_add_finding(findings, KB_RULE_COHERENCE,
                           exceeds ? KBUNDLE_SEVERITY_ERROR : KBUNDLE_SEVERITY_WARNING, image,
                           "%s (%" PRIu64 ") and %s (%" PRIu64 ") add up to %s than %s (%" PRIu64
                           ")",
                           names[sums[i].parts[0]], a, names[sums[i].parts[1]], b,
                           exceeds ? "more" : "less", whole->key, total);
    }
    const kbundle_value *syncs = kbundle_value_get(image->coherence, names[SYNCS]);
    if (syncs && !syncs->number && kb_get_unsigned(image->coherence, names[SYNC_TIME]))
        kb_add_finding(findings, KB_RULE_COHERENCE, KBUNDLE_SEVERITY_ERROR, image,
                       "%s is not 0, but %s is", names[SYNC_TIME], names[SYNCS]);
}
