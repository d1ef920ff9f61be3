# shellcheck shell=bash
# The .kb container.

small_kb() {
    echo note >manifest
    kbundle bundle -o "$@" --image "$FIXTURES/spec_constant.spv" --manifest manifest \
        --properties "$FIXTURES/sources/wrapped.prop" --image "$FIXTURES/importer.spv" --bundle 1
}

test_every_change_fails_verify() {
    small_kb plain.kb
    "$PROGRAMS/sweep" every-change plain.kb
}

test_every_change_of_a_compressed_file_fails_verify() {
    small_kb packed.kb --compress
    "$PROGRAMS/sweep" every-change packed.kb
}

test_unbundle_and_bundle_give_the_same_bytes() {
    for options in --jobs=1 --compress --compress=19; do
        kbundle bundle --spec "$SAMPLES/saxpy.json" --image "$FIXTURES/v2.hsaco" --bundle 7 --kind none \
            --image-version 3 --entries /dev/null --link-options $'\xe9' "$options" -o first.kb
        kbundle unbundle first.kb -o parts >out
        kbundle bundle --spec parts/bundle.json -o second.kb
        cmp first.kb second.kb
    done
    kbundle bundle --spec parts/bundle.json --no-compress -o plain.kb
    same "$(query '[.images[] | .compression, .bundle] | unique' list plain.kb)" '[0,1,"none"]'
}

test_bytes_do_not_depend_on_threads_place_or_locale() {
    cp -r "$SAMPLES" elsewhere
    for output in x.kb x.o x.hipfb; do
        kbundle bundle --spec "$SAMPLES/saxpy.json" --compress --force -j1 -o $output 2>err
        (cd elsewhere && TZ=Asia/Tokyo LC_ALL=C.UTF-8 kbundle bundle --spec saxpy.json --compress --force -j7 -o $output 2>err)
        cmp $output elsewhere/$output
    done
}

test_equal_payloads_are_stored_once() {
    kbundle bundle "$SAMPLES/gfx90a.hsaco" -o one.kb
    kbundle bundle "$SAMPLES/gfx90a.hsaco" --image "$SAMPLES/gfx90a.hsaco" --bundle 1 -o two.kb
    [ $(($(size_of two.kb) - $(size_of one.kb))) -le 256 ]
    holds two.kb "$SAMPLES"/{gfx90a,gfx90a}.hsaco
}

