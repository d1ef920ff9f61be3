# shellcheck shell=bash
# Directories, packages and several files as one release, for list, show, kernels and unbundle.

make_release() {
    mkdir -p dist/lib/library dist/doc
    kbundle bundle "$SAMPLES"/gfx{90a,1100}.hsaco "$SAMPLES/saxpy.spv" --compress -o dist/lib/both.kb
    cp "$SAMPLES/gfx90a.hsaco" dist/lib/library/saxpy_gfx90a.co
    cp "$FIXTURES/spills.hsaco" dist/spills.hsaco
    echo notes >dist/doc/README
    tar --sort=name -C dist -czf dist.tgz .
}

test_show_and_kernels_take_what_list_takes() {
    make_release
    local files=(dist/lib/both.kb dist/lib/library/saxpy_gfx90a.co dist/spills.hsaco)
    for command in show kernels; do
        local rows='(.images // .kernels)[]'
        for file in "${files[@]}"; do
            query "$rows" $command "$file"
        done >each
        has each '"file":"dist/spills.hsaco"'
        query "$rows" $command dist | cmp - each
        query "$rows" $command "${files[@]}" | cmp - each
        query "$rows" $command dist.tgz | sed 's|"dist.tgz:|"dist/|' | cmp - each
        kbundle $command dist.tgz >out
        has out dist.tgz:lib/library/saxpy_gfx90a.co
        kbundle $command dist/spills.hsaco >out
        lacks out dist/spills.hsaco
    done
}

test_the_top_kernels_of_all_files() {
    make_release
    query '.kernels | sort_by(-.code_size)[:2] | map([.file, .name])' kernels dist >expected
    query '.kernels | map([.file, .name])' kernels dist --top 2 | cmp - expected
    kbundle kernels dist.tgz --spills --top 1 >out
    same "$(awk '{ print $(NF - 1), $NF }' out | xargs)" "FILE NAME spills.hsaco gather"
    same "$(query '[.kernels[].file] | . == sort' kernels dist/spills.hsaco dist/lib --sort file)" true
    exits 1 kbundle kernels dist/lib --spills
    has err "dist/lib: no kernel spills"
}

test_an_index_counts_in_each_file() {
    make_release
    same "$(query '[.images[].index]' list dist --index 0)" '[0,0,0]'
    for glob in both.kb 'lib/b*' dist.tgz:lib/both.kb; do
        kbundle unbundle dist.tgz --file "$glob" --index 1 --stdout | cmp - "$SAMPLES/gfx1100.hsaco"
    done
    # The file that has the image is closed neither by the later ones nor with its package.
    kbundle unbundle dist.tgz --format spirv --stdout | cmp - "$SAMPLES/saxpy.spv"
    refuses "3 are selected; choose with --file, --index" unbundle dist.tgz --index 0 --stdout
    is_empty out
    cp dist.tgz dist
    same "$(query '[.images[].file]' list dist --file '*.co')" \
        '["dist/dist.tgz:lib/library/saxpy_gfx90a.co","dist/lib/library/saxpy_gfx90a.co"]'
}

test_a_file_is_chosen_by_its_link_or_its_package() {
    make_release
    ln -s library/saxpy_gfx90a.co dist/lib/libsaxpy.so
    same "$(query '[.images[].file]' list dist --file libsaxpy.so)" '["dist/lib/library/saxpy_gfx90a.co"]'
    cp dist.tgz dist/other.tgz
    mv dist.tgz dist
    same "$(query '[.images[].file | split(":")[0]]' list dist --file other.tgz --index 0)" \
        '["dist/other.tgz","dist/other.tgz","dist/other.tgz"]'
}

files_chosen() { # path, globs
    query '[.images[].file | split(":")[-1]] | join(" ")' list "$1" --index 0 --file "$2" | jq -r .
}

