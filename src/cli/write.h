/* What bundle and link share: the options of the output, and writing it. */
#ifndef KB_CLI_WRITE_H
#define KB_CLI_WRITE_H

#include "cli/cli.h"

/* clang-format off */
#define WRITE_OPTIONS                                                                    \
    {"output", "OUT", "the file to write", 'o'},                                         \
    {"emit", "CONTAINER", "kb, sycl-object, offload-bundle or offload-binary", 0},       \
    {"compress", "[=LEVEL]", "with zstd, at a level from 1 to 22 (3)", 0},               \
    {"host", "TRIPLE", "of an object or host entry: x86_64-... or aarch64-...", 0},      \
    {"anchor", "NAME", "the symbol of a SYCL object, for the linker's -u", 0},           \
    {"embed", "SYMBOL", "put the container in an object, as SYMBOL and SYMBOL_size", 0}, \
    {"ccob-version", "2|3", "of a compressed offload bundle (2 where it fits)", 0},      \
    {"llvm-version", "N", "the LLVM that is to read an offload binary (22)", 0},         \
    {"depfile", "FILE", "list every file that was read, for Make or Ninja", 0},          \
    {"depfile-phony", NULL, "with an empty rule for each, like cc -MP", 0},              \
    {"force", NULL, "write images that contradict their labels", 0}
/* clang-format on */

static inline void builder_release(kbundle_builder **builder)
{
    kbundle_builder_free(*builder);
}

#define BUILDER(name) KB_CLEANUP(builder_release) kbundle_builder *name = NULL

KB_MUST_CHECK kbundle_error *read_write_options(const struct cli *cli,
                                                struct kbundle_write_options *write);
KB_MUST_CHECK kbundle_error *write_output(const struct cli *cli, kbundle_builder *builder,
                                          const struct kbundle_write_options *write);

#endif
