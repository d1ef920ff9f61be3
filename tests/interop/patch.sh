# shellcheck shell=bash
# Patched files of real compilers, in the hands of the tools and runtimes that take them next.
# shellcheck source=tests/support/interop.sh
. "$ROOT/tests/support/interop.sh"
# shellcheck source=tests/support/linked.sh
. "$ROOT/tests/support/linked.sh"

# `patched` is made from `app`.
survives() { # check, its further arguments
    need llvm-strip-22 patchelf eu-elflint
    is_as_sound patched app
    before_and_after_tools "$1" patched "${@:2}"
}

# HIP

hip() { # output, kernel's name, flags
    need clang-22 clang-offload-bundler-22
    clang-22 -x hip -nogpulib -nogpuinc -O2 -fPIC -DNAME="$2" -cuid="$2" "${@:3}" -c kernel.hip -o "$1"
}

# Makes KERNEL.GPU.o and KERNEL.GPU.co of two kernels for two GPUs, and first.large.co.
compile_hip() {
    cp "$HERE/prune_kernel.hip" kernel.hip
    for name in first second; do
        for gpu in gfx906 gfx1030; do
            hip $name.$gpu.o $name --offload-arch=$gpu "$@"
            kbundle unbundle $name.$gpu.o --stdout >$name.$gpu.co
        done
    done
    sed -i s/10000/90000/ kernel.hip
    hip first.large.co first --offload-arch=gfx906 --cuda-device-only --no-gpu-bundle-output
}

bundler_finds() { # bundle, GPU, code
    clang-offload-bundler-22 --unbundle --type=o --input="$1" --targets="hipv4-amdgcn-amd-amdhsa--$2" --output=taken
    cmp taken "$3"
}

registers_hip() {
    rm -f first.hipfb second.hipfb
    same "$("./$1")" "thrown and caught"
    bundler_finds first.hipfb gfx906 first.large.co
    bundler_finds first.hipfb gfx1030 first.gfx1030.co
    bundler_finds second.hipfb gfx906 second.gfx906.co
    bundler_finds second.hipfb gfx1030 second.gfx1030.co
}

link_hip() { # output, flags and objects
    [ -e stub.so ] || cc -shared -fPIC "$ROOT/tests/support/hip_stub.c" -o stub.so
    [ -e host.o ] || clang++-22 -fPIC -c "$HERE/prune_host.cpp" -o host.o
    [ -e main.o ] || cc -fPIC -c -x c - -o main.o <<<'int run(void); int main(void) { return run(); }'
    clang++-22 main.o "${@:2}" host.o ./stub.so -o "$1"
}

test_linked_hip_from_every_linker() {
    need ld.gold ld.lld-22
    compile_hip
    link_hip other {second,first}.gfx1030.o
    for linker in bfd gold lld-22; do
        for mode in -pie -no-pie; do
            echo "$linker $mode"
            link_hip app --ld-path="$(command -v ld.$linker)" $mode {first,second}.gfx906.o
            exits 0 kbundle patch app --replace 0=first.large.co --add other -o patched
            is_empty err
            survives registers_hip
            # The second step finds the code where the first has moved it.
            kbundle patch app --add other --in-place >out
            kbundle patch app --replace 0=first.large.co --in-place >out
            registers_hip app
        done
    done
}

test_compressed_hip_objects_and_archives_link() {
    compile_hip --offload-compress
    ar rcs kernels.a {first,second}.gfx906.o
    kbundle patch kernels.a --replace 0=first.large.co --add second.gfx1030.o --add first.gfx1030.o --in-place >out
    link_hip app -Wl,-u,first,-u,second kernels.a
    registers_hip app
    same "$(head -c 4 first.hipfb)" CCOB
}

test_clang_links_relocatable_code_that_was_added() {
    cp "$HERE/prune_kernel.hip" kernel.hip
    for driver in --no-offload-new-driver --offload-new-driver; do
        for gpu in gfx906 gfx1030; do hip $gpu.o first --offload-arch=$gpu -fgpu-rdc $driver; done
        kbundle patch gfx906.o --add gfx1030.o -o both.o >out
        link_hip app --hip-link -fgpu-rdc $driver --offload-arch=gfx906,gfx1030 -nogpulib -no-hip-rt both.o
        ./app >out
        same "$(query '[.kernels[] | .target + " " + .name] | sort' kernels first.hipfb)" '["gfx1030 first","gfx906 first"]'
    done
}

# The compiler leaves this kernel out for one GPU, but the host registers it all the same.
test_a_kernel_that_the_host_registers_is_needed() {
    cat "$HERE/prune_kernel.hip" - >kernel.hip <<'SOURCE'
#if !defined __HIP_DEVICE_COMPILE__ || defined WHOLE
extern "C" __attribute__((global)) void extra() {}
#endif
SOURCE
    hip whole.o first --offload-arch=gfx906 -DWHOLE
    link_hip app whole.o
    for gpu in gfx906 gfx1030; do
        hip $gpu.co first --offload-arch=$gpu --cuda-device-only --no-gpu-bundle-output
    done
    refuses "lacks the kernel 'extra'" patch app --replace 0=gfx906.co -o patched
    refuses "lacks the kernel 'extra'" patch app --add gfx1030.co -o patched
    # With the old code damaged, only the host still tells of the kernel.
    poke app $(($(offset_of app $'\x7fELF' 2) + 39)) '\xff\xff\xff\xff'
    refuses "extra" patch app --replace 0=gfx906.co -o patched
    [ ! -e patched ]
}

