#include "model/names.h"

#include "base/buffer.h"

static const char *const kinds[] = {
    [KBUNDLE_KIND_NONE] = "none",     [KBUNDLE_KIND_SYCL] = "sycl", [KBUNDLE_KIND_HIP] = "hip",
    [KBUNDLE_KIND_OPENMP] = "openmp", [KBUNDLE_KIND_CUDA] = "cuda",
};

static const char *const formats[] = {
    [KBUNDLE_FORMAT_UNKNOWN] = "unknown", [KBUNDLE_FORMAT_SPIRV] = "spirv",
    [KBUNDLE_FORMAT_BITCODE] = "bitcode", [KBUNDLE_FORMAT_AMDGPU] = "amdgpu",
    [KBUNDLE_FORMAT_CUBIN] = "cubin",     [KBUNDLE_FORMAT_PTX] = "ptx",
    [KBUNDLE_FORMAT_NATIVE] = "native",
};

static const char *const compressions[] = {
    [KBUNDLE_COMPRESSION_NONE] = "none",     [KBUNDLE_COMPRESSION_ZSTD] = "zstd",
    [KBUNDLE_COMPRESSION_ZLIB] = "zlib",     [KBUNDLE_COMPRESSION_LZ4] = "lz4",
    [KBUNDLE_COMPRESSION_OPAQUE] = "opaque",
};

#define NAME_OF(names, value) ((size_t)(value) < KB_COUNT(names) ? (names)[value] : NULL)

const char *kbundle_version(void)
{
    return KBUNDLE_VERSION;
}

const char *kbundle_kind_name(enum kbundle_kind kind)
{
    return NAME_OF(kinds, kind);
}

const char *kbundle_format_name(enum kbundle_format format)
{
    return NAME_OF(formats, format);
}

const char *kbundle_compression_name(enum kbundle_compression compression)
{
    return NAME_OF(compressions, compression);
}

kbundle_error *kb_parse_name(const char *name, const char *what, const char *const *names,
                             size_t count, unsigned *value)
{
    KB_BUFFER(list);
    for (*value = 0; *value < count; ++*value) {
        if (kb_equal(name, names[*value]))
            return NULL;
        if (names[*value])
            kb_append_item(&list, names[*value]);
    }
    return kb_error(KBUNDLE_ERROR_INVALID, "unknown %s '%s'; the %ss are %s", what, name, what,
                    kb_buffer_text(&list));
}

kbundle_error *kbundle_kind_parse(const char *name, enum kbundle_kind *kind)
{
    unsigned value;
    KB_TRY(kb_parse_name(name, "kind", kinds, KB_COUNT(kinds), &value));
    *kind = (enum kbundle_kind)value;
    return NULL;
}

kbundle_error *kbundle_format_parse(const char *name, enum kbundle_format *format)
{
    unsigned value;
    KB_TRY(kb_parse_name(name, "format", formats, KB_COUNT(formats), &value));
    *format = (enum kbundle_format)value;
    return NULL;
}
