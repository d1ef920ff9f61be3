# shellcheck shell=bash
# size and the names of kernels, on real releases.
# shellcheck source=tests/support/corpus.sh
. "$ROOT/tests/support/corpus.sh"

test_every_kernel_is_demangled_as_by_cxxfilt() {
    need c++filt
    for release in libtorch nccl llama.cpp-{7700,7880,windows} rocblas rocrand-arm64 hipblaslt; do
        kbundle size "$KBUNDLE_CORPUS/$release" --by kernel --json | jq -r '.rows[].name | select(startswith("_Z"))'
    done | sort -u >symbols
    [ "$(wc -l <symbols)" -gt 30000 ]
    confined "$PROGRAMS/kernel_names" demangled <symbols >ours
    c++filt --no-recurse-limit <symbols | cmp - ours
}

test_the_size_of_rocblas_fits_a_screen() {
    exits 0 kbundle size "$KBUNDLE_CORPUS/rocblas"
    [ "$(wc -l <out)" -le 30 ]
    sed -n 2p out | grep -q ' gfx90a '
    has out TensileLibrary.dat
}

test_nccl_has_the_input_of_its_device_link() {
    library=$(release_file nccl 'libnccl.so.*')
    section=$(size -A "$library" | awk '$1 == "__nv_relfatbin" { print $2 }')
    # The rest of the section is the fatbins' headers.
    same "$(query ".unlinked_size / $section | . > 0.99 and . < 1" size "$library")" true
}
