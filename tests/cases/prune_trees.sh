# shellcheck shell=bash
# prune on directories, tar archives and compressed files. tests/interop has zips and installers.
# shellcheck source=tests/support/trees.sh
. "$ROOT/tests/support/trees.sh"

targets() {
    query '[.images[].target] | join(" ")' list "$1" | tr -d '"'
}

left() {
    jq -r '[.left[] | "\(.file | sub(".*[/:]"; "")) \(.reason)"] | sort | join(", ")' out
}

# Adds all that a copy could get wrong.
make_rich_tree() {
    make_tree "$1"
    mkdir "$1"/{empty,locked}
    ln "$1/lib/both.hipfb" "$1/locked/same.hipfb"
    ln "$1"/gpu/*.co "$1/lib"
    ln -s both.hipfb "$1/lib/link"
    ln -s nowhere "$1/lib/dangling"
    ln -s circle "$1/circle"
    ln -s ../gpu "$1/lib/gpus"
    ln -s gpus/k_gfx90a.co "$1/lib/gone_link"
    ln -s lib/gone_link "$1/gone_chain"
    ln -s /gpu/k_gfx90a.co "$1/gone_absolute"
    touch "$1/"$'gro\xcc\x88\xc3\x9fe' "$1/"$'latin\xe9' "$1/$(printf 'long%.0s' {1..40})"
    mkfifo "$1/pipe"
    chmod 4750 "$1/lib/both.hipfb"
    chmod 2755 "$1/empty"
    find "$1" -exec touch -hd '2020-02-03 04:05:06.789 UTC' {} +
    attributes "$1" | grep -av 'gone_\|k_gfx90a' >expected
}

is_pruned_rich_tree() {
    attributes "$1" | cmp - expected
    same "$(targets "$1/lib/both.hipfb")" gfx1100
    [ "$1/lib/both.hipfb" -ef "$1/locked/same.hipfb" ]
    cmp "$1/gpu/k_gfx1100.co" "$SAMPLES/gfx1100.hsaco"
}

test_a_copy_keeps_modes_times_and_links() {
    make_rich_tree dist
    cp -a dist before
    exits 0 kbundle prune dist/ "${KEEP[@]}" -o small/
    is_empty err
    is_pruned_rich_tree small
    diff <(attributes dist) <(attributes before)
    cmp {dist,before}/lib/both.hipfb
    exits 0 kbundle prune small "${KEEP[@]}" -o again
    has out "nothing to change"
    is_pruned_rich_tree again
}

test_in_place_changes_no_other_tree() {
    make_rich_tree cache
    cp -al cache env
    mkdir outside
    cp cache/lib/both.hipfb outside
    cp cache/gpu/k_gfx90a.co outside
    exits 0 kbundle prune env "${KEEP[@]}" --in-place
    is_pruned_rich_tree env
    cmp {cache/lib,outside}/both.hipfb
    [ cache/README -ef env/README ]
    stat -c '%i %z' env/lib/both.hipfb >inode
    exits 0 kbundle prune env "${KEEP[@]}" -o env/.
    stat -c '%i %z' env/lib/both.hipfb | cmp - inode

    make_tree linking
    ln -s ../outside linking/directory
    ln -s ../outside/both.hipfb linking/file
    ln -s "$PWD/linking/gpu/k_gfx90a.co" linking/gone_absolute
    ln -s ../linking/gpu/k_gfx90a.co linking/gone_roundabout
    exits 0 kbundle prune linking "${KEEP[@]}" --in-place
    same "$(files_in linking | xargs)" "README directory file gpu/k_gfx1100.co lib/both.hipfb"
    same "$(targets outside)" "gfx90a gfx1100 gfx90a"
}

test_a_group_keeps_its_files_when_one_of_it_prunes() {
    need setpriv
    [ "$(id -u)" = 0 ] || skip_anywhere "only root can make files for another user"
    make_tree shared
    cp shared/lib/both.hipfb shared/alone.hipfb
    cp "$BUILD/kbundle" .
    chgrp -R 4321 . && chmod -R ug=rwX,o= .
    chmod 6770 shared/lib/both.hipfb
    local member=(setpriv --reuid=1234 --regid=1234 --groups=4321 env TMPDIR=. ./kbundle)
    "${member[@]}" prune shared/alone.hipfb --keep gfx1100 --in-place >out
    "${member[@]}" prune shared "${KEEP[@]}" --in-place >out
    same "$(stat -c '%u:%g %a' shared/{alone,lib/both}.hipfb | xargs)" "1234:4321 660 1234:4321 770"
}

test_a_full_temporary_file_is_not_blamed_on_the_input() {
    make_tree dist
    (ulimit -f 4 && refuses "a temporary file: cannot write" prune dist "${KEEP[@]}" -n)
}

test_holes_stay_holes() {
    make_tree dist
    truncate -s 64M dist/sparse
    poke dist/sparse $((32 << 20)) middle
    kbundle prune dist "${KEEP[@]}" -o small >out
    cmp {dist,small}/sparse
    [ "$(stat -c %b small/sparse)" -le $(($(stat -c %b dist/sparse) + 64)) ]
}

test_where_a_directory_may_go() {
    make_tree dist
    mkdir empty full
    touch full/mine file
    refuses "not an empty directory" prune dist "${KEEP[@]}" -o full
    refuses "not an empty directory" prune dist "${KEEP[@]}" -o file
    refuses "No such file" prune dist "${KEEP[@]}" -o missing/small
    refuses "standard output" prune dist "${KEEP[@]}" -o -
    refuses "nothing to do" prune dist --remove-files -o small
    same "$(files_in full)" mine
    ln -s empty link
    kbundle prune dist "${KEEP[@]}" -o link >out
    kbundle prune dist "${KEEP[@]}" -o dist/inside >out
    diff -r empty dist/inside
}

test_the_report() {
    make_tree dist
    cp "$FIXTURES/plain.fatbin" dist
    echo data | tee dist/gpu/k_gfx{90a,1100}.dat >/dev/null
    printf '.section .rodata\n.incbin "%s"\n' "$SAMPLES/gfx90a.hsaco" | as -o dist/embedded.o
    exits 0 kbundle prune dist --keep gfx1100 --json -o stays
    same "$(left)" "embedded.o embedded, k_gfx90a.co unneeded, plain.fatbin other-vendor"
    cmp {dist,stays}/gpu/k_gfx90a.co
    exits 0 kbundle prune dist "${KEEP[@]}" --json --dry-run
    mv out dry
    exits 0 kbundle prune dist "${KEEP[@]}" --json -o small
    cmp out dry
    cmp {dist,small}/plain.fatbin
    same "$(left)" "embedded.o embedded, k_gfx90a.dat companion, plain.fatbin other-vendor"
    same "$(jq -c '[.file_count, .embedded.images, (.files[] | [.file, .action, .new_size]), .targets[]]' out)" \
        "$(jq -nc --argjson size "$(size_of small/lib/both.hipfb)" '[8, 1, ["dist/lib/both.hipfb", "pruned", $size],
            ["dist/gpu/k_gfx90a.co", "removed", 0], {name: "gfx1100", kept: 2, dropped: 0}, {name: "gfx90a", kept: 0, dropped: 2}]')"
    same "$(jq '.old_size, .new_size' out)" "$(for tree in dist small; do find $tree -type f -exec cat {} + | wc -c; done)"
    exits 0 kbundle prune dist --keep gfx1100 -n
    has out "read 8 files, pruned 1 file; the largest:"
    has out "in 1 file: only code to drop, which --remove-files leaves out"
    has out "  gpu/k_gfx90a.co"
}

test_what_a_kept_device_lacks() {
    make_tree dist
    exits 1 kbundle prune dist --keep gfx1101 --remove-files --in-place
    has err "no image would be left for gfx1101 in any file"
    [ -e dist/gpu/k_gfx90a.co ]
    cp "$FIXTURES/hip15.o" dist/old.o
    exits 0 kbundle prune dist "${KEEP[@]}" -o small
    has err "dist/old.o: 1 of 1 bundle had nothing for the kept devices"
    exits 1 kbundle list small/old.o
    exits 0 kbundle prune dist --keep gfx1100,gfx906 -n
    has err "both.hipfb: gfx906 has no image in 1 of 1 bundle"
    lacks err k_gfx1100.co

    exits 1 kbundle prune dist --drop gfx906,gfx1030 -n
    has err "old.o: .hip_fatbin: bundle 0 would be left with no image"
    exits 0 kbundle prune dist --drop gfx90a,sm_80 --remove-files -o dropped
    same "$(cat err)" "kbundle: warning: dist: there is no image for 'sm_80' to drop"
    [ ! -e dropped/gpu/k_gfx90a.co ]
    mkdir plain
    exits 1 kbundle prune plain "${KEEP[@]}" -n
    has err "no device code"
}

test_removing_files_keeps_the_coverage() {
    make_tree dist
    cp dist/gpu/k_gfx90a.co dist/gpu/more_gfx90a.co
    exits 0 kbundle prune dist --keep gfx90a --remove-files -o small
    is_empty err
    same "$(query .release coverage small --device gfx90a)" "$(query .release coverage dist --device gfx90a)"
    exits 0 kbundle prune dist "${KEEP[@]}" -n
    has err "dist/gpu/: gfx1100 has no file in 1 of 2 sets of per-GPU files, such as more_*.co"

    # --drop may take a file from a device only if another one stands in for it.
    mkdir nvidia
    cp "$FIXTURES/sm_80.cubin" nvidia/k_sm80.bin
    cp "$FIXTURES/reduce.ptx" nvidia/other.ptx
    exits 1 kbundle prune nvidia --keep sm_86 --drop sm_80 --remove-files --in-place
    has err "nvidia: sm_86 would lose 1 bundle with the removed files"
    exits 0 kbundle prune nvidia --keep sm_86 --drop sm_80 --remove-files --allow-missing -n
    mv nvidia/other.ptx nvidia/k_sm75.bin
    exits 0 kbundle prune nvidia --keep sm_86 --drop sm_80 --remove-files --in-place
    same "$(files_in nvidia)" k_sm75.bin
}

test_an_object_that_cannot_be_emptied_stays() {
    make_tree dist
    kbundle bundle "$SAMPLES/gfx90a.hsaco" -o dist/sycl.o
    exits 0 kbundle prune dist "${KEEP[@]}" --json -o small
    same "$(left)" "sycl.o refused"
    has err "sycl.o: a file of this kind cannot be without images; the file stays as it is"
    cmp {dist,small}/sycl.o
}

test_what_cannot_be_pruned_is_named() {
    make_tree dist
    cp "$FIXTURES/hip22.dll" dist
    printf '!<arch>\ndebian-binary   ' >dist/x.deb
    exits 0 kbundle prune dist "${KEEP[@]}" --json -o small
    same "$(left)" "hip22.dll refused, x.deb refused"
    has err "dist/x.deb: a deb is not rewritten; unpack it with 'dpkg-deb -R'"
    grep -q 'hip22.dll: .*the file stays as it is' err
    cmp {dist,small}/hip22.dll
    refuses "dpkg-deb -R" prune dist/x.deb "${KEEP[@]}" -o x.deb
    printf '\xed\xab\xee\xdb' >x.rpm
    refuses "%{buildroot}" prune x.rpm "${KEEP[@]}" -o y.rpm

    for n in {10..30}; do cp dist/hip22.dll "dist/$n.dll"; done
    exits 0 kbundle prune dist "${KEEP[@]}" --allow-missing -n
    has err "and 12 more like those above"
    has out "in 23 files: a kind of file that cannot be pruned"
}

test_damage_stops_all_before_the_first_change() {
    make_tree dist
    tar -C dist -cf whole.tar lib gpu
    head -c -10240 whole.tar >cut.tar
    head -c 5000 dist/lib/both.hipfb >cut.hipfb
    for damaged in cut.hipfb cut.tar; do
        rm -rf copy
        cp -r dist copy
        cp $damaged copy/z$damaged
        refuses "--force leaves such a file as it is" prune copy "${KEEP[@]}" --in-place
        has err z$damaged
        diff -r -x "z$damaged" dist copy
        exits 2 kbundle prune copy "${KEEP[@]}" -o small
        [ ! -e small ]
        exits 0 kbundle prune copy "${KEEP[@]}" --in-place --force --json
        same "$(left) $(jq -c '[.files[].file, .targets[].kept]' out)" \
            "z$damaged unreadable [\"copy/lib/both.hipfb\",\"copy/gpu/k_gfx90a.co\",2,0]"
        cmp $damaged copy/z$damaged
    done
}

test_tar_archives_keep_order_and_headers() {
    need xz bzip2 zstd
    make_rich_tree dist
    find dist -printf './%P\0' | sort -rz >order
    for archive in gnu.tar posix.tar posix.tar.{gz,xz,bz2,zst} gnu.tar.lzma; do
        tar -C dist --format="${archive%%.*}" --owner=somebody:1234 --no-recursion --null -T order -cf plain.tar
        case $archive in
        *.gz) gzip -9 ;; *.xz) xz -0 ;; *.bz2) bzip2 ;; *.zst) zstd ;; *.lzma) xz -0 --format=lzma ;; *) cat ;;
        esac <plain.tar >packed
        mv packed "$archive"
        exits 0 kbundle prune "$archive" "${KEEP[@]}" -o "new.$archive"
        is_empty err
        [[ $archive == *.tar ]] || cmp -n 3 {,new.}"$archive"
        diff <(tar --full-time -tvf "new.$archive" | awk '{ $3 = "" } 1') \
            <(tar --full-time -tvf "$archive" | awk '!/gone_|k_gfx90a/ { $3 = ""; print }')
        same "$(targets "new.$archive")" "gfx1100 gfx1100"
        TZ=Asia/Tokyo LC_ALL=C.UTF-8 kbundle prune - "${KEEP[@]}" -j 3 -o - < <(cat "$archive") 2>err | cmp - "new.$archive"
        kbundle prune "new.$archive" "${KEEP[@]}" -o again >out
        cmp again "new.$archive"
    done
    cmp -i 257 -n 8 {,new.}gnu.tar
}

test_what_is_unusual_in_a_tar_archive() {
    make_tree dist
    truncate -s 1M dist/sparse
    poke dist/sparse 500000 middle
    for format in gnu posix; do
        tar -C dist --format=$format --sparse -cf x.tar .
        kbundle prune x.tar "${KEEP[@]}" --in-place >out
        tar -xOf x.tar ./sparse | cmp - dist/sparse
    done
    # Without its later version, the earlier one of a file would be unpacked.
    tar -C dist -cf twice.tar lib gpu/k_gfx1100.co --transform s/1100/90a/
    tar -C dist -rf twice.tar gpu/k_gfx90a.co
    exits 0 kbundle prune twice.tar "${KEEP[@]}" --in-place --json
    same "$(left)" "k_gfx90a.co unneeded"
    mkdir deep
    tar -C dist -Pcf deep/climbs.tar lib/both.hipfb --transform 's|lib|..|'
    (cd deep && kbundle prune climbs.tar "${KEEP[@]}" --in-place >out)
    same "$(tar -Ptf deep/climbs.tar)" ../both.hipfb
    [ ! -e both.hipfb ]
}

test_a_package_may_be_left_without_members() {
    need zip
    make_tree dist
    tar -C dist -cf dist/only.tar gpu/k_gfx90a.co
    zip -qj dist/only.zip dist/gpu/k_gfx90a.co
    exits 0 kbundle prune dist --drop gfx90a --remove-files -o small
    is_empty err
    tar -tf small/only.tar >members
    is_empty members
    cmp small/only.zip <(printf 'PK\5\6' && head -c 18 /dev/zero)
    exits 0 kbundle list small
    is_empty err
    # One that only looks empty is still damaged.
    poke small/only.zip 10 '\1'
    refuses "should have 1 entries" list small/only.zip
    poke small/only.tar 2000 x
    refuses "data follows the archive's end mark" list small/only.tar
}

test_compressed_files_and_packages_in_each_other() {
    make_tree inner
    mkdir dist
    tar -C inner -czf dist/inner.tgz .
    cp inner/lib/both.hipfb inner/gpu/k_gfx90a.co dist
    touch -d '2020-02-03 UTC' dist/both.hipfb
    gzip dist/{both.hipfb,k_gfx90a.co}
    tar -C dist -cf outer.tar .
    kbundle prune dist "${KEEP[@]}" -o small >out
    kbundle prune outer.tar "${KEEP[@]}" --in-place >out
    mkdir unpacked
    tar -C unpacked -xf outer.tar
    diff -r small unpacked
    same "$(files_in small | xargs); $(targets small)" "both.hipfb.gz inner.tgz; gfx1100 gfx1100 gfx1100"
    # The header has the name and the time of what was compressed.
    cmp -n 21 {dist,small}/both.hipfb.gz
    gzip -t small/both.hipfb.gz
    exits 1 kbundle prune dist/k_gfx90a.co.gz --drop gfx90a --remove-files -o x.gz
    has err "nothing would be left"
    tar -cf outer.tar dist
    refuses "max-depth" prune outer.tar "${KEEP[@]}" --max-depth 1 -n
    refuses "max-images" prune outer.tar "${KEEP[@]}" --max-images 5 -n
}

# A filter respells the manifest. The result must be the true manifest, respelt in the same way.
keeps_spelling() { # manifest, the function that makes it, filter
    rm -rf copy
    cp -a dist copy
    "${@:3}" <"dist/$1" >"copy/$1"
    exits 0 kbundle prune copy "${KEEP[@]}" --in-place
    is_empty err
    "$2" copy | "${@:3}" | cmp - "copy/$1"
}

test_a_record_stays_as_it_was_saved() {
    make_tree dist
    add_wheel_files dist
    local record=k-1.dist-info/RECORD
    for script in '' 's/$/\r/' '1s/^/\xef\xbb\xbf/' 's/^[^,]*/"&"/' 's/^/.\//' 's|/|\\|g' 's/^[^,]*/ & /' \
        's/,sha256=.*/,,/' '1s/^/\n"a ""b"",\nc",,\n \n/'; do
        keeps_spelling $record record_of sed "$script"
    done
    keeps_spelling $record record_of sed "s|^|$(pwd -P)/copy/|"
    keeps_spelling $record record_of tr '\n' '\r'
    keeps_spelling $record record_of head -c -1

    mv dist/lib/both.hipfb 'dist/lib/a,"b".hipfb'
    echo '"lib/a,""b"".hipfb","md5=x","1"' >dist/$record
    kbundle prune dist "${KEEP[@]}" -o small >out
    same "$(cat small/$record)" "$(record_row small 'lib/a,"b".hipfb' | sed 's/^.*hipfb/"lib\/a,""b"".hipfb"/')"
    printf 'README,,\n"lib,,\n' >dist/$record
    refuses "RECORD: line 2, column 1: this quote is never closed" prune dist "${KEEP[@]}" -n
    echo 'README;;' >dist/$record
    refuses "with commas between them" prune dist "${KEEP[@]}" -n
}