test_relatives_are_compressed_against_each_other() {
    # Two families of three, which share nothing with each other.
    for family in a b; do
        awk -v seed=$((16#$family)) 'BEGIN { srand(seed); for (i = 0; i < 20000; i++) printf "%08x", rand() * 2^31 }' >$family
        for member in 1 2 3; do cat <(echo "$member") $family >$family$member; done
    done
    kbundle bundle --format native --compress a1 b1 -o heads.kb
    kbundle bundle --format native --compress a1 b1 a2 b2 a3 b3 -o all.kb
    [ "$(size_of all.kb)" -lt $(($(size_of heads.kb) + 2000)) ]
    holds all.kb a1 b1 a2 b2 a3 b3
}

test_listing_needs_only_the_index() {
    kbundle bundle --spec "$SAMPLES/saxpy.json" --compress -o x.kb
    kbundle list x.kb --json >before
    local data
    data=$(od -An -tu8 -j24 -N8 x.kb)
    dd if=/dev/zero of=x.kb bs=1 seek=$((data)) count=$(($(size_of x.kb) - data)) conv=notrunc status=none
    kbundle list x.kb --json | cmp - before
    exits 2 kbundle unbundle x.kb -o parts
    rmdir parts
}

# A file of one blob and one image, with further index records from standard input.
handmade() { # output, fields of the blob after its sizes
    assemble index <<ASM
.long 1; .quad 2f - 1f; 1: .quad 0, 264, 264; .long ${2:-0, 0}
.byte $(sha256sum "$FIXTURES/spec_constant.spv" | sed 's/ .*//; s/../0x&,/g; s/,$//'); .fill 32; 2:
.long 3; .quad 2f - 1f; 1: .long 0; .short 2; .byte 1, 2; .long 0, 1, 0, 0
    .long 16; .quad 7; .asciz "spir64"; .long 999; .quad 3; .ascii "new"; 2:
$(cat)
ASM
    assemble header <<<'.ascii "\x89KBF\r\n\x1a\n"; .short 1, 7; .long 0'"; .quad 776, 512, $(size_of index), $(size_of index)"
    assemble "$1" <<ASM
.incbin "header"; .byte $(cat header index | sha256sum | sed 's/ .*//; s/../0x&,/g; s/,$//')
.incbin "index"; .org 512, 0; .incbin "$FIXTURES/spec_constant.spv"
ASM
}

test_later_versions_may_add_records() {
    handmade optional.kb <<<'.long 77; .quad 2; .ascii "hi"'
    holds optional.kb "$FIXTURES/spec_constant.spv"
    finds 0 later-version optional.kb
    handmade required.kb <<<'.long 0x8000004d; .quad 0'
    refuses "needs a later kbundle" list required.kb
    poke optional.kb 8 '\2'
    refuses "format version 2" list optional.kb
}

second_image() { # flags, further fields
    echo ".long 3; .quad 2f - 1f; 1: .long 1; .short 2; .byte 1, 2; .long $1, 1, 0, 0
          .long 16; .quad 7; .asciz \"spir64\"; ${2:-}; 2:"
}

test_an_image_from_a_later_version_does_not_hide_the_others() {
    handmade flag.kb < <(second_image 1)
    handmade field.kb < <(second_image 0 '.long 0x80000063; .quad 0')
    for file in flag.kb field.kb; do
        refuses "needs a later kbundle" list $file
        has out "1 image in 1 bundle"
    done
    handmade known.kb < <(second_image 0 '.long 20; .quad 3; .asciz "id"')
    same "$(query '[.images[].id]' list known.kb)" '["spir64","spir64"]'
}

test_large_images_decode_without_a_temporary_directory() {
    truncate -s 20M large
    kbundle bundle large --format native --compress -o x.kb
    TMPDIR=$PWD/absent kbundle unbundle x.kb --stdout | cmp - large
}

test_an_index_that_hashes_well_is_still_checked() {
    handmade cycle.kb "1, 1" </dev/null
    refuses "chain of prefixes" list cycle.kb
    handmade long.kb <<<'.long 2; .quad 0xffffffffffff'
    refuses "cut short" list long.kb
    handmade overlap.kb <<<'.long 1; .quad 64, 0, 8, 8, 0; .fill 32'
    refuses "overlaps" list overlap.kb
}

test_golden_files_of_version_1() {
    for name in plain zstd; do
        finds 0 "" "$ROOT/tests/golden/v1-$name.kb"
        query '.images[] | {bundle, version, kind, format, triple, target, sha256, compile_options, link_options, manifest_size, entries, properties}' \
            show "$ROOT/tests/golden/v1-$name.kb" | cmp - "$ROOT/tests/golden/v1-images.json"
    done
}

# Long plans nest, and a long index waits in a temporary file.
test_many_images_in_any_order_of_bundles() {
    local count=400 options
    options=$(head -c 6000 /dev/zero | tr '\0' x)
    jq -n --arg file "$SAMPLES/gfx90a.hsaco" --arg options "$options" --argjson count $count '{images: [
        range($count) | {$file, bundle: (. * 7 % 31), trailing_zeros: (. % 16 * 4), compile_options: $options,
                         properties: {app: {given: .}}}]}' >spec.json
    kbundle bundle --spec spec.json -o x.kb
    same "$(query '[.images[] | [.bundle, .properties.app.given]]' show x.kb)" \
        "$(jq -c '[.images[] | [.bundle, .properties.app.given]] | sort' spec.json)"
    same "$(query '[.images[].sha256] | unique | length' list --digests x.kb)" 16
    exits 0 kbundle verify x.kb
}
