/* The options that several commands share. */
#include "cli/cli.h"

static const struct option reading_options[] = {
    SELECTOR_OPTIONS,
    FILE_OPTION,
    SCAN_OPTION,
    NO_SCAN_OPTION,
    {"json", .help = "print one JSON object"},
    {0},
};

static const struct option general_options[] = {
    {"jobs", "N", .help = "threads (default: the processors, at most 8)", .letter = 'j'},
    {"max-depth", "N", .help = "limit on containers inside containers (16)"},
    {"max-images", "N", .help = "limit on the images of one file (1048576)"},
    {"max-decoded-size", "SIZE", .help = "limit on one compressed unit or pipe (16G)"},
    {"max-total-decoded-size", "SIZE", .help = "limit on all the units of one file (64G)"},
    {"max-text-size", "SIZE", .help = "limit on a spec or other text input (64M)"},
    {"max-table-size", "SIZE",
     .help = "limit on tables in memory, beyond 32 times the input (64M)"},
    {"help", .help = "show this text", .letter = 'h'},
    {0},
};

struct option_group option_group(const struct command *command, size_t group)
{
    static const struct option none[] = {{0}};
    const struct option_group groups[GROUP_COUNT] = {
        [OWN_GROUP] = {"Options", command->options ? command->options : none},
        [VERIFYING_GROUP] = {"Verifying", command->verifies ? verify_options : none},
        [READING_GROUP] = {"Choosing images, and output", command->reads ? reading_options : none},
        [GENERAL_GROUP] = {"General", command->run ? general_options : none},
    };
    return groups[group];
}

/* Finds the comma that ends a glob for kernels. Those of a C++ name lie within its brackets, or if
 * a star stands for the opening one, have a space after them. */
static size_t kernel_glob_size(const char *list)
{
    size_t size = 0, depth = 0;
    for (bool has_star = false; list[size]; size++) {
        char c = list[size];
        if (c == ',' && !depth && !(has_star && list[size + 1] == ' '))
            break;
        has_star |= c == '*';
        depth += c == '<' || c == '(';
        depth -= depth && (c == '>' || c == ')');
    }
    return size;
}

kbundle_error *option_list(struct cli *cli, const char *name, kb_names *values)
{
    for (size_t i = 0; i < cli->arguments.count; i++) {
        if (!kb_equal(cli->arguments.items[i].option->name, name))
            continue;
        for (char *rest = kb_copy_string(&cli->arena, cli->arguments.items[i].value); rest;) {
            char *value = rest;
            size_t size = kb_equal(name, "kernel") ? kernel_glob_size(value) : strcspn(value, ",");
            rest = value[size] ? value + size + 1 : NULL;
            value[size] = '\0';
            if (!*value)
                return kb_error(KBUNDLE_ERROR_INVALID, "--%s has an empty value", name);
            KB_PUSH(&cli->arena, values, value);
        }
    }
    return kb_arena_check(&cli->arena);
}

void warn_if_unknown(struct cli *cli, const char *device)
{
    bool is_known;
    kbundle_error *error = kbundle_device_check(device, &is_known);
    const char *warning = kb_sprintf(
        &cli->arena, "%s is no GPU that kbundle knows; it is taken for a later one", device);
    if (!error && !is_known && warning)
        print_warning(NULL, warning);
    kbundle_error_free(error);
}

kbundle_error *warn_of_unknown_devices(struct cli *cli, const char *option)
{
    kb_names devices = {0};
    KB_TRY(option_list(cli, option, &devices));
    for (size_t i = 0; i < devices.count; i++)
        warn_if_unknown(cli, devices.items[i]);
    return NULL;
}

