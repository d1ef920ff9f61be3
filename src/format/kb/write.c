/* Writes a .kb file. Equal payloads are stored once, and those of one bundle are compressed against
 * each other. */
#include "base/parallel.h"
#include "bytes/encode.h"
#include "bytes/spool.h"
#include "format/kb/kb.h"
#include "format/kb/prefix.h"

struct blob {
    struct kb_range bytes;
    const struct kb_digest *digest;
    size_t bundle;   /* that uses it first */
    uint32_t prefix; /* a blob's number, from 1; 0 for none */
    const struct kb_frame *frame;
};

/* What an image's record refers to, by numbers from 1. */
struct references {
    uint32_t payload, manifest, entries;
};

struct writer {
    struct kb_write *write;
    struct kb_arena *scratch; /* for all but the plan */
    struct references *references;
    KB_VECTOR(struct blob) blobs;
    struct kb_plan data;
    uint64_t alignment;         /* of the data */
    KB_VECTOR(size_t) families; /* the first blob of each group that may share prefixes */
    struct kb_buffer *index;    /* the records that have not yet moved to `spooled` */
    struct kb_store *spooled;
};

static uint32_t add_blob(struct writer *writer, struct kb_map *known, struct kb_range bytes,
                         const struct kb_digest *digest, size_t bundle)
{
    struct kb_arena *arena = writer->scratch;
    size_t index = kb_map_intern(arena, known, digest, sizeof *digest, writer->blobs.count);
    if (index == writer->blobs.count)
        KB_PUSH_UNSHARED(arena, &writer->blobs, (struct blob){bytes, digest, .bundle = bundle});
    return (uint32_t)index + 1;
}

/* Payloads come first, bundle by bundle, and then the manifests, which have no relatives. */
static kbundle_error *collect_blobs(struct writer *writer)
{
    const struct kb_write *write = writer->write;
    KB_TRY(kb_hash_inputs(writer->write));
    struct kb_map known = {0};
    for (size_t i = 0; i < write->count; i++) {
        const kbundle_image *image = &write->inputs[i].image;
        writer->references[i].payload = add_blob(writer, &known, image->payload.bytes,
                                                 &write->inputs[i].payload_digest, image->bundle);
    }
    for (size_t i = 0; i < write->count; i++) {
        const kbundle_image *image = &write->inputs[i].image;
        if (image->manifest.bytes.size)
            writer->references[i].manifest =
                add_blob(writer, &known, image->manifest.bytes, write->inputs[i].manifest_digest,
                         write->count + i);
    }
    kb_map_discard(&known);
    return kb_arena_check(writer->scratch);
}

static kbundle_error *choose_prefixes(void *context, size_t family)
{
    struct writer *writer = context;
    size_t first = writer->families.items[family],
           count = writer->families.items[family + 1] - first;
    if (count == 1)
        return NULL;
    KB_CLEANUP(kb_free_pointer) struct kb_sketch *sketches = calloc(count, sizeof *sketches);
    if (!sketches)
        return kb_out_of_memory();
    struct blob *blobs = writer->blobs.items + first;
    uint64_t smallest = UINT64_MAX;
    for (size_t i = 0; i < count; i++)
        smallest = kb_min(smallest, blobs[i].bytes.size);
    for (size_t i = 0; i < count; i++)
        KB_TRY(kb_range_stream(blobs[i].bytes, kb_sketch_sink(&sketches[i], smallest)));
    size_t prefixes[KB_MAX_RELATIVES];
    kb_choose_prefixes(sketches, count, prefixes);
    for (size_t i = 0; i < count; i++)
        blobs[i].prefix = prefixes[i] == i ? 0 : (uint32_t)(first + prefixes[i] + 1);
    return NULL;
}

static kbundle_error *compress_blobs(struct writer *writer)
{
    const struct kb_write *write = writer->write;
    struct blob *blobs = writer->blobs.items;
    size_t count = writer->blobs.count;
    for (size_t i = 0, first = 0; i <= count; i++) {
        if (i == 0 || i == count || blobs[i].bundle != blobs[first].bundle ||
            i - first == KB_MAX_RELATIVES)
            KB_PUSH(write->arena, &writer->families, first = i);
    }
    struct kb_frame *frames = KB_NEW(write->arena, struct kb_frame, count);
    if (!frames)
        return kb_arena_error(write->arena);
    KB_TRY(kb_parallel_for(writer->families.count - 1, write->pool->options.threads,
                           choose_prefixes, writer));
    for (size_t i = 0; i < count; i++) {
        frames[i] =
            (struct kb_frame){kb_plan_of(write->arena, blobs[i].bytes), .long_distance = true};
        if (blobs[i].prefix)
            frames[i].prefix = blobs[blobs[i].prefix - 1].bytes;
        blobs[i].frame = &frames[i];
    }
    KB_TRY(kb_arena_check(write->arena));
    return kb_compress(write->pool, frames, count, write->level, write->pool->options.threads);
}

