/* What bundle and link share: the options of the output, and writing it. */
#ifndef KB_CLI_WRITE_H
#define KB_CLI_WRITE_H

#include "cli/cli.h"

/* clang-format off */
#define WRITE_OPTIONS                                                                         \
    {"output", "OUT", .help = "the file to write", .letter = 'o', .path = TO_FILE},           \
    {"emit", "CONTAINER",                                                                     \
     .help = "kb, sycl-object, hip-object, openmp-object, offload-bundle, offload-binary "    \
             "or cuda-fatbin",                                                                \
     .choices = "kb sycl-object hip-object openmp-object offload-bundle offload-binary "      \
                "cuda-fatbin"},                                                               \
    {"compress", "[=LEVEL]", .help = "compress with zstd, at a level from 1 to 22 (3)",       \
     .flag = KBUNDLE_WRITE_COMPRESS},                                                         \
    {"host", "TRIPLE", .help = "of an object: x86_64 or aarch64, with Linux or Windows"},     \
    {"anchor", "NAME", .help = "the symbol of an object, for the linker's -u"},               \
    {"embed", "SYMBOL", .help = "define SYMBOL and SYMBOL_size, in an object or a .c file"},  \
    {"header", "FILE", .help = "declare those two symbols for C and C++", .path = TO_FILE},   \
    {"ccob-version", "2|3", .help = "of a compressed offload bundle (2 where it fits)",       \
     .choices = "2 3"},                                                                       \
    {"llvm-version", "N", .help = "the LLVM that is to read an offload binary (22)"},         \
    {"sycl-record", "2|3", .help = "3 for libsycl 9 and later (as the inputs, else 2)",       \
     .choices = "2 3"},                                                                       \
    {"depfile", "FILE", .help = "list every file that was read, for Make or Ninja",           \
     .path = TO_FILE},                                                                        \
    {"depfile-phony", .help = "add an empty rule for each file, like cc -MP",                 \
     .flag = KBUNDLE_WRITE_DEPFILE_PHONY},                                                    \
    {"force", .help = "write images that contradict their labels",                            \
     .flag = KBUNDLE_WRITE_FORCE}
/* clang-format on */

KB_DEFINE_RELEASE(builder_release, kbundle_builder, kbundle_builder_free)
#define BUILDER(name) KB_CLEANUP(builder_release) kbundle_builder *name = NULL

KB_MUST_CHECK kbundle_error *read_write_options(const struct cli *cli,
                                                struct kbundle_write_options *write);
KB_MUST_CHECK kbundle_error *write_output(const struct cli *cli, kbundle_builder *builder,
                                          const struct kbundle_write_options *write);

#endif
