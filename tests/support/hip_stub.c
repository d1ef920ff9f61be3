/* Stands in for the HIP runtime. Writes the bundle of each kernel that is registered to
 * KERNEL.hipfb; or, with NUMBERED set, each bundle once, to 000.hipfb and so on. With LOGGED set,
 * it also prints each registration, with the number of its bundle. */
#include <stdarg.h>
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

static const struct record *records[1000];
static unsigned record_count;

__attribute__((format(printf, 3, 4))) static void
log_call(const char *what, const struct record *handle, const char *format, ...)
{
    if (!getenv("LOGGED"))
        return;
    unsigned number = 0;
    while (number < record_count && records[number] != handle)
        number++;
    printf("%s %u ", what, number);
    va_list arguments;
    va_start(arguments, format);
    vprintf(format, arguments);
    va_end(arguments);
    putchar('\n');
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
const void *__hipRegisterFatBinary(const struct record *record)
{
    char stem[16];
    snprintf(stem, sizeof stem, "%03u", record_count);
    if (record->magic != 0x48495046 || record_count == sizeof records / sizeof *records)
        abort();
    records[record_count++] = record;
    log_call("bundle", record, "%.4s", record->bundle);
    if (getenv("NUMBERED"))
        save(record, stem);
    return record;
}

void __hipUnregisterFatBinary(const struct record *handle)
{
    log_call("end", handle, "%.4s", handle->bundle);
}

void __hipRegisterFunction(const struct record *handle, const void *function, const char *name)
{
    (void)function;
    log_call("function", handle, "%s", name);
    if (!getenv("NUMBERED"))
        save(handle, name);
}

void __hipRegisterVar(const struct record *handle, const void *variable, const char *host_name,
                      const char *name, int is_external, size_t size, int is_constant)
{
    (void)variable, (void)host_name;
    log_call("variable", handle, "%s %zu %d %d", name, size, is_external, is_constant);
}

void __hipRegisterManagedVar(const struct record *handle, const void *pointer, const void *value,
                             const char *name, size_t size)
{
    (void)pointer, (void)value;
    log_call("managed", handle, "%s %zu", name, size);
}

int hipMalloc(void)
{
    return 100;
}

const char *hipGetErrorString(void)
{
    return "no GPU";
}

#define DOES_NOTHING(name) \
    int name(void)         \
    {                      \
        return 0;          \
    }

DOES_NOTHING(__hipRegisterSurface)
DOES_NOTHING(__hipRegisterTexture)
DOES_NOTHING(__hipPushCallConfiguration)
DOES_NOTHING(__hipPopCallConfiguration)
DOES_NOTHING(hipLaunchKernel)
DOES_NOTHING(hipMemcpy)
DOES_NOTHING(hipGetLastError)
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