test_a_member_is_chosen_wherever_its_package_lies() {
    make_release
    mkdir outer
    mv dist.tgz outer
    gzip -c "$SAMPLES/saxpy.spv" >outer/saxpy.spv.gz
    tar --sort=name -cf outer.tar outer
    for path in outer outer.tar; do
        same "$(files_chosen $path spills.hsaco)" spills.hsaco
        same "$(files_chosen $path lib/both.kb,saxpy.spv)" "lib/both.kb saxpy.spv"
        same "$(files_chosen $path '*.tgz')" "lib/both.kb lib/library/saxpy_gfx90a.co spills.hsaco"
        exits 1 kbundle list $path --file "$path"
        same "$(cat err)" "kbundle: $path: no file matches --file"
    done
}

test_a_member_is_chosen_by_its_link() {
    make_release
    ln -s lib/library dist/short
    ln -s ../short/saxpy_gfx90a.co dist/lib/z.so.1
    ln -s z.so.1 dist/lib/a.so
    ln -s /lib/both.kb dist/absolute
    ln dist/spills.hsaco dist/twin
    ln -s circle dist/circle
    ln -s ../spills.hsaco dist/outside
    ln -s padded dist/long
    tar --sort=name -C dist -czf dist.tgz --transform "s|^padded$|$(printf './%.0s' {1..2048})spills.hsaco|" .
    tar -cf nested.tar dist.tgz
    for path in dist.tgz nested.tar; do
        same "$(files_chosen $path a.so)" lib/library/saxpy_gfx90a.co
        same "$(files_chosen $path twin,absolute)" "lib/both.kb spills.hsaco"
        same "$(files_chosen $path 'lib/?.so*,spills*,twin')" "spills.hsaco lib/library/saxpy_gfx90a.co"
        exits 1 kbundle list $path --file circle,outside,long
        has err "no file matches --file"
    done
    finds 1 missing-target dist.tgz --file both.kb,a.so --require gfx1100
    # Damage is told once, though the package is read twice.
    head -c 600 dist.tgz >cut.tgz
    tar -cf damaged.tar cut.tgz dist.tgz
    exits 2 kbundle list damaged.tar --file a.so
    has out saxpy_gfx90a.co
    same "$(wc -l <err)" 1
}

test_a_policy_chooses_files() {
    make_release
    finds 1 missing-target dist --require gfx1100
    echo '{"file": ["both.kb"], "require": "gfx1100"}' >policy.json
    finds 0 "" dist --policy policy.json
    finds 1 no-device-code dist --file misspelt
    exits 1 kbundle verify dist --file misspelt
    has out "no file matches --file"
}

test_nothing_matches_in_a_release() {
    make_release
    for command in list show kernels disassemble "unbundle -o parts"; do
        read -ra words <<<"$command"
        exits 1 kbundle "${words[@]}" dist.tgz --target gfx803
        same "$(cut -d, -f1 err)" "kbundle: dist.tgz: no image of 3 files matches; the targets are gfx1100"
        exits 1 kbundle "${words[@]}" dist/doc
        same "$(cat err)" "kbundle: dist/doc: no device code"
        exits 1 kbundle "${words[@]}" dist --file README
        has err "no device code; only files that match --file count"
    done
    [ ! -e parts ]
    # A named file is expected to match, but one that does is enough for a yes.
    exits 0 kbundle show dist/spills.hsaco dist/lib --target gfx1100
    has err "dist/spills.hsaco: no image matches"
}

test_a_damaged_file_hides_no_other() {
    make_release
    echo garbage >dist/a.hsaco
    for command in show kernels "unbundle -o parts"; do
        read -ra words <<<"$command"
        exits 2 kbundle "${words[@]}" dist --json
        has err dist/a.hsaco
        same "$(jq '[(.images // .kernels)[].file] | unique | length' out)" 3
    done
}

test_each_file_is_unbundled_with_its_spec() {
    make_release
    kbundle unbundle dist.tgz -o parts >out
    has out "5 images of 3 files"
    same "$(cd parts && echo *)" "lib_both.kb lib_library_saxpy_gfx90a.co spills.hsaco"
    kbundle bundle --spec parts/lib_both.kb/bundle.json -o again.kb
    cmp again.kb dist/lib/both.kb
    kbundle unbundle dist/lib/both.kb dist/spills.hsaco -o named
    same "$(cd named && echo *)" "dist_lib_both.kb dist_spills.hsaco"
    gzip -k dist/spills.hsaco
    kbundle unbundle dist/spills.hsaco.gz --stdout | cmp - dist/spills.hsaco
}

