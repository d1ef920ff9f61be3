/*
 * Writes cubins and PTX as a fatbin, with the headers that NVIDIA's fatbinary gives them. An image
 * that comes from a fatbin keeps its header, with all that is not known of it.
 */
#include "format/fatbin/fatbin.h"
#include "object/elf_reader.h"
#include "object/object_writer.h"

enum {
    ENTRY_VERSION = 0x101,
    FIRST_SM_WITH_ATTRIBUTES = 100,
    /* An entry that is being made takes far more memory than its part of the plan. */
    ENTRIES_AT_ONCE = 1024,
};

struct writer {
    struct kb_write *write;
    struct kb_map labels;
    /* These are the entries of the fatbin that the last image came from. */
    const struct kb_place *parsed;
    kb_entries parsed_entries;
};

static const char *identifier_of(const kbundle_image *image)
{
    return kb_properties_text(&image->properties, KB_FATBIN_SET, KB_FATBIN_IDENTIFIER);
}

static bool same_text(const char *a, const char *b)
{
    return kb_equal(a ? a : "", b ? b : "");
}

/* Sets `*found` to the entry that the image was read from, unless its record has changed since. */
static kbundle_error *find_origin(struct writer *writer, const struct kb_input *input,
                                  const struct kb_fatbin_entry **found)
{
    const kbundle_image *image = &input->image, *origin = input->origin;
    *found = NULL;
    if (!origin || origin->place->format != &kb_fatbin || !kb_equal(image->target, origin->target))
        return NULL;
    if (writer->parsed != origin->place) {
        struct kb_parser parser = {origin->place->range, writer->write->pool,
                                   .arena = writer->write->arena};

        writer->parsed = origin->place;
        writer->parsed_entries = (kb_entries){0};
        KB_TRY(kb_parse_entries(&kb_fatbin, &parser, &writer->parsed_entries));
    }
    if (origin->entry_number >= writer->parsed_entries.count)
        return NULL;
    const struct kb_fatbin_entry *entry =
        writer->parsed_entries.items[origin->entry_number].details;
    if (same_text(identifier_of(image), entry->name) &&
        same_text(image->compile_options, entry->options))
        *found = entry;
    return NULL;
}

static uint64_t header_size(const struct kb_fatbin_output *entry)
{
    return KB_FATBIN_ENTRY_SIZE + entry->strings.size;
}

static void put_string(struct kb_fatbin_output *entry, const char *text)
{
    size_t length = strlen(text);
    kb_plan_bytes(&entry->strings, text, length);
    kb_plan_zeros(&entry->strings, kb_align(length + 1, KB_FATBIN_ALIGNMENT) - length);
}

/* The header leads to the offset and size of the options, which follow these two numbers. */
static void begin_options(struct kb_fatbin_output *entry, uint64_t size)
{
    kb_fatbin_set(entry->fixed, KB_FATBIN_OPTIONS, header_size(entry));
    kb_plan_u64(&entry->strings, size << 32 | (header_size(entry) + 8));
}

static void add_flags(struct kb_fatbin_output *entry, uint64_t flags)
{
    kb_fatbin_set(entry->fixed, KB_FATBIN_FLAGS,
                  kb_fatbin_get(entry->fixed, KB_FATBIN_FLAGS) | flags);
}

/* The driver reads PTX as a C string, and hands the options to its compiler. */
static kbundle_error *describe_ptx(const struct kb_input *input, struct kb_fatbin_output *entry)
{
    struct kb_range text = input->image.payload.bytes;
    const char *options = kbundle_image_compile_options(&input->image);
    kb_fatbin_set(entry->fixed, KB_FATBIN_KIND, KB_FATBIN_PTX);
    kb_fatbin_set(entry->fixed, KB_FATBIN_CODE_MAJOR, input->summary.nvidia.ptx_major);
    kb_fatbin_set(entry->fixed, KB_FATBIN_CODE_MINOR, input->summary.nvidia.ptx_minor);
    begin_options(entry, strlen(options));
    put_string(entry, options);
    char last = ' ';
    if (text.size)
        KB_TRY(kb_range_read(text, text.size - 1, &last, 1));
    kb_plan_zeros(&entry->code, last != '\0');
    return NULL;
}

