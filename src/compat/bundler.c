/* The command line and the environment of clang-offload-bundler, as LLVM 22's and Intel's have
 * them. Scripts match the originals' usage errors, so ours begin with the same words. */
#include "compat/bundler.h"

#include "base/text.h"

static const struct tool_option options[] = {
    {"type", TOOL_TEXT, "TYPE", "i, ii, cui, hipi, d, s, ll, bc, gch, ast, o, a, ao or aoo"},
    {"targets", TOOL_LIST, "ID,...", "each is KIND-TRIPLE[-PROCESSOR[:FEATURE]...]"},
    {"input", TOOL_TEXT, "FILE", "when bundling, one for each target"},
    {"output", TOOL_TEXT, "FILE", "when unbundling, one for each target"},
    {"inputs", TOOL_LIST, "FILE,...", "the old form of -input"},
    {"outputs", TOOL_LIST, "FILE,...", "the old form of -output"},
    {"unbundle", TOOL_FLAG, NULL, "take entries out"},
    {"list", TOOL_FLAG, NULL, "print the IDs of the entries"},
    {"check-section", TOOL_FLAG, NULL, "exit with 0 if the target is there, else with 1"},
    {"allow-missing-bundles", TOOL_FLAG, NULL,
     "write an empty file for a target that is not there"},
    {"hip-openmp-compatible", TOOL_FLAG, NULL, "let HIP and OpenMP entries serve each other"},
    {"check-input-archive", TOOL_FLAG, NULL, "refuse a member whose targets conflict"},
    {"excluded-targets", TOOL_LIST, "ID,...", "with ao and aoo, skip members that have these"},
    {"base-temp-dir", TOOL_TEXT, "DIR", "where aoo puts the files that it lists"},
    {"bundle-align", TOOL_NUMBER, "N", "of the entries in a binary bundle (1)"},
    {"compress", TOOL_FLAG, NULL, "compress a binary or text bundle with zstd"},
    {"compression-level", TOOL_NUMBER, "N", "zstd's level (3)"},
    {"add-target-symbols-to-bundled-object", TOOL_FLAG, NULL,
     "add .tgtsym (the default for Intel's targets)"},
    {"verbose", TOOL_FLAG, NULL, "describe compression on standard error"},
    {"###", TOOL_FLAG, NULL, "print how an object would be bundled, and do not write it"},
    {0},
};

static const struct {
    const char *name;
    enum bundler_layout layout;
    const char *comment_mark;
} types[] = {
    {"i", LAYOUT_TEXT, "//"},     {"ii", LAYOUT_TEXT, "//"},   {"cui", LAYOUT_TEXT, "//"},
    {"hipi", LAYOUT_TEXT, "//"},  {"d", LAYOUT_TEXT, "#"},     {"s", LAYOUT_TEXT, "#"},
    {"ll", LAYOUT_TEXT, ";"},     {"bc", LAYOUT_BINARY, NULL}, {"gch", LAYOUT_BINARY, NULL},
    {"ast", LAYOUT_BINARY, NULL}, {"o", LAYOUT_OBJECT, NULL},  {"a", LAYOUT_ARCHIVE, NULL},
    {"ao", LAYOUT_MEMBER, NULL},  {"aoo", LAYOUT_LIST, NULL},
};

static kbundle_error *read_type(struct bundler *bundler)
{
    const char *name = tool_text(bundler->call, "type", NULL);
    if (!name)
        return tool_misuse("for the --type option: must be specified at least once! See --help");
    KB_BUFFER(names);
    for (size_t i = 0; i < KB_COUNT(types); i++) {
        bundler->layout = types[i].layout;
        bundler->comment_mark = types[i].comment_mark;
        if (kb_equal(name, types[i].name))
            return NULL;
        kb_append_item(&names, types[i].name);
    }
    return tool_misuse("'%s': invalid file type specified; -type takes %s", name,
                       kb_buffer_text(&names));
}

static kbundle_error *read_files(struct tool_call *call, const char *option, const char *old_option,
                                 kb_names *files)
{
    *files = tool_list(call, option);
    if (!tool_text(call, old_option, NULL))
        return NULL;
    if (files->count)
        return tool_misuse("-%s and -%s cannot be used together, use only -%s instead", old_option,
                           option, option);
    tool_warn(call, "-%s is deprecated, use -%s instead", old_option, option);
    *files = tool_list(call, old_option);
    return NULL;
}

