# shellcheck shell=bash
# Large inputs, in 1 GiB of address space and ten seconds.
# shellcheck source=tests/support/interop.sh
. "$ROOT/tests/support/interop.sh"
# shellcheck source=tests/cases/limits.sh
. "$ROOT/tests/cases/limits.sh"

test_rocsparse_verifies() {
    need "$ROCSPARSE"
    for jobs in 1 8; do
        exits 0 confined kbundle verify "$ROCSPARSE" -j $jobs
        has out "ok: 777 images"
    done
}

test_decoding_more_than_fits_into_memory() {
    long_bundle x.hipfb 1100 1100
    finds 1 digest x.hipfb
}

test_more_images_than_the_limit() {
    assemble many.fatbin <<ASM
.long 0xba55ed50; .short 1, 16; .quad end - entries
entries: .rept (1 << 20) + 1; .short 2, 0x101; .long 64; .fill 20; .long 80; .fill 32; .endr; end:
ASM
    refuses "limit of 1048576 (max-images)" list many.fatbin --index 0
}
