/* A policy is what a release must meet beyond being undamaged, such as its targets and its size. */
#ifndef KB_VERIFY_POLICY_H
#define KB_VERIFY_POLICY_H

#include "coverage/coverage.h"
#include "verify/baseline.h"

enum kb_demand {
    KB_STRICT,
    KB_ALLOW_EMPTY,
    KB_REQUIRE_NATIVE,
    KB_SAME_KERNELS,
    KB_NO_DEBUG_INFO,
    KB_NO_COMPILE_WARNINGS,
    KB_DEMAND_COUNT,
};

enum kb_ceiling {
    KB_MAX_CODE_OBJECT_VERSION,
    KB_MAX_CCOB_VERSION,
    KB_MAX_FILE_SIZE,
    KB_MAX_IMAGE_SIZE,
    KB_MAX_VGPRS,
    KB_MAX_SGPRS,
    KB_MAX_SCRATCH_SIZE,
    KB_MAX_SPILLS,
    KB_CEILING_COUNT,
};

#define KB_NO_CEILING UINT64_MAX

struct kb_requirement {
    const char *name;
    struct kb_target device;
    bool is_for_every_bundle;
};

struct kb_waiver {
    const char *rule, *glob; /* A NULL glob matches every path. */
};

/* A library whose code kpack has moved to archives, which know it by `name`. */
struct kb_split_library {
    const char *file, *name;
};

struct kbundle_policy {
    struct kb_pool pool;
    bool demands[KB_DEMAND_COUNT];
    uint64_t ceilings[KB_CEILING_COUNT];
    KB_VECTOR(struct kb_requirement) requirements;
    /* Its columns are the devices of --supports, and its limits hold for the requirements too. */
    struct kb_coverage coverage;
    KB_VECTOR(struct kb_split_library) split_libraries;
    struct kb_map archived_names;
    unsigned latest_spirv; /* This is a KB_VERSION, or 0 if any will do. */
    kb_names forbidden;
    const char *least_level; /* This is NULL if any level will do. */
    double least_hit_rate;
    KB_VECTOR(struct kb_waiver) waivers;
    struct kb_baseline baseline;
    kb_names settings; /* All that was set, as on a command line, for a report to show. */

    bool saw_device_code; /* Some file so far has had an image, selected or not. */
    bool has_verdict;     /* Some file so far has had an image checked, or has failed. */
};

/* What an option takes, for reading it from a file. */
enum kb_setting_type {
    KB_SETTING_UNKNOWN,
    KB_SETTING_FLAG,
    KB_SETTING_SCALAR,
    KB_SETTING_LIST,
};

enum kb_setting_type kb_policy_setting_type(const char *name);
/* Adds the names of all options, as the keys of a policy file. */
void kb_policy_list_keys(struct kb_buffer *list);

bool kb_policy_waives(const kbundle_policy *policy, const char *rule, const char *file);
/* Gives 0 to 3, or -1 for a name that is no level. Os and Oz are based on O2, and count as that. */
int kb_level_rank(const char *level);

#endif
