#!/bin/sh
# The tour that `make demo` gives. Run from the top of the source tree, with the build directory.
set -eu
build=$1
out=$build/demo
rm -rf "$out"
mkdir -p "$out"

run() {
    printf '\n$ %s\n' "$*"
    "$@"
}

run "$build/kbundle" bundle --spec samples/saxpy.json --compress -o "$out/saxpy.kb"
run "$build/kbundle" list "$out/saxpy.kb"
run "$build/kbundle" kernels "$out/saxpy.kb" --device gfx90a
run "$build/kbundle" verify "$out/saxpy.kb"
run "$build/kbundle" unbundle "$out/saxpy.kb" -o "$out/parts"
run "$build/kbundle" bundle --spec "$out/parts/bundle.json" -o "$out/again.kb"
run cmp "$out/saxpy.kb" "$out/again.kb"
run "$build/kbundle" bundle samples/saxpy.spv -o "$out/saxpy.o"
run "$build/kbundle" list "$out/saxpy.o"
run "$build/samples/pick_image" "$out/saxpy.kb" gfx90a:xnack+
