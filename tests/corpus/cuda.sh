# shellcheck shell=bash
# Releases with code for NVIDIA's GPUs, beside cuobjdump.
# shellcheck source=tests/support/corpus.sh
. "$ROOT/tests/support/corpus.sh"

# cuobjdump must list as many cubins and PTX modules for each target. It leaves out the suffix f.
lists_as_cuobjdump() { # library
    need "$CUOBJDUMP"
    "$CUOBJDUMP" -all -lelf -lptx "$1" >theirs
    same "$(query '.images[] | "\(.target | rtrimstr("f")).\(.format)"' list "$1" | tr -d '"' | sort | uniq -c)" \
        "$(grep -o 'sm_[0-9a]*\.[a-z]*$' theirs | sort | uniq -c)"
}

test_libtorch() {
    counts libtorch 1 456 3835
    is_sound libtorch
    lists_as_cuobjdump "$(release_file libtorch libtorch_cuda.so)"
}

test_nccl() {
    counts nccl 1 145 1131
    is_sound nccl
    package_agrees nccl conda
    lists_as_cuobjdump "$(release_file nccl 'libnccl.so.*')"
}

test_llama_cpp() {
    counts llama.cpp-7700 1 126 630
    counts llama.cpp-7880 1 128 640
    for release in llama.cpp-7700 llama.cpp-7880; do
        is_sound $release --require sm_80,sm_86,sm_89,sm_90,sm_120
        lists_as_cuobjdump "$(release_file $release 'libggml-cuda.so.*')"
    done
    finds 1 missing-target "$KBUNDLE_CORPUS/llama.cpp-7700" --require sm_75 --target sm_86
}

test_two_llama_cpp_packages_differ_by_one_screen() {
    exits 1 kbundle diff "$KBUNDLE_CORPUS"/llama.cpp-{7700,7880}.conda
    [ "$(wc -l <out)" -lt 60 ]
    has out 'Files with device code: 1 -> 1; 0 removed, 0 added, 1 changed'
    same "$(awk '$NF ~ /^mul_mat_f(_ids)?$/ { added += $1; rows++ }
                 $NF == "total" { print rows, (added > $1 / 2) }' out)" '2 1'

    # Whatever looks like a hash is blanked, with the length that stands before its identifier.
    exits 1 kbundle diff "$KBUNDLE_CORPUS"/llama.cpp-{7700,7880}.conda --json
    for change in removed added; do
        jq -r --arg change $change '.changes[] | select(.change == $change and (.field | not)) |
            .kernel // .kernels[].name' out |
            sed -E 's/[0-9]+(_GLOBAL__N_|_INTERNAL)/\1/g; s/_[0-9a-f]{8}(_[0-9]+)?/_/g' | sort -u >$change
        [ -s $change ]
    done
    comm -12 removed added >both
    is_empty both
    # Each release has 228 kernels with a hash in their names, and no such name is in both.
    for release in llama.cpp-7700 llama.cpp-7880; do
        query '.kernels[].name' kernels "$KBUNDLE_CORPUS/$release" --target sm_86 --kernel '*_INTERNAL_*'
    done | sort | uniq -u >renamed
    same "$(wc -l <renamed)" 456
}

test_llama_cpp_has_the_cubins_and_kernels_that_cuobjdump_finds() {
    need "$CUOBJDUMP"
    library=$(release_file llama.cpp-7700 'libggml-cuda.so.*')
    "$CUOBJDUMP" -xelf sm_86 "$library" >out
    kbundle unbundle "$library" --target sm_86 -o ours >out
    same "$(sorted_digests ours/*.cubin)" "$(sorted_digests ./*.cubin)"

    "$CUOBJDUMP" -res-usage -arch sm_86 "$library" |
        sed -n '/^ Function /{N; s/ Function \(.*\):\n *REG:\([0-9]*\) .*/\1 \2/p}' | sort >theirs
    [ -s theirs ]
    query '.kernels[] | "\(.name) \(.vgpr_count)"' kernels "$library" --target sm_86 | tr -d '"' | sort | diff - theirs
}
