# shellcheck shell=bash
# prune reads its output back before that replaces anything. Only a bug makes the output wrong, so
# these tests stand in for one: a preloaded library swaps what prune writes for a prepared file.

# Runs kbundle so that any file it writes in the directory `outputs` gets the given file's bytes.
writing() { # file, arguments
    [ -e wrong_write.so ] || cc -D_GNU_SOURCE -shared -fPIC "$ROOT/tests/support/wrong_write.c" -o wrong_write.so
    mkdir -p outputs
    ASAN_OPTIONS=$ASAN_OPTIONS:verify_asan_link_order=0 LD_PRELOAD=./wrong_write.so \
        WRONG_IN=$(pwd -P)/outputs/ WRONG_BYTES=$1 kbundle "${@:2}"
}

# prune must notice that it wrote `wrong`, say why in one line, and leave every file as it was.
notices() { # reason, input, options
    mkdir -p outputs
    cp "$2" outputs/input
    echo precious >outputs/old
    for destination in --in-place --output=outputs/{old,new}; do
        exits 2 writing wrong prune outputs/input "${@:3}" "$destination"
        has err "outputs/input: nothing was written, since pruning would have caused a fault that this file does not have: $1"
        same "$(grep -vc warning: err)" 1
        is_empty out
        cmp outputs/input "$2"
        same "$(cat outputs/old)" precious
        same "$(ls -A outputs)" $'input\nold'
    done
}

# prune must take the given file for its own work. This shows that the swap alone is not refused.
accepts() { # file, input, options
    exits 0 writing "$1" prune "${@:2}" -o outputs/new
    cmp outputs/new "$1"
    rm outputs/new
}

