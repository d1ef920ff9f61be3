/* The checks of a file's structure. Opening it has found most damage already. What is left are the
 * bytes that belong to no image, and the host files around the containers. */
#include "bytes/cursor.h"
#include "format/table.h"
#include "verify/checks.h"

static kbundle_error *check_spare(const struct kb_content *spare)
{
    if (spare->digest)
        return kb_content_check(spare, "a blob that no image uses");
    KB_HOLD(held, spare->bytes);
    struct kb_cursor cursor;
    kb_cursor_init(&cursor, spare->bytes);
    kb_skip_zeros(&cursor);
    if (kb_left(&cursor))
        return kb_damaged(cursor.range, cursor.position,
                          "bytes that belong to no image are not zero");
    return kb_cursor_check(&cursor, "the padding");
}

/* The host's symbols may take many megabytes, so it is closed before any image is decoded. */
static kbundle_error *check_host(struct kb_verification *job, const struct kb_place *place,
                                 struct kb_findings *findings)
{
    KB_HOLD(held, place->range);
    KB_HOST(host);
    KB_TRY(kb_host_open(&host, place->range));
    bool has_all_code = place->images.count && host.is_64_bit_le;
    KB_TRY(kb_find_device_links(place, &host, &job->arena, &job->links));
    KB_EACH_FORMAT (format) {
        if (place->has_slots)
            KB_TRY(kb_check_slots(format, place, &host, &has_all_code, findings));
    }
    /* Damage that opening has found would be reported again, and may hide images. */
    if (job->file->problems.count)
        return NULL;
    if (!place->parent && place->is_linked) {
        KB_TRY(kb_findings_absorb(findings, KB_RULE_HOST, NULL,
                                  host.type->check_loadable(&host, place->images.count != 0)));
        KB_TRY(kb_check_runtime(&host, place->images, findings));
    }
    return has_all_code ? kb_expect_kernels(job, place, &host) : NULL;
}

static kbundle_error *check_place(struct kb_verification *job, const struct kb_place *place,
                                  struct kb_findings *findings)
{
    if (place->has_slots || (place->is_linked && !place->parent) ||
        (place->contents == KB_HOLDS_HOST && place->images.count))
        KB_TRY(kb_findings_absorb(
            findings, KB_RULE_STRUCTURE, NULL,
            kb_error_in(check_host(job, place, findings), NULL, place->location)));
    if (place->facts.is_later_version)
        kb_add_finding(
            findings, KB_RULE_LATER_VERSION, KBUNDLE_SEVERITY_WARNING, NULL,
            "a later kbundle wrote this file; what it added is neither checked nor unbundled");
    for (size_t i = 0; i < place->facts.spares.count; i++)
        KB_TRY(kb_findings_absorb(
            findings, KB_RULE_STRUCTURE, NULL,
            kb_error_in(check_spare(&place->facts.spares.items[i]), NULL, place->location)));
    KB_EACH_PLACE (child, place)
        KB_TRY(check_place(job, child, findings));
    return NULL;
}

kbundle_error *kb_check_tree(struct kb_verification *job, bool allows_empty,
                             struct kb_findings *findings)
{
    const kbundle_file *file = job->file;
    bool is_payload =
        file->root.contents == KB_HOLDS_PAYLOAD || file->root.contents == KB_HOLDS_HOST_BITCODE;
    for (size_t i = 0; i < file->problems.count; i++) {
        const kbundle_error *problem = file->problems.items[i];
        bool is_absent = kbundle_error_code(problem) == KBUNDLE_ERROR_ABSENT;
        if (!kb_error_is_in_input(problem))
            return kb_error_copy(problem);
        if (!is_absent || !allows_empty)
            kb_findings_add_error(findings,
                                  is_absent    ? KB_RULE_NO_DEVICE_CODE
                                  : is_payload ? KB_RULE_PAYLOAD
                                               : KB_RULE_STRUCTURE,
                                  NULL, problem);
    }
    return check_place(job, &file->root, findings);
}
