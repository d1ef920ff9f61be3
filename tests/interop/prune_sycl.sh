# shellcheck shell=bash
# Pruned SYCL programs compute what they did before, on the CPU device.
# shellcheck source=tests/support/interop.sh
. "$ROOT/tests/support/interop.sh"

targets=(-fsycl "-fsycl-targets=spir64_x86_64,spir64")

computes() { # program, what it holds
    same "$(query '[.images[] | "\(.target) \(.compression)"] | unique | join(", ")' list "$1")" "\"$2\""
    finds 0 "" "$1"
    same "$(with_dpcpp "./$1")" 448
}

prunes_to_each_target() {
    for target in spir64 spir64_x86_64; do
        exits 0 kbundle prune linked --keep $target --best -o plain
        is_empty err
        [ "$(size_of plain)" -lt "$(size_of linked)" ] || fail "$target: no smaller"
        computes plain "$target none"
        exits 0 kbundle prune linked --keep $target --best --compress -o packed
        [ "$(size_of packed)" -lt "$(size_of plain)" ] || fail "$target: no smaller when compressed"
        computes packed "$target zstd"
        kbundle prune packed --keep $target --best --compress -o again >out
        cmp packed again
    done
    strip packed
    patchelf --set-rpath /some/long/path/that/needs/new/room packed
    computes packed "spir64_x86_64 zstd"
}

test_programs_of_dpcpp() {
    need "$DPCPP/bin/icpx" patchelf
    icpx "${targets[@]}" -g -O0 -fPIC -fsycl-device-code-split=per_kernel -c "$HERE/program.cpp" -o app.o
    icpx "${targets[@]}" -fsycl-device-code-split=per_kernel app.o -o linked >out
    prunes_to_each_target

    # Here one descriptor has both targets, so its records must close up.
    kbundle unbundle linked -o parts >out
    kbundle bundle --spec parts/bundle.json -o wrapped.o
    icpx -fuse-ld=lld -pie -Wl,-z,pack-relative-relocs app.o wrapped.o -lsycl -o linked
    prunes_to_each_target
}

test_the_new_driver_and_compressed_input() {
    need "$DPCPP/bin/icpx"
    icpx "${targets[@]}" --offload-compress "$HERE/program.cpp" -o linked >out
    kbundle prune linked --keep spir64 --decompress -o plain >out
    computes plain "spir64 none"
    icpx -fsycl --offload-new-driver -g -O0 "$HERE/program.cpp" -o linked
    kbundle prune linked --compress -o packed >out
    [ "$(size_of packed)" -lt "$(size_of linked)" ]
    computes packed "spir64 zstd"
}