static kbundle_error *read_targets(struct bundler *bundler)
{
    struct kb_arena *arena = &bundler->call->arena;
    kb_names targets = tool_list(bundler->call, "targets");
    kb_names excluded = tool_list(bundler->call, "excluded-targets");
    for (size_t i = 0; i < targets.count; i++)
        KB_PUSH(arena, &bundler->targets, kb_entry_id_parse(arena, targets.items[i]));
    for (size_t i = 0; i < excluded.count; i++)
        KB_PUSH(arena, &bundler->excluded, kb_entry_id_parse(arena, excluded.items[i]));
    return kb_arena_check(arena);
}

static const char *variable(const char *name)
{
    return kb_equal(getenv("OFFLOAD_BUNDLER_IGNORE_ENV_VAR"), "1") ? NULL : getenv(name);
}

/* An option overrides its variable. */
static void read_compression(struct bundler *bundler)
{
    const struct tool_call *call = bundler->call;
    bundler->compresses =
        tool_number(call, "compress", kb_equal(variable("OFFLOAD_BUNDLER_COMPRESS"), "1"));
    bundler->is_verbose =
        tool_number(call, "verbose", kb_equal(variable("OFFLOAD_BUNDLER_VERBOSE"), "1"));

    const char *text = variable("OFFLOAD_BUNDLER_COMPRESSION_LEVEL");
    int64_t level = 0;
    if (text && !tool_parse_number(text, &level)) {
        tool_warn(call, "OFFLOAD_BUNDLER_COMPRESSION_LEVEL is ignored: '%s' is no number", text);
        level = 0;
    }
    bundler->level = tool_zstd_level(tool_number(call, "compression-level", level));

    text = variable("COMPRESSED_BUNDLE_FORMAT_VERSION");
    if (kb_equal(text, "2") || kb_equal(text, "3"))
        bundler->ccob_version = (unsigned)(*text - '0');
    else if (text)
        tool_warn(call, "COMPRESSED_BUNDLE_FORMAT_VERSION is ignored: it is 2 or 3, not '%s'",
                  text);
}

static const char *const kinds[] = {"host", "hip", "hipv4", "openmp", "sycl"};
static const char *const architectures[] = {
    "aarch64*",   "amd64*",     "amdgcn*", "amdgpu*", "arm*",    "fpga*",       "hexagon*",
    "i[3456]86*", "loongarch*", "mips*",   "nvptx*",  "powerpc", "powerpc64*",  "powerpcle",
    "powerpcspe", "ppc*",       "r600*",   "riscv*",  "s390x*",  "native_cpu*", "sparc*",
    "spir*",      "systemz*",   "thumb*",  "ve",      "wasm*",   "x86_64*",
};

static kbundle_error *check_target(const struct kb_entry_id *id)
{
    KB_BUFFER(faults);
    bool has_known_kind = kb_matches_any(id->kind, kinds, KB_COUNT(kinds));
    if (!has_known_kind)
        kb_append_format(&faults, ", unknown offloading kind '%s'", id->kind);
    if (!kb_matches_any(id->label.architecture, architectures, KB_COUNT(architectures)))
        kb_append_format(&faults, ", unknown target triple '%s'", id->label.triple);
    bool is_one_word = strlen(id->text) <= 4096;
    for (const char *at = id->text; *at; at++)
        is_one_word &= (unsigned char)*at > ' ';
    if (!is_one_word)
        kb_append_text(&faults, ", not one word of at most 4096 bytes");
    if (!faults.size && !faults.failed)
        return NULL;
    return tool_misuse(
        "invalid target '%s'%s in -targets%s", id->text, kb_buffer_text(&faults),
        has_known_kind ? "" : "; the offload kinds are host, hip, hipv4, openmp and sycl");
}