test_paths_json_stays_as_it_was_saved() {
    make_tree dist
    ln -s both.hipfb dist/lib/link
    for name in A1 A2 z1 z2; do ln -s gpu/k_gfx90a.co dist/$name; done
    add_conda_files dist
    for script in '' 's/$/\r/' '1s/^/\xef\xbb\xbf/' 's|/|\\/|g' 's/  /\t/g'; do
        keeps_spelling info/paths.json paths_of sed "$script"
    done
    keeps_spelling info/paths.json paths_of jq -cj '.paths[] |= {size_in_bytes, more: [{}], sha256, _path}'
    same "$(xargs <copy/info/files)" "README gpu/k_gfx1100.co lib/both.hipfb lib/link"
    echo '{"paths": [ {"_path": "A1"}, {"_path": "z1"} ]}' >dist/info/paths.json
    kbundle prune dist "${KEEP[@]}" -o small >out
    same "$(jq -c . small/info/paths.json)" '{"paths":[]}'
    echo '{"paths": [{"path": "A1"}]}' >dist/info/paths.json
    refuses 'paths.json: line 1, column 12: expected a path' prune dist "${KEEP[@]}" -n
}

test_a_conda_package_lists_its_pruned_record() {
    need bzip2
    make_tree dist/site-packages
    add_wheel_files dist/site-packages
    ln -s site-packages/lib/both.hipfb dist/link
    add_conda_files dist -L
    printf '%s\n' '/opt/p binary site-packages/lib/both.hipfb' >kept
    printf '%s\r\n' '"/opt/p" text "site-packages/gpu/k_gfx90a.co"' site-packages/gpu/k_gfx90a.co | cat - kept >dist/info/has_prefix
    tar -C dist -cjf k.tar.bz2 info link site-packages
    kbundle prune k.tar.bz2 "${KEEP[@]}" --in-place >out
    mkdir new
    tar -C new -xf k.tar.bz2
    [ ! -e new/site-packages/gpu/k_gfx90a.co ]
    record_of new/site-packages | cmp - new/site-packages/k-1.dist-info/RECORD
    paths_of new -L | cmp - new/info/paths.json
    cmp kept new/info/has_prefix
    seq 1000 | sed 's|.*|site-packages/gpu/k_gfx90a.co|' >dist/info/no_link
    exits 0 kbundle prune dist "${KEEP[@]}" -n
    grep -q -- '-> 0 B  *info/no_link' out
}

