/* The checks of a file's structure. Opening it has found most damage already. What is left are the
 * bytes that belong to no image, and the pointers through which a host registers its containers. */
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

static kbundle_error *leads_to_container(const struct kb_format *format, const struct kb_host *host,
                                         uint64_t pointer, bool *does)
{
    /* An object compiled with -fgpu-rdc gets its container when it is linked. Where that was
     * not done, the rule "unlinked" has the better advice. */
    *does = pointer == KB_EXTERNAL_ADDRESS;
    /* Builds such as PyTorch's take the inputs of a device link out of their objects, together
     * with the relocations that lead to them. */
    *does |= pointer == 0 && (format->traits & KB_KEEPS_LINK_INPUTS);
    struct kb_range bytes;
    if (*does || !kb_host_bytes_at(host, pointer, &bytes))
        return NULL;
    struct kb_head head;
    KB_TRY(kb_range_head(bytes, &head));
    *does = kb_has_magic_of(format, &head);
    return NULL;
}

static kbundle_error *check_slots(const struct kb_format *format, const struct kb_place *place,
                                  struct kb_host *host, struct kb_findings *findings)
{
    kb_slots slots = {0};
    KB_TRY(kb_read_slots(format, host, &slots));
    for (size_t i = 0; i < slots.count; i++) {
        bool is_sound;
        KB_TRY(leads_to_container(format, host, slots.items[i].pointer.value, &is_sound));
        if (slots.items[i].has_magic && is_sound)
            continue;
        kbundle_error *error = kb_damaged(slots.items[i].wrapper, 0,
                                          "%s registration record %zu does not lead to a bundle; "
                                          "was %s rewritten or removed after linking?",
                                          format->runtime, i, format->sections->name);
        KB_TRY(kb_findings_absorb(findings, KB_RULE_REGISTRATION, NULL,
                                  kb_error_in(error, NULL, place->location)));
    }
    return NULL;
}

/* The file itself stays open as a host, for the check of its device link. */
static kbundle_error *check_host(struct kb_verification *job, const struct kb_place *place,
                                 struct kb_findings *findings)
{
    KB_HOLD(held, place->range);
    KB_HOST(member);
    struct kb_host *host = place->parent ? &member : &job->host;
    KB_TRY(kb_host_open(host, place->range));
    KB_EACH_FORMAT (format) {
        if (place->has_slots)
            KB_TRY(check_slots(format, place, host, findings));
    }
    return NULL;
}

static kbundle_error *check_place(struct kb_verification *job, const struct kb_place *place,
                                  struct kb_findings *findings)
{
    if (place->has_slots || (place->is_linked && !place->parent))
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
