# shellcheck shell=bash
# disassemble, against what each tool says when it is asked for one function.
# shellcheck source=tests/support/interop.sh
. "$ROOT/tests/support/interop.sh"

lines_of() { # kernel, file
    kbundle disassemble "$2" --kernel "$1" --json | jq -r '.images[].lines[]'
}

instructions() {
    grep -E '^\s.*// [0-9A-F]{12}:'
}

# Writes kernels for gfx90a in assembly. Each loads its number, and has a label and so many no-ops.
assembly() { # a directive that starts each kernel, no-ops, names
    local number=0
    echo '.amdgcn_target "amdgcn-amd-amdhsa--gfx90a"'
    for name in "${@:3}"; do
        number=$((number + 1))
        echo "${1//NAME/$name}
            .globl $name; .p2align 8; .type $name,@function
            $name: s_mov_b32 s0, $number
            inside_$number: .fill $2, 4, 0xbf800000
            s_endpgm
            .size $name, . - $name
            .rodata; .p2align 6; .amdhsa_kernel $name
            .amdhsa_next_free_vgpr 1; .amdhsa_next_free_sgpr 1; .amdhsa_accum_offset 4; .end_amdhsa_kernel" | tr ';' '\n'
    done
}

test_amdgpu_kernels_equal_their_symbols() {
    need llvm-objdump-22
    for version in 2 3 4 5 6; do
        for kernel in blur gather; do
            lines_of $kernel "$FIXTURES/v$version.hsaco" | instructions >ours
            llvm-objdump-22 --disassemble-symbols=$kernel "$FIXTURES/v$version.hsaco" | instructions >theirs
            # The tool goes on through the padding.
            head -n "$(wc -l <ours)" theirs | diff - ours
            same "$(grep -c s_endpgm ours)" "$(grep -c s_endpgm theirs)"
        done
    done
    kbundle disassemble "$FIXTURES/v5.hsaco" | tail -n +2 | diff - <(llvm-objdump-22 -d "$FIXTURES/v5.hsaco" | tail -n +4)
}

test_labels_sections_and_distance_do_not_cut_a_kernel() {
    need llvm-mc-22 ld.lld-22 llvm-objdump-22
    local assemble=(llvm-mc-22 -triple amdgcn-amd-amdhsa -mcpu gfx90a -filetype obj)
    assembly .text 2 a b c | "${assemble[@]}" -o one_section.o
    assembly '.section .text.NAME,"ax"' 2 a b c | "${assemble[@]}" -o sections.o
    assembly .text 70000 a b c | "${assemble[@]}" -o far.o
    ld.lld-22 -shared one_section.o -o near.hsaco
    ld.lld-22 -shared far.o -o far.hsaco
    for file in one_section.o sections.o near.hsaco far.hsaco; do
        kbundle disassemble $file --kernel a,c >out
        same "$(grep -oE '\): .*|s0, .|inside_.|s_endpgm|Disassembly' out | xargs)" \
            "): a s0, 1 inside_1 s_endpgm ): c s0, 3 inside_3 s_endpgm"
    done
}

test_a_tool_that_does_not_know_the_gpu() {
    need llvm-mc-22 llvm-objdump-15
    echo s_endpgm | llvm-mc-22 -triple amdgcn-amd-amdhsa -mcpu gfx1201 -filetype obj -o new.o
    refuses "is the tool older than the code?" disassemble new.o --tool llvm-objdump-15
    kbundle disassemble new.o >out
    has out s_endpgm
}

test_a_demangled_name_in_a_cuda_library() {
    need "$CUDA/bin/nvcc" "$NVDISASM"
    echo 'template <class T, int N> __global__ void scale(T *x) { *x *= N; }
          template __global__ void scale<float, 4>(float *);
          template __global__ void scale<int, 7>(int *);
          extern "C" __global__ void k(int *x) { *x = 0; }' >k.cu
    "$CUDA/bin/nvcc" -c -arch=sm_80 k.cu
    export PATH=$PATH:${NVDISASM%/*}
    for kernel in 'scale<float, 4>=_Z5scaleIfLi4EEvPT_' k=k; do
        kbundle disassemble k.o --device sm_86 --kernel "${kernel%=*}" >out
        "$CUOBJDUMP" -sass -fun "${kernel#*=}" k.o | sass_operations >theirs
        has theirs EXIT
        sass_operations <out | diff - theirs
    done
    same "$(query '[.images[] | .format]' disassemble k.o --kernel scale)" '["cubin","cubin","ptx","ptx"]'
}

test_a_spirv_kernel_is_its_wrapper_and_its_body() {
    need spirv-dis spirv-as
    kbundle disassemble "$FIXTURES/kernels.spv" | tail -n +2 | diff - <(spirv-dis "$FIXTURES/kernels.spv")
    lines_of gather "$FIXTURES/kernels.spv" >out
    same "$(grep -cE ' = OpFunction ' out) $(grep -c OpFunctionEnd out)" "2 2"
    has out '%gather = OpFunction'
    lacks out blur
    spirv-dis "$FIXTURES/kernels.spv" | sed 's/"gather"/"a \\"b\\" \x1b"/' | spirv-as --target-env spv1.4 -o odd.spv -
    lines_of 'a "b"*' odd.spv >out
    has out '"a \"b\" \x1b"'
    same "$(grep -c OpFunctionEnd out)" 2
}

test_a_bitcode_kernel_is_its_definition() {
    need llvm-as-22 llvm-dis-22
    llvm-as-22 -o k.bc <<-'END'
		target triple = "amdgcn-amd-amdhsa"
		define amdgpu_kernel void @first() { ret void }
		define amdgpu_kernel void @"odd(\22\\\1B"() { unreachable }
	END
    same "$(lines_of first k.bc)" "$(llvm-dis-22 k.bc -o - | sed -n '/@first/,/^}/p')"
    same "$(lines_of 'odd*' k.bc)" "$(llvm-dis-22 k.bc -o - | sed -n '/@"odd/,/^}/p')"
    kbundle disassemble k.bc >out
    lacks out /proc/
}

test_code_for_the_host() {
    need llvm-objdump-22
    echo 'int answer(void) { return 42; }' | cc -shared -x c - -o host.so
    kbundle bundle --kind openmp --target x86_64-unknown-linux-gnu host.so -o host.kb
    kbundle disassemble host.kb >out
    has out "<answer>:"
}
