# shellcheck shell=bash
# Releases with code for AMD's GPUs, beside LLVM's tools.
# shellcheck source=tests/support/corpus.sh
. "$ROOT/tests/support/corpus.sh"
# shellcheck source=tests/support/linked.sh
. "$ROOT/tests/support/linked.sh"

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

registers_under_qemu() { # library
    rm -f 000.hipfb
    qemu-aarch64 -L /usr/aarch64-linux-gnu -E NUMBERED=1 -E LOGGED=1 -E LD_LIBRARY_PATH=stand_ins \
        -E LD_PRELOAD=./stub.so:stand_ins/all.so ./load "$1" 2>err
}

registers_gfx1030_under_qemu() {
    registers_under_qemu "./$1" | cmp - before
    same "$(payloads_of 000.hipfb)" "$(cat kept)"
}

# It has two segments, and its bundle comes before the code.
test_rocrand_for_aarch64_shrinks() {
    need aarch64-linux-gnu-gcc qemu-aarch64 llvm-strip-22 patchelf eu-elflint
    library=$(release_file rocrand-arm64 'librocrand.so.*')
    exits 0 kbundle prune "$library" --keep gfx1030 -o pruned.so
    is_empty err
    local dropped
    dropped=$(query '[.images[] | select(.target != "gfx1030").size] | add' list "$library")
    [ "$(size_of pruned.so)" -le $(($(size_of "$library") - dropped + 131072)) ]
    is_as_sound pruned.so "$library"

    aarch64-linux-gnu-gcc -shared -fPIC "$ROOT/tests/support/hip_stub.c" -o stub.so
    aarch64-linux-gnu-gcc -D_GNU_SOURCE "$ROOT/tests/support/load_library.c" -o load
    make_stand_ins aarch64-linux-gnu-gcc "$library"
    registers_under_qemu "$library" >before
    has before function
    payloads_of "$library" --target gfx1030 >kept
    STRIP=aarch64-linux-gnu-strip before_and_after_tools registers_gfx1030_under_qemu pruned.so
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