test_paths_of_a_package_neither_collide_nor_escape() {
    local long names
    long=$(printf 'long/%.0s' {1..100})x
    names=(a/b a_b A_B a/b ../../up /root .. $'-e\e[2J' "1/$long" "2/$long")
    for i in "${!names[@]}"; do
        { cat "$FIXTURES/reduce.ptx" && echo "// $i"; } >"$i.ptx"
        tar -Prf x.tar --transform "s|.*|${names[i]}|" "$i.ptx"
    done
    mkdir -p deep/er
    query '.images[].path' unbundle x.tar -o deep/er/parts | jq -r . >paths
    for i in "${!names[@]}"; do
        cmp "$(sed -n "$((i + 1))p" paths)" "$i.ptx"
    done
    same "$(cut -d/ -f4 paths | head -8 | xargs)" "a_b a_b~2 A_B~3 a_b~4 up root _ e__2J"
    same "$(find deep -type f | grep -c '^deep/er/parts/[^/]*/[^/]*$') $(find deep -type f | wc -l)" "20 20"

    mkdir elsewhere linked
    ln -s ../elsewhere linked/a_b
    refuses "linked/a_b: cannot create the directory" unbundle x.tar -o linked
    rmdir elsewhere
}

test_a_listing_ends_with_a_total_by_target() {
    make_release
    cp "$FIXTURES/plain.fatbin" dist
    kbundle list dist --target 'gfx1100,sm_80' | awk '/FILES/, 0 { print $1, $2, $3, $4 }' >out
    same "$(cat out)" $'TARGET FORMAT FILES IMAGES\ngfx1100 amdgpu 1 1\nsm_80 cubin 1 1\nIn all: 2 images'
}

test_per_gpu_files_share_one_table() {
    mkdir library
    for i in {1..50}; do
        cp "$SAMPLES/gfx90a.hsaco" "library/k${i}_gfx90a.co"
        cp "$SAMPLES/gfx1100.hsaco" "library/k${i}_gfx1100.co"
    done
    kbundle list library >out
    same "$(grep -c '\.co$' out) $(wc -l <out)" "100 107"
    kbundle bundle "$SAMPLES/gfx90a.hsaco" --compress -o library/last_gfx90a.hipfb
    kbundle list library >out
    has out "101 images in 101 per-GPU files"
    same "$(wc -l <out)" 6
    grep -qE '^gfx90a +amdgpu, \? +51 +51 ' out
    same "$(kbundle list library --all | grep -c '_gfx')" 101
    same "$(kbundle list library --digests | grep -cE ' [0-9a-f]{64} .*_gfx')" 101
}

test_few_files_are_open_at_once() {
    mkdir many
    tee many/{1..100}.spv <"$SAMPLES/saxpy.spv" >/dev/null
    tar -cf many.tar many
    ulimit -n 32
    same "$(query '.images | length' unbundle many many.tar -o parts)" 200
}

test_the_library_walks_a_release() {
    make_release
    ln dist/spills.hsaco dist/twin.hsaco
    echo garbage >dist/a.hsaco
    "$PROGRAMS/release" "$FIXTURES/reduce.ptx" >out
    diff - out <<-END
		problem dist/a.hsaco
		0 dist/a.hsaco a.hsaco found 0
		0 dist/doc/README doc/README found 0
		0 dist/lib/both.kb lib/both.kb found 1
		0 dist/lib/library/saxpy_gfx90a.co lib/library/saxpy_gfx90a.co found 0
		0 dist/spills.hsaco spills.hsaco found 0
		1 dist.tgz doc/README found 0
		1 dist.tgz lib/both.kb found 1
		1 dist.tgz lib/library/saxpy_gfx90a.co found 0
		1 dist.tgz spills.hsaco found 0
		2 dist/lib/both.kb both.kb named 1
		problem missing
		3 missing missing named 0
	END
    cmp parts/lib_both.kb/1-gfx1100.hsaco "$SAMPLES/gfx1100.hsaco"
}
