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

# mold makes two sections of the records if one object's are writable and another's are not.
test_records_in_two_sections_of_one_name() {
    cuda_host "plain sm_75 sm_80"
    cc -shared -Wl,--unique=.nvFatBinSegment x.o x.o -o x.so
    same "$(section_place x.so .nvFatBinSegment | wc -l)" 2
    exits 0 kbundle prune x.so --keep sm_80 -o pruned.so
    is_empty err
    cc -shared -fPIC "$ROOT/tests/support/cuda_stub.c" -o stub.so
    cc -D_GNU_SOURCE "$ROOT/tests/support/load_library.c" -o load
    section_place pruned.so .nvFatBinSegment | while read -r address size; do
        LD_PRELOAD=./stub.so ./load ./pruned.so "$address" "$size"
        same "$(query '[.images[].target]' list registered.fatbin)" '["sm_80"]'
    done
}

# Prunes a program whose table of segments cannot grow, and that has no RELRO to take its constants.
prunes_a_tight_program() { # bytes to drop
    { cat "$FIXTURES/reduce.ptx" && printf "%$1s"; } >given.ptx
    cuda_host "plain sm_80 given_75"
    cc -static -nostdlib -Wl,-z,norelro,-z,noseparate-code,--build-id=none -O2 x.o -o program -x c - \
        <<<'void _start(void) { __asm__("syscall" :: "a"(60), "D"(0)); } /* exit(0) */'
    exits 0 kbundle prune program --keep sm_80 --best -o pruned
    ./pruned
}

test_only_a_large_hole_is_worth_a_right() {
    prunes_a_tight_program 50000
    has err "no page of .nv_fatbin can be cut"
    same "$(readelf -lW pruned)" "$(readelf -lW program)"
    prunes_a_tight_program 1100000
    has err "now share a segment that is writable"
    [ "$(size_of pruned)" -le $(($(size_of program) - 1000000)) ]
}