# Prints the offset in an ELF file of the named section's bytes.
section_offset() {
    echo $((16#$(readelf -SW "$1" | grep -oP " \\Q$2\\E +\\w+ +\\w+ \\K\\w+")))
}

number_at() {
    od -An -tu8 -j "$2" -N8 "$1"
}

test_a_lost_or_an_extra_image() {
    kbundle bundle "$SAMPLES"/gfx{90a,1100}.hsaco "$FIXTURES/v6.hsaco" -o x.hipfb
    kbundle bundle "$SAMPLES"/gfx{90a,1100}.hsaco -o right.hipfb
    accepts right.hipfb x.hipfb --drop '*generic'
    kbundle bundle "$SAMPLES/gfx90a.hsaco" --emit offload-bundle -o wrong
    notices "1 images in place of 2" x.hipfb --drop '*generic'
    cp x.hipfb wrong
    notices "3 images in place of 2" x.hipfb --drop '*generic'
}

test_less_coverage() {
    kbundle prune "$FIXTURES/plain.fatbin" --keep sm_90 -o right >out
    kbundle prune right --keep sm_50 --allow-missing -o emptied >out
    cat right emptied >wrong
    notices "its coverage of sm_90 would go from native to partial" "$FIXTURES/plain.fatbin" --keep sm_90
}

test_an_output_that_cannot_be_read() {
    kbundle prune "$FIXTURES/plain.fatbin" --keep sm_90 -o wrong >out
    truncate -s -100 wrong
    notices "" "$FIXTURES/plain.fatbin" --keep sm_90
    has err truncated
}

test_broken_segments() {
    need_x86_64
    cc -shared "$FIXTURES/hip15.o" -o library.so
    kbundle prune library.so --keep gfx906 -o right >out
    accepts right library.so --keep gfx906
    # Nothing but the loader minds the alignment of the first segment.
    cp right wrong
    poke wrong $(($(number_at wrong 32) + 48)) '\3'
    finds 0 "" wrong
    notices "a segment has a bad size, alignment or order" library.so --keep gfx906
    # The same fault in the input is not prune's doing.
    accepts wrong wrong --keep gfx906
}

# Each pointer still leads to a bundle, which is all that verify can know.
test_a_pointer_to_the_wrong_bundle() {
    need_x86_64
    cc -shared -Wl,-z,pack-relative-relocs "$FIXTURES"/hip{15,19-compressed}.o -o library.so
    kbundle prune library.so --keep gfx906 -o wrong >out
    accepts wrong library.so --keep gfx906
    local first
    first=$(($(section_offset wrong .hipFatBinSegment) + 8))
    dd if=wrong of=wrong bs=1 skip=$first seek=$((first + 24)) count=8 conv=notrunc status=none
    kbundle verify wrong --json | jq -e '.findings | all(.rule != "registration")'
    notices "HIP registration record 1 does not lead to its own bundle" library.so --keep gfx906
}

# Compressed payloads are compared as they are stored, and decoded only by verify.
test_a_compressed_payload() {
    kbundle prune "$FIXTURES/zstd.fatbin" --keep sm_90 -o wrong >out
    flip wrong $(($(offset_of wrong $'\x28\xb5\x2f\xfd') + 4))
    notices "" "$FIXTURES/zstd.fatbin" --keep sm_90
    # The same damage in the input is the input's.
    refuses "the compressed data is damaged" prune wrong --drop 'compute_*' -o refused
    lacks err "would have caused"
    [ ! -e refused ]
}

# verify finds nothing wrong with these outputs, and the message has the image's number in the input.
test_a_changed_payload() {
    cp "$SAMPLES/gfx1100.hsaco" flipped.hsaco
    flip flipped.hsaco "$(section_offset flipped.hsaco .text)"
    cp "$SAMPLES/gfx1100.hsaco" longer.hsaco
    truncate -s +8 longer.hsaco
    for container in kb offload-bundle offload-binary sycl-object; do
        kbundle bundle "$SAMPLES"/gfx{90a,1100}.hsaco --emit $container -o x
        for payload in {flipped,longer}.hsaco; do
            kbundle bundle "$payload" --emit $container -o wrong
            finds 0 "" wrong
            notices "image 1 is not what it was" x --keep gfx1100
        done
    done
}

test_a_change_at_the_end_of_a_large_payload() {
    cp "$SAMPLES/gfx1100.hsaco" large.hsaco
    truncate -s 1M large.hsaco
    kbundle bundle "$SAMPLES/gfx90a.hsaco" large.hsaco -o x.hipfb
    flip large.hsaco $(($(size_of large.hsaco) - 1))
    kbundle bundle large.hsaco --emit offload-bundle -o wrong
    notices "image 1 is not what it was" x.hipfb --keep gfx1100
}

test_a_changed_id() {
    kbundle bundle "$SAMPLES"/gfx{90a,1100}.hsaco -o x.hipfb
    kbundle bundle "$SAMPLES/gfx1100.hsaco" --kind openmp --emit offload-bundle -o wrong
    holds wrong "$SAMPLES/gfx1100.hsaco"
    finds 0 "" wrong
    notices "image 1 is not what it was" x.hipfb --keep gfx1100
}

test_stripping_may_change_only_what_is_not_loaded() {
    make_debug_hsaco
    kbundle bundle debug.hsaco "$SAMPLES/gfx1100.hsaco" -o x.hipfb
    kbundle prune x.hipfb --keep gfx90a --strip-debug -o right >out
    accepts right x.hipfb --keep gfx90a --strip-debug
    cp right wrong
    notices "image 0 is not what it was" x.hipfb --keep gfx90a

    kbundle unbundle right --stdout >stripped.hsaco
    local code segment_flags comment
    code=$(section_offset stripped.hsaco .text)
    segment_flags=$(($(number_at stripped.hsaco 32) + 4))
    for offset in "$code" "$segment_flags"; do
        cp stripped.hsaco changed.hsaco
        flip changed.hsaco "$offset"
        kbundle bundle changed.hsaco --emit offload-bundle -o wrong
        notices "image 0 is not what it was" x.hipfb --keep gfx90a --strip-debug
    done

    # One more section is loaded, after all those that were.
    comment=$(readelf -SW stripped.hsaco | grep -oP '\d+(?=\] \.comment)')
    poke stripped.hsaco $(($(number_at stripped.hsaco 40) + 64 * comment + 8)) '\2'
    kbundle bundle stripped.hsaco --emit offload-bundle -o wrong
    notices "image 0 is not what it was" x.hipfb --keep gfx90a --strip-debug
}

# The payloads and IDs are right here, so only verify can see that a record went wrong.
test_a_new_error_of_verify() {
    echo absent >entries
    local faulty=(--force --image "$SAMPLES/gfx90a.hsaco" --entries entries --image "$SAMPLES/gfx1100.hsaco")
    kbundle bundle "$SAMPLES"/{saxpy.spv,gfx{90a,1100}.hsaco} -o x.kb
    kbundle bundle "${faulty[@]}" --emit kb -o wrong 2>err
    notices "image 1: " x.kb --drop spir64
    has err "[entry-missing]"

    # A fault of the input excuses the same fault in that image, and in no other.
    kbundle bundle --image "$SAMPLES/saxpy.spv" "${faulty[@]}" -o x.kb 2>err
    accepts wrong x.kb --drop spir64
    has err "image 1: the input has this fault, and the output keeps it"
    kbundle bundle "${faulty[@]}" --entries entries --emit kb -o wrong 2>err
    notices "image 2: " x.kb --drop spir64
    has err "[entry-missing]"
}

# A stream cannot take back what it got, so the check runs on a temporary file.
test_a_stream_gets_nothing_unchecked() {
    cp "$FIXTURES/hip15.o" wrong
    mkdir outputs
    for stream in - /dev/stdout; do
        TMPDIR=$PWD/outputs exits 2 writing wrong prune "$FIXTURES/hip15.o" --keep gfx906 -o $stream
        has err "2 images in place of 1"
        is_empty out
    done
}