/* From sm_100 on, the options of a cubin are a zero and its attributes of compatibility. So the
 * driver can choose among cubins without decoding them. */
static kbundle_error *describe_cubin(const struct kb_input *input, struct kb_fatbin_output *entry)
{
    KB_HOLD(held, input->image.payload.bytes);
    KB_ELF(elf);
    KB_TRY(kb_elf_open(&elf, input->image.payload.bytes));
    kb_fatbin_set(entry->fixed, KB_FATBIN_KIND, KB_FATBIN_CUBIN);
    kb_fatbin_set(entry->fixed, KB_FATBIN_CODE_MAJOR, 1);
    kb_fatbin_set(entry->fixed, KB_FATBIN_CODE_MINOR, elf.header.e_ident[EI_ABIVERSION]);
    const struct kb_section *attributes = kb_elf_section(&elf, ".nv.compat");
    if (!attributes ||
        kb_fatbin_get(entry->fixed, KB_FATBIN_ARCHITECTURE) < FIRST_SM_WITH_ATTRIBUTES)
        return NULL;
    add_flags(entry, KB_FATBIN_HAS_ATTRIBUTES);
    begin_options(entry, attributes->bytes.size);
    kb_plan_zeros(&entry->strings, 1);
    kb_plan_range(&entry->strings, attributes->bytes);
    kb_plan_align(&entry->strings, KB_FATBIN_ALIGNMENT);
    return NULL;
}

static uint64_t flags_for(const struct kb_input *input, char suffix)
{
    uint64_t flags = kb_after(input->image.triple, "nvptx-") ? 0 : KB_FATBIN_64_BIT;
    flags |= input->summary.nvidia.is_debug_build ? KB_FATBIN_DEBUG : 0;
    if (suffix == 'a')
        flags |= KB_FATBIN_SUFFIX_A;
    else if (suffix == 'f' || input->summary.nvidia.is_for_family)
        flags |= KB_FATBIN_SUFFIX_F;
    return flags;
}

kbundle_error *kb_make_fatbin_entry(struct kb_arena *arena, const struct kb_input *input,
                                    uint64_t system, struct kb_fatbin_output *entry)
{
    const kbundle_image *image = &input->image;
    struct kb_target target = kb_label_parse(image->triple, image->target);
    bool is_ptx = image->format == KBUNDLE_FORMAT_PTX;
    if ((!is_ptx && image->format != KBUNDLE_FORMAT_CUBIN) || !target.sm)
        return kb_error(KBUNDLE_ERROR_INVALID,
                        "a fatbin holds cubins and PTX for NVIDIA's GPUs, and this is %s for %s",
                        kbundle_format_name(image->format), image->target);
    *entry = (struct kb_fatbin_output){.strings.arena = arena,
                                       .code = kb_plan_of(arena, image->payload.bytes)};
    kb_fatbin_set(entry->fixed, KB_FATBIN_ENTRY_VERSION, ENTRY_VERSION);
    kb_fatbin_set(entry->fixed, KB_FATBIN_ARCHITECTURE, target.sm);
    add_flags(entry, system | flags_for(input, target.sm_suffix));
    const char *identifier = identifier_of(image);
    if (identifier && *identifier) {
        kb_fatbin_set(entry->fixed, KB_FATBIN_NAME, header_size(entry));
        kb_fatbin_set(entry->fixed, KB_FATBIN_NAME_SIZE, strlen(identifier));
        put_string(entry, identifier);
    }
    KB_TRY(is_ptx ? describe_ptx(input, entry) : describe_cubin(input, entry));
    if (header_size(entry) > UINT32_MAX)
        return kb_error(KBUNDLE_ERROR_LIMIT, "the header of its fatbin entry would exceed 4 GiB");
    kb_fatbin_set(entry->fixed, KB_FATBIN_ENTRY_HEADER_SIZE, header_size(entry));
    return NULL;
}

