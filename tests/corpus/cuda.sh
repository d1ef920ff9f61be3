# shellcheck shell=bash
# Releases with code for NVIDIA's GPUs, beside cuobjdump.
# shellcheck source=tests/support/corpus.sh
. "$ROOT/tests/support/corpus.sh"
# shellcheck source=tests/support/linked.sh
. "$ROOT/tests/support/linked.sh"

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
        jq -r --arg change "$change" '.changes[] | select(.change == $change and (.field | not)) |
            .kernel // .kernels[].name' out |
            sed -E 's/[0-9]+(_GLOBAL__N_|_INTERNAL)/\1/g; s/_[0-9a-f]{8}(_[0-9]+)?/_/g' | sort -u >$change.txt
        [ -s $change.txt ]
    done
    comm -12 removed.txt added.txt >both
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

# Loads a library among stand-ins, and prints the kernels and the payloads that it registers.
registered_by() { # library, options of list
    local records=()
    # Only a runtime that is a library of its own can be stood in for.
    readelf -dW "$1" | grep libcudart >out || read -ra records < <(section_place "$1" .nvFatBinSegment)
    rm -f registered.*
    LD_LIBRARY_PATH=stand_ins LD_PRELOAD="./stub.so stand_ins/all.so" ./load "./$1" "${records[@]}" 2>err ||
        fail "$1 does not load: $(tail -n 3 err)"
    cat registered.txt
    kbundle list --json --digests registered.fatbin "${@:2}" | jq -r '.images[].sha256'
}

registers_what_is_expected() {
    registered_by "$1" | cmp - expected
}

shrinks_for_sm_86() { # release, glob, megabytes at most, further options
    need "$CUOBJDUMP" patchelf llvm-strip-22
    local library options=(--keep sm_86 --best -j64 "${@:4}")
    library=$(release_file "$1" "$2")
    within_memory 256 kbundle prune "$library" "${options[@]}" -o pruned.so >out 2>err
    [ "$(size_of pruned.so)" -le $(($3 * 1000000)) ] || fail "$(size_of pruned.so) bytes"
    same "$(query .changed prune pruned.so "${options[@]}" --dry-run)" false
    lists_as_cuobjdump pruned.so

    cc -shared -fPIC "$ROOT/tests/support/cuda_stub.c" -o stub.so
    cc -D_GNU_SOURCE "$ROOT/tests/support/load_library.c" -o load
    # These releases need a later C++ library than Debian's.
    make_stand_ins cc "$library" "$AMD_TOOLS/lib/libstdc++.so.6" "${neighbours[@]}"
    registered_by "stand_ins/${library##*/}" --device sm_86 >expected
    before_and_after_tools registers_what_is_expected pruned.so
}

test_libtorch_shrinks() {
    neighbours=("$KBUNDLE_CORPUS"/libtorch/lib/lib{c10,c10_cuda,torch_cpu}.so)
    shrinks_for_sm_86 libtorch libtorch_cuda.so 210
}

test_llama_cpp_shrinks() {
    shrinks_for_sm_86 llama.cpp-7880 'libggml-cuda.so.*' 35
}

test_nccl_shrinks() {
    shrinks_for_sm_86 nccl 'libnccl.so.*' 60 --allow-missing
}
