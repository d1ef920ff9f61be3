# shellcheck shell=bash
# prune on linked CUDA code, as the assembler can make it.
# shellcheck source=tests/support/fatbin.sh
. "$ROOT/tests/support/fatbin.sh"
# shellcheck source=tests/support/linked.sh
. "$ROOT/tests/support/linked.sh"

# Prints the targets of the fatbins that the loaded library's records lead to.
registered() {
    cc -shared -fPIC "$ROOT/tests/support/cuda_stub.c" -o stub.so
    cc -D_GNU_SOURCE "$ROOT/tests/support/load_library.c" -o load
    # shellcheck disable=SC2046 # an address and a size
    LD_PRELOAD=./stub.so ./load "./$1" $(section_place "$1" .nvFatBinSegment)
    query '[.images[].target] | join(" ")' list registered.fatbin | tr -d '"'
}

test_two_sections_give_two_holes() {
    cuda_host "input sm_75 sm_80 sm_86 sm_90" "plain sm_75 sm_80 sm_86 sm_90"
    exits 0 kbundle prune x.so --keep sm_80 -o pruned.so
    is_empty err
    same "$(registered pruned.so)" "sm_80 sm_80"
    [ "$(size_of pruned.so)" -le $(($(size_of x.so) - 6 * $(size_of sm_80) + 8192)) ]
    "$PROGRAMS/prune" x.so sm_80
}

# Prunes a library that has some more lines, and prints whether its second fatbin has moved.
fate_with() { # assembler directives, flags of the linker
    cuda_host "plain sm_75 sm_80" "plain sm_75 sm_80"
    sed -i '3s/1:/second: 1:/' host.s
    echo "$1" >>host.s
    cc -shared -Wa,--noexecstack "${@:2}" host.s -o x.so
    kbundle prune x.so --keep sm_80 -o pruned.so >out 2>err
    [ "$(nm x.so | grep second)" = "$(nm pruned.so | grep second)" ] && echo -n "stays: " || echo -n "moves: "
    registered pruned.so
}

test_what_else_refers_to_a_fatbin() {
    same "$(fate_with "")" "moves: sm_80 sm_80"
    same "$(fate_with ".globl second")" "stays: sm_80 sm_80"
    same "$(fate_with ".text; lea second(%rip), %rax")" "stays: sm_80 sm_80"
    same "$(fate_with ".text; movabs \$second@GOTOFF, %rax")" "stays: sm_80 sm_80"
    for flags in -Wl,-z,{,no}pack-relative-relocs; do
        same "$(fate_with ".data; .balign 8; .quad second" "$flags")" "stays: sm_80 sm_80"
        same "$(fate_with ".data; .balign 8; .quad second + 24" "$flags")" "stays: sm_80 sm_75 sm_80"
        has err "1 image left unchanged"
    done
}
