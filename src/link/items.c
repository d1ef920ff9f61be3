/* The first step of a link: where each image came from. */
#include "link/link.h"
#include "model/file.h"

/* Whether an image comes from the same file or member as the one before it, and in order. */
static bool continues_file(const struct kb_input *input)
{
    const kbundle_image *ours = input->origin, *previous = input[-1].origin;
    return ours && previous && ours->file == previous->file && ours->index > previous->index &&
           kb_enclosing(ours->place, KB_AS_MEMBER) == kb_enclosing(previous->place, KB_AS_MEMBER);
}

bool kb_link_merges(const struct kb_write *write, const struct kbundle_link_options *options)
{
    for (size_t i = 1; i < write->count; i++) {
        if (!continues_file(&write->inputs[i]))
            return true;
    }
    return options->flags & KB_COMBINING_FLAGS;
}

static const char *name_of(struct kb_arena *arena, const struct kb_input *input)
{
    const kbundle_image *origin = input->origin;
    if (!origin)
        return kb_input_name(&input->image);
    KB_BUFFER(name);
    kb_append_text(&name, kbundle_file_name(origin->file));
    if (kb_member_name(origin))
        kb_append_format(&name, "(%s)", kb_member_name(origin));
    if (origin->container->id != KBUNDLE_CONTAINER_BARE)
        kb_append_format(&name, " image %zu", origin->index);
    return kb_copy_buffer(arena, &name);
}

kbundle_error *kb_link_make_items(struct kb_link *link)
{
    /* A host object refers to its device code in ways that no device import shows. */
    bool takes_all = (link->options.flags & KBUNDLE_LINK_WHOLE_ARCHIVE) ||
                     (link->write->format->traits & KB_COMPLETES_HOST);
    link->count = link->write->count;
    link->items = KB_NEW(link->scratch, struct kb_link_item, link->count);
    for (size_t i = 0; link->items && i < link->count; i++) {
        struct kb_input *input = &link->write->inputs[i];
        struct kb_link_item *item = &link->items[i];
        item->name = name_of(link->scratch, input);
        item->input = input;
        item->is_in_archive = input->origin && kb_member_name(input->origin) && !takes_all;
        if (i == 0)
            continue;
        bool is_new_file = !continues_file(input);
        item->file = item[-1].file + is_new_file;
        item->given_bundle = item[-1].given_bundle +
                             (is_new_file || input->origin->bundle != input[-1].origin->bundle);
    }
    return kb_arena_check(link->scratch);
}
