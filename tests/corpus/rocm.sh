# shellcheck shell=bash
# Releases with code for AMD's GPUs, beside LLVM's tools.
# shellcheck source=tests/support/corpus.sh
. "$ROOT/tests/support/corpus.sh"

extracts_as_llvm_objdump() { # library
    need llvm-objdump-22
    ln -s "$1" theirs
    llvm-objdump-22 --offloading theirs >out
    same "$(query '.images[].sha256' list --digests "$1" | tr -d '"' | sort)" "$(sorted_digests theirs.*gfx*)"
}

# Each kernel of a code object has a symbol for its descriptor.
has_kernels_of() { # file, the code object in it
    need llvm-readelf-22
    llvm-readelf-22 --dyn-syms --wide "$2" | sed -n 's/.* \([^ ]*\.kd\)$/\1/p' | sort -u >theirs
    [ -s theirs ]
    query '.kernels[].symbol' kernels "$1" | tr -d '"' | sort -u | cmp - theirs
}

test_rocblas() {
    counts rocblas 21 85 670
    is_sound rocblas
    extracts_as_llvm_objdump "$(release_file rocblas 'librocblas.so.*')"
}

test_rocblas_has_the_kernels_that_tensile_wrote() {
    file=$(release_file rocblas TensileLibrary_gfx90a.co)
    same "$(query '.kernels | length' kernels "$file")" 14075
    has_kernels_of "$file" "$file"
}

test_rocrand_for_aarch64() {
    counts rocrand-arm64 1 1 10
    is_sound rocrand-arm64 --require gfx90a,gfx1100 --same-kernels
    package_agrees rocrand-arm64 deb
    extracts_as_llvm_objdump "$(release_file rocrand-arm64 'librocrand.so.*')"
}

# Its version moves, so no count is exact.
test_hipblaslt() {
    need clang-offload-bundler-22
    query '.images[] | select(.compression != "none") | [.file, .id] | join(" ")' list "$KBUNDLE_CORPUS/hipblaslt" | tr -d '"' >compressed
    [ "$(wc -l <compressed)" -gt 700 ]
    is_sound hipblaslt
    sed -n '1~50p' compressed | while read -r file id; do
        clang-offload-bundler-22 -type=o -unbundle -input="$file" -targets="$id" -output=theirs.co
        holds "$file" theirs.co
        has_kernels_of "$file" theirs.co
    done
}
