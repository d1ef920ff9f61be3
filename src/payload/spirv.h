/* What the pass over a SPIR-V module (spirv.c) collects for its description (spirv_describe.c). */
#ifndef KB_PAYLOAD_SPIRV_H
#define KB_PAYLOAD_SPIRV_H

#include "payload/payload.h"

enum kb_spirv_opcode {
    OP_SOURCE = 3,
    OP_NAME = 5,
    OP_STRING = 7,
    OP_LINE = 8,
    OP_EXTENSION = 10,
    OP_EXT_INST_IMPORT = 11,
    OP_EXT_INST = 12,
    OP_MEMORY_MODEL = 14,
    OP_ENTRY_POINT = 15,
    OP_EXECUTION_MODE = 16,
    OP_CAPABILITY = 17,
    OP_TYPE_VOID = 19,
    OP_TYPE_BOOL = 20,
    OP_TYPE_INT = 21,
    OP_TYPE_FLOAT = 22,
    OP_TYPE_VECTOR = 23,
    OP_TYPE_IMAGE = 25,
    OP_TYPE_SAMPLER = 26,
    OP_TYPE_ARRAY = 28,
    OP_TYPE_STRUCT = 30,
    OP_TYPE_POINTER = 32,
    OP_TYPE_QUEUE = 37,
    OP_TYPE_PIPE = 38,
    OP_CONSTANT_TRUE = 41,
    OP_CONSTANT = 43,
    OP_CONSTANT_COMPOSITE = 44,
    OP_SPEC_CONSTANT_TRUE = 48,
    OP_SPEC_CONSTANT_FALSE = 49,
    OP_SPEC_CONSTANT = 50,
    OP_SPEC_CONSTANT_COMPOSITE = 51,
    OP_SPEC_CONSTANT_OP = 52,
    OP_FUNCTION = 54,
    OP_FUNCTION_END = 56,
    OP_FUNCTION_CALL = 57,
    OP_VARIABLE = 59,
    OP_DECORATE = 71,
    OP_GROUP_DECORATE = 74,
    OP_GROUP_MEMBER_DECORATE = 75,
    OP_LABEL = 248,
    OP_NO_LINE = 317,
    OP_MODULE_PROCESSED = 330,
    OP_EXECUTION_MODE_ID = 331,
    OP_DECORATE_ID = 332,
    OP_TYPE_UNTYPED_POINTER = 4417,
    OP_UNTYPED_VARIABLE = 4418,
    OP_DECORATE_STRING = 5632,
    OP_MEMBER_DECORATE_STRING = 5633,
};

enum kb_spirv_mode {
    MODE_LOCAL_SIZE = 17,
    MODE_LOCAL_SIZE_HINT = 18,
    MODE_VEC_TYPE_HINT = 30,
    MODE_SUBGROUP_SIZE = 35,
    MODE_LOCAL_SIZE_ID = 38,
    MODE_LOCAL_SIZE_HINT_ID = 39,
    MODE_MAX_WORKGROUP_SIZE = 5893,
};

enum kb_spirv_linkage {
    LINKAGE_EXPORT = 0,
    LINKAGE_IMPORT = 1,
};

/* A number and its name. A list of these ends with a NULL name. */
struct kb_spirv_term {
    uint32_t number;
    const char *name;
};

struct kb_spirv_execution_mode {
    uint32_t mode, operands[3];
};

/* What is known about one ID. Only IDs that matter to the description get one. */
struct kb_spirv_id {
    uint32_t id;
    uint32_t opcode; /* of the instruction that defines it; 0 until then */
    uint32_t type, operands[3];
    uint64_t first_mention; /* an offset, for errors */
    const char *name, *linkage_name;
    uint32_t linkage, spec_id;
    bool is_needed; /* by an entry point, a call or a linkage decoration */
    bool has_spec_id, is_by_value, has_body, is_debug_set;
    uint64_t code_size;
    KB_VECTOR(struct kb_spirv_execution_mode) modes;
    KB_VECTOR(struct kb_spirv_id *) parameters;
};

struct kb_spirv_entry_point {
    uint32_t model;
    const char *name;
    struct kb_spirv_id *function;
};

struct kb_spirv {
    struct kb_arena arena;
    uint32_t version, generator, addressing, memory_model, language, language_version;
    bool has_debug_info;
    KB_VECTOR(uint32_t) capabilities;
    kb_names extensions, instruction_sets;
    kb_names argument_types; /* the translator's strings "kernel_arg_type.KERNEL.TYPE,TYPE," */
    KB_VECTOR(struct kb_spirv_entry_point) entry_points;
    KB_VECTOR(struct kb_spirv_id *) ids;
    struct kb_map by_id;
    struct kb_spirv_id *workgroup_size; /* the constant with the built-in WorkgroupSize */
};

struct kb_spirv_id *kb_spirv_find(const struct kb_spirv *module, uint32_t id);
void kb_spirv_describe(struct kb_spirv *module, kbundle_payload *payload);

#endif
