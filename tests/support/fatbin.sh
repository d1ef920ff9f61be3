# shellcheck shell=bash
# Makes fatbins and CUDA hosts, with no tool but the assembler and cc.

# Makes a fatbin of entries such as sm_80, compute_100f, lto_80, blank_75, or kind77_80 for kind 77.
fatbin() { # output, entries
    local entry kind sm flags
    for entry in "${@:2}"; do
        sm=${entry#*_} flags=1
        case $sm in
        *a) flags=0x100001 ;;
        *f) flags=0x200001 ;;
        esac
        case $entry in
        sm_*) kind=2 && cp "$FIXTURES/sm_80.cubin" "$entry" ;;
        blank_*) kind=2 && cp "$FIXTURES/blank.cubin" "$entry" ;;
        variable_*) kind=2 && cp "$FIXTURES/variable.cubin" "$entry" ;;
        given_*) kind=1 && cp given.ptx "$entry" ;;
        compute_*) kind=1 && sed "s/sm_75/sm_$sm/" "$FIXTURES/reduce.ptx" >"$entry" ;;
        lto_*) kind=8 && echo unreadable >"$entry" ;;
        opaque_*) kind=2 flags=0x10001 && echo unreadable >"$entry" ;;
        *) kind=${entry//[a-z]/} kind=${kind%_*} && echo unreadable >"$entry" ;;
        esac
        case $entry in sm_* | blank_*) poke "$entry" 49 "$(printf '\\%o' "${sm%[af]}")" ;; esac
        echo ".short $kind, 0x101; .long 64; .quad 2f - 1f; .long 0, 0, 0, ${sm%[af]}; .quad 0, $flags, 0, 0"
        echo "1: .incbin \"$entry\"; .byte 0; .balign 8, 0; 2:"
    done >entries.s
    assemble "$1" <<<'.long 0xba55ed50; .short 1, 16; .quad 9f - 8f; 8: .include "entries.s"; 9:'
}

# Makes x.o and x.so as nvcc would. Each argument is the role of a fatbin, and then its entries.
cuda_host() {
    need_x86_64
    local part words section version count=0
    for part; do
        read -ra words <<<"$part"
        fatbin $((++count)).fatbin "${words[@]:1}"
        section=.nv_fatbin version=1
        case ${words[0]} in
        link) version=2 ;;
        input) section=__nv_relfatbin ;;
        esac
        echo ".section $section, \"a\"; .balign 8; 1: .incbin \"$count.fatbin\""
        echo ".section .nvFatBinSegment, \"aw\"; .long 0x466243b1, $version; .quad 1b, 0"
    done >host.s
    cc -c -Wa,--noexecstack host.s -o x.o
    cc -shared x.o -o x.so
}
