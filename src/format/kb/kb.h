/*
 * The .kb file is kbundle's own container, for programs that load device code themselves. Unlike
 * the vendors' formats, it holds every field of an image and any number of bundles.
 * docs/kb-format.md specifies it.
 *
 *     header | index | blob | zeros | blob ...
 *
 * The header's digest covers the header and the index; the index has a digest for each blob; what
 * lies between blobs is zero. So no byte can change unnoticed.
 */
#ifndef KB_FORMAT_KB_KB_H
#define KB_FORMAT_KB_KB_H

#include "format/parser.h"
#include "format/writer.h"
#include "portable/kb_layout.h"

extern const struct kb_format kb_kb_file;

kbundle_error *kb_parse_kb(struct kb_parser *parser);
kbundle_error *kb_write_kb(struct kb_write *write, struct kb_plan *plan);

#endif
