# shellcheck shell=bash
# Releases that keep their device code as ordinary data.
# shellcheck source=tests/support/corpus.sh
. "$ROOT/tests/support/corpus.sh"

test_llama_cpp_for_vulkan() {
    counts llama.cpp-vulkan 1 1533 1533
    is_sound llama.cpp-vulkan.tgz --strict
    package_agrees llama.cpp-vulkan tgz
}

test_each_shader_is_a_whole_array_of_llama_cpp() {
    need spirv-dis llvm-nm-22
    library=$(release_file llama.cpp-vulkan libggml-vulkan.so)
    llvm-nm-22 --print-size --radix d --defined-only "$library" |
        awk '$3 ~ /^[rR]$/ && $4 ~ /_data$/ { print $4, $2 + 0 }' | sort >theirs
    query '.images[] | "\(.name) \(.size)"' list "$library" | tr -d '"' | sort | diff - theirs
    kbundle unbundle "$library" -o parts >out
    # Some shaders have capabilities that are later than Debian 12's SPIRV-Tools.
    for module in parts/*.spv; do
        spirv-dis "$module" -o /dev/null 2>err || has err "Invalid capability operand"
    done
}

# The counts are those of CUDA 13.0, and other versions have others.
test_cufft() {
    library=$(cuda_library cufft)
    need "$library"
    [ "$(size_of "$library")" = 286542352 ] || skip "needs the cuFFT of CUDA 13.0"
    same "$(query '.images | [length, (map(select(.embedded)) | length)]' list "$library")" '[23984,23983]'
    finds 0 "" "$library" --require sm_75,sm_90,sm_120
}
