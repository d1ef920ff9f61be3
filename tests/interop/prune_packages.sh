# shellcheck shell=bash
# Pruned zips, wheels and conda packages, beside the tools that make, read and install them.
# shellcheck source=tests/support/interop.sh
. "$ROOT/tests/support/interop.sh"
# shellcheck source=tests/support/trees.sh
. "$ROOT/tests/support/trees.sh"

# Prints what a zip says of itself and of each member, apart from the data.
zip_attributes() {
    $PYTHON -c 'import sys, zipfile
with zipfile.ZipFile(sys.argv[1]) as z:
    assert z.testzip() is None
    print(z.comment)
    for i in z.infolist():
        print(ascii(i.filename), i.date_time, i.external_attr, i.create_system, i.comment, bool(i.compress_type))' "$1"
}

python_zip() { # output, method, directory
    $PYTHON -c 'import pathlib, sys, zipfile
with zipfile.ZipFile(sys.stdout.buffer, "w", getattr(zipfile, sys.argv[1])) as z:
    z.comment = b"a comment"
    for path in sorted(pathlib.Path(sys.argv[2]).rglob("*"), reverse=True):
        if not path.is_symlink():
            z.write(path, path.relative_to(sys.argv[2]))
            z.filelist[-1].comment = b"its own"
    z.filelist.reverse()' "$2" "$3" | cat >"$1"
}

test_zips_of_every_make() {
    need zip unzip $PYTHON
    make_tree dist
    chmod 755 dist/lib/both.hipfb
    ln -s gpu/k_gfx90a.co dist/k_gfx90a.link
    ln -s lib/both.hipfb dist/link
    kbundle prune dist "${KEEP[@]}" -o small >out
    (cd dist && zip -qry9 ../x.best.zip . && zip -qry0 ../x.stored.zip . && zip -qry -fz ../x.64.zip .)
    (cd dist && zip -qr - . -x "*link" | cat >../x.streamed.zip)
    echo '#!/usr/bin/env python3' | cat - x.best.zip >x.joined.zip
    cp x.joined.zip x.adjusted.zip
    zip -qA x.adjusted.zip
    for method in DEFLATED BZIP2 STORED; do python_zip x.python.$method.zip ZIP_$method dist; done
    for zip in x.*.zip; do
        exits 0 kbundle prune "$zip" "${KEEP[@]}" -o new.zip
        is_empty err
        diff <(zip_attributes "$zip" | grep -v k_gfx90a) <(zip_attributes new.zip)
        [[ $zip != *joined* && $zip != *adjusted* ]] || cmp -n 27 "$zip" new.zip
        rm -rf new
        unzip -q new.zip -d new 2>err || [ "$zip" = x.joined.zip ]
        diff -r --no-dereference -x link small new
        TZ=Asia/Tokyo kbundle prune "$zip" "${KEEP[@]}" -o - 2>err | cmp - new.zip
    done
}

test_a_zip_with_more_members_than_its_end_record_can_count() {
    need unzip $PYTHON
    make_tree dist
    $PYTHON -c 'import zipfile
with zipfile.ZipFile("x.zip", "w") as z:
    z.write("dist/lib/both.hipfb")
    for i in range(66000):
        z.writestr(str(i), "")'
    within_memory 100 kbundle prune x.zip "${KEEP[@]}" --in-place >out
    unzip -qt x.zip >out
    same "$(unzip -Z1 x.zip | wc -l)" 66001
}

# If the time grew with the square of a path's length, this would not end.
test_a_path_of_very_many_directories() {
    need $PYTHON
    make_tree dist
    $PYTHON -c 'import tarfile
with tarfile.open("x.tar", "w") as t:
    for top in "0123456789":
        t.add("dist/lib/both.hipfb", top + "/a" * 400000)'
    kbundle prune x.tar "${KEEP[@]}" --in-place >out
    same "$(query '[.images[].target] | [length, unique[]]' list x.tar)" '[10,"gfx1100"]'
}

# The docs give this as the way round a fault in the threads of liblzma.
test_one_job_decodes_xz_without_threads() {
    need strace xz
    make_tree dist
    tar -C dist -c . | xz -0 -T2 --block-size=4096 >x.tar.xz
    mv x.tar.xz dist
    strace -o calls -e trace=clone,clone3 kbundle list dist/x.tar.xz -j 2 >out
    has calls clone
    for command in "verify dist" "diff dist dist" "prune dist --keep gfx1100 -n"; do
        # shellcheck disable=SC2086 # it is several words
        strace -o calls -e trace=clone,clone3 kbundle $command -j 1 >out
        lacks calls clone
    done
}

