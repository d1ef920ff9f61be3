# shellcheck shell=bash
# Writing NVIDIA's fatbins. The fixtures are from fatbinary.

cubins=("$FIXTURES"/sm_{80,90a}.cubin)

# Prints the flags of the first entry.
flags_of() {
    od -An -tx8 -j 56 -N 8 "$1" | sed 's/^ 0*//'
}

test_payloads_become_what_fatbinary_writes() {
    kbundle unbundle "$FIXTURES/plain.fatbin" -o parts >/dev/null
    exits 0 kbundle bundle --spec parts/bundle.json -o spec.fatbin
    is_empty err
    cmp spec.fatbin "$FIXTURES/plain.fatbin"

    kbundle prune "$FIXTURES/lz4.fatbin" --decompress -o expected.fatbin >/dev/null
    kbundle bundle "${cubins[@]}" parts/*.ptx -o x.fatbin
    cmp x.fatbin expected.fatbin
    finds 0 "" x.fatbin --require sm_80,sm_90,sm_120
}

test_compression_is_that_of_prune() {
    kbundle prune "$FIXTURES/plain.fatbin" --compress=19 -o expected.fatbin >/dev/null
    kbundle link "$FIXTURES/plain.fatbin" --compress=19 -o x.fatbin
    cmp x.fatbin expected.fatbin
    same "$(query '[.images[].compression] | unique' list x.fatbin)" '["zstd"]'
    kbundle link x.fatbin -o again.fatbin
    cmp again.fatbin "$FIXTURES/plain.fatbin"
}

test_more_entries_than_are_made_at_once() {
    jq -n --arg file "$FIXTURES/reduce.ptx" \
        '{images: [range(2100) | {$file, compile_options: "-D\(.)"}]}' >many.json
    exits 0 kbundle bundle --spec many.json --force -o plain.fatbin
    same "$(grep -c 'the driver loads only one' err)" 2099
    same "$(query '[.images[].compile_options] == [range(2100) | "-D\(.)"]' show plain.fatbin)" true
    exits 0 kbundle link plain.fatbin --compress=1 -o small.fatbin
    same "$(query '[.images[].compression] | unique' list small.fatbin)" '["zstd"]'
    kbundle link small.fatbin -o again.fatbin
    cmp again.fatbin plain.fatbin
}

test_flags_follow_code_and_host() {
    while read -r flags script options; do
        sed "$script" "$FIXTURES/reduce.ptx" >k.ptx
        # shellcheck disable=SC2086 # a list of options
        kbundle bundle k.ptx $options -o x.fatbin
        same "$(flags_of x.fatbin)" "$flags"
    done <<'TABLE'
11 s/sm_75/sm_80/
13 s/sm_75/sm_75,debug/
10 s/address_size.64/address_size\t32/
100011 s/sm_75/sm_90a/
200011 s/sm_75/sm_100f/
200011 s/sm_75/sm_100/ --target sm_100f
41 s/sm_75/sm_80/ --host x86_64-pc-windows-msvc
TABLE
}

test_ptx_keeps_its_options() {
    exits 0 kbundle bundle "$FIXTURES/reduce.ptx" --compile-options=--compile-only -o x.fatbin
    is_empty err
    same "$(query '.images[] | [.id, .compile_options]' show x.fatbin)" '["compute_75","--compile-only"]'
    kbundle unbundle x.fatbin --stdout | cmp - "$FIXTURES/reduce.ptx"
    exits 0 kbundle bundle "${cubins[0]}" --compile-options=-O3 --link-options=-x \
        --properties "$FIXTURES/sources/wrapped.prop" -o x.fatbin
    has err "no place for them: link options"
    has err "no place for them: options of a cubin"
    has err "no place for them: properties"
}

test_link_keeps_what_is_not_known_of_an_entry() {
    cp "$FIXTURES/zstd.fatbin" odd.fatbin
    poke odd.fatbin 16 '\x08'     # the first entry becomes code for link-time optimization,
    poke odd.fatbin 64 '\x55\x66' # which has a key
    kbundle link odd.fatbin --index 0 -o opaque.fatbin
    cmp <(tail -c +17 opaque.fatbin) <(head -c "$(size_of opaque.fatbin)" odd.fatbin | tail -c +17)
    kbundle link opaque.fatbin -o x.kb
    refuses "a fatbin holds cubins and PTX" link x.kb -o x.fatbin

    cp "$FIXTURES/plain.fatbin" odd.fatbin
    poke odd.fatbin 60 '\x80'
    kbundle link odd.fatbin --index 0 -o first.fatbin
    kbundle link odd.fatbin --index 1,2 --compress -o rest.fatbin
    kbundle link first.fatbin rest.fatbin -o joined.fatbin
    cmp joined.fatbin odd.fatbin
}

test_an_embedded_fatbin_is_in_its_section() {
    kbundle bundle "${cubins[@]}" --emit cuda-fatbin --embed code -o code.o
    same "$(query '[.images[].location] | unique' list code.o)" '[".nv_fatbin"]'
    echo 'int main(void) { return 0; }' | cc -xc - -xnone code.o -o app
    holds app "${cubins[@]}"
    finds 0 "" code.o app
}

test_what_a_fatbin_cannot_hold() {
    refuses "this is spirv for spir64" bundle "$SAMPLES/saxpy.spv" -o x.fatbin
    refuses "this is bitcode for" bundle "$FIXTURES/nvptx.bc" --force -o x.fatbin
    refuses "labelled sm_90, but" bundle "${cubins[0]}" --target sm_90 -o x.fatbin
    refuses "2 bundles" bundle "${cubins[0]}" --image "${cubins[1]}" --bundle 1 -o x.fatbin
    sed s/reduce/other/ "$FIXTURES/reduce.ptx" >other.ptx
    refuses "is for compute_75 too" bundle "$FIXTURES/reduce.ptx" other.ptx -o x.fatbin
    exits 0 kbundle bundle "$FIXTURES/reduce.ptx" other.ptx --force -o twice.fatbin
    exits 0 kbundle link twice.fatbin -o again.fatbin
    cmp again.fatbin twice.fatbin
    [ ! -e x.fatbin ]
}