test_other_arguments_get_a_warning() {
    for code in "old:int *p" "same:int *q" "more:int *p, int n" "narrow:char c"; do
        echo "extern \"C\" __attribute__((global)) void k(${code#*:}) {}" >kernel.hip
        level=$([[ $code = same:* ]] && echo -O0 || echo -O2)
        hip "${code%%:*}.co" k --offload-arch=gfx906 --cuda-device-only --no-gpu-bundle-output "$level"
    done
    exits 0 kbundle patch old.co --replace 0=same.co -n
    is_empty err
    for code in more narrow; do
        exits 0 kbundle patch old.co --replace 0=$code.co -n
        has err "the kernel 'k' of $code.co takes other arguments than the old"
    done
}

# CUDA

nvcc() {
    need "$CUDA/bin/nvcc" "$CUOBJDUMP"
    "$CUDA/bin/nvcc" -cudart shared -Xcompiler -fPIC "$@"
}

cuobjdump_finds() { # file, cubins
    rm -rf taken
    mkdir taken
    (cd taken && "$CUOBJDUMP" -xelf all "../$1") >out
    same "$(sorted_digests taken/*)" "$(sorted_digests "${@:2}")"
}

registers_cuda() { # program, cubins
    rm -f registered.fatbin
    LD_PRELOAD=./stub.so LD_LIBRARY_PATH=$(dirname "$(cuda_library cudart)") "./$1"
    cuobjdump_finds registered.fatbin "${@:2}"
    cuobjdump_finds "$@"
}

test_cuda_objects_and_programs() {
    need ld.gold ld.lld-22
    for name in first second; do
        echo "extern \"C\" __global__ void $name(char *p) { *p += 1; }" >$name.cu
        for sm in 80 90; do
            nvcc -gencode arch=compute_$sm,code=sm_$sm -c $name.cu -o $name.$sm.o
            kbundle unbundle $name.$sm.o --stdout >$name.$sm.cubin
        done
    done
    echo '__device__ char table[200000] = {1}; extern "C" __global__ void first(char *p) { *p = table[*p]; }' >large.cu
    nvcc -arch=sm_80 -cubin large.cu
    local cubins=(large.cubin first.90.cubin second.{80,90}.cubin)
    cc -fPIC -c -x c - -o main.o <<<'int main(void) { return 0; }'
    cc -shared -fPIC "$ROOT/tests/support/cuda_stub.c" -o stub.so
    local runtime
    runtime=$(cuda_library cudart)
    c++ -shared {second,first}.90.o -o other.so
    for linker in bfd gold lld; do
        for mode in -pie -no-pie; do
            echo "$linker $mode"
            clang++-22 --ld-path="$(command -v ld.${linker/lld/lld-22})" $mode main.o {first,second}.80.o "$runtime" -o app
            exits 0 kbundle patch app --replace 0=large.cubin --add other.so -o patched
            is_empty err
            survives registers_cuda "${cubins[@]}"
        done
    done
    ld -r {first,second}.80.o -o both.o
    kbundle patch both.o --replace 0=large.cubin --add other.so --in-place >out
    c++ main.o both.o "$runtime" -o app
    registers_cuda app "${cubins[@]}"
}

test_nvlink_takes_relocatable_code_that_was_added() {
    echo '__device__ int seven(); extern "C" __global__ void call(int *p) { *p = seven(); }' >a.cu
    echo '__device__ int seven() { return 7; }' >b.cu
    for unit in a b; do
        for sm in 80 90; do nvcc -gencode arch=compute_$sm,code=sm_$sm -dc $unit.cu -o $unit.$sm.o; done
        kbundle patch $unit.80.o --add $unit.90.o -o $unit.o >out
    done
    "$CUDA/bin/nvlink" -arch=sm_90 {a,b}.o -o ours.cubin
    "$CUDA/bin/nvlink" -arch=sm_90 {a,b}.90.o -o theirs.cubin
    exits 0 kbundle diff ours.cubin theirs.cubin
}

test_programs_with_a_device_link_are_joined_without_a_warning() {
    echo '__global__ void one(int *p) { *p = 1; } int main() { one<<<1, 1>>>(0); }' >a.cu
    for sm in 80 90; do nvcc -arch=sm_$sm -rdc=true a.cu -o $sm; done
    exits 0 kbundle patch 80 --add 90 -o both
    is_empty err
    finds 0 "" both --supports sm_80,sm_90 --require-native
}

