/*
 * Adds records to the descriptors of a linked file. A descriptor's array of records has no room to
 * grow, so a longer one is made in an extension of the file, and the descriptor is pointed there.
 * The old records move into it, while all that they point to stays.
 *
 *     extension   | arrays, and the tables of the new records | strings | payloads |
 */
#include "bytes/decode.h"
#include "bytes/encode.h"
#include "format/sycl/sycl.h"
#include "format/sycl/tables.h"

struct adder {
    struct kb_rewriter *rewriter;
    struct kb_host_edit *edit;
    struct kb_sycl_rivals rivals;
    /* Of each descriptor that gains any. An old record has no image here. */
    KB_VECTOR(struct kb_sycl_binary) records;
    struct kb_sycl_tables tables;
};

static void adder_free(struct adder *adder)
{
    kb_sycl_tables_free(&adder->tables);
}

/* New code is compressed if the record before it is. */
static kbundle_error *add_record(struct adder *adder, const struct kb_addition *addition,
                                 const struct kb_sycl_site *neighbour)
{
    struct kb_rewriter *rewriter = adder->rewriter;
    struct kb_input *input = KB_NEW(rewriter->arena, struct kb_input, 1);
    if (!input)
        return kb_arena_error(rewriter->arena);
    *input = addition->input;
    kbundle_image *image = &input->image;
    image->manifest =
        neighbour->layout == KB_SYCL_WITH_MANIFEST ? image->manifest : (struct kb_content){0};
    struct kb_write write = kb_rewriter_write(rewriter);
    write.inputs = input;
    write.count = 1;
    KB_TRY(kb_hash_inputs(&write));
    struct kb_frame frame = {kb_plan_of(rewriter->arena, image->payload.bytes),
                             .stored = image->payload.bytes};
    bool compresses = neighbour->format == KB_SYCL_FORMAT_ZSTD;
    if (compresses)
        KB_TRY(kb_compress(&rewriter->pool, &frame, 1, kb_rewrite_level(rewriter), 1));
    /* kbundle's own sets describe one image, and not a container of them. */
    bool holds_containers =
        addition->origin && addition->origin != addition->images.items[0]->place;
    struct kb_properties properties =
        holds_containers ? image->properties
                         : kb_sycl_stored_properties(rewriter->arena, &adder->rivals, input);
    KB_PUSH(rewriter->arena, &adder->records,
            (struct kb_sycl_binary){image, kb_sycl_target_string(image),
                                    compresses ? KB_SYCL_FORMAT_ZSTD : 0, frame.stored,
                                    properties});
    return kb_arena_check(rewriter->arena);
}

struct follower {
    size_t after; /* the number of an old entry */
    const struct kb_addition *addition;
};

typedef KB_VECTOR(struct follower) follower_list;

/* An addition follows the old entry that has the image whose edit brings it. */
static follower_list list_followers(struct kb_rewriter *rewriter, const struct kb_place *container,
                                    const struct kb_edited_entries *entries)
{
    follower_list list = {0};
    for (size_t number = 0; number < entries->list.count; number++) {
        struct kb_images images = entries->list.items[number].images;
        for (size_t i = 0; i < images.count; i++) {
            const struct kb_edit *edit = &rewriter->edits[images.items[i]->index];
            for (size_t j = 0; j < edit->added.count; j++) {
                if (edit->added.items[j].container == container)
                    KB_PUSH(rewriter->arena, &list,
                            (struct follower){number, &edit->added.items[j]});
            }
        }
    }
    return list;
}

/* The descriptor has the old entries from `first` to `end`. This takes its followers off `rest`. */
static kbundle_error *lengthen(struct adder *adder, const struct kb_edited_entry *entries,
                               size_t first, size_t end, follower_list *rest)
{
    struct kb_host *host = adder->edit->host;
    struct kb_host_extension *extension = &adder->edit->extension;
    const struct kb_sycl_site *site = kb_site_of(&entries[first]);
    if (site->layout == KB_SYCL_OLDEST || !site->can_compress)
        return kb_unsupported(host->range, KBUNDLE_NO_OFFSET,
                              "its SYCL records are of a kind that kbundle cannot write");
    size_t size = kb_sycl_binary_size(site->layout), start = adder->records.count;
    size_t array = adder->tables.tables.size;
    for (size_t i = first; i < end; i++) {
        KB_PUSH(host->arena, &extension->adopted,
                (struct kb_record_move){kb_site_of(&entries[i])->record,
                                        array + (adder->records.count - start) * size, size});
        KB_PUSH(adder->rewriter->arena, &adder->records, (struct kb_sycl_binary){0});
        for (; rest->count && rest->items->after == i; rest->items++, rest->count--)
            KB_TRY(add_record(adder, rest->items->addition, kb_site_of(&entries[i])));
    }
    KB_TRY(kb_arena_check(adder->rewriter->arena));
    size_t count = adder->records.count - start;
    if (count > KB_SYCL_MAX_RECORDS)
        return kb_error(KBUNDLE_ERROR_LIMIT, "a SYCL descriptor holds at most %d images",
                        KB_SYCL_MAX_RECORDS);
    adder->tables.omits_manifests = site->layout == KB_SYCL_WITHOUT_MANIFEST;
    KB_TRY(kb_sycl_put_records(&adder->tables, adder->records.items, start, count));
    KB_PUSH(host->arena, &adder->edit->writes,
            (struct kb_host_write){site->descriptor + KB_SYCL_COUNT_OFFSET, 2, count});
    KB_PUSH(host->arena, &extension->redirected,
            (struct kb_pointer){site->descriptor + KB_SYCL_RECORDS_OFFSET, array});
    return kb_arena_check(host->arena);
}