static size_t begin_record(struct kb_buffer *index, enum kb_file_tag tag)
{
    kb_append_le(index, 4, tag);
    kb_append_le(index, 8, 0);
    return index->size;
}

static void end_record(struct kb_buffer *index, size_t start)
{
    kb_patch_le(index, start - 8, 8, index->size - start);
}

static void put_record(struct kb_buffer *index, enum kb_file_tag tag, const void *data, size_t size)
{
    size_t start = begin_record(index, tag);
    kb_append(index, data, size);
    end_record(index, start);
}

/* Call this between records. An index may take megabytes, which need not be in memory. */
static kbundle_error *spool_index(struct writer *writer, size_t least_size)
{
    struct kb_buffer *index = writer->index;
    if (index->failed)
        return kb_out_of_memory();
    if (index->size < least_size)
        return NULL;
    KB_TRY(kb_store_append(writer->spooled, index->data, index->size));
    kb_buffer_clear(index);
    return NULL;
}

static uint64_t alignment_of(const struct blob *blob)
{
    if (blob->frame)
        return 1;
    return blob->bytes.size >= 64 * KB_KIB ? KB_FILE_LARGE_ALIGNMENT : KB_FILE_ALIGNMENT;
}

static struct kb_range stored_bytes(const struct blob *blob)
{
    return blob->frame ? blob->frame->stored : blob->bytes;
}

static void put_blob(struct writer *writer, const struct blob *blob)
{
    struct kb_buffer *index = writer->index;
    kb_plan_align(&writer->data, alignment_of(blob));
    writer->alignment = kb_max(writer->alignment, alignment_of(blob));
    size_t start = begin_record(index, KB_TAG_BLOB);
    kb_append_le(index, 8, writer->data.size);
    kb_append_le(index, 8, stored_bytes(blob).size);
    kb_append_le(index, 8, blob->bytes.size);
    kb_append_le(index, 4, blob->frame ? KB_FILE_ZSTD : KB_FILE_PLAIN);
    kb_append_le(index, 4, blob->prefix);
    kb_append(index, blob->digest, sizeof *blob->digest);
    if (blob->frame)
        kb_append(index, &blob->frame->stored_digest, sizeof blob->frame->stored_digest);
    end_record(index, start);
    kb_plan_range(&writer->data, stored_bytes(blob));
}

/* The targets of a bundle mostly have the same entries, which are stored once. */
static kbundle_error *put_name_lists(struct writer *writer)
{
    const struct kb_write *write = writer->write;
    struct kb_map known = {0};
    KB_ARENA(scratch);
    KB_BUFFER(list);
    for (size_t i = 0; i < write->count; i++) {
        const kb_names *entries = &write->inputs[i].image.entries;
        kb_buffer_clear(&list);
        for (size_t j = 0; j < entries->count; j++)
            kb_append_string(&list, entries->items[j]);
        if (list.size == 0)
            continue;
        size_t number = kb_map_get(&known, list.data, list.size);
        if (number == KB_MISSING) {
            number = kb_map_intern(&scratch, &known, kb_copy(&scratch, list.data, list.size),
                                   list.size, known.count + 1);
            put_record(writer->index, KB_TAG_NAMES, list.data, list.size);
        }
        writer->references[i].entries = (uint32_t)number;
        KB_TRY(spool_index(writer, KB_CHUNK));
    }
    KB_TRY(list.failed ? kb_out_of_memory() : kb_arena_check(&scratch));
    return spool_index(writer, 1);
}

static void put_property(struct kb_buffer *index, const struct kbundle_property *property)
{
    size_t start = begin_record(index, KB_TAG_PROPERTY);
    kb_append_string(index, property->name);
    kb_append_le(index, 1, property->type);
    if (property->type == KBUNDLE_PROPERTY_UINT32) {
        kb_append_le(index, 4, property->number);
    } else if (property->type == KBUNDLE_PROPERTY_STRING) {
        kb_append_string(index, property->data);
    } else {
        kb_append_le(index, 8, property->bits);
        kb_append(index, property->data, property->size);
    }
    end_record(index, start);
}

static void put_image(struct kb_buffer *index, const kbundle_image *image,
                      const struct references *references)
{
    size_t start = begin_record(index, KB_TAG_IMAGE);
    kb_append_le(index, 4, image->bundle);
    kb_append_le(index, 2, image->version);
    kb_append_le(index, 1, image->kind);
    kb_append_le(index, 1, image->format);
    kb_append_le(index, 4, 0); /* flags */
    kb_append_le(index, 4, references->payload);
    kb_append_le(index, 4, references->manifest);
    kb_append_le(index, 4, references->entries);
    const char *strings[] = {image->target, image->triple, image->compile_options,
                             image->link_options};
    for (unsigned i = 0; i < KB_COUNT(strings); i++) {
        if (strings[i] && *strings[i])
            put_record(index, KB_TAG_TARGET + i, strings[i], strlen(strings[i]) + 1);
    }
    for (size_t i = 0; i < image->properties.sets.count; i++) {
        const struct kb_property_set *set = &image->properties.sets.items[i];
        put_record(index, KB_TAG_PROPERTY_SET, set->name, strlen(set->name) + 1);
        for (size_t j = 0; j < set->properties.count; j++)
            put_property(index, &set->properties.items[j]);
    }
    end_record(index, start);
}

