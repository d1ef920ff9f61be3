# shellcheck shell=bash
# Embedded code as real compilers write it and real programs keep it.
# shellcheck source=tests/support/interop.sh
. "$ROOT/tests/support/interop.sh"

# Prints a C array that has the bytes of a file, and nothing after them.
c_array() { # name, file
    echo "const unsigned char $1[] = {$(od -An -v -tu1 "$2" | sed 's/[0-9]\+/&,/g')};"
}

# The images of a host must be the files of the same names, byte for byte.
holds_by_name() { # host, files
    same "$(query '.images[] | "\(.sha256)  \(.name)"' list --digests "$1" | tr -d '"' | sort)" \
        "$(sha256sum "${@:2}" | sort)"
    finds 0 "" "$1"
}

test_shaders_of_glslang() {
    need glslangValidator spirv-val
    cat >x.comp <<'GLSL'
#version 450
layout(binding = 0) buffer B { float v[]; };
float twice(float x) { return 2 * x; }
void main() { v[gl_GlobalInvocationID.x] = twice(v[0]); }
GLSL
    glslangValidator --quiet -V x.comp -o plain
    glslangValidator --quiet -V -g x.comp -o lines
    glslangValidator --quiet --target-env vulkan1.3 -gVS x.comp -o debug
    for name in plain lines debug; do c_array $name $name; done >x.c
    cc -c -fdata-sections x.c -o x.o
    cc -shared -s x.c -o x.so
    holds_by_name x.o plain lines debug
    holds_by_name x.so plain lines debug
    kbundle unbundle x.so -o parts >out
    for module in parts/*.spv; do spirv-val "$module"; done
}

test_arrays_of_what_nvcc_and_clang_write() {
    need "$CUDA/bin/nvcc" clang-22
    for form in ptx cubin; do
        "$CUDA/bin/nvcc" "-$form" -arch=sm_90 "$FIXTURES/sources/reduce.cu" -o "$form"
        "$CUDA/bin/nvcc" "-$form" -arch=sm_100 -G "$FIXTURES/sources/reduce.cu" -o "debug_$form"
    done
    local hip=(clang-22 -x hip -nogpulib -nogpuinc -O2 --offload-device-only --no-gpu-bundle-output -c "$FIXTURES/sources/fill.hip")
    "${hip[@]}" --offload-arch=gfx942 -g -o hsaco
    "${hip[@]}" --offload-arch=gfx942 -emit-llvm -o bitcode
    local files=(ptx debug_ptx cubin debug_cubin hsaco bitcode)
    for name in "${files[@]}"; do c_array "$name" "$name"; done >x.c
    # With -Os the arrays have no padding between them.
    for options in -O2 -Os; do
        clang-22 $options -shared x.c -o x.so
        holds_by_name x.so "${files[@]}"
    done
}

test_host_bitcode_and_compilers_have_none() {
    need clang-22 "$CUDA/bin/ptxas" spirv-val
    echo 'int f(void) { return 1; }' | clang-22 -xc -c -emit-llvm - -o host
    c_array host host | cc -xc -c - -o x.o
    exits 1 kbundle list x.o "$CUDA/bin/ptxas" "$(command -v spirv-val)" /usr/lib/*/libLLVM.so.22.*
    same "$(grep -c 'no device code$' err)" 4
}

# Its kernels are assembly without metadata.
test_amds_runtime_has_code_objects() {
    local libraries=(/usr/lib/*/libhsa-runtime64.so.1)
    need "${libraries[0]}" llvm-readelf-22
    finds 0 "" "${libraries[0]}"
    kbundle unbundle "${libraries[0]}" -o parts >out
    llvm-readelf-22 --sections --segments --symbols parts/*.hsaco >out 2>err
    is_empty err
}

test_a_real_mach_o_library() {
    need clang-22 ld64.lld-22
    mkdir dist
    c_array code "$FIXTURES/zstd.fatbin" | clang-22 --target=arm64-apple-macos11 -xc -c - -o x.o
    ld64.lld-22 -dylib -arch arm64 -platform_version macos 11 11 x.o -o dist/libx.dylib
    same "$(query '[.images[].target]' list dist 2>err)" '["sm_80","sm_90a","sm_75"]'
    has err "Mach-O objects are not read"
    finds 0 structure dist
}

# These are the fatbins that a plain search for their first eight bytes finds.
test_the_fatbins_of_cublaslt() {
    library=$(cuda_library cublasLt)
    need "$library"
    within_memory 32 kbundle list "$library" --json >rows
    same "$(jq '.images | map(.bundle) | unique | length' rows)" \
        "$("$PYTHON" -c 'import sys; print(open(sys.argv[1], "rb").read().count(bytes.fromhex("50ed55ba01001000")))' "$library")"
    query . list "$library" -j 1 | cmp - <(jq -c . rows)
}
