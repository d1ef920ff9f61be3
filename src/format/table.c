#include "format/table.h"

#include "model/names.h"

extern const struct kb_format kb_kb_file, kb_sycl_object, kb_intel_image_table, kb_offload_bundle,
    kb_section_bundle, kb_offload_binary, kb_fatbin, kb_syclbin, kb_intel_spirv_wrapper, kb_kpack,
    kb_hip_object, kb_openmp_object;

const struct kb_format kb_no_container = {KBUNDLE_CONTAINER_BARE, "bare",
                                          .traits = KB_STATES_TARGET};

/* Formats in one host file are read in this order, which decides the numbers of their images. */
const struct kb_format *const kb_formats[] = {
    &kb_no_container,        &kb_kb_file,        &kb_sycl_object,
    &kb_intel_image_table,   &kb_offload_bundle, &kb_section_bundle,
    &kb_offload_binary,      &kb_fatbin,         &kb_syclbin,
    &kb_intel_spirv_wrapper, &kb_kpack,          &kb_hip_object,
    &kb_openmp_object,
};

const char *kbundle_container_name(enum kbundle_container container)
{
    KB_EACH_FORMAT (format) {
        if (format->id == container && format->name)
            return format->name;
    }
    return NULL;
}

kbundle_error *kbundle_container_parse(const char *name, enum kbundle_container *container)
{
    const char *names[KB_FORMAT_COUNT];
    unsigned value;
    for (value = 0; value < KB_COUNT(names); value++)
        names[value] = kbundle_container_name((enum kbundle_container)value);
    KB_TRY(kb_parse_name(name, "container", names, KB_COUNT(names), &value));
    *container = (enum kbundle_container)value;
    return NULL;
}

bool kb_has_magic_of(const struct kb_format *format, const struct kb_head *head)
{
    for (size_t i = 0; i < KB_COUNT(format->magics) && format->magics[i]; i++) {
        if (kb_after(head->bytes, format->magics[i]))
            return true;
    }
    return false;
}

const struct kb_format *kb_format_by_magic(const struct kb_head *head)
{
    KB_EACH_FORMAT (format) {
        if (kb_has_magic_of(format, head))
            return format;
    }
    return NULL;
}

const struct kb_format *kb_format_of_file(const struct kb_head *head)
{
    KB_EACH_FORMAT (format) {
        if (kb_has_magic_of(format, head) || (format->is_file && format->is_file(head)))
            return format;
    }
    return NULL;
}

const struct kb_section_use *kb_section_use(const struct kb_host_section *section,
                                            const struct kb_format **format)
{
    KB_EACH_FORMAT (owner) {
        for (size_t i = 0; i < KB_COUNT(owner->sections) && owner->sections[i].name; i++) {
            const struct kb_section_use *use = &owner->sections[i];
            bool has_name =
                kb_match_name(section, use->name) ||
                (use->kind == KB_SECTION_OF_ENTRY && kb_after(section->name, use->name));
            if (!has_name && (!section->elf_type || section->elf_type != use->elf_type))
                continue;
            if (format)
                *format = owner;
            return use;
        }
    }
    return NULL;
}

/* On Windows an object ends in .obj. */
static bool has_ending_of(const char *path, const struct kb_format *format)
{
    return path && format->ending &&
           (kb_ends_with(path, format->ending) ||
            (format->traits & KB_IS_OBJECT && kb_ends_with(path, ".obj")));
}

kbundle_error *kb_format_to_write(const struct kbundle_write_options *options, const char *path,
                                  const struct kb_format **found)
{
    enum kbundle_container id = options->container;
    if (id == KBUNDLE_CONTAINER_UNSTATED && options->embed)
        id = kb_kb_file.id;
    KB_BUFFER(choices);
    KB_EACH_FORMAT (format) {
        *found = format;
        if (!format->write)
            continue;
        if (id ? format->id == id : has_ending_of(path, format))
            return NULL;
        kb_append_item(&choices, format->name);
        if (format->ending)
            kb_append_format(&choices, " (%s)", format->ending);
    }
    return kb_error_in(kb_error(KBUNDLE_ERROR_INVALID, "%s; --emit takes %s",
                                id ? "that container cannot be written"
                                   : "the output's name does not tell what to write",
                                kb_buffer_text(&choices)),
                       path, NULL);
}
