# shellcheck shell=bash
# What all commands have in common.

test_help_has_examples() {
    for command in bundle list show kernels size unbundle verify diff; do
        exits 0 kbundle $command --help
        has out "  kbundle $command "
        exits 0 kbundle --help
        has out "  $command "
    done
    same "$(kbundle --version)" "kbundle $(sed -n 's/#define KBUNDLE_VERSION "\(.*\)"/\1/p' "$ROOT/include/kbundle.h")"
}

test_usage_errors() {
    exits 2 kbundle
    refuses "the commands are bundle, link, list" lsit
    refuses "unknown option '--digest'" list --digest x
    refuses "missing operands" list
    refuses "too many operands" diff a b c
    refuses "--target needs a value" list x --target
    refuses "--json takes no value" list x --json=1
    refuses "--jobs takes a number" list x -j0
    refuses "the formats are unknown, spirv" list x --format elf
    refuses "needs -o OUT" bundle "$SAMPLES/saxpy.spv"
    refuses "--emit takes kb (.kb)" bundle "$SAMPLES/saxpy.spv" -o x.bin
    refuses "no images" bundle -o x.kb
    refuses "--anchor does not go with --emit kb" bundle "$SAMPLES/saxpy.spv" -o x.kb --anchor a
    refuses "--compress takes a number from 1 to 22" bundle "$SAMPLES/saxpy.spv" -o x.kb --compress=23
    refuses "absent: cannot open: No such file" list absent
}

test_no_device_code_differs_from_unreadable() {
    echo 'int x;' | cc -xc -c - -o host.o
    head -c -1 host.o >cut.o
    for command in list show kernels size; do
        exits 1 kbundle $command host.o
        has err "host.o: no device code"
        refuses "cut.o: offset" $command cut.o
    done
    echo text >notes
    refuses "neither a container nor device code" list notes
    refuses "is a device" list /dev/zero
}

test_pipes_and_response_files() {
    cp "$SAMPLES/saxpy.spv" 'with space.spv'
    printf '\xef\xbb\xbf"with space.spv" \r\n@inner\r\n' >outer
    printf -- "--compile-options '-a -b'  -o\tfile.kb" >inner
    kbundle bundle @outer
    kbundle bundle - --emit kb --compile-options='-a -b' -o - < <(cat "$SAMPLES/saxpy.spv") | cat >piped.kb
    cmp file.kb piped.kb
    kbundle unbundle - --stdout < <(cat piped.kb) | cmp - "$SAMPLES/saxpy.spv"
    echo @self >self
    refuses "nested more than 16 deep" list @self
    echo '"open' >quote
    refuses "quote is not closed" list @quote
}

test_input_text_stays_text() {
    local name=$'a\e[31m\n"\\\xff.kb'
    kbundle bundle "$SAMPLES/saxpy.spv" --compile-options=$'\e]0;x\a\xc2\x9b\xff' -o "$name"
    exits 0 kbundle show "$name"
    has out '\x1b]0;x\x07\xc2\x9b\xff'
    exits 0 kbundle show "$name" --json
    iconv -f UTF-8 -t UTF-16 out >/dev/null
    same "$(jq -c '.images[0].compile_options | explode' out)" "[27,93,48,59,120,7,155,65533]"
    refuses 'a\x1b[31m\x0a' list "$name.absent"
}

test_full_standard_output_is_an_error() {
    exits 2 bash -c 'kbundle list - >/dev/full' <"$SAMPLES/saxpy.spv"
    has err "No space left"
}

test_limits_are_named_and_can_be_raised() {
    kbundle bundle --spec "$SAMPLES/saxpy.json" --compress -o four.kb
    refuses "limit of 3 (max-images)" list four.kb --max-images 3
    finds 1 limit four.kb --max-images 3
    exits 0 kbundle list four.kb --max-images 4
    refuses "limit of 2048 (max-decoded-size)" list four.kb --max-decoded-size 2K
    refuses "limit of 10 (max-text-size)" bundle --spec "$SAMPLES/saxpy.json" -o x.kb --max-text-size 10
    cp four.kb 0.a
    for level in $(seq 16); do ar qcS "$level.a" $((level - 1)).a; done
    exits 0 kbundle list 15.a
    refuses "limit of 16 (max-depth)" list 16.a
    exits 0 kbundle list 16.a --max-depth 17
}

test_directories() {
    mkdir -p tree/b tree/empty
    cp "$SAMPLES/saxpy.spv" tree/b/kernel
    cp "$FIXTURES/hip15.o" tree/z.o
    ln -s z.o tree/a-link
    ln tree/b/kernel tree/c-hard
    ln -s nowhere tree/dangling.kb
    ln -s .. tree/b/loop
    mkfifo tree/pipe
    echo 'GROUP ( libc.so.6 )' >tree/libc.so
    echo 'int x;' | cc -xc -c - -o tree/host.o
    same "$(query '[.images[].file]' list tree)" '["tree/b/kernel","tree/z.o","tree/z.o"]'
    finds 0 "" tree
    exits 1 kbundle list tree/empty
    finds 1 no-device-code tree/empty
    exits 1 kbundle list tree --target sm_90
    has err "the targets are"

    echo rubbish >tree/broken.spv
    exits 2 kbundle list tree
    has err "tree/broken.spv: damaged"
    has out tree/z.o
    finds 1 structure tree
}

test_long_lists_are_summarized() {
    for bundle in $(seq 60); do
        echo "--image '$SAMPLES/saxpy.spv' --bundle $bundle --image '$SAMPLES/gfx90a.hsaco' --bundle $bundle"
    done >images
    kbundle bundle @images -o many.kb
    exits 0 kbundle list many.kb
    same "$(wc -l <out)" 4
    has out "120 images in 60 bundles"
    same "$(kbundle list many.kb --all | wc -l)" 122
}
