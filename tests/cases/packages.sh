# shellcheck shell=bash
# Packages, which the commands read like directories.

make_tree() {
    mkdir -p tree/lib tree/doc
    kbundle bundle "$SAMPLES"/gfx{90a,1100}.hsaco -o tree/lib/größe.hipfb
    ln tree/lib/größe.hipfb tree/lib/same.hipfb
    ln -s nowhere tree/lib/dangling.so
    seq 100000 >tree/doc/long.txt
    echo news | gzip >tree/doc/changelog.gz
    gzip </dev/null >tree/doc/empty.gz
    xz </dev/null >tree/doc/empty.xz
}

pack() {
    tar --sort=name -C tree -caf "$1" .
}

test_every_packing_holds_the_same() {
    need zip xz bzip2 zstd
    make_tree
    for ending in tar tar.gz tar.xz tar.bz2 tar.zst; do
        pack x.$ending
    done
    xz --format=lzma -k x.tar
    tar --sort=name --format=v7 -C tree -cf x.v7.tar .
    (cd tree && LC_ALL=C.UTF-8 zip -qry ../x.whl . -x '*same*')
    (cd tree && LC_ALL=C.UTF-8 zip -qryfz ../x.64.zip . -x '*same*')
    echo '#!/usr/bin/env python3' | tee x.joined{,64}.zip >/dev/null
    cat x.whl >>x.joined.zip
    cat x.64.zip >>x.joined64.zip
    cp x.joined.zip x.adjusted.zip
    LC_ALL=C.UTF-8 zip -qA x.adjusted.zip
    echo 2.0 >debian-binary
    cp x.tar.xz data.tar.xz
    ar rc x.deb debian-binary data.tar.xz
    cp x.tar.zst pkg-x-1.tar.zst
    zip -q0 x.conda pkg-x-1.tar.zst
    for package in x.*; do
        same "$(query '[.images[] | [.file, .index, .target]]' list "$package")" \
            "[[\"$package:lib/größe.hipfb\",0,\"gfx90a\"],[\"$package:lib/größe.hipfb\",1,\"gfx1100\"]]"
        holds "$package" "$SAMPLES"/gfx{90a,1100}.hsaco
        finds 0 "" "$package" --require gfx90a,gfx1100
        finds 1 missing-target "$package" --require gfx1030
        finds 0 "" "$package" --require gfx1030 --waive 'missing-target:lib/*'
    done
    finds 0 "" - < <(cat x.whl)
    refuses "is a package or a compressed file" link x.deb -o x.kb
}

test_packages_in_directories_and_in_each_other() {
    need zip
    mkdir dist
    gzip <"$SAMPLES/gfx90a.hsaco" >a.hsaco.gz
    zip -q inner.whl a.hsaco.gz
    tar -cf dist/outer.tar inner.whl
    same "$(query '.images[].file' list dist)" '"dist/outer.tar:inner.whl:a.hsaco.gz:a.hsaco"'
    finds 1 limit dist --max-depth 2
    echo "not found" >dist/failed-download.whl
    finds 1 structure dist
    has out "not the kind of package that its name promises"
}

