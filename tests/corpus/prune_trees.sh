# shellcheck shell=bash
# Whole releases, pruned.
# shellcheck source=tests/support/corpus.sh
. "$ROOT/tests/support/corpus.sh"

test_rocblas_for_one_gpu() {
    local options=(--keep gfx1030 --strip-debug --remove-files)
    within_memory 256 kbundle prune "$KBUNDLE_CORPUS/rocblas" "${options[@]}" -o small >out 2>err
    [ "$(du -sb small | cut -f 1)" -le 340000000 ]
    exits 0 kbundle verify small --supports gfx1030
    same "$(query .release coverage small --device gfx1030)" "$(query .release coverage "$KBUNDLE_CORPUS/rocblas" --device gfx1030)"
    cmp "$(release_file rocblas TensileLibrary.dat)" "$(find small -name TensileLibrary.dat)"
    same "$(query .changed prune small "${options[@]}" --in-place 2>err)" false
}

test_hipblaslt_keeps_its_data_files() {
    exits 0 kbundle prune "$KBUNDLE_CORPUS/hipblaslt" --keep gfx1100 --remove-files -o small
    same "$(query '[.images[].target] | unique' list small)" '["gfx1100"]'
    same "$(find small -name '*.dat*' | wc -l)" "$(find "$KBUNDLE_CORPUS/hipblaslt/" -name '*.dat*' | wc -l)"
}

test_micromamba_installs_a_pruned_llama_cpp() {
    need micromamba
    local package
    package=$(jq -r '"\(.name)-\(.version)-\(.build).conda"' "$KBUNDLE_CORPUS/llama.cpp-7880/info/index.json")
    exits 0 kbundle prune "$KBUNDLE_CORPUS/llama.cpp-7880.conda" --keep sm_86 --best -o "$package"
    [ "$(size_of "$package")" -lt 50000000 ]
    install_conda_package "$package" env
    exits 0 kbundle verify env --supports sm_86
    # The installer has put its prefix into the files that have a placeholder.
    jq -r '.paths[] | select(.prefix_placeholder | not) | "\(.sha256)  env/\(._path)"' \
        "$(find root -name paths.json)" | sha256sum --check --quiet
}
