/* What the parts of the fuzzer share. docs/development.md says how to run it. */
#ifndef TESTS_FUZZ_H
#define TESTS_FUZZ_H

#include "base/common.h"

typedef void fuzz_target(const uint8_t *data, size_t size);

/* binaries.c */
fuzz_target fuzz_binary, fuzz_package, fuzz_prune, fuzz_patch;
/* `policy` may be NULL. */
void verify_under(const kbundle_file *file, kbundle_policy *policy);
/* texts.c */
fuzz_target fuzz_json, fuzz_lines, fuzz_policy;
/* A path to the bytes, which lasts until the next call. */
const char *as_file(const uint8_t *data, size_t size);
/* trees.c */
fuzz_target fuzz_repack, fuzz_manifest;
/* names.c */
fuzz_target fuzz_name;
/* disassembly.c */
fuzz_target fuzz_disassembly;
/* loader.c */
fuzz_target fuzz_loader;
/* search.c */
fuzz_target fuzz_search;
/* compat.c */
fuzz_target fuzz_compat;

/* main.c */
/* Small enough that an input which decodes to much is refused, rather than taken for a hang. */
extern const struct kbundle_open_options fuzz_options;
/* Reports a broken promise in the way that libFuzzer takes for a crash. */
void require(bool holds, const char *promise, const char *detail);
/* Frees an error, whose message must be one line that is safe to print. True if there is none. */
bool succeeds(kbundle_error *error);

/* libFuzzer's interface, which has no header for C. */
int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);

#endif
