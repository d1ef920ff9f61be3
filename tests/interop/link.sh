# shellcheck shell=bash
# What link joins, real runtimes and validators take.
# shellcheck source=tests/support/interop.sh
. "$ROOT/tests/support/interop.sh"

test_sycl_images_built_apart_run_together() {
    need "$DPCPP/bin/icpx"
    cat >main.cpp <<'SOURCE'
#include <cstdio>
#include <sycl/sycl.hpp>
SYCL_EXTERNAL int triple(int);
int main()
{
    sycl::queue queue;
    int *value = sycl::malloc_shared<int>(1, queue);
    *value = 14;
    queue.single_task([=] { *value = triple(*value); }).wait();
    std::printf("%d\n", *value);
}
SOURCE
    echo '__attribute__((sycl_device)) int triple(int x) { return 3 * x; }' >triple.cpp
    local flags=(-fsycl -fPIC -fsycl-allow-device-image-dependencies)
    for name in main triple; do
        icpx "${flags[@]}" -c $name.cpp -o $name.o
        icpx "${flags[@]}" -shared $name.o -o $name.so
    done
    runs() {
        icpx main.o triple.o "$1" -lsycl -o app
        same "$(with_dpcpp ./app)" 42
    }
    exits 1 kbundle link main.so -o x.o
    has err "'_Z6triplei' for spir64, which main.so image"
    kbundle link main.so triple.so -o x.o
    finds 0 "" x.o
    runs x.o

    # From an archive, and as bare SPIR-V that says nothing to the runtime.
    kbundle unbundle triple.so -o parts >out
    ar rc libtriple.a parts/*.spv
    kbundle link main.so libtriple.a --compress -o x.o
    runs x.o
}

# DPC++'s libraries call each other by names that a driver may also supply, and come for four targets.
test_sycl_code_runs_with_the_device_libraries() {
    need "$DPCPP/bin/icpx"
    cat >app.cpp <<'SOURCE'
#include <cmath>
#include <cstdio>
#include <sycl/queue.hpp>
#include <sycl/usm.hpp>
int main()
{
    sycl::queue queue;
    float *x = sycl::malloc_shared<float>(1, queue);
    *x = 0.5f;
    queue.single_task([=] { *x = std::erf(*x); }).wait();
    std::printf("%.3f\n", *x);
}
SOURCE
    icpx -fsycl -fPIC -c app.cpp
    local libraries=("$DPCPP"/lib/libsycl-{crt,cmath,fallback-cmath}.o)
    ar rc libdevice.a "${libraries[@]}"
    runs_with() {
        exits 0 kbundle link app.o "$@" -o x.o
        is_empty err
        icpx app.o x.o -lsycl -o app
        same "$(with_dpcpp ./app)" 0.520
    }
    runs_with "${libraries[@]}"
    runs_with libdevice.a
    runs_with libdevice.a --combine
    exits 0 kbundle link app.o "$DPCPP/lib/libsycl-cmath.o" -o x.o
    has err "no input defines '__devicelib_"
}

opencl() { # name, source, clang's further flags
    echo "$2" >"$1.cl"
    "${@:3}" -cl-std=CL2.0 -O2 -c "$1.cl" -o "$1.o"
}

test_combined_amdgpu_objects_load_in_comgr() {
    need clang-19 ld.lld-22 "$PYTHON" "$AMD_TOOLS/lib/libamd_comgr.so"
    local clang=(clang-19 -target amdgcn-amd-amdhsa -nogpulib)
    for processor in gfx90a gfx1030; do
        opencl a-$processor 'extern global int total; kernel void first(global int *p) { *p = total; }' "${clang[@]}" -mcpu=$processor
    done
    for processor in gfx90a:xnack+ gfx90a:xnack- gfx1030; do
        opencl b-$processor 'global int total = 7; kernel void second(global int *p) { total = *p; }' "${clang[@]}" -mcpu=$processor
    done
    kbundle link --combine --lld ld.lld-22 a-*.o b-*.o -o x.hipfb
    kbundle link --combine --lld ld.lld-22 a-*.o b-*.o -o again.hipfb -j 1
    cmp x.hipfb again.hipfb
    kbundle link --combine --lld ld.lld-22 a-gfx90a.o b-gfx90a:xnack+.o -o half.hipfb 2>err
    has err "nothing is left for the other setting"
    finds 0 "" x.hipfb --same-kernels --require gfx90a,gfx90a:xnack+,gfx1030
    same "$(query '[.images[] | [.target, .payload.relocatable, [.kernels[].name]]] | sort' show x.hipfb)" \
        '[["gfx1030",false,["first","second"]],["gfx90a:xnack+",false,["second","first"]],["gfx90a:xnack-",false,["second","first"]]]'
    kbundle unbundle x.hipfb --target gfx1030 --stdout >gfx1030.hsaco
    same "$("$PYTHON" "$HERE/comgr.py" "$AMD_TOOLS/lib/libamd_comgr.so" kernels gfx1030.hsaco gfx1030)" "first.kd second.kd"
}

test_combined_spirv_is_valid() {
    need clang-15 llvm-spirv-15 spirv-link spirv-val
    for name in importer exporter; do
        clang-15 -target spir64 -cl-std=CL2.0 -O2 -emit-llvm -c "$FIXTURES/sources/$name.cl"
        llvm-spirv-15 --spirv-max-version=1.0 $name.bc -o $name.spv
    done
    echo '{"SYCL/imported symbols": {"shared_helper": 1}, "SYCL/devicelib req mask": {"DeviceLibReqMask": 1}}' >a.json
    echo '{"app/info": {"owner": "b"}, "SYCL/devicelib req mask": {"DeviceLibReqMask": 4}}' >b.json
    kbundle bundle importer.spv --properties a.json -o a.kb
    kbundle bundle exporter.spv --properties b.json -o b.kb
    kbundle link --combine a.kb b.kb -o x.kb
    kbundle unbundle x.kb --stdout >x.spv
    spirv-val x.spv
    same "$(query '.images[] | [.entries, .payload.imports, .properties]' show x.kb)" \
        '[["use_helper","shared_helper"],[],{"SYCL/devicelib req mask":{"DeviceLibReqMask":5},"app/info":{"owner":"b"}}]'
    finds 0 "" x.kb
}

test_combined_hip_bitcode_compiles() {
    need clang-22 llvm-link-22 ld.lld-22
    local common='template <int N> __attribute__((global)) void shared(int *p) { *p = N; } template __attribute__((global)) void shared<1>(int *);'
    head -n 5 "$FIXTURES/sources/fill.hip" | tee a.hip >b.hip
    echo "$common __attribute__((device)) int twice(int); __attribute__((global)) void k(int *p) { *p = twice(*p); }" >>a.hip
    echo "$common __attribute__((device)) int twice(int x) { return 2 * x; }" >>b.hip
    clang-22 -x hip -nogpulib -nogpuinc --offload-arch=gfx906,gfx1030 -fgpu-rdc -O2 -c a.hip b.hip
    ar rc libb.a b.o
    kbundle link --combine --llvm-link llvm-link-22 a.o libb.a -o x.kb
    same "$(query '[.images[] | [.bundle, .target, .payload.imports]]' show x.kb)" '[[0,"gfx1030",[]],[0,"gfx906",[]]]'
    kbundle unbundle x.kb --target gfx906 --stdout >x.bc
    ld.lld-22 -shared --no-undefined -plugin-opt=mcpu=gfx906 x.bc -o x.hsaco
    finds 0 "" x.hsaco
}

test_what_c_plus_plus_makes_of_inline_functions_and_shared_arrays() {
    need clang-22 "$CUDA/bin/nvcc"
    head -n 5 "$FIXTURES/sources/fill.hip" >k.hip
    cat >>k.hip <<'SOURCE'
extern __attribute__((shared)) int room[];
inline __attribute__((device, noinline)) int work(int x) { return 3 * x; }
__attribute__((global)) void NAME(int *p) { *p = work(room[*p]); }
SOURCE
    for name in a b; do
        clang-22 -x hip -nogpulib -nogpuinc --offload-arch=gfx906 -fgpu-rdc -O2 -DNAME=$name -c k.hip -o $name.o
        kbundle link $name.o -o $name.kb
        kbundle unbundle $name.kb --stdout >$name.bc
        clang-22 -target amdgcn-amd-amdhsa -mcpu=gfx906 -nogpulib -c $name.bc -o $name.amdgpu
    done
    refuses "calls '_Z4worki' in a.amdgpu" link --combine a.amdgpu b.amdgpu -o x.kb
    echo 'extern __shared__ int room[]; __global__ void k(int *p) { *p = room[*p]; }' >k.cu
    "$CUDA/bin/nvcc" -dc -arch=sm_80 k.cu -o k.o
    kbundle link k.o -o x.kb
}

test_a_library_split_by_target_is_joined_again() {
    need "$ROCRAND" "$(cuda_library curand)"
    kbundle link "$ROCRAND" --target 'gfx9*' -o a.hipfb
    kbundle link "$ROCRAND" --target 'gfx8*,gfx10*' --compress -o b.hipfb
    kbundle link a.hipfb b.hipfb "$ROCRAND" -o x.hipfb
    exits 0 kbundle diff "$ROCRAND" x.hipfb
    kbundle link "$(cuda_library curand)" --device sm_90 -o x.kb
    same "$(query '[.images[].sha256]' list --digests x.kb)" "$(query '[.images[].sha256]' list --digests "$(cuda_library curand)" --device sm_90)"
}