/* The driver loads one entry, so the kernels of a second one for the same GPU would be missing. */
static void check_label(struct writer *writer, size_t index, const char *id,
                        struct kb_findings *findings)
{
    struct kb_arena *arena = writer->write->arena;
    const struct kb_input *input = &writer->write->inputs[index];
    size_t first = kb_map_add_copy(arena, &writer->labels, id, index);
    if (first >= index)
        return;
    const struct kb_input *rival = &writer->write->inputs[first];
    if (!input->origin || !rival->origin || input->origin->place != rival->origin->place)
        kb_add_finding(findings, KB_RULE_DUPLICATE_TARGET, KBUNDLE_SEVERITY_ERROR, &input->image,
                       "%s is for %s too, and the driver loads only one; join them with nvlink",
                       kb_input_name(&rival->image), id);
}

static kbundle_error *add_entry(struct writer *writer, const struct kb_input *input,
                                struct kb_arena *arena, kb_fatbin_outputs *entries)
{
    const struct kb_write *write = writer->write;
    const struct kb_fatbin_entry *origin;
    struct kb_fatbin_output entry;
    uint64_t system = kb_is_windows(write->options.host) ? KB_FATBIN_WINDOWS : KB_FATBIN_LINUX;
    KB_TRY(find_origin(writer, input, &origin));
    if (origin)
        entry = kb_fatbin_copy(arena, origin, input->image.payload.bytes);
    else
        KB_TRY(kb_make_fatbin_entry(arena, input, system, &entry));
    if (!kb_fatbin_is_opaque(entry.fixed)) {
        kb_fatbin_store_plain(&entry);
        entry.tries_compression = write->level != 0;
    }
    KB_PUSH(arena, entries, entry);
    return kb_arena_check(arena);
}

static kbundle_error *put_entries(struct writer *writer, size_t first, size_t count,
                                  struct kb_plan *body)
{
    const struct kb_write *write = writer->write;
    KB_ARENA(scratch);
    KB_FINDINGS(findings);
    kb_fatbin_outputs entries = {0};
    for (size_t i = 0; i < count; i++) {
        const struct kb_input *input = &write->inputs[first + i];
        KB_TRY(kb_error_in(add_entry(writer, input, &scratch, &entries),
                           kb_input_name(&input->image), NULL));
        check_label(writer, first + i, kb_fatbin_id(&scratch, entries.items[i].fixed), &findings);
    }
    KB_TRY(kb_raise_objections(write, &findings));
    KB_TRY(kb_compress_fatbin(write->pool, &entries, write->level));
    kb_emit_fatbin_entries(&entries, body);
    return kb_arena_check(&scratch);
}

static bool has_other_properties(const kbundle_image *image)
{
    size_t count = 0;
    for (size_t i = 0; i < image->properties.sets.count; i++) {
        const struct kb_property_set *set = &image->properties.sets.items[i];
        count += kb_after(set->name, KB_RESERVED_SETS) ? 0 : set->properties.count;
    }
    return count > (identifier_of(image) != NULL);
}

/* A fatbin has a place for only some options and properties. */
static void warn_of_losses(const struct kb_write *write)
{
    bool loses_options = false, loses_properties = false;
    for (size_t i = 0; i < write->count; i++) {
        const kbundle_image *image = &write->inputs[i].image;
        loses_options |= image->format == KBUNDLE_FORMAT_CUBIN && image->compile_options;
        loses_properties |= has_other_properties(image);
    }
    if (loses_options)
        kb_warn(write, NULL, "left out, as a fatbin has no place for them: options of a cubin");
    if (loses_properties)
        kb_warn(write, NULL, "left out, as a fatbin has no place for them: properties");
}

kbundle_error *kb_write_fatbin(struct kb_write *write, struct kb_plan *plan)
{
    struct writer writer = {.write = write};
    struct kb_plan body = {.arena = plan->arena};
    for (size_t done = 0; done < write->count; done += ENTRIES_AT_ONCE)
        KB_TRY(put_entries(&writer, done, kb_min(write->count - done, ENTRIES_AT_ONCE), &body));
    warn_of_losses(write);
    kb_emit_fatbin(&body, plan);
    return kb_arena_check(write->arena);
}
