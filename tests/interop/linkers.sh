# shellcheck shell=bash
# SYCL objects under every linker, on both hosts, and at scale.
# shellcheck source=tests/support/interop.sh
. "$ROOT/tests/support/interop.sh"

stub=$ROOT/tests/support/sycl_stub.c

test_every_linker_and_mode() {
    need ld.gold ld.lld-22 mold clang-22
    kbundle bundle "$FIXTURES/kernels.spv" --compress -o ours.o
    cc -fPIC -c "$stub" -o stub.o
    for linker in bfd gold lld-22 mold; do
        for mode in -no-pie -pie -shared "-pie -Wl,--gc-sections" "-pie -Wl,-z,pack-relative-relocs"; do
            [[ $linker = @(gold|mold) && $mode = *relative* ]] && continue
            # shellcheck disable=SC2086 # a list of flags
            clang-22 --ld-path="$(command -v ld.$linker)" $mode -Wl,--fatal-warnings,-z,text stub.o ours.o \
                "$FIXTURES/intel-wrapped.o" -o linked
            [ "$mode" = -shared ] || same "$(./linked | grep -c register)" 4
            holds_all linked "$FIXTURES/kernels.spv" "$SAMPLES/saxpy.spv"
            strip linked
            holds_all linked "$FIXTURES/kernels.spv" "$SAMPLES/saxpy.spv"
        done
    done
}

test_aarch64_registers_under_qemu() {
    need aarch64-linux-gnu-gcc qemu-aarch64
    for host in x86_64 aarch64; do
        kbundle bundle --spec "$SAMPLES/saxpy.json" --host $host-unknown-linux-gnu -o $host.o 2>err
    done
    cc "$stub" x86_64.o -o native
    for mode in -pie -static; do
        aarch64-linux-gnu-gcc $mode -Wl,--fatal-warnings,-z,text "$stub" aarch64.o -s -o arm
        same "$(qemu-aarch64 -L /usr/aarch64-linux-gnu ./arm)" "$(./native)"
        exits 0 kbundle diff native arm
    done
    same "$(./native | grep -E 'register|main')" $'register 3\nmain\nunregister 3'
}

test_more_than_2_gib_links() {
    need ld.gold ld.lld-22 clang-22
    truncate -s 2100M large
    printf '\x5a' >>large
    kbundle bundle --image large --format native --target spir64_gen --image "$SAMPLES/saxpy.spv" -o large.o
    for linker in bfd gold lld-22; do
        clang-22 --ld-path="$(command -v ld.$linker)" -fPIE -pie "$stub" large.o -o app
        ./app >out
        has out "code $(size_of large) starts 00 ends 5a"
        kbundle unbundle app --index 1 --stdout | cmp - "$SAMPLES/saxpy.spv"
    done
}
