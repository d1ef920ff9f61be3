# shellcheck shell=bash
# The reading commands on whole releases, as directories and as they are downloaded.
# shellcheck source=tests/support/corpus.sh
. "$ROOT/tests/support/corpus.sh"

test_rocblas_ends_with_its_total() {
    kbundle list "$KBUNDLE_CORPUS/rocblas" >out
    [ "$(wc -l <out)" -le 52 ]
    has out "20 images in 20 per-GPU files"
    grep -qE '^gfx1030 +amdgpu +3 +67 ' out
    same "$(tail -n 1 out)" "In all: 670 images in 21 files, 2.0 GiB"
}

test_hundreds_of_per_gpu_files_fit_a_screen() {
    kbundle list "$KBUNDLE_CORPUS/hipblaslt" >out
    [ "$(wc -l <out)" -le 50 ]
    has out "per-GPU files"
}

test_a_package_gives_what_its_library_gives() {
    library=$(release_file rocrand-arm64 'librocrand.so.*')
    for command in show kernels; do
        query '(.images // .kernels)[] | del(.file)' $command "$library" --device gfx90a >alone
        [ -s alone ]
        query '(.images // .kernels)[] | del(.file)' $command "$KBUNDLE_CORPUS/rocrand-arm64.deb" --device gfx90a |
            cmp - alone
    done
    kbundle unbundle "$library" -o library
    kbundle unbundle "$KBUNDLE_CORPUS/rocrand-arm64.deb" -o package
    diff -r library package/*librocrand.so.*
}

# Tensile writes assembly with many labels and no sizes. A kernel ends where the next one starts.
test_a_tensile_kernel_is_whole() {
    need llvm-objdump-22
    file=$(release_file rocblas TensileLibrary_gfx803.co)
    query '.kernels | sort_by(.code_offset)[40, 41].name' kernels "$file" | tr -d '"' >names
    { read -r kernel && read -r next; } <names
    llvm-objdump-22 -d "$file" | sed -n "/<$kernel>:/,/<$next>:/p" | grep -F ' // ' >theirs
    kbundle disassemble "$KBUNDLE_CORPUS/rocblas" --file '*gfx803.co' --kernel "$kernel" >out
    has out '<label_'
    grep -F ' // ' out | diff - theirs
}

test_a_kernel_of_llama_cpp_from_its_package() {
    need "$NVDISASM" "$CUOBJDUMP"
    kbundle disassemble "$KBUNDLE_CORPUS/llama.cpp-7880.conda" --device sm_86 --kernel scale_f32 --tool "$NVDISASM" >out
    has out "(cubin for sm_86): scale_f32(float const*, float*, float, float, long)"
    kbundle unbundle "$KBUNDLE_CORPUS/llama.cpp-7880" --device sm_86 --kernel scale_f32 --stdout >scale.cubin
    PATH=$PATH:${NVDISASM%/*} "$CUOBJDUMP" -sass -fun _Z9scale_f32PKfPfffl scale.cubin | sass_operations >theirs
    has theirs EXIT
    sass_operations <out | diff - theirs
}