/* Gives the offset in the extension. CUDA's driver reads PTX as a C string, so a zero follows. */
static uint64_t put_bytes(struct kb_host_extension *extension, struct kb_range bytes)
{
    kb_plan_align(&extension->constants, KB_SYCL_PAYLOAD_ALIGNMENT);
    uint64_t offset = extension->tables.size + extension->constants.size;
    kb_plan_range(&extension->constants, bytes);
    kb_plan_zeros(&extension->constants, 1);
    return offset;
}

static kbundle_error *finish(struct adder *adder)
{
    struct kb_arena *arena = adder->rewriter->arena;
    struct kb_host_extension *extension = &adder->edit->extension;
    extension->tables = extension->constants = (struct kb_plan){.arena = arena};
    kb_plan_buffer(&extension->tables, &adder->tables.tables);
    kb_plan_align(&extension->tables, KB_SYCL_PAYLOAD_ALIGNMENT);
    kb_plan_buffer(&extension->constants, &adder->tables.constants);
    struct starts {
        uint64_t of[KB_SYCL_PAYLOAD + 1];
    } *starts = KB_NEW(arena, struct starts, adder->records.count);
    for (size_t i = 0; starts && i < adder->records.count; i++) {
        const struct kb_sycl_binary *record = &adder->records.items[i];
        starts[i].of[KB_SYCL_CONSTANTS] = extension->tables.size;
        if (record->image && record->image->manifest.bytes.size)
            starts[i].of[KB_SYCL_MANIFEST] = put_bytes(extension, record->image->manifest.bytes);
        if (record->image)
            starts[i].of[KB_SYCL_PAYLOAD] = put_bytes(extension, record->payload);
    }
    for (size_t i = 0; starts && i < adder->tables.pointers.count; i++) {
        const struct kb_sycl_pointer *pointer = &adder->tables.pointers.items[i];
        KB_PUSH(adder->edit->host->arena, &extension->pointers,
                (struct kb_pointer){pointer->slot,
                                    starts[pointer->record].of[pointer->area] + pointer->offset});
    }
    KB_TRY(kb_arena_check(adder->edit->host->arena));
    return kb_arena_check(arena);
}

/* An old record keeps its properties, so it cannot be tied to its GPU as a new one is. */
static void warn_of_untied_image(const struct adder *adder, struct kb_images images)
{
    for (size_t i = 0; i < images.count; i++) {
        const kbundle_image *image = images.items[i];
        if (kb_sycl_needed_target(adder->rewriter->arena, &adder->rivals, image)) {
            kb_rewriter_warn(adder->rewriter,
                             "image %zu, for %s, has no compile_target, so the runtime may choose "
                             "it on the added GPUs too; 'kbundle link' of both builds makes an "
                             "object without that risk",
                             image->index, image->target);
            return;
        }
    }
}

kbundle_error *kb_add_linked_sycl(struct kb_rewriter *rewriter, const struct kb_rewrite *container,
                                  const struct kb_edited_entries *entries)
{
    const struct kb_place *place = container->place;
    KB_CLEANUP(adder_free)
    struct adder adder = {rewriter, container->host_edit, .tables.arena = rewriter->arena};
    follower_list rest = list_followers(rewriter, place, entries);
    if (!rest.count)
        return kb_arena_check(rewriter->arena);
    for (size_t i = 0; i < place->images.count; i++)
        kb_sycl_note_rival(rewriter->arena, &adder.rivals, place->images.items[i]);
    for (size_t i = 0; i < rest.count; i++)
        kb_sycl_note_rival(rewriter->arena, &adder.rivals, &rest.items[i].addition->input.image);
    warn_of_untied_image(&adder, place->images);
    for (size_t first = 0, end; rest.count && first < entries->list.count; first = end) {
        end = kb_end_of_descriptor(entries, first);
        if (rest.items->after < end)
            KB_TRY(lengthen(&adder, entries->list.items, first, end, &rest));
    }
    return finish(&adder);
}
