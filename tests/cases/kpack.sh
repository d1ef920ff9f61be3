# shellcheck shell=bash
# ROCm's kpack archives, and the libraries that were split to make them.

# shellcheck source=tests/support/kpack.sh
. "$ROOT/tests/support/kpack.sh"

ZSTD=zstd-per-kernel
payloads=("$SAMPLES"/gfx{90a,1100}.hsaco "$FIXTURES/v5.hsaco")

# Makes x.kpack, with two bundles. Takes the scheme, and a filter for the index.
two_names() {
    need zstd
    kpack x.kpack "$1" "${2:-.}" 'lib/a.so#0' gfx90a "${payloads[0]}" 'lib/a.so#0' gfx1100 "${payloads[1]}" \
        'lib/a.so#1' gfx90a:xnack- "${payloads[2]}"
}

test_each_name_is_a_bundle() {
    for scheme in none $ZSTD; do
        two_names "$scheme" '.toc[][].metadata = {from: ["anything"]}'
        same "$(query '[.images[] | .bundle, .target]' list x.kpack)" '[0,"gfx90a",0,"gfx1100",1,"gfx90a:xnack-"]'
        same "$(query '.images[2] | [.container, .id, .kind, .format, .compression]' show x.kpack)" \
            "[\"kpack\",\"lib/a.so#1\",\"hip\",\"amdgpu\",\"${scheme%%-*}\"]"
        kbundle list x.kpack >out
        has out 'lib/a.so#1'
        same "$(query '[.images[].index]' list x.kpack --name '*#0')" '[0,1]'
        holds x.kpack "${payloads[@]}"
        finds 0 "" x.kpack --strict --require-any gfx1100
        finds 1 missing-target x.kpack --require gfx1100
        same "$(query '[.kernels[].image] | unique' kernels x.kpack)" "[0,1,2]"
        kbundle unbundle x.kpack --device gfx1100 --stdout | cmp - "${payloads[1]}"
        kbundle link x.kpack -o x.kb
        holds x.kb "${payloads[@]}"
        exits 0 kbundle diff x.kpack x.kb
    done
    holds "$FIXTURES/plain.kpack" "$SAMPLES"/gfx{90a,1100}.hsaco
    holds "$FIXTURES/zstd.kpack" "${payloads[@]}"
}

test_archives_in_directories_and_packages() {
    mkdir -p dist/.kpack
    cp "$FIXTURES/zstd.kpack" dist/.kpack
    echo "KPAK is a word" >dist/notes
    tar -czf dist.tgz dist
    holds dist "${payloads[@]}"
    holds dist.tgz "${payloads[@]}"
    finds 0 "" dist dist.tgz
    flip dist/.kpack/zstd.kpack 0
    finds 1 structure dist
}

test_entries_may_share_a_payload() {
    two_names $ZSTD '.toc["lib/b.so#0"] = .toc["lib/a.so#1"]'
    holds x.kpack "${payloads[@]}" "${payloads[2]}"
    same "$(query '.images[3].stored_size' list x.kpack)" 0
    finds 0 "" x.kpack
}

test_what_the_runtime_would_skip() {
    two_names none '.gfx_arches -= ["gfx1100"]'
    finds 0 unlisted-target x.kpack
    has out "skips the code of lib/a.so#0 for gfx1100, since the archive's gfx_arches lacks"
    finds 1 "missing-target unlisted-target" x.kpack --require-any gfx1100
    # The runtime compares letter by letter.
    kpack x.kpack none '.gfx_arches = ["gfx90a"]' 'a#0' gfx90a:xnack- "$FIXTURES/v5.hsaco"
    finds 1 "missing-target unlisted-target" x.kpack --require gfx90a:xnack-
    # It settles on gfx90a:xnack-, which the first name lacks.
    two_names none
    finds 0 missing-target x.kpack --require gfx90a:xnack-
    has out "has a closer target"
}