/* The lists of names have been made first, when least else takes memory, and belong after the
 * blobs. */
static kbundle_error *build_index(struct writer *writer, struct kb_plan *index)
{
    const struct kb_write *write = writer->write;
    uint64_t names_end = writer->spooled->size;
    if (write->level) {
        size_t start = begin_record(writer->index, KB_TAG_COMPRESSION_LEVEL);
        kb_append_le(writer->index, 4, write->level);
        end_record(writer->index, start);
    }
    for (size_t i = 0; i < writer->blobs.count; i++) {
        put_blob(writer, &writer->blobs.items[i]);
        KB_TRY(spool_index(writer, KB_CHUNK));
    }
    uint64_t blobs_end = writer->spooled->size + writer->index->size;
    for (size_t i = 0; i < write->count; i++) {
        put_image(writer->index, &write->inputs[i].image, &writer->references[i]);
        KB_TRY(spool_index(writer, KB_CHUNK));
    }
    KB_TRY(spool_index(writer, 1));
    struct kb_range all;
    KB_TRY(kb_spool_store(write->pool, writer->spooled, &all));
    kb_plan_range(index, kb_subrange(all, names_end, blobs_end - names_end));
    kb_plan_range(index, kb_subrange(all, 0, names_end));
    kb_plan_range(index, kb_rest(all, blobs_end));
    return kb_arena_check(write->arena);
}

/* Replaces the index by its compressed form, where the format allows that and it pays. */
static kbundle_error *compress_index(const struct kb_write *write, struct kb_plan *index)
{
    struct kb_frame frame = {.content = *index};
    KB_TRY(kb_compress(write->pool, &frame, 1, write->level, 1));
    if (frame.stored.size < index->size &&
        index->size <= KB_FILE_MAX_INDEX_RATIO * frame.stored.size)
        *index = kb_plan_of(write->arena, frame.stored);
    return NULL;
}

static kbundle_error *assemble(struct writer *writer, struct kb_plan *plan)
{
    const struct kb_write *write = writer->write;
    struct kb_plan index = {.arena = write->arena};
    KB_TRY(build_index(writer, &index));
    uint64_t plain_size = index.size;
    if (write->level)
        KB_TRY(compress_index(write, &index));
    uint64_t data_offset = kb_align(KB_FILE_HEADER_SIZE + index.size, writer->alignment);

    KB_BUFFER(header);
    kb_append_text(&header, KB_FILE_MAGIC);
    kb_append_le(&header, 2, KB_FILE_MAJOR);
    kb_append_le(&header, 2, KB_FILE_MINOR);
    kb_append_le(&header, 4, index.size == plain_size ? KB_FILE_PLAIN : KB_FILE_ZSTD);
    kb_append_le(&header, 8, data_offset + writer->data.size);
    kb_append_le(&header, 8, data_offset);
    kb_append_le(&header, 8, index.size);
    kb_append_le(&header, 8, plain_size);
    struct kb_hash hash;
    struct kb_sink sink = kb_hash_begin(&hash, KB_SHA256, (struct kb_sink){0});
    kb_hash_update(&hash, kb_buffer_text(&header), header.size);
    KB_TRY(kb_plan_stream(&index, sink));
    struct kb_digest digest = kb_hash_end(&hash);
    kb_append(&header, &digest, sizeof digest);

    kb_plan_buffer(plan, &header);
    kb_plan_append(plan, &index);
    kb_plan_align(plan, writer->alignment);
    kb_plan_append(plan, &writer->data);
    return kb_arena_check(write->arena);
}

kbundle_error *kb_write_kb(struct kb_write *write, struct kb_plan *plan)
{
    KB_ARENA(scratch);
    KB_BUFFER(index);
    KB_CLEANUP(kb_store_free) struct kb_store spooled = KB_SPOOL_STORE;
    struct writer writer = {write,          &scratch,        .data.arena = write->arena,
                            .alignment = 1, .index = &index, .spooled = &spooled};
    writer.references = KB_NEW(&scratch, struct references, write->count);
    if (!writer.references)
        return kb_arena_error(&scratch);
    KB_TRY(put_name_lists(&writer));
    KB_TRY(collect_blobs(&writer));
    if (write->level)
        KB_TRY(compress_blobs(&writer));
    return assemble(&writer, plan);
}
