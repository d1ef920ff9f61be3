/* Stands in for the registration of CUDA's runtime. Joins all the fatbins that it is handed in
 * registered.fatbin, and lists the kernels in registered.txt, each with the number of its fatbin.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

struct fatbin {
    uint32_t magic;
    uint16_t version, header_size;
    uint64_t size;
};

struct record {
    uint32_t magic, version;
    const struct fatbin *fatbin;
    const struct fatbin *const *inputs; /* Version 2 lists those of its device link, up to NULL. */
};

static FILE *fatbins, *kernels;
static size_t record_count;

static void save(const struct fatbin *fatbin)
{
    if (fatbin->magic != 0xba55ed50 ||
        !fwrite(fatbin, fatbin->header_size + fatbin->size, 1, fatbins))
        abort();
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
size_t __cudaRegisterFatBinary(const struct record *record)
{
    if (!fatbins) {
        fatbins = fopen("registered.fatbin", "wb");
        kernels = fopen("registered.txt", "w");
    }
    if (!fatbins || !kernels || record->magic != 0x466243b1)
        abort();
    save(record->fatbin);
    for (size_t i = 0; record->version == 2 && record->inputs[i]; i++)
        save(record->inputs[i]);
    return ++record_count;
}

void __cudaRegisterFunction(size_t handle, const void *function, const char *name)
{
    (void)function;
    fprintf(kernels, "%zu %s\n", handle, name);
}

#define DOES_NOTHING(name) \
    int name(void)         \
    {                      \
        return 0;          \
    }

DOES_NOTHING(__cudaRegisterFatBinaryEnd)
DOES_NOTHING(__cudaRegisterVar)
DOES_NOTHING(__cudaUnregisterFatBinary)
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
