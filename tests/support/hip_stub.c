/* Stands in for the HIP runtime. Writes the bundle of each kernel that is registered to
 * KERNEL.hipfb; or, with NUMBERED set, each bundle once, to 000.hipfb and so on. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct record {
    uint32_t magic, version;
    const char *bundle;
};

static uint64_t number_at(const char *place, size_t size)
{
    uint64_t value = 0;
    memcpy(&value, place, size);
    return value;
}

static uint64_t length_of(const char *bundle)
{
    if (memcmp(bundle, "CCOB", 4) == 0)
        return number_at(bundle + 8, number_at(bundle + 4, 2) == 3 ? 8 : 4);
    if (memcmp(bundle, "__CLANG_OFFLOAD_BUNDLE__", 24) != 0)
        abort();
    uint64_t end = 0;
    const char *entry = bundle + 32;
    for (uint64_t count = number_at(bundle + 24, 8); count; count--) {
        uint64_t entry_end = number_at(entry, 8) + number_at(entry + 8, 8);
        end = entry_end > end ? entry_end : end;
        entry += 24 + number_at(entry + 16, 8);
    }
    return end;
}

static void save(const struct record *record, const char *stem)
{
    char name[256];
    snprintf(name, sizeof name, "%s.hipfb", stem);
    FILE *file = fopen(name, "wb");
    if (!file || !fwrite(record->bundle, length_of(record->bundle), 1, file) || fclose(file) != 0)
        abort();
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
const void *__hipRegisterFatBinary(const struct record *record)
{
    static unsigned count;
    char stem[16];
    snprintf(stem, sizeof stem, "%03u", count++);
    if (record->magic != 0x48495046)
        abort();
    if (getenv("NUMBERED"))
        save(record, stem);
    return record;
}

void __hipRegisterFunction(const struct record *handle, const void *function, const char *name)
{
    (void)function;
    if (!getenv("NUMBERED"))
        save(handle, name);
}

#define DOES_NOTHING(name) \
    int name(void)         \
    {                      \
        return 0;          \
    }

DOES_NOTHING(__hipRegisterVar)
DOES_NOTHING(__hipRegisterManagedVar)
DOES_NOTHING(__hipRegisterSurface)
DOES_NOTHING(__hipRegisterTexture)
DOES_NOTHING(__hipUnregisterFatBinary)
DOES_NOTHING(__hipPopCallConfiguration)
DOES_NOTHING(hipLaunchKernel)
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
