# shellcheck shell=bash
# Small files that stand for much: each is refused by the name of a limit, or read in little memory.

# A zstd frame of a file's bytes and then so many MiB of zeros.
long_frame() { # output, file, MiB
    assemble "$1" <<ASM
.long 0xfd2fb528; .byte 0xc0, 0x38; .quad $(size_of "$2") + ($3 << 20)
.short $(size_of "$2") << 3; .byte 0; .incbin "$2"
.rept 8 * $3; .byte 2, 0, 16, 0; .endr
.byte 1, 0, 0
ASM
}

# A compressed bundle with one entry of zeros. Its hash is wrong.
long_bundle() { # output, MiB that it declares, MiB that it has
    assemble table <<ASM
start: .ascii "__CLANG_OFFLOAD_BUNDLE__"; .quad 1, end - start, $2 << 20, end - id
id: .ascii "hipv4-amdgcn-amd-amdhsa--gfx90a"; end:
ASM
    long_frame frame table "$3"
    assemble "$1" <<ASM
start: .ascii "CCOB"; .short 3, 1; .quad end - start, $(size_of table) + ($2 << 20), 0; .incbin "frame"; end:
ASM
}

test_a_small_file_that_decodes_to_gigabytes() {
    long_bundle over.hipfb 17408 17408
    [ "$(size_of over.hipfb)" -lt 600000 ]
    refuses "over the limit of 17179869184 (max-decoded-size)" list over.hipfb
    finds 1 limit over.hipfb
    same "$(confined kbundle list over.hipfb --max-decoded-size 18G --json | jq '.images[].size')" $((17 << 30))

    long_bundle longer.hipfb 1 17408
    finds 1 structure longer.hipfb
    has out "decodes to more than the"
    long_bundle shorter.hipfb 15360 1
    finds 1 structure shorter.hipfb
    has out "decodes to fewer than the"
}

test_many_units_that_are_each_within_the_limit() {
    long_bundle one.hipfb 15360 1
    cat one.hipfb{,,,} >four.hipfb
    same "$(query '.images | length' list four.hipfb)" 4
    cat four.hipfb{,,} >twelve.hipfb
    refuses "twelve.hipfb: decodes to more than the limit of 68719476736 bytes in all" list twelve.hipfb
    finds 1 limit twelve.hipfb
    same "$(query '.images | length' list twelve.hipfb --max-decoded-size 200G)" 12
    same "$(query '.images | length' list twelve.hipfb --max-total-decoded-size 200G)" 12
    finds 1 limit four.hipfb --max-total-decoded-size 60G
    tar -cf x.tar four.hipfb one.hipfb
    refuses "(max-total-decoded-size)" list x.tar
}

test_the_limit_on_decoding_holds_for_every_container() {
    : >nothing
    long_frame frame nothing 17408
    assemble x.fatbin <<ASM
.long 0xba55ed50; .short 1, 16; .quad end - entry
entry: .short 2, 0x101; .long 64; .quad end - data; .long end - data, 0; .short 7, 1; .long 80, 0, 0
.quad 0x8011, 0, 17 << 30; data: .incbin "frame"; end:
ASM
    finds 1 limit x.fatbin
    truncate -s 2M zeros
    for output in x.kb x.o x.hipfb; do
        kbundle bundle zeros --format native --target spir64_gen --compress -o $output 2>err
        finds 1 limit $output --max-decoded-size 1M
    done
    refuses "(max-decoded-size)" list - --max-decoded-size 1M < <(cat zeros || true)
}

# OpExtension "a" again and again, which compresses to nothing.
test_tables_that_describe_more_than_they_hold() {
    assemble names.spv <<ASM
.incbin "$FIXTURES/spec_constant.spv"
.rept 1 << 17; .long 0x0002000a, 0x61; .endr
ASM
    kbundle bundle names.spv --compress -o x.kb
    finds 1 limit x.kb --max-table-size 1M
    has out "(max-table-size)"
    finds 0 "" x.kb --max-table-size 256M
    finds 0 "" names.spv --max-table-size 1M
}

test_text_of_more_than_64_mib() {
    truncate -s $(((64 << 20) + 1)) long
    refuses "over the limit of 67108864 (max-text-size)" bundle --spec long -o x.kb
    refuses "(max-text-size)" bundle --table long -o x.kb
    for option in entries properties compilation coherence warnings; do
        refuses "(max-text-size)" bundle "$SAMPLES/saxpy.spv" "--$option" long -o x.kb
    done
    for option in policy against; do
        refuses "(max-text-size)" verify "$SAMPLES/saxpy.spv" "--$option" long
    done
    refuses "a NUL byte" bundle --spec long --max-text-size 65M -o x.kb
    refuses "limited to 64 MiB" list @<(yes || true)
}

test_endless_text_is_refused_at_its_own_limit() {
    ulimit -f 20000
    for option in spec table entries properties compilation coherence warnings; do
        refuses "longer than the limit of 1048576 bytes (max-text-size)" \
            bundle "$SAMPLES/saxpy.spv" "--$option" - --max-text-size 1M -o x.kb < <(yes)
    done
    for option in policy against; do
        refuses "(max-text-size)" verify "$SAMPLES/saxpy.spv" "--$option" <(yes) --max-text-size 1M
    done
    kbundle bundle "$SAMPLES/saxpy.spv" --manifest <(seq 1000) --max-text-size 100 -o x.kb
}

test_text_of_very_many_small_things() {
    head -n $(((2 << 20) + 1)) <(yes '' || true) >lines
    refuses "more lines than the limit of 2097152 (max-text-size / 32)" \
        bundle "$SAMPLES/saxpy.spv" --properties lines -o x.kb
    kbundle bundle "$SAMPLES/saxpy.spv" --properties lines --max-text-size 65M -o x.kb
    { echo '['; tr '\n' , <lines | sed 's/,/0,/g'; echo '0]'; } >values
    refuses "more JSON values than the limit of 2097152" bundle --spec values -o x.kb
    refuses "nested more than 64 deep" bundle --spec <(tr '\n' '[' <lines) -o x.kb
}

# Each part of the name refers twice to the part before it.
test_a_name_that_demangles_to_terabytes() {
    local name=_Z1f1AIiiE
    for i in {0..9} {A..X}; do name+=S_IS${i}_S${i}_E; done
    { printf '.version 8.0\n.target sm_80\n'; printf '.visible .entry %s() { ret; }\n' _Z1gi "$name"; } >x.ptx
    exits 0 confined kbundle kernels x.ptx --demangle --json
    same "$(jq -r '.kernels[].demangled' out)" $'g(int)\n'"$name"
    exits 0 confined kbundle size x.ptx --by kernel --demangle
    exits 0 confined kbundle kernels x.ptx --kernel f
}
