/*
 * The walk through a file. Each reader parses one level and hands what it finds back to the
 * walker, which recurses, enforces the limits, and keeps damage from hiding what lies beside it.
 */
#ifndef KB_FORMAT_WALK_H
#define KB_FORMAT_WALK_H

#include "bytes/cursor.h"
#include "model/file.h"
#include "object/elf_memory.h"

struct kb_walk {
    kbundle_file *file;
    struct kb_pool *pool;
    struct kb_arena *arena;
    size_t bundle_keys, last_bundle_key;
    uint64_t nested_containers;
    bool is_probing; /* damage then only means "not a container" */
    bool has_stopped;
    struct kb_stored *stored; /* if set, gets the entries of LLVM's containers: see stored.h */
};

/* A place in the file. Its range's source is held. */
struct kb_node {
    struct kb_walk *walk;
    struct kb_range range;
    const char *location, *member;
    unsigned depth;
    size_t object_key;              /* the bundle that the offload binaries of one object share */
    const kbundle_image *outer;     /* the image whose payload this is, if any */
    unsigned ccob_version;          /* of the compressed bundle that this is in; else 0 */
    const struct kb_cursor *nearby; /* one that has been at its start, or NULL */
    bool in_linked_file, is_relocatable;
};

/* Reads the container at the start of the node, and sets `*length` as soon as that is known.
 * Images that were added before an error stay. */
typedef kbundle_error *kb_container_reader(const struct kb_node *node, uint64_t *length);

kb_container_reader kb_read_kb, kb_read_offload_bundle, kb_read_compressed_bundle,
    kb_read_offload_binary, kb_read_cuda_fatbin, kb_read_syclbin;
/* Whichever of them the magic number calls for. */
kb_container_reader kb_read_container;

/* Readers of files that have no length of their own. */
KB_MUST_CHECK kbundle_error *kb_read_host_elf(const struct kb_node *node);
KB_MUST_CHECK kbundle_error *kb_read_static_archive(const struct kb_node *node);
KB_MUST_CHECK kbundle_error *kb_read_bare_payload(const struct kb_node *node);
KB_MUST_CHECK kbundle_error *kb_read_text_bundle(const struct kb_node *node);
/* For the payload of `node->outer`. Sets `*found` if that is such a wrapper. */
KB_MUST_CHECK kbundle_error *kb_read_openmp_spirv(const struct kb_node *node, bool *found);

/* The bytes of a member of the thin archive that the node is. */
KB_MUST_CHECK kbundle_error *kb_open_thin_member(const struct kb_node *node, const char *name,
                                                 struct kb_range *bytes);

KB_MUST_CHECK kbundle_error *kb_walk_file(kbundle_file *file);

/* A part of `parent`, one level down. `name` may be NULL. */
struct kb_node kb_child(const struct kb_node *parent, struct kb_range range, const char *name);

/* A file or archive member of any type, called `name`. */
KB_MUST_CHECK kbundle_error *kb_walk_object(const struct kb_node *node, const char *name,
                                            bool may_be_unrelated);
/* Containers back to back, with zeros between them. */
KB_MUST_CHECK kbundle_error *kb_walk_sequence(const struct kb_node *node);
/* Whatever validates as a container, anywhere in the node. */
KB_MUST_CHECK kbundle_error *kb_walk_scan(const struct kb_node *node);

/* Whether a section of that name is meant for containers. */
bool kb_is_container_section(const char *name);
/* The same, by its name or its type. */
bool kb_holds_containers(const struct kb_section *section);
bool kb_starts_container(const struct kb_head *head);
/* A container, or one of the files that hold containers. */
bool kb_holds_images(const struct kb_head *head);

/* A value for `image->bundle` that no other bundle has. */
size_t kb_new_bundle(const struct kb_node *node);
/* Notes a bundle that has been read whole and has added nothing to the file's `count` images. */
void kb_note_if_empty(const struct kb_node *node, size_t count);
/* Completes the image from its payload and adds a copy. If it states no format and its payload
 * is a container, the images in there are added instead, and inherit its record. */
KB_MUST_CHECK kbundle_error *kb_add_image(const struct kb_node *node, kbundle_image *image);

/* These leave work that reading does not need to verify. */
void kb_defer_check(const struct kb_node *node, kb_check *run, struct kb_content content);
void kb_expect_zeros(const struct kb_node *node, struct kb_range padding);

/* Records a problem and gives NULL, so that the walk goes on; or gives back an error that must
 * end it. Passes NULL through. */
KB_MUST_CHECK kbundle_error *kb_walk_report(const struct kb_node *node, kbundle_error *error);

#endif
