/* What the test programs share. */
#ifndef TESTS_CHECK_H
#define TESTS_CHECK_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <kbundle.h>

static inline void check_at(bool holds, const char *what, int line)
{
    if (!holds) {
        fprintf(stderr, "line %d: %s\n", line, what);
        exit(1);
    }
}

static inline void expect_at(kbundle_error *error, int code, int line)
{
    check_at(code == (error ? (int)kbundle_error_code(error) : 0),
             error ? kbundle_error_message(error) : "no error", line);
    kbundle_error_free(error);
}

#define CHECK(condition) check_at(condition, #condition, __LINE__)
#define OK(call) expect_at(call, 0, __LINE__)
#define FAILS(call, code) expect_at(call, code, __LINE__)

static inline bool equal(const char *a, const char *b)
{
    return a && b && strcmp(a, b) == 0;
}

/* In an allocation of just its size, so that a sanitizer sees any read beyond it. */
static inline unsigned char *read_file(const char *path, size_t *size)
{
    FILE *stream = fopen(path, "rb");
    CHECK(stream && fseek(stream, 0, SEEK_END) == 0);
    *size = (size_t)ftell(stream);
    unsigned char *data = malloc(*size);
    CHECK(data && fseek(stream, 0, SEEK_SET) == 0 && fread(data, 1, *size, stream) == *size);
    fclose(stream);
    return data;
}

/* The same numbers on every machine. */
static inline uint32_t next_random(uint64_t *state)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(*state >> 33);
}

#endif