static kbundle_error *check_targets(const struct bundler *bundler, bool needs_host)
{
    struct kb_arena *arena = &bundler->call->arena;
    if (!bundler->targets.count)
        return tool_misuse("for the --targets option: must be specified at least once! See --help");
    size_t hosts = 0;
    bool is_all_hip = true;
    for (size_t i = 0; i < bundler->targets.count; i++) {
        const struct kb_entry_id *id = &bundler->targets.items[i];
        KB_TRY(check_target(id));
        hosts += kb_entry_id_is_host(id);
        is_all_hip &= kb_entry_id_is_hip(id);
        for (const struct kb_entry_id *other = bundler->targets.items; other < id; other++) {
            if (kb_entry_ids_equal(id, other))
                return tool_misuse("Duplicate targets are not allowed: -targets has '%s' twice",
                                   id->text);
            if (kb_entry_ids_conflict(id, other))
                return tool_misuse(
                    "Cannot bundle inputs with conflicting targets: '%s' and '%s' in "
                    "-targets; one names a feature that the other leaves open",
                    bundler_spell(arena, other), bundler_spell(arena, id));
        }
    }
    if (hosts > 1 || (needs_host && hosts == 0 && !is_all_hip))
        return tool_misuse("expecting exactly one host target but got %zu in -targets", hosts);
    return NULL;
}

static kbundle_error *check_count(const char *option, size_t given, size_t needed, const char *rule)
{
    return given == needed ? NULL
                           : tool_misuse("%s; -%s names %zu, not %zu", rule, option, given, needed);
}

static kbundle_error *run_list(struct bundler *bundler)
{
    KB_TRY(
        check_count("input", bundler->inputs.count, 1, "only one input file supported for -list"));
    if (bundler->outputs.count || bundler->targets.count)
        return tool_misuse("-%s option is invalid for -list",
                           bundler->outputs.count ? "outputs" : "targets");
    return bundler_list(bundler);
}

static kbundle_error *run_check_section(struct bundler *bundler)
{
    KB_TRY(check_targets(bundler, false));
    KB_TRY(check_count("targets", bundler->targets.count, 1,
                       "only one target supported for -check-section"));
    KB_TRY(check_count("input", bundler->inputs.count, 1,
                       "only one input file supported for -check-section"));
    if (bundler->outputs.count)
        return tool_misuse("-outputs option is invalid for -check-section");
    return bundler_check_section(bundler);
}

static kbundle_error *run_unbundle(struct bundler *bundler)
{
    KB_TRY(check_targets(bundler, false));
    KB_TRY(check_count("input", bundler->inputs.count, 1,
                       "only one input file supported in unbundling mode"));
    KB_TRY(check_count("output", bundler->outputs.count, bundler->targets.count,
                       "number of output files and targets should match in unbundling mode"));
    return bundler_unbundle(bundler);
}

static kbundle_error *run_bundle(struct bundler *bundler)
{
    if (bundler->layout >= LAYOUT_ARCHIVE)
        return tool_misuse(
            "Archive files are only supported for unbundling; -type=%s needs -unbundle",
            tool_text(bundler->call, "type", ""));
    KB_TRY(check_targets(bundler, true));
    KB_TRY(check_count("output", bundler->outputs.count, 1,
                       "only one output file supported in bundling mode"));
    KB_TRY(check_count("input", bundler->inputs.count, bundler->targets.count,
                       "number of input files and targets should match in bundling mode"));
    return bundler_bundle(bundler);
}

static kbundle_error *run_mode(struct bundler *bundler)
{
    const struct tool_call *call = bundler->call;
    bool lists = tool_flag(call, "list"), unbundles = tool_flag(call, "unbundle"),
         checks = tool_flag(call, "check-section");
    if (lists + unbundles + checks > 1)
        return tool_misuse("-%s and -%s cannot be used together",
                           unbundles ? "unbundle" : "check-section",
                           lists ? "list" : "check-section");
    if (bundler->excluded.count && !unbundles)
        return tool_misuse("-excluded-targets goes only with -unbundle");
    if (lists)
        return run_list(bundler);
    if (checks)
        return run_check_section(bundler);
    if (!bundler->outputs.count)
        return tool_misuse("no output file specified! Give -output");
    return unbundles ? run_unbundle(bundler) : run_bundle(bundler);
}

static kbundle_error *run(struct tool_call *call)
{
    struct bundler bundler = {.call = call};
    KB_TRY(read_type(&bundler));
    KB_TRY(read_files(call, "input", "inputs", &bundler.inputs));
    KB_TRY(read_files(call, "output", "outputs", &bundler.outputs));
    KB_TRY(read_targets(&bundler));
    read_compression(&bundler);
    return run_mode(&bundler);
}

const struct tool bundler_tool = {
    .name = "clang-offload-bundler",
    .summary = "bundle, unbundle and list Clang offload bundles",
    .usage = "-type=TYPE [-unbundle] -targets=ID,... -input=FILE... -output=FILE...",
    .options = options,
    .run = run,
};
