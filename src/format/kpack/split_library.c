/* In a library that kpack has split, HIP's registration records have a magic number of their own.
 * They lead to a MessagePack map that names the archives, and no longer to bundles. */
#include "format/kpack/kpack.h"

#include "text/msgpack.h"

enum {
    MAX_REFERENCE_SIZE = 64 * 1024, /* The runtime reads no more. */
};

static kbundle_error *describe_reference(struct kb_range reference, struct kb_arena *arena,
                                         const char **reason, const char **name)
{
    kbundle_value *map;
    reference.size = kb_min(reference.size, MAX_REFERENCE_SIZE);
    KB_TRY(kb_msgpack_read(reference, (struct kb_msgpack_options){.what = "kpack reference"}, arena,
                           &map));
    KB_BUFFER(paths);
    KB_EACH_CHILD (path, kbundle_value_get(map, "kpack_search_paths")) {
        if (path->type == KBUNDLE_VALUE_STRING)
            kb_append_format(&paths, "%s%s", paths.size ? " or " : "", path->string);
    }
    *name = kb_get_string(map, "kernel_name");
    const char *archives = kb_copy_buffer(arena, &paths);
    if (!archives)
        return kb_arena_error(arena);
    if (!*name || !*archives)
        return kb_damaged(reference, 0, "bad kpack reference: it lacks '%s'",
                          *name ? "kpack_search_paths" : "kernel_name");
    *reason = kb_sprintf(arena, "kpack has moved it to the archive %s, under the name %s", archives,
                         *name);
    return kb_arena_check(arena);
}

kbundle_error *kb_why_kpack_took_code(struct kb_host *host, struct kb_range slots,
                                      const char **reason, const char **name)
{
    struct kb_head head;
    KB_TRY(kb_range_head(slots, &head));
    if (!KB_HEAD_IS(&head, "HIPK"))
        return NULL;
    *reason = "kpack has moved it to a .kpack archive";
    const struct kb_host_section *section = kb_host_section(host, ".rocm_kpack_ref");
    /* In a Windows DLL, a section's name has at most eight letters. */
    section = section ? section : kb_host_section(host, ".kpackrf");
    return section && !section->is_left_out
               ? describe_reference(section->bytes, host->arena, reason, name)
               : NULL;
}
