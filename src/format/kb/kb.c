/* The descriptor of the .kb file, which is rewritten by writing its images anew. */
#include "format/kb/kb.h"

#include "format/rewrite/rewrite.h"

static kbundle_error *rewrite(struct kb_rewriter *rewriter, struct kb_rewrite *container)
{
    if (container->place->facts.is_later_version)
        return kb_refuse_edits(rewriter, container->place->images,
                               "a later kbundle wrote this file, and what it added would be lost");
    return kb_rebuild(rewriter, container, (struct kbundle_write_options){0});
}

const struct kb_format kb_kb_file = {
    .id = KBUNDLE_CONTAINER_KB,
    .name = "kb",
    .ending = ".kb",
    .traits = KB_FILLS_FILE | KB_SHARES_PAYLOADS | KB_CAN_COMPRESS | KB_RECORDS_LEVEL |
              KB_STATES_TARGET | KB_HOLDS_BUNDLES | KB_TAKES_UNLINKED_CODE,
    .magics = {KB_FILE_MAGIC},
    .sections = {{.name = ".kbundle"}},
    .parse = kb_parse_kb,
    .write = kb_write_kb,
    .fields = KB_ALL_FIELDS,
    .alignment = KB_FILE_LARGE_ALIGNMENT,
    .rewrite = rewrite,
};