test_an_index_that_contradicts_the_data() {
    local entry='.toc["lib/a.so#1"][]'
    while IFS='|' read -r scheme filter cause; do
        two_names "$scheme" "$filter"
        refuses "$cause" list x.kpack
        finds 1 structure x.kpack
    done <<CASES
none|[.]|it is no MessagePack map
none|.format_version = 2|its version is not the header's
none|.compression_scheme = "lz4"|scheme 'lz4' is not known
none|del(.toc)|'toc' is missing
none|.gfx_arches = "gfx90a"|'gfx_arches' is of the wrong type
none|.gfx_arches += [1]|no string
none|.toc.other = []|'other' is of the wrong type
none|del($entry.ordinal)|lib/a.so#1 for gfx90a:xnack-: bad kpack index: 'ordinal' is missing
none|$entry.ordinal = 3|there is no payload 3
none|$entry.original_size += 1|bytes, and not
none|del(.toc["lib/a.so#1"])|no entry leads to payload 2
none|.blobs[1].offset -= 1|overlap others
none|.blobs[2].size += 1|outside the data
$ZSTD|.zstd_offset = 8|outside the data
$ZSTD|.zstd_size -= 1|a frame of the kpack archive
$ZSTD|.zstd_size = 3|the count of
CASES
    for change in '+= 1' '-= 1'; do
        two_names $ZSTD "$entry.original_size $change"
        finds 1 structure x.kpack
    done
    two_names $ZSTD "$entry.original_size = 4000000000"
    finds 1 limit x.kpack --max-decoded-size 1G
    kpack x.kpack none . 'a#0' gfx90a "$SAMPLES/gfx1100.hsaco"
    finds 1 target-mismatch x.kpack
}

test_damaged_bytes() {
    local good=$FIXTURES/zstd.kpack
    while IFS='|' read -r offset bytes cause; do
        cp "$good" x.kpack
        poke x.kpack "$offset" "$bytes"
        finds 1 structure x.kpack
        has out "$cause"
    done <<CASES
4|\2|version 2 is not known
8|\0\0\0\0|inside the header
12|\1|the file ends before
40|\1|are not zero
64|\2|stray bytes follow the kpack archive's last frame
64|\377\377\377\377|a frame of the kpack archive
72|\0|the compressed data is damaged
$(offset_of "$good" 'so#1')|so#0|in the toc twice
$(size_of "$good")|more|stray bytes
CASES
    kpack x.kpack none . 'a#0' gfx900 "${payloads[0]}" 'a#0' gfx90a "${payloads[0]}"
    poke x.kpack "$(offset_of x.kpack gfx900 2)" gfx90a
    refuses "'a#0' has gfx90a twice" list x.kpack
}

test_prune_refuses() {
    for options in "--drop gfx1100" --compress; do
        # shellcheck disable=SC2086 # the options are words
        refuses "a .kpack archive is not rewritten" prune "$FIXTURES/plain.kpack" $options -o new.kpack
    done
    refuses "a .kpack archive is not rewritten" prune "$FIXTURES/zstd.kpack" --decompress -o new.kpack
    [ ! -e new.kpack ]
}

# Makes split.so, whose reference is the given JSON.
split_library() {
    need_x86_64
    cc -shared "$FIXTURES/hip15.o" -o whole.so
    poke whole.so "$(offset_of whole.so FPIH)" HIPK
    msgpack <<<"$1" | assemble reference
    objcopy --add-section .rocm_kpack_ref=reference whole.so split.so
}

test_supports_misses_the_archives_of_a_split_library() {
    split_library '{"kpack_search_paths": ["a.kpack"], "kernel_name": "lib/a.so"}'
    mkdir dist
    mv split.so dist
    kpack dist/b.kpack none . 'lib/b.so#0' gfx90a "$SAMPLES/gfx90a.hsaco"
    exits 1 kbundle verify dist --supports gfx90a --strict
    has out "dist/split.so: warning: its code for gfx90a would be in a kpack archive, but none in the release has lib/a.so"
    kpack dist/a.kpack none . 'lib/a.so#0' gfx90a "$SAMPLES/gfx90a.hsaco"
    finds 0 "" dist --supports gfx90a --strict
}

test_a_split_library_names_its_archive() {
    split_library '{"kpack_search_paths": ["../.kpack/a_@GFXARCH@.kpack", "b\u001b.kpack"], "kernel_name": "lib/a.so"}'
    exits 1 kbundle list split.so
    has err 'archive ../.kpack/a_@GFXARCH@.kpack or b\x1b.kpack, under the name lib/a.so'
    finds 1 no-device-code split.so
    split_library '{"kernel_name": "lib/a.so"}'
    refuses "lacks 'kpack_search_paths'" list split.so
    poke split.so $(($(offset_of split.so kernel_name) - 2)) '\xc1'
    finds 1 structure split.so
}

# The index is read a few kilobytes at a time.
test_values_may_be_longer_than_what_is_read_at_once() {
    local size name
    for size in 900 1100 20000; do
        name=$(head -c $size /dev/zero | tr '\0' x)
        two_names none ".toc[][].metadata = [\"$name\", [range(300) | tostring]] | .toc[\"$name#0\"] = .toc[\"lib/a.so#1\"]"
        holds x.kpack "${payloads[@]}" "${payloads[2]}"
        same "$(query '.images[3].id' list x.kpack)" "\"$name#0\""
    done
}
