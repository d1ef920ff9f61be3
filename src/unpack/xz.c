#include "unpack/xz.h"

#include <dlfcn.h>

#include "base/parallel.h"

#define SONAME "liblzma.so.5"
/* The first stable version with a decoder for several threads is 5.4.0. */
#define FIRST_WITH_THREADS 50040002

/* A thread holds a whole block. liblzma uses fewer threads, or none, to stay within this. */
#define MEMORY_FOR_THREADS (256 * KB_MIB)

/* `function` is the address of a pointer to a function. */
static kbundle_error *load(const struct kb_xz *xz, const char *name, void *function)
{
    void *address = xz->handle ? dlsym(xz->handle, name) : NULL;
    memcpy(function, &address, sizeof address);
    const char *reason = address ? NULL : dlerror();
    return address ? NULL
                   : kb_error(KBUNDLE_ERROR_IO, "reading xz needs liblzma: %s",
                              reason ? reason : SONAME);
}

static kbundle_error *start_decoder(struct kb_xz *xz, unsigned threads)
{
#if LZMA_VERSION >= FIRST_WITH_THREADS
    __typeof__(lzma_stream_decoder_mt) *start;
    KB_TRY(load(xz, "lzma_stream_decoder_mt", (void *)&start));
    xz->result = start(&xz->stream, &(lzma_mt){
                                        .flags = LZMA_CONCATENATED,
                                        .threads = threads,
                                        .memlimit_threading = threads > 1 ? MEMORY_FOR_THREADS : 0,
                                        .memlimit_stop = UINT64_MAX,
                                    });
#else
    (void)threads;
    __typeof__(lzma_stream_decoder) *start;
    KB_TRY(load(xz, "lzma_stream_decoder", (void *)&start));
    xz->result = start(&xz->stream, UINT64_MAX, LZMA_CONCATENATED);
#endif
    return xz->result == LZMA_OK ? NULL : kb_out_of_memory();
}

kbundle_error *kb_xz_begin(struct kb_xz *xz, unsigned threads)
{
    xz->handle = dlopen(SONAME, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    KB_TRY(load(xz, "lzma_code", (void *)&xz->code));
    KB_TRY(load(xz, "lzma_end", (void *)&xz->end));
    return start_decoder(xz, kb_thread_count(threads));
}

void kb_xz_end(struct kb_xz *xz)
{
    if (xz->end)
        xz->end(&xz->stream);
    if (xz->handle)
        dlclose(xz->handle);
}

const char *kb_xz_damage(lzma_ret result)
{
    return result == LZMA_BUF_ERROR       ? "it ends too early"
           : result == LZMA_OPTIONS_ERROR ? "its xz stream has an unknown filter or setting"
                                          : "its xz stream does not decode, or fails its check";
}
