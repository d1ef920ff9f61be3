# shellcheck shell=bash
# What assemblers and linkers make of device code, and what they take.
# shellcheck source=tests/support/interop.sh
. "$ROOT/tests/support/interop.sh"

test_ptxas_takes_unbundled_ptx() {
    need "$CUDA/bin/ptxas"
    kbundle unbundle "$FIXTURES/plain.fatbin" -o parts >out
    "$CUDA/bin/ptxas" -arch sm_80 parts/*.ptx -o x.cubin
}

test_a_hidden_kernel_cannot_be_launched() {
    need llvm-mc-22 ld.lld-22
    llvm-mc-22 -triple amdgcn-amd-amdhsa -mcpu=gfx942 -filetype=obj "$FIXTURES/sources/by_hand.s" -o x.o
    echo '{ local: second*; };' >hide.map
    ld.lld-22 -shared --version-script hide.map x.o -o x.hsaco
    same "$(query '[.kernels[].code_size]' kernels x.hsaco)" '[256,12]'
    finds 1 kernel-descriptor x.hsaco
    has out "'other_name': the descriptor is a local symbol"
    has out .globl
}

test_only_the_descriptors_need_to_be_exported() {
    need llvm-mc-22 ld.lld-22
    llvm-mc-22 -triple amdgcn-amd-amdhsa -mcpu=gfx942 -filetype=obj "$FIXTURES/sources/by_hand.s" -o x.o
    echo '{ global: *.kd; local: *; };' >hide.map
    ld.lld-22 -shared --version-script hide.map x.o -o x.hsaco
    same "$(query '[.kernels[].code_size]' kernels x.hsaco)" '[256,12]'
    finds 0 kernel-descriptor x.hsaco
}

test_a_kernel_is_equal_however_its_neighbours_change() {
    need clang-19 "$CUDA/bin/nvcc"
    echo 'KERNEL void same(GLOBAL int *p) { p[0] = p[1] * 5; }' >old.cl
    { echo 'KERNEL void new_one(GLOBAL int *p) { p[3] = p[2] / p[4]; }' && cat old.cl; } >new.cl
    for name in old new; do
        clang-19 -target amdgcn-amd-amdhsa -mcpu=gfx1030 -nogpulib -O2 -DKERNEL=kernel -DGLOBAL=global \
            $name.cl -o $name.hsaco
        "$CUDA/bin/nvcc" -x cu -ptx -DKERNEL='extern "C" __global__' -DGLOBAL= $name.cl -o $name.ptx
        "$CUDA/bin/ptxas" -arch sm_80 $name.ptx -o $name.cubin
    done
    for format in hsaco ptx cubin; do
        exits 0 kbundle diff old.$format new.$format --kernel same
    done
}

test_a_kernel_does_not_own_every_section_that_ends_in_its_name() {
    need "$CUDA/bin/nvcc"
    echo '__device__ int t[2] = {N, 7}; extern "C" __global__ void init() {}
          extern "C" __global__ void use(int *p) { *p = t[*p]; }' >x.cu
    for n in 1 2; do
        "$CUDA/bin/nvcc" -cubin -arch=sm_80 -DN=$n x.cu -o $n.cubin
    done
    exits 1 kbundle diff 1.cubin 2.cubin --kernel use
}

test_a_version_in_the_triple_is_no_part_of_the_target() {
    need llvm-as-19
    for pair in spirv64v1.2-unknown-unknown=spirv64 spirv1.6-unknown-vulkan1.3=spirv spirv32v1.0=spirv32; do
        echo "target triple = \"${pair%=*}\"" | llvm-as-19 -o x.bc
        same "$(query '.images[].target' list x.bc)" "\"${pair#*=}\""
        finds 0 "" x.bc
    done
}

test_hip_that_is_compiled_to_spirv_is_for_no_amd_processor() {
    need clang-22
    clang-22 -x hip -nogpulib -nogpuinc --offload=spirv64 --offload-arch=gfx1030 -fgpu-rdc -c \
        "$FIXTURES/sources/fill.hip" -o x.o
    same "$(query '[.images[].target]' list x.o)" '["spirv64"]'
    finds 0 "" x.o
}
