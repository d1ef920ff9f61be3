/*
 * Compressed containers came late to the runtimes, and an older one finds no code in them. The name
 * of the library that a file needs, such as libamdhip64.so.5 or amdhip64_6.dll, tells which
 * runtimes it will meet.
 */
#include "format/table.h"
#include "verify/checks.h"

static void check_form(const struct kb_host *host, const struct kb_compressed_form *form,
                       const kb_names *libraries, struct kb_findings *findings)
{
    for (size_t i = 0; i < libraries->count; i++) {
        uint64_t version;
        if (!host->type->is_version_of(libraries->items[i], form->library, &version) ||
            version >= form->certain_from)
            continue;
        kb_add_finding(findings, KB_RULE_RUNTIME,
                       version && version < form->possible_from ? KBUNDLE_SEVERITY_ERROR
                                                                : KBUNDLE_SEVERITY_WARNING,
                       NULL, "the file needs %s, but code that is compressed as %s loads with %s",
                       libraries->items[i], form->name, form->runtimes);
        return;
    }
}

kbundle_error *kb_check_forms(struct kb_host *host, const kb_compressed_forms *forms,
                              struct kb_findings *findings)
{
    kb_names libraries = {0};
    if (forms->count)
        KB_TRY(host->type->read_needed_libraries(host, &libraries));
    for (size_t i = 0; i < forms->count; i++)
        check_form(host, &forms->items[i], &libraries, findings);
    return kb_arena_check(&findings->arena);
}

/* Code that lies elsewhere than in its format's own section is the program's own affair. */
static const struct kb_compressed_form *form_for_runtime(const kbundle_image *image)
{
    const struct kb_format *format = image->container;
    const struct kb_place *section = kb_enclosing(image->place, KB_AS_SECTION);
    bool is_for_runtime = format->is_in_hosts || (section && section->use == format->sections);
    return is_for_runtime && format->compressed_form ? format->compressed_form(image) : NULL;
}

kbundle_error *kb_check_runtime(struct kb_host *host, struct kb_images images,
                                struct kb_findings *findings)
{
    struct kb_map seen = {0};
    kb_compressed_forms forms = {0};
    for (size_t i = 0; i < images.count; i++) {
        const struct kb_compressed_form *form = form_for_runtime(images.items[i]);
        if (form && kb_set_add(host->arena, &seen, form->name))
            KB_PUSH(host->arena, &forms, *form);
    }
    KB_TRY(kb_arena_check(host->arena));
    return kb_check_forms(host, &forms, findings);
}
