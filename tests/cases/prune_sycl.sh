# shellcheck shell=bash
# prune on linked SYCL code. A stub stands in for the runtime, and prints what it is handed.

stub=$ROOT/tests/support/sycl_stub.c

# Makes some pages that do not compress, for an image of a kind that kbundle does not look into.
make_code() { # file, seed
    for i in {1..300}; do sha512sum <<<"$2 $i"; done | gzip -n >"$1"
}

setup() {
    need_x86_64
    echo saxpy >entries
    make_code cpu.bin cpu
    make_code fpga.bin fpga
    kbundle bundle cpu.bin --target spir64_x86_64 --format native --entries entries -o cpu.kb
    kbundle bundle fpga.bin --target spir64_fpga --format native --entries entries -o fpga.kb
    kbundle bundle "$SAMPLES/saxpy.spv" --compile-options=-O2 --manifest "$SAMPLES/saxpy.manifest" -o portable.kb
}

# The pruned program must register what one that was built without the other images does.
registers_as() { # options of prune, images
    kbundle link "${@:2}" -o wanted.o
    cc "$stub" wanted.o -o wanted
    # shellcheck disable=SC2086 # a list of options
    exits 0 kbundle prune linked $1 -o pruned
    is_empty err
    same "$(./pruned)" "$(./wanted)"
    finds 0 "" pruned
    # shellcheck disable=SC2086
    exits 0 kbundle prune pruned $1 -o again
    cmp pruned again
    strip again
    same "$(./again)" "$(./wanted)"
}

test_records_close_up() {
    setup
    kbundle link cpu.kb portable.kb fpga.kb -o all.o
    for flags in -pie -no-pie "-pie -Wl,-z,pack-relative-relocs"; do
        # shellcheck disable=SC2086 # a list of flags
        cc -fPIC $flags "$stub" all.o -o linked
        registers_as "--drop spir64_x86_64" portable.kb fpga.kb
        [ "$(size_of pruned)" -le $(($(size_of linked) - 12000)) ] || fail "$flags: no smaller"
        # What is left of a dropped record does not hold on to the code that took its place.
        cp pruned once
        registers_as "--drop spir64_fpga" cpu.kb portable.kb
        registers_as "--keep spir64" portable.kb
        exits 0 kbundle prune once --keep spir64 -o twice
        is_empty err
        same "$(./twice)" "$(./wanted)"
        [ "$(size_of twice)" -le $(($(size_of once) - 12000)) ] || fail "$flags: no smaller again"
    done
}

test_only_the_payload_with_a_pointer_into_it_stays() {
    setup
    kbundle link cpu.kb portable.kb fpga.kb -o all.o
    objcopy --add-symbol inside=.lrodata:10000,global all.o
    cc "$stub" all.o -o linked -x c - <<<'extern char inside[]; char *pointer = inside;'
    exits 0 kbundle prune linked --keep spir64 --compress -o pruned
    has err "1 image left unchanged"
    same "$(./pruned | awk '$1 == "image" { print $7, $6 }' | xargs)" "spir64_x86_64 0 spir64 4"
    holds pruned cpu.bin "$SAMPLES/saxpy.spv"
}

test_a_descriptor_can_be_left_empty() {
    setup
    kbundle link cpu.kb -o cpu.o
    kbundle link portable.kb -o portable.o
    cc "$stub" cpu.o portable.o -o linked
    exits 0 kbundle prune linked --keep spir64 -o pruned
    same "$(./pruned | grep register | sort | xargs)" "register 0 register 1 unregister 0 unregister 1"
    holds pruned "$SAMPLES/saxpy.spv"
    exits 1 kbundle prune pruned --drop spir64 -o refused
    has err "would be left with no image"
}

test_compression_there_and_back() {
    setup
    kbundle link "$FIXTURES/kernels.spv" cpu.kb portable.kb -o all.o
    cc "$stub" all.o "$FIXTURES/intel-wrapped.o" -o linked
    exits 0 kbundle prune linked --compress -o packed
    same "$(./packed | sed -n 's/^image.* format \([0-9]\) .*starts \(..\).*/\1:\2/p' | sort | xargs)" \
        "0:1f 4:28 4:28 4:28"
    holds packed "$FIXTURES/kernels.spv" cpu.bin "$SAMPLES"/saxpy.spv{,}
    exits 0 kbundle prune packed --decompress -o plain
    same "$(./plain)" "$(./linked)"
    finds 0 "" packed plain
}

test_a_runtime_that_cannot_decode() {
    setup
    kbundle link "$FIXTURES/kernels.spv" -o all.o
    cc -shared -fPIC "$stub" -Wl,-soname,libsycl.so.7 -o libsycl.so.7
    cc -shared all.o libsycl.so.7 -o old.so
    refuses "--force compresses it all the same" prune old.so --compress -o refused
    exits 0 kbundle prune old.so --compress --force -o forced.so
    exits 1 kbundle verify forced.so
    has out "[runtime]"
}
