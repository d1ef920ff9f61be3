/* The rule registration: each slot of a host must lead to a container. See format/slots.c. */
#include "format/table.h"
#include "verify/checks.h"

static kbundle_error *leads_to_container(const struct kb_format *format, const struct kb_host *host,
                                         uint64_t pointer, bool *does)
{
    struct kb_range bytes;
    *does = false;
    if (!kb_host_bytes_at(host, pointer, &bytes))
        return NULL;
    struct kb_head head;
    KB_TRY(kb_range_head(bytes, &head));
    *does = kb_has_magic_of(format, &head);
    return NULL;
}

static bool is_meant_to_be_elsewhere(const struct kb_format *format, uint64_t pointer)
{
    /* An object compiled with -fgpu-rdc gets its container when it is linked. Where that was
     * not done, the rule "unlinked" has the better advice. */
    if (pointer == KB_EXTERNAL_ADDRESS)
        return true;
    /* Builds such as PyTorch's take the inputs of a device link out of their objects, together
     * with the relocations that lead to them. */
    return pointer == 0 && (format->traits & KB_KEEPS_LINK_INPUTS);
}

/* The program runs, but would pass for one without device code. */
static void report_hidden_code(const struct kb_format *format, const struct kb_place *place,
                               struct kb_findings *findings)
{
    struct kbundle_finding *finding =
        kb_add_finding(findings, KB_RULE_REGISTRATION, KBUNDLE_SEVERITY_WARNING, NULL,
                       "the %s code that is registered is not in %s, so only a search finds it",
                       format->runtime, format->sections->name);
    if (finding && *place->location)
        finding->location = place->location;
}

kbundle_error *kb_check_slots(const struct kb_format *format, const struct kb_place *place,
                              struct kb_host *host, bool *has_all_code,
                              struct kb_findings *findings)
{
    kb_slots slots = {0};
    KB_TRY(kb_read_slots(format, host, &slots));
    for (size_t i = 0; i < slots.count; i++) {
        uint64_t pointer = slots.items[i].pointer.value;
        bool is_sound;
        KB_TRY(leads_to_container(format, host, pointer, &is_sound));
        *has_all_code &= is_sound;
        if (is_sound && i == 0 && !place->first_child)
            report_hidden_code(format, place, findings);
        if (slots.items[i].has_magic && (is_sound || is_meant_to_be_elsewhere(format, pointer)))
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