test_a_conda_environment_keeps_its_records() {
    make_tree env
    mkdir env/{conda-meta,info}
    echo gpu/k_gfx90a.co >env/info/files
    local filter='{files: [.paths[]._path], paths_data: (.paths[] |= . + {sha256_in_prefix: .sha256, prefix_placeholder: "saxpy"})}'
    paths_of env | jq "$filter" >env/conda-meta/k-1-0.json
    exits 0 kbundle prune env "${KEEP[@]}" -o small
    is_empty err
    paths_of small | jq "$filter" | cmp - small/conda-meta/k-1-0.json
    cmp {env,small}/info/files
    exits 0 kbundle prune env "${KEEP[@]}" --compress -n
    has err "both.hipfb: compressed code has conda's prefix placeholder"
}

test_signatures_are_not_left_in_silence() {
    make_tree dist
    mkdir dist/{META-INF,other}
    touch dist/{lib/both.hipfb.asc,README.asc,SHA256SUMS,other/SHA256SUMS,META-INF/A.SF}
    add_wheel_files dist
    touch dist/k-1.dist-info/RECORD.jws
    exits 0 kbundle prune dist "${KEEP[@]}" -o small
    same "$(cut -d : -f 3 err | xargs)" "dist/k-1.dist-info/RECORD.jws dist/META-INF/A.SF dist/SHA256SUMS dist/lib/both.hipfb.asc"
    [ ! -e small/k-1.dist-info/RECORD.jws ]
    tar -C dist -cf x.tar lib/both.hipfb
    mkdir -p image/blobs/sha256
    cp x.tar "image/blobs/sha256/$(sha256 x.tar)"
    touch image/oci-layout x.tar.sig
    exits 0 kbundle prune image "${KEEP[@]}" -n
    has err "image/oci-layout: this signature or checksum"
    exits 0 kbundle prune x.tar "${KEEP[@]}" --in-place
    has err "x.tar.sig: this signature or checksum is of bytes that change"
}

test_progress_is_shown_on_a_terminal() {
    need script
    make_tree dist
    mv dist/README dist/$'A\e[31m'
    TERM=xterm script -qec 'kbundle prune dist --keep gfx1100 -n' /dev/null >screen
    has screen 'pruning 1 of 4: dist/A\x1b[31m'
    has screen $'\r\e[Kdist: '
    TERM=dumb script -qec 'kbundle prune dist --keep gfx1100 -n' /dev/null >screen
    lacks screen pruning
}

test_the_library_prunes_trees() {
    need zip
    make_tree dist
    add_wheel_files dist
    "$PROGRAMS/prune_directory" dist small
    same "$(targets small)" "gfx1100 gfx1100"
    (cd dist && zip -qr0 ../x.whl .)
    tar -C dist -b 1 -cf x.tar .
    for package in x.whl x.tar; do
        "$PROGRAMS/prune" $package gfx1100
    done
}
