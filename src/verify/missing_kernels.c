/* The rule kernel-missing: the kernels that a host names, against those that its images have. */
#include "bytes/table_limit.h"
#include "verify/checks.h"
#include "verify/named_kernels.h"

kbundle_error *kb_expect_kernels(struct kb_verification *job, const struct kb_place *place,
                                 struct kb_host *host)
{
    const kbundle_file *file = job->file;
    /* Embedded code may supply a kernel, but the host's names are not for it. */
    if (!kb_count_registered(place->images))
        return NULL;
    if (!job->named_by_image) {
        job->named_by_image = KB_NEW(&job->arena, struct kb_named_kernels *, file->images.count);
        kb_limit_tables(&job->names_arena, file->range);
    }
    struct kb_named_kernels *named = KB_NEW(&job->arena, struct kb_named_kernels, 1);
    if (!named || !job->named_by_image)
        return kb_arena_error(&job->arena);
    named->host = place;
    named->arena = &job->names_arena;
    KB_TRY(kb_read_named_kernels(host, named));
    for (size_t i = 0; i < place->images.count; i++)
        job->named_by_image[place->images.items[i]->index] = named;
    KB_PUSH(&job->arena, &job->named, named);
    return kb_arena_check(&job->arena);
}

static bool tick_off(struct kb_named_kernels *named, const char *name)
{
    size_t index = kb_map_find(&named->by_name, name);
    if (index != KB_MISSING)
        named->list.items[index].is_found = true;
    return index != KB_MISSING;
}

static void tick_off_kernel(struct kb_named_kernels *named, const char *name)
{
    if (tick_off(named, name))
        return;
    size_t first = kb_map_get(&named->by_stem, name, kb_stem_size(name));
    if (first != KB_MISSING)
        named->list.items[first].has_stray = true;
}

static void tick_off_payload(struct kb_named_kernels *named, const kbundle_payload *payload)
{
    KB_EACH_CHILD (kernel, payload->kernels)
        tick_off_kernel(named, kb_get_string(kernel, "name"));
    /* Code that is offloaded to a CPU has plain functions in place of kernels. */
    for (size_t i = 0; i < payload->symbols.count; i++)
        tick_off(named, payload->symbols.items[i].name);
}

void kb_tick_off_kernels(const struct kb_verification *job, const kbundle_image *image,
                         const kbundle_payload *payload, const struct kb_named_kernels **last)
{
    struct kb_named_kernels *named = job->named_by_image ? job->named_by_image[image->index] : NULL;
    if (!named)
        return;
    /* Any number of images may share one payload. */
    if (*last != named)
        tick_off_payload(named, payload);
    *last = named;
    for (size_t i = 0; i < image->entries.count; i++)
        tick_off(named, image->entries.items[i]);
    bool tells_names = payload->names_are_known || image->entries.count || image->is_for_host ||
                       (payload->is_host_code && payload->symbols.count);
    if (tells_names && !image->is_embedded)
        named->images_seen++;
}

static void report_host(const struct kb_named_kernels *named, struct kb_findings *findings)
{
    /* An image that is damaged, opaque or not selected may have any kernel. */
    if (named->images_seen < kb_count_registered(named->host->images))
        return;
    for (size_t i = 0; i < named->list.count; i++) {
        const struct kb_named_kernel *kernel = &named->list.items[i];
        bool has_stray = named->list.items[kernel->first_of_stem].has_stray;
        if (kernel->is_found || (kernel->evidence == KB_NAMED_PERHAPS && !has_stray))
            continue;
        bool is_sure = kernel->evidence == KB_NAMED_SURELY;
        struct kbundle_finding *finding =
            kb_add_finding(findings, KB_RULE_KERNEL_MISSING,
                           is_sure ? KBUNDLE_SEVERITY_ERROR : KBUNDLE_SEVERITY_WARNING, NULL,
                           "the host %s the kernel '%s', which no image has",
                           is_sure ? "registers" : "names", kernel->name);
        if (finding && *named->host->location)
            finding->location = named->host->location;
    }
}

void kb_report_missing_kernels(const struct kb_verification *job, struct kb_findings *findings)
{
    for (size_t i = 0; i < job->named.count; i++)
        report_host(job->named.items[i], findings);
}