static kbundle_error *read_selector(struct cli *cli)
{
    kb_names targets = {0}, devices = {0}, kernels = {0}, names = {0};
    kb_names format_names = {0}, numbers = {0};
    KB_TRY(option_list(cli, "target", &targets));
    KB_TRY(option_list(cli, "device", &devices));
    KB_TRY(option_list(cli, "kernel", &kernels));
    KB_TRY(option_list(cli, "name", &names));
    cli->files.count = 0;
    KB_TRY(option_list(cli, "file", &cli->files));
    KB_TRY(option_list(cli, "format", &format_names));
    KB_TRY(option_list(cli, "index", &numbers));
    enum kbundle_format *formats = KB_NEW(&cli->arena, enum kbundle_format, format_names.count);
    size_t *indexes = KB_NEW(&cli->arena, size_t, numbers.count);
    if (!formats || !indexes)
        return kb_arena_error(&cli->arena);
    for (size_t i = 0; i < format_names.count; i++)
        KB_TRY(kbundle_format_parse(format_names.items[i], &formats[i]));
    for (size_t i = 0; i < numbers.count; i++) {
        uint64_t index = 0;
        KB_TRY(kb_parse_number("index", numbers.items[i], 0, UINT32_MAX, &index));
        indexes[i] = index;
    }
    cli->selector = (struct kbundle_selector){
        .size = sizeof cli->selector,
        .targets = targets.items,
        .target_count = targets.count,
        .devices = devices.items,
        .device_count = devices.count,
        .formats = formats,
        .format_count = format_names.count,
        .kernels = kernels.items,
        .kernel_count = kernels.count,
        .indexes = indexes,
        .index_count = numbers.count,
        .names = names.items,
        .name_count = names.count,
    };
    return NULL;
}

/* The later of the two options counts, so that a command line can overrule a policy file. */
static unsigned search_flag(const struct cli *cli)
{
    for (size_t i = cli->arguments.count; i--;) {
        const char *name = cli->arguments.items[i].option->name;
        if (kb_equal(name, "scan") || kb_equal(name, "no-scan"))
            return kb_equal(name, "scan") ? KBUNDLE_OPEN_SCAN : 0;
    }
    return KBUNDLE_OPEN_EMBEDDED;
}

kbundle_error *read_settings(struct cli *cli)
{
    struct kbundle_open_options *open = &cli->open;
    uint64_t threads = 0;
    const struct {
        const char *name;
        uint64_t most, *number;
    } numbers[] = {
        {"jobs", 1024, &threads},
        {"max-depth", 64, &open->max_depth},
        {"max-images", UINT32_MAX, &open->max_images},
        {"max-decoded-size", INT64_MAX, &open->max_decoded_size},
        {"max-total-decoded-size", INT64_MAX, &open->max_total_decoded_size},
        {"max-text-size", UINT32_MAX, &open->max_text_size},
        {"max-table-size", INT64_MAX, &open->max_table_size},
    };
    for (size_t i = 0; i < KB_COUNT(numbers); i++)
        KB_TRY(kb_parse_number(numbers[i].name, option_value(cli, numbers[i].name), 1,
                               numbers[i].most, numbers[i].number));
    open->size = sizeof *open;
    open->threads = (unsigned)threads;
    open->flags = KBUNDLE_OPEN_KEEP_GOING | search_flag(cli);
    cli->wants_json = option_value(cli, "json");
    cli->demangles = option_value(cli, "demangle");
    return cli->command->reads || cli->command->selects ? read_selector(cli) : NULL;
}

kbundle_error *read_compression(const struct cli *cli, unsigned *level, unsigned *ccob_version)
{
    const char *level_text = option_value(cli, "compress");
    uint64_t given_level = 0, given_version = 0;
    KB_TRY(kb_parse_number("compress", level_text && *level_text ? level_text : NULL, 1, 22,
                           &given_level));
    KB_TRY(
        kb_parse_number("ccob-version", option_value(cli, "ccob-version"), 2, 3, &given_version));
    *level = (unsigned)given_level;
    *ccob_version = (unsigned)given_version;
    return NULL;
}
