# shellcheck shell=bash
# Sizes that need 64 bits, and bounds on memory.
# shellcheck source=tests/support/interop.sh
. "$ROOT/tests/support/interop.sh"

test_wrapping_90_mb_takes_little_memory() {
    # A valid module, made long with OpSourceContinued instructions.
    need "$PYTHON"
    "$PYTHON" - "$FIXTURES/spec_constant.spv" >large.spv <<'SCRIPT'
import random, struct, sys
module = open(sys.argv[1], "rb").read()
random.seed(1)
text = (struct.pack("<I", 1001 << 16 | 2) + random.randbytes(1998).hex().encode() + bytes(4) for _ in range(23000))
sys.stdout.buffer.write(module + b"".join(text))
SCRIPT
    [ "$(size_of large.spv)" -gt 90000000 ]
    within_memory 32 kbundle bundle large.spv -o x.o
    holds x.o large.spv
    within_memory 32 kbundle bundle large.spv --compress -o x.o
    holds x.o large.spv
    within_memory 32 kbundle bundle large.spv -o x.kb
}

test_containers_of_more_than_4_gib() {
    need clang-offload-bundler-22
    cp "$SAMPLES/gfx90a.hsaco" large
    truncate -s 4100M large
    for output in x.kb x.offload x.hipfb; do
        within_memory 32 kbundle bundle large "$SAMPLES/gfx1100.hsaco" -o $output
        same "$(query '[.images[].size]' list $output)" "[$(size_of large),$(size_of "$SAMPLES/gfx1100.hsaco")]"
        kbundle unbundle $output --index 1 --stdout | cmp - "$SAMPLES/gfx1100.hsaco"
        finds 0 "" $output
        [ $output = x.hipfb ] || rm $output
    done
    clang-offload-bundler-22 -type=o -unbundle -targets=hipv4-amdgcn-amd-amdhsa--gfx1100 -input=x.hipfb -output=theirs
    cmp theirs "$SAMPLES/gfx1100.hsaco"

    exits 0 kbundle bundle large "$SAMPLES/gfx1100.hsaco" --compress=1 -o x.hipfb
    has err "version 3"
    kbundle unbundle x.hipfb --index 0 --stdout | cmp - large
}