test_pip_installs_a_pruned_wheel() {
    need $PYTHON /usr/lib/python3/dist-packages/pip
    make_tree dist/k
    # Its accent is a character of its own, as macOS writes it.
    cp dist/k/lib/both.hipfb dist/k/$'o\xcc\x88.hipfb'
    add_wheel_files dist
    local wheel=k-1-py3-none-any.whl
    LC_ALL=C.UTF-8 python_zip $wheel ZIP_DEFLATED dist
    cp $wheel old.whl
    kbundle prune $wheel "${KEEP[@]}" --in-place >out
    export LC_ALL=C.UTF-8
    $PYTHON -m zipfile -e $wheel new
    record_of new | cmp - new/k-1.dist-info/RECORD
    local pip=("$PYTHON" -m pip --isolated --disable-pip-version-check --quiet install --no-index --no-cache-dir)
    "${pip[@]}" --target pruned $wheel 2>err
    same "$(query '[.images[].target]' list pruned)" '["gfx1100","gfx1100","gfx1100"]'

    # Pruning what pip has installed comes to the same, down to the RECORD that pip has written.
    mv old.whl $wheel
    "${pip[@]}" --target installed $wheel 2>err
    kbundle prune installed "${KEEP[@]}" --in-place >out
    diff -r pruned/k installed/k
    diff <(grep -v direct_url pruned/k-1.dist-info/RECORD) <(grep -v direct_url installed/k-1.dist-info/RECORD)
}

test_micromamba_installs_pruned_packages() {
    need micromamba zip zstd bzip2
    make_tree dist
    ln -s both.hipfb dist/lib/link
    ln -s k_gfx90a.co dist/gpu/default.co
    local placeholder
    placeholder=/opt/$(printf 'placehold_%.0s' {1..25})
    printf '.section .rodata\n.asciz "%s/share"\n' "$placeholder" | as -o path.o
    ar qcS dist/lib/libk.a dist/lib/both.hipfb path.o
    add_conda_files dist -L
    jq --arg text "$placeholder" '(.paths[] | select(._path == "lib/libk.a")) += {file_mode: "binary", prefix_placeholder: $text}' \
        dist/info/paths.json >paths.json
    mv paths.json dist/info
    pack_conda dist k-1-0.conda
    files_in dist | tar -C dist -cjf k-1-0.tar.bz2 -T -
    for package in k-1-0.{conda,tar.bz2}; do
        rm -rf env root
        kbundle prune "$package" "${KEEP[@]}" --in-place >out
        install_conda_package "$package" env
        same "$(files_in env | grep -v conda-meta | xargs)" "README gpu/k_gfx1100.co lib/both.hipfb lib/libk.a lib/link"
        same "$(query '[.images[].target]' list env)" '["gfx1100","gfx1100","gfx1100"]'
        has env/lib/libk.a "$PWD/env/share"
        unpacked=$(find root/pkgs -type d -name k-1-0)
        paths_of "$unpacked" -L | cmp - <(jq 'del(.paths[] | .file_mode, .prefix_placeholder)' "$unpacked/info/paths.json")
    done
}

# Our own package is unpacked and packed again as the refusal says.
test_the_way_round_for_a_deb() {
    need dpkg-deb
    make_tree root/usr
    mkdir -m 755 root/DEBIAN
    printf 'Package: k\nVersion: 1\nArchitecture: all\nMaintainer: k\nDescription: k\n' >root/DEBIAN/control
    (cd root && md5sum usr/lib/both.hipfb >DEBIAN/md5sums)
    dpkg-deb -b root k.deb >out
    refuses "dpkg-deb -R" prune k.deb "${KEEP[@]}" --in-place
    dpkg-deb -R k.deb unpacked
    exits 0 kbundle prune unpacked "${KEEP[@]}" --in-place
    has err DEBIAN/md5sums
    dpkg-deb -b unpacked small.deb >out
    same "$(query '[.images[].target]' list small.deb)" '["gfx1100","gfx1100"]'
}
