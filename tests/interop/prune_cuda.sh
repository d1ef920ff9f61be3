# shellcheck shell=bash
# Linked CUDA libraries and programs of our own, pruned and then started without a GPU.
# shellcheck source=tests/support/interop.sh
. "$ROOT/tests/support/interop.sh"
# shellcheck source=tests/support/linked.sh
. "$ROOT/tests/support/linked.sh"

nvcc() {
    "$CUDA/bin/nvcc" -Xcompiler -fPIC --no-compress -gencode 'arch=compute_80,code=[sm_80,compute_80]' \
        -gencode arch=compute_90,code=sm_90 "$@"
}

# Each unit has a kernel of its name, and pages of data for each target. NAME.cu may have a start.
compile() { # -c or -dc, names
    need "$CUDA/bin/nvcc" "$CUOBJDUMP" ld.gold ld.lld-22 eu-elflint llvm-strip-22 patchelf
    units=("${@:2}")
    for name in "${units[@]}"; do
        echo "__device__ char ${name}_table[20000] = {1};
              extern \"C\" __global__ void $name(char *p) { *p = ${name}_table[*p]; }" >>"$name.cu"
    done
    nvcc "$1" "${units[@]/%/.cu}"
    objects=("${units[@]/%/.o}")
    if [ "$1" = -dc ]; then
        nvcc -dlink "${objects[@]}" -o device_link.o
        objects+=(device_link.o)
    fi
    [ -e main.c ] || echo 'int main(void) { return 0; }' >main.c
    cc -fPIC -c main.c
    cc -shared -fPIC "$ROOT/tests/support/cuda_stub.c" -o stub.so
    cc -D_GNU_SOURCE "$ROOT/tests/support/load_library.c" -o load
}

link_as() { # linker, flags
    local runtime
    runtime=$(cuda_library cudart)
    echo "$*"
    flags=$2
    # shellcheck disable=SC2086 # a list of flags
    clang++-22 --ld-path="$(command -v "ld.$1")" $2 main.o "${objects[@]}" "$runtime" -o linked
    export LD_LIBRARY_PATH=$PWD/libraries
    mkdir -p libraries
    ln -sf "$runtime" libraries
}

# It must start with the real runtime, and register each kernel, and just the payloads in `kept`.
registers() { # file
    local start=("./$1")
    [[ $flags != *-shared* ]] || start=(./load "./$1")
    "${start[@]}"
    rm -f registered.*
    LD_PRELOAD=./stub.so "${start[@]}"
    same "$(cut -d ' ' -f 2 registered.txt | sort | xargs)" "${units[*]}"
    same "$(payloads_of registered.fatbin)" "$(cat kept)"
}

listed_by_cuobjdump() {
    "$CUOBJDUMP" -all -lelf -lptx "$1" 2>notes | grep -o 'sm_[0-9]*\.[a-z]*$' | sort | xargs
}

# Leaves the warnings in a file of that name.
prunes_to_sm_90() {
    payloads_of linked --target sm_90 >kept
    exits 0 kbundle prune linked --drop 'sm_80,compute_80' -o pruned
    cp err warnings
    is_as_sound pruned linked
    before_and_after_tools registers pruned
    kbundle prune pruned --keep sm_90 -o again >out
    cmp pruned again
}

each_linker_and_mode() {
    for linker in bfd gold lld-22; do
        for flags in -shared -pie -no-pie; do
            link_as $linker $flags
            "$@"
        done
    done
}

shrinks() { # by so many bytes
    prunes_to_sm_90
    is_empty warnings
    [ "$(size_of pruned)" -le $(($(size_of linked) - $1)) ] || fail "no smaller"
    same "$(listed_by_cuobjdump pruned)" "$(sed 's/ .*/.cubin/' kept | xargs)"
}

test_every_linker_and_mode() {
    compile -c first second
    each_linker_and_mode shrinks 32000
}

# The inputs of the device link and its result each have a section, and so a hole.
test_device_links() {
    compile -dc first second
    each_linker_and_mode shrinks 64000
}

shrinks_and_grows() {
    payloads_of linked >kept
    kbundle prune linked --compress -o small >out
    kbundle prune small --decompress -o grown >out
    is_as_sound grown linked
    before_and_after_tools registers grown
}

test_device_links_can_grow() {
    compile -dc first second
    each_linker_and_mode shrinks_and_grows
}

test_an_emptied_fatbin_is_still_registered() {
    compile -c first second
    "$CUDA/bin/nvcc" -Xcompiler -fPIC -gencode arch=compute_80,code=sm_80 -c first.cu
    link_as bfd -pie
    exits 1 kbundle prune linked --keep sm_90 --best -o pruned
    kbundle prune linked --keep sm_90 --best --allow-missing -o pruned >out
    payloads_of linked --target sm_90 >kept
    before_and_after_tools registers pruned
    same "$(listed_by_cuobjdump pruned)" sm_90.cubin
}

# Prints the address of each fatbin, which nvcc gives a local symbol.
fatbin_addresses() {
    nm -n "$1" | awk '$3 == "fatbinData" { print $1 }'
}

keeps_the_second_in_place() {
    prunes_to_sm_90
    has warnings "bytes of .nv_fatbin stay as zeros"
    same "$(fatbin_addresses pruned | sed -n 2p)" "$(fatbin_addresses linked | sed -n 2p)"
    [ "$(size_of pruned)" -le $(($(size_of linked) - 16000)) ] || fail "the last fatbin freed no page"
    same "$(listed_by_cuobjdump pruned)" "sm_90.cubin sm_90.cubin sm_90.cubin"
}

test_a_fatbin_whose_address_the_host_takes_is_pinned() {
    echo 'unsigned magic(void); int main(void) { return magic() != 0xba55ed50; }' >main.c
    echo 'extern "C" __attribute__((visibility("hidden"))) const unsigned long long fatbinData[];
          extern "C" unsigned magic() { return *(const volatile unsigned *)fatbinData; }' >second.cu
    compile -c first second third
    each_linker_and_mode keeps_the_second_in_place
}

test_a_fatbin_with_a_pointer_into_it_stays_whole() {
    echo 'extern const unsigned *inside; int main(void) { return *inside != 0x100001; }' >main.c
    echo 'extern "C" const unsigned long long fatbinData[];
          const unsigned *inside = (const unsigned *)fatbinData + 1;' >second.cu
    compile -c first second
    for flags in -pie "-pie -Wl,-z,pack-relative-relocs"; do
        link_as bfd "$flags"
        exits 0 kbundle prune linked --keep sm_90 --best -o pruned
        has err "2 images left unchanged"
        same "$(query '[.images[].target] | sort' list pruned)" '["sm_80","sm_80","sm_90","sm_90"]'
        payloads_of pruned >kept
        registers pruned
    done
}