test_a_package_without_device_code() {
    need xz
    make_tree
    rm tree/lib/*.hipfb
    pack x.tar.gz
    finds 1 no-device-code x.tar.gz
    finds 0 "" x.tar.gz --allow-empty
    finds 1 no-device-code x.tar.gz "$SAMPLES/saxpy.spv"
    exits 1 kbundle list x.tar.gz
    echo garbage >tree/lib/a.hsaco
    pack x.tar.gz
    finds 1 structure x.tar.gz --allow-empty
    same "$(jq -r '.findings[].file' out)" x.tar.gz:lib/a.hsaco
}

test_no_cut_or_flip_of_a_package_is_accepted() {
    need zip xz bzip2 zstd
    make_tree
    for ending in tar.gz tar.xz tar.bz2 tar.zst; do
        pack x.$ending
    done
    (cd tree && zip -qr0 ../x.whl doc lib/same.hipfb)
    for package in x.*; do
        local size
        size=$(size_of "$package")
        for cut in 20 $((size / 3)) $((size - 9)) $((size - 1)); do
            head -c $cut "$package" >cut-"$package"
            exits 1 kbundle verify --allow-empty cut-"$package"
            has out "[structure]"
            exits 2 kbundle list cut-"$package"
        done
        flip "$package" $((size / 2))
        exits 1 kbundle verify "$package"
    done
    # Only the checksum tells this from a sound file.
    pack crc.tar.gz
    flip crc.tar.gz $(($(size_of crc.tar.gz) - 6))
    finds 1 structure crc.tar.gz
    # Only the missing end mark tells this.
    tar -cf - -C "$SAMPLES" gfx90a.hsaco gfx1100.hsaco |
        head -c $(((($(size_of "$SAMPLES/gfx90a.hsaco") + 511) / 512 + 1) * 512)) >between.tar || true
    finds 1 structure between.tar
    has out "no end mark"
}

# Large members take turns in one temporary file, which is never made shorter.
test_a_member_shows_nothing_of_the_one_before() {
    for size in 7 5 6; do
        { head -c $((size << 20)) /dev/zero && cat "$SAMPLES/gfx90a.hsaco"; } >$size.data
    done
    head -c 5M /dev/zero >zeros
    tar -cf x.tar 7.data zeros 5.data 6.data
    same "$(query '[.images[].file]' list --scan x.tar)" '["x.tar:7.data","x.tar:5.data","x.tar:6.data"]'
    exits 0 kbundle verify --allow-empty x.tar
}

test_xz_blocks_give_the_same_on_any_number_of_threads() {
    need xz
    make_tree
    for n in {1..9}; do cp "$SAMPLES/gfx90a.hsaco" tree/"$n".hsaco; done
    tar --sort=name -C tree -c . | xz -0 -T2 --block-size=20000 >x.tar.xz
    same "$(query '.images | length' list x.tar.xz -j 4)" 11
    local size at
    size=$(size_of x.tar.xz)
    for at in 14 $((size / 9)) $((size / 2)) $((size - 40)) $((size - 9)); do
        head -c $at x.tar.xz >cut.tar.xz
        cp x.tar.xz flipped.tar.xz
        flip flipped.tar.xz $at
        exits 1 kbundle verify {cut,flipped}.tar.xz -j 1 --json
        same "$(jq '[.findings[] | select(.message | test("package is truncated"))] | length' out)" 2
        mv out alone
        exits 1 kbundle verify {cut,flipped}.tar.xz -j 4 --json
        cmp out alone
    done
}

test_a_damaged_index_hides_no_member() {
    need zip
    cp "$SAMPLES"/gfx{90a,1100}.hsaco .
    tar -cf x.tar gfx90a.hsaco gfx1100.hsaco
    cat x.tar x.tar >twice.tar
    dd if=/dev/zero of=x.tar bs=1 count=512 seek="$(offset_of x.tar gfx1100.hsaco)" conv=notrunc status=none
    zip -q x.zip gfx90a.hsaco gfx1100.hsaco
    zip -qfz large.zip gfx90a.hsaco gfx1100.hsaco
    finds 0 "" large.zip
    poke x.zip $(($(offset_of x.zip $'PK\1\2' 2) + 42)) '\0\0\0\0'
    cat large.zip large.zip >twice.zip
    for package in x.tar twice.tar x.zip twice.zip; do
        finds 1 structure $package
    done
}

test_what_is_unusual_but_sound() {
    need zstd zip
    { seq -f '// %g' 30000 && cat "$FIXTURES/reduce.ptx"; } >long.ptx
    tar -cf - long.ptx | zstd -q | cat <(printf '\x50\x2a\x4d\x18\0\0\0\0') - >x.tzst
    finds 0 "" x.tzst --require sm_80

    # Only the end of this member says that it is worth keeping.
    zip -qj inner.zip "$SAMPLES/gfx90a.hsaco"
    seq 100000 | cat - inner.zip >installer.zip
    tar -cf x.tar installer.zip
    holds x.tar "$SAMPLES/gfx90a.hsaco"

    # The codes of compress are 9 bits long at first, and these are all plain bytes.
    printf '.version 8.0\n.target sm_80\n.address_size 64\n' >x.ptx
    od -An -v -tu1 -w1 x.ptx | awk 'BEGIN { print ".byte 0x1f, 0x9d, 0x90" }
        { rest += $1 * 2^bits; for (bits += 9; bits >= 8; bits -= 8) { print ".byte", rest % 256; rest = int(rest / 256) } }
        END { print ".byte", rest }' | assemble x.ptx.Z
    holds x.ptx.Z x.ptx
}

test_a_package_cannot_unpack_without_bound() {
    need zip zstd
    truncate -s 20G sparse.hsaco
    tar -cSf sparse.tar sparse.hsaco
    finds 1 limit sparse.tar
    head -c 20M /dev/zero >zeros
    zip -q x.zip zeros
    zstd -q zeros
    for package in x.zip zeros.zst; do
        finds 1 limit $package --max-decoded-size 10M
        finds 0 "" $package --allow-empty
    done
    tar -cf many.tar -C "$SAMPLES" saxpy.spv saxpy.bc saxpy.cl
    finds 1 limit many.tar --max-images 2
}

# Makes an xz stream of one block ask for a dictionary of 4 GiB. gzip works out the header's CRC.
widen_xz() { # file, the dictionary's code if not that of 4 GiB
    poke "$1" 16 "${2:-\\x28}"
    head -c 20 "$1" | tail -c 8 | gzip | tail -c 8 | dd of="$1" bs=1 seek=20 count=4 conv=notrunc status=none
}

test_a_window_that_is_larger_than_the_contents() {
    need zip xz zstd
    tar -cf x.tar -C "$SAMPLES" gfx90a.hsaco
    zstd -q --long=31 <x.tar >data.tar.zst
    xz -0 -T1 -c x.tar >data.tar.xz
    widen_xz data.tar.xz
    xz -0 --format=lzma -c x.tar >p.tar.lzma
    poke p.tar.lzma 1 '\0\0\0\xc0'
    echo 2.0 >debian-binary
    for ending in zst xz; do
        cp data.tar.$ending p.tar.$ending
        ar rc p.$ending.deb debian-binary data.tar.$ending
        assemble p.$ending.rpm <<<".long 0xdbeeabed; .org 96; .rept 2; .quad 0x01e8ad8e, 0; .endr
            .incbin \"data.tar.$ending\""
    done
    zip -q0 p.conda data.tar.zst
    # Each frame or stream has its own header. This one lies across two of the pieces that are read.
    xz -0 --check=sha256 </dev/null >p.late.tar.xz
    truncate -s $((128 * 1024 - 16)) p.late.tar.xz
    cat data.tar.xz >>p.late.tar.xz
    head -c 1000 x.tar | zstd -q | cat - <(tail -c +1001 x.tar | zstd -q --long=31) >p.late.tar.zst
    for package in p.*; do
        exits 0 confined kbundle verify "$package"
        holds "$package" "$SAMPLES/gfx90a.hsaco"
    done
    flip p.tar.xz 20
    finds 1 structure p.tar.xz
}

test_a_large_window_that_is_needed_is_over_the_limit() {
    # These blocks are runs of 128 KiB, in a window of 2 GiB.
    local blocks='.rept 1025; .byte 2, 0, 0x10, 0; .endr; .byte 1, 0, 0'
    assemble x.zst <<<".long 0xfd2fb528; .byte 0, 0xa8; $blocks"
    assemble x.declared.zst <<<".long 0xfd2fb528; .byte 0x80, 0xa8; .long 1025 << 17; $blocks"
    for package in x.*; do
        finds 1 limit "$package"
        has out "decompress it first"
    done
}

test_xz_keeps_a_large_dictionary_that_it_can_fill() {
    need xz
    truncate -s 129M zeros
    tar -c zeros -C "$SAMPLES" gfx90a.hsaco | xz -0 -T1 >x.tar.xz
    widen_xz x.tar.xz '\x20'
    holds x.tar.xz "$SAMPLES/gfx90a.hsaco"
}

test_a_compressed_bundle_with_a_large_window() {
    need zstd
    kbundle bundle "$SAMPLES/gfx90a.hsaco" -o plain.hipfb
    kbundle bundle "$SAMPLES/gfx90a.hsaco" --compress --ccob-version 2 -o usual.hipfb
    zstd -q --long=31 <plain.hipfb >frame
    assemble x.hipfb <<<'0: .incbin "usual.hipfb", 0, 8; .long 1f - 0b; .incbin "usual.hipfb", 12, 12
        .incbin "frame"; 1:'
    holds x.hipfb "$SAMPLES/gfx90a.hsaco"
}

test_a_declared_size_is_refused_before_it_is_decoded() {
    assemble x.zst <<<'.long 0xfd2fb528; .byte 0xc0, 0x38; .quad 17 << 30'
    assemble x.lz4 <<<'.long 0x184d2204; .byte 0x68, 0x40; .quad 17 << 30'
    assemble x.lzma <<<'.byte 0x5d; .long 1 << 23; .quad 17 << 30; .byte 0'
    for package in x.*; do
        finds 1 limit "$package"
    done
}

test_nothing_is_unpacked_under_its_own_name() {
    mkdir -p deep/er
    cp "$SAMPLES/saxpy.spv" $'a\e[2Jb.spv'
    (cd deep/er && tar -Pcf x.tar ../../a*b.spv)
    rm a*b.spv
    (cd deep/er && kbundle list x.tar >../../out)
    has out 'x.tar:../../a\x1b[2Jb.spv'
    same "$(find . -type f | sort | paste -sd' ')" "./deep/er/x.tar ./out"
}

test_the_library_gates_a_package() {
    seq 1000 | gzip | head -c 100 >cut.gz
    tar -cf x.tar cut.gz -C "$SAMPLES" gfx90a.hsaco gfx1100.hsaco saxpy.cl
    echo '{"my_note": [1, "two"], "require": "gfx90a"}' >policy.json
    exits 1 "$PROGRAMS/gate" x.tar policy.json
    same "$(cat out)" $'note 1\nnote two\nstructure x.tar:cut.gz\nmissing-target x.tar:gfx1100.hsaco'
    tar -cf x.tar -C "$SAMPLES" saxpy.cl
    exits 1 "$PROGRAMS/gate" x.tar policy.json
    has out "no-device-code -"
}
