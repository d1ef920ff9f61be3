/* Device code calls functions, such as printf, that the driver supplies when it loads or compiles
 * the code. They look like imports, but no other image has to define them.
 *
 * Each list here has names between spaces. A name that ends in a star is a prefix. */
#include "base/text.h"
#include "model/target.h"
#include "payload/payload.h"

static const char everywhere[] = "__spirv_* llvm.* spirv.llvm_* __devicelib_* __builtin_* __imf_* "
                                 "__itt_* __spir_* __sycl_* __esimd_*";

static const char nvidia[] = "vprintf malloc free __assertfail __profile .nv.* __UFT* __UDT* "
                             "__cuda* __nv_* __nvvm_* cnp*";

/* ROCm's device libraries are linked in before the code becomes machine code. */
static const char amd[] = "__ocml_* __ockl_* __oclc_* __printf_alloc printf";

/* OpenCL C's built-in functions are still calls in bitcode. */
static const char opencl[] =
    "printf __translate_sampler_initializer __to_global __to_local __to_private __enqueue_kernel* "
    "__get_kernel_* __read_pipe* __write_pipe* __reserve_* __commit_* __get_pipe_*";
static const char opencl_mangled[] =
    "get_global_* get_local_* get_group_id get_num_groups get_work_dim get_enqueued_* get_fence "
    "get_sub_group_* get_max_sub_group_size get_num_sub_groups get_image_* get_default_queue "
    "barrier mem_fence read_mem_fence write_mem_fence work_group_* sub_group_* intel_* "
    "atomic_* atom_* async_work_group_* wait_group_events prefetch convert_* vload* vstore* "
    "read_image* write_image* native_* half_* ndrange_* shuffle shuffle2 "
    "acos acosh acospi asin asinh asinpi atan atan2 atanh atanpi atan2pi cbrt ceil copysign cos "
    "cosh cospi erf erfc exp exp2 exp10 expm1 fabs fdim floor fma fmax fmin fmod fract frexp hypot "
    "ilogb ldexp lgamma lgamma_r log log2 log10 log1p logb mad maxmag minmag modf nan nextafter "
    "pow pown powr remainder remquo rint rootn round rsqrt sin sincos sinh sinpi sqrt tan tanh "
    "tanpi tgamma trunc abs abs_diff add_sat hadd rhadd clamp clz ctz mad_hi mad_sat max min "
    "mul_hi rotate sub_sat upsample popcount mad24 mul24 degrees mix radians step smoothstep sign "
    "cross dot distance length normalize fast_distance fast_length fast_normalize isequal "
    "isnotequal isgreater isgreaterequal isless islessequal islessgreater isfinite isinf isnan "
    "isnormal isordered isunordered signbit any all bitselect select";

static bool is_listed(const char *list, const char *name, size_t length)
{
    for (size_t size; *list; list += size + (list[size] == ' ')) {
        size = strcspn(list, " ");
        bool is_prefix = list[size - 1] == '*';
        if ((is_prefix ? length >= size - 1 : length == size) &&
            memcmp(list, name, size - is_prefix) == 0)
            return true;
    }
    return false;
}

void kb_mark_builtins(kbundle_payload *payload)
{
    enum kb_family family = kb_label_parse(payload->triple, payload->target).family;
    bool is_bitcode = payload->format == KBUNDLE_FORMAT_BITCODE;
    bool gets_amd_libraries =
        family == KB_FAMILY_AMDGCNSPIRV || (family == KB_FAMILY_AMDGPU && is_bitcode);
    for (size_t i = 0; i < payload->symbols.count; i++) {
        struct kbundle_symbol *symbol = &payload->symbols.items[i];
        if (symbol->flags & KBUNDLE_SYMBOL_DEFINED)
            continue;
        /* The same names occur mangled, as in _Z13get_global_idj. */
        uint64_t length;
        const char *name = kb_scan_decimal(kb_after(symbol->name, "_Z"), &length);
        if (!name || length > strlen(name)) {
            name = symbol->name;
            length = strlen(name);
        }
        if (is_listed(everywhere, name, length) ||
            (family == KB_FAMILY_NVPTX && is_listed(nvidia, name, length)) ||
            (gets_amd_libraries && is_listed(amd, name, length)) ||
            (is_bitcode && family != KB_FAMILY_NVPTX &&
             is_listed(name == symbol->name ? opencl : opencl_mangled, name, length)))
            symbol->flags |= KBUNDLE_SYMBOL_BUILTIN;
    }
}
