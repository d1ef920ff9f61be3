# shellcheck shell=bash
# Files of a few megabytes whose rows all lead to the same long thing. Read naively, each takes
# minutes; a fuzzer's inputs are too short to show that.

# SYCL descriptors that all lead to one record, which has a payload and property sets.
sycl_object() { # descriptors, format, payload, assembly for the sets
    as -o x.o <<ASM
.data; .rept $1; .short 1, 1, 0, 0; .quad record, 0, 0; .endr
record: .short 2; .byte 4, $2; .long 0; .quad name, 0, 0, 0, 0, payload, 1f, 0, 0, sets, sets_end
name: .asciz "spir64"; payload: .incbin "$3"; 1: .balign 8
${4:-sets: sets_end:}
ASM
}

is_over_the_limit() {
    exits 1 kbundle verify "$1"
    has out "(max-table-size)"
}

test_sycl_sets_that_share_their_properties() {
    sycl_object 1 2 "$SAMPLES/saxpy.spv" 'sets: .rept 50000; .quad name, 1f, 2f; .endr; sets_end:
        1: .rept 50000; .quad name, 0, 1, 7; .endr; 2:'
    is_over_the_limit x.o
}

test_sycl_records_that_share_their_payload() {
    assemble long.spv <<<".incbin \"$FIXTURES/spec_constant.spv\"; .fill 1 << 18, 4, 1 << 16"
    sycl_object 30 2 long.spv
    finds 0 no-entries x.o
    sycl_object 30000 2 long.spv
    is_over_the_limit x.o
    cat "$FIXTURES/kernels.spv" long.spv >longer
    "$PROGRAMS/encode" zstd longer >frame
    sycl_object 30000 4 frame
    refuses "(max-table-size)" list x.o
}

test_kb_images_that_share_their_entries() {
    seq -f 'entry%040g' 1000 >entries
    head -n 100 <(yes -- "--image '$FIXTURES/spec_constant.spv'" || true) >images
    kbundle bundle --entries entries --force @images -o x.kb 2>err
    exits 0 kbundle list x.kb
    refuses "(max-table-size)" list x.kb --max-table-size 1M
}

in_160_mib() (
    is_sanitized || ulimit -v 163840
    exec "$@"
)

test_offload_entries_that_share_their_strings() {
    assemble x.offload <<ASM
0: .long 0xad10ff10, 2; .quad 3f - 0b, 32, 4000
.rept 4000; .long 0, 1; .quad 1f - 0b, 4000, 2f - 0b, 0; .endr
1: .rept 4000; .quad 2f - 0b, 2f - 0b, 0; .endr
2: .quad 0; 3:
ASM
    exits 2 in_160_mib kbundle list x.offload
    has err "(max-table-size)"
}

# An object with a table of names that is one long string, and further section headers.
elf_object() { # machine, headers
    assemble x.o <<ASM
start: .ascii "\177ELF"; .byte 2, 1, 1; .fill 9; .short 1, $1; .long 1; .quad 0, 0, table - start
.long 0; .short 64, 0, 0, 64, (end - table) / 64, 1
names: .byte 0; .fill 1 << 21, 1, 'a; .balign 8, 0
symbols: .rept 60000; .long 1; .byte 0x12, 0; .short 1; .quad 0, 0; .endr
table: .fill 64; .long 0, 3; .quad 0, 0, names - start, symbols - names, 0, 1, 0
$2
end:
ASM
}

test_sections_that_share_their_bytes() {
    elf_object 62 '.rept 60000; .long 0, 0x6fff4c0b; .quad 0, 0, names - start, symbols - names, 0, 8, 0; .endr'
    is_over_the_limit x.o
}

test_sections_and_symbols_that_share_their_name() {
    elf_object 190 '.rept 60000; .long 1, 1; .quad 0, 0, names - start + (. - table) / 64, 1, 0, 1, 0; .endr'
    is_over_the_limit x.o
    elf_object 190 '.long 0, 2; .quad 0, 0, symbols - start, table - symbols, 1, 8, 24'
    is_over_the_limit x.o
}

# A module of 32-bit abbreviations, in which blocks of one attribute group and of no list alternate.
test_bitcode_that_has_its_attributes_sorted_again_and_again() {
    assemble x.bc <<ASM
.ascii "BC\xc0\xde"; .long 1 | 8 << 2 | 0x48 << 10, (end - start) / 4
start: .rept 60000
.long 1, 10 | 0x48 << 8, 4, 3; .quad 0xfffffffffc1083; .long 0
.long 1, 9 | 0x48 << 8, 1, 0
.endr; .long 0; end:
ASM
    is_over_the_limit x.bc
}

test_ptx_that_repeats_a_directive() {
    {
        echo '.version 8.0 .target sm_80 .entry k()'
        head -n 200000 <(yes '.maxntid 8 .maxnreg 16' || true)
        echo '{ ret; }'
    } >x.ptx
    exits 0 confined kbundle kernels x.ptx --json
    same "$(grep -o '"max_[a-z_]*": [0-9]*' out | xargs)" "max_flat_workgroup_size: 8 max_registers: 16"
}

test_response_files_that_name_each_other() {
    touch 0
    for level in $(seq 15); do head -n 8 <(yes "@$((level - 1))" || true) >"$level"; done
    refuses "limited to 64 MiB" list @15
}
