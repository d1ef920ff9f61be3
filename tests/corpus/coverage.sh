# shellcheck shell=bash
# Which GPUs real releases support, asked of the packages as they were downloaded.
# shellcheck source=tests/support/corpus.sh
. "$ROOT/tests/support/corpus.sh"

test_llama_cpp_has_cubins_and_ptx() {
    same "$(query .release coverage "$KBUNDLE_CORPUS/llama.cpp-7880.conda" --device sm_75,sm_86,sm_90)" \
        '{"sm_75":"none","sm_86":"native","sm_90":"jit"}'
}

test_rocblas_has_a_file_for_each_gpu() {
    exits 0 kbundle verify "$KBUNDLE_CORPUS/rocblas.deb" --supports gfx90a,gfx1030,gfx1100
    # Unpacking takes longer than the ten seconds that `exits 1` would allow.
    exits 1 command kbundle verify "$KBUNDLE_CORPUS/rocblas.deb" --supports gfx1201 --json
    same "$(jq -c '[.findings[] | select(.severity == "error") | .rule]' out)" '["missing-target","missing-target"]'
}

test_three_vendors_in_one_run() {
    packages=("$KBUNDLE_CORPUS"/{llama.cpp-7880.conda,rocrand-arm64.deb,llama.cpp-vulkan.tgz})
    exits 0 kbundle verify "${packages[@]}" --supports sm_86,gfx90a,vulkan1.3
    lacks out missing-target
    exits 1 command kbundle verify "${packages[@]}" --supports sm_75,gfx1201,vulkan1.3 --json
    same "$(jq -c '[.findings[] | select(.rule == "missing-target") | .file | sub(".*/"; "") | sub("\\..*"; "")]' out)" \
        '["libggml-cuda","librocrand"]'
}