# libtorch has two such sources.
test_sources_with_the_same_templates_in_another_order_are_paired() {
    local kernel='template <class T> __global__ void step(T *p) { *p += 1; }'
    echo "$kernel void a() { step<<<1, 1>>>((int *)0); step<<<1, 1>>>((float *)0); }" >a.cu
    echo "$kernel void b() { step<<<1, 1>>>((float *)0); step<<<1, 1>>>((int *)0); }" >b.cu
    for sm in 80 90; do nvcc -gencode arch=compute_$sm,code=sm_$sm -shared a.cu b.cu -o $sm.so; done
    same "$(query '[.kernels[].name] | .[:2] == (.[2:] | reverse)' kernels 80.so)" true
    exits 0 kbundle patch 80.so --add 90.so -o both.so
    finds 0 "" both.so --require sm_80,sm_90 --same-kernels
    sed -i 's/__global__/static &/' a.cu b.cu
    sed -i 's/+= 1/+= 2/' b.cu
    for sm in 80 90; do nvcc -gencode arch=compute_$sm,code=sm_$sm -shared a.cu b.cu -o $sm.so; done
    refuses "it is ambiguous" patch 80.so --add 90.so -o both.so
}

# SYCL

# Compiles a program that prints 21 times the factor.
compile_sycl() { # output, factor, flags
    need "$DPCPP/bin/icpx"
    cat >times.cpp <<'SOURCE'
#include <cstdio>
#include <sycl/sycl.hpp>
int main()
{
    sycl::queue queue;
    int *number = sycl::malloc_shared<int>(1, queue);
    *number = 21;
    queue.single_task<class times>([=] {
        static constexpr int table[FACTOR * FACTOR * 1000] = {0, FACTOR};
        *number *= table[*number % 2];
    }).wait();
    std::printf("%d\n", *number);
}
SOURCE
    icpx -fsycl -fPIC -DFACTOR="$2" "${@:3}" -c times.cpp -o "$1"
}

prints() {
    same "$(with_dpcpp "./$1")" "$2"
}

test_a_sycl_program_runs_its_new_code() {
    compile_sycl twice.o 2
    compile_sycl fivefold.o 5
    icpx -fsycl fivefold.o -o fivefold
    kbundle unbundle fivefold --stdout >new.spv
    for flags in -no-pie "-fPIC -pie -fuse-ld=lld" "-fPIC -pie --offload-compress"; do
        # shellcheck disable=SC2086 # a list of flags
        icpx -fsycl $flags twice.o -o app
        prints app 42
        exits 0 kbundle patch app --replace 0=new.spv -o patched
        is_empty err
        survives prints 105
    done
}

# The first build has nothing that the CPU device takes.
test_a_sycl_program_runs_code_that_was_added() {
    compile_sycl twice.o 2
    icpx -fsycl twice.o -o reference
    kbundle show reference --json | jq -r '.images[].entries[]' >entries
    kbundle bundle entries --target spir64_fpga --format native --entries entries -o useless.o
    compile_sycl native.o 5 -fsycl-targets=spir64_x86_64
    icpx -fsycl -fsycl-targets=spir64_x86_64 native.o -o native >out
    for flags in -no-pie -pie {-pie,-no-pie}" -fuse-ld="{gold,lld} "-pie -fuse-ld=lld -Wl,-z,pack-relative-relocs"; do
        echo "$flags"
        # shellcheck disable=SC2086 # a list of flags
        icpx $flags twice.o useless.o -lsycl -o app
        exits 134 with_dpcpp ./app
        kbundle patch app --add reference -o patched >out
        survives prints 42
    done
    # The runtime prefers native code to SPIR-V.
    cp reference app
    exits 0 kbundle patch app --add native -o patched
    survives prints 105
    kbundle prune patched --drop spir64_x86_64 -o pruned >out
    prints pruned 42
}

# For CUDA, a SYCL image is a fatbin. It gains entries, or comes whole if the file has none.
test_fatbins_in_a_linked_sycl_file() {
    need "$DPCPP/bin/compiler/clang-offload-wrapper"
    kbundle kernels "$FIXTURES/sm_80.cubin" --json | jq -r '.kernels[].name' >entries
    cp "$FIXTURES/plain.fatbin" all
    kbundle prune all --keep sm_80 --best -o some >out
    seq 10 >native
    for pair in all:nvptx64 some:nvptx64 native:spir64_fpga; do
        "$DPCPP/bin/compiler/clang-offload-wrapper" -o=wrapper.bc -host=x86_64-unknown-linux-gnu -kind=sycl \
            -target="${pair#*:}" -format=native -entries=entries "${pair%:*}"
        "$DPCPP/bin/compiler/clang" -fPIC -w -c wrapper.bc
        cc "$ROOT/tests/support/sycl_stub.c" wrapper.o -o "${pair%:*}.app"
    done
    for name in some native; do
        kbundle patch $name.app --add all.app -o patched >out
        same "$(payloads_of patched --target 'sm_*')" "$(payloads_of all.app)"
        has <(./patched) nvptx64
    done
}
