# shellcheck shell=bash
# The two layouts of a SYCL record. A stub stands in for the runtime of each.

images=("$SAMPLES/saxpy.spv" "$SAMPLES/gfx90a.hsaco")

# Prints what the runtime of a layout gets from an object, less kbundle's own properties.
registered() { # layout, object
    cc "-DLAYOUT=$1" "$ROOT/tests/support/sycl_stub.c" "$2" -o app
    ./app | grep -v '^property kbundle/'
}

has_layout() { # layout, object, count of images
    same "$(registered "$1" "$2" | grep -c "^image v$1 ")" "$3"
    same "$(query '[.images[].version] | unique' show "$2")" "[$1]"
    finds 0 "" "$2" app
}

test_layout_3_has_all_but_the_manifest() {
    local options=(--compile-options=-O2 --link-options=-lm --properties "$FIXTURES/sources/wrapped.prop")
    kbundle bundle "${images[@]}" "${options[@]}" --sycl-record 2 -o 2.o
    exits 0 kbundle bundle "${images[@]}" "${options[@]}" --sycl-record 3 -o 3.o
    is_empty err
    same "$(registered 3 3.o)" "$(registered 2 2.o | sed 's/^image v2/image v3/')"
    has_layout 3 3.o 2

    cp 3.o expected.o
    exits 0 kbundle bundle "${images[@]}" "${options[@]}" --manifest "$SAMPLES/saxpy.manifest" --sycl-record 3 -o 3.o
    same "$(cat err)" "kbundle: warning: left out, as --sycl-record 3 has no place for them: manifest"
    cmp 3.o expected.o
}

test_rewriting_keeps_the_layout() {
    for layout in 2 3; do
        kbundle bundle "${images[@]}" --sycl-record $layout -o k.o
        kbundle prune k.o --keep gfx90a --compress -o pruned.o >out
        has_layout $layout pruned.o 1
        kbundle link k.o -o linked.o
        has_layout $layout linked.o 2
        kbundle link app "$SAMPLES/gfx1100.hsaco" -o more.o 2>err
        has_layout $layout more.o 3
        kbundle unbundle k.o -o parts$layout >out
        kbundle bundle --spec parts$layout/bundle.json --anchor kbundle_anchor_k -o again.o
        cmp again.o k.o
        kbundle link k.o --sycl-record $((5 - layout)) -o other.o
        has_layout $((5 - layout)) other.o 2
    done
    lacks parts2/bundle.json sycl_record
    kbundle bundle --spec parts3/bundle.json --sycl-record 2 -o other.o
    has_layout 2 other.o 2
}

test_only_the_way_through_a_kb_file_warns_of_the_layout() {
    kbundle bundle "$SAMPLES/gfx90a.hsaco" --sycl-record 3 -o k.o
    kbundle link k.o -o k.kb 2>err
    has err "give --sycl-record 3"
    kbundle link k.o -o k.hipfb 2>err
    is_empty err
}

test_no_guessing_between_layouts() {
    kbundle bundle "${images[0]}" --anchor same -o 2.o
    kbundle bundle "${images[1]}" --anchor same --sycl-record 3 -o 3.o
    refuses "2.o has SYCL records of layout 2, and 3.o of layout 3" link 2.o 3.o -o x.o
    kbundle link 2.o 3.o --sycl-record 3 -o x.o 2>err
    has_layout 3 x.o 2
    ld -r 2.o 3.o -o both.o
    refuses "would not keep the layout" prune both.o --compress -o x.o
    refuses "--sycl-record does not go with --emit kb" bundle "${images[0]}" --sycl-record 3 -o x.kb
    refuses "--sycl-record" bundle "${images[0]}" --sycl-record 1 -o x.o
}
