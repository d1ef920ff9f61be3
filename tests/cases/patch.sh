# shellcheck shell=bash
# patch, on every kind of file that needs no reference tool.

targets() {
    query '[.images[].target] | join(" ")' list "$1" | tr -d '"'
}

digests() {
    query '[.images[] | .id + " " + .sha256] | sort' list --digests "$1"
}

# Patches a file into `patched`, which must have the given targets, be sound, and be final.
patches() { # targets, file, options
    exits 0 kbundle patch "${@:2}" -o patched
    is_empty err
    same "$(targets patched)" "$1"
    finds 0 "" patched
    exits 0 kbundle patch patched "${@:3}" -o again
    has out "nothing to change"
    cmp patched again
}

only() { # target, file, output
    kbundle prune "$2" --keep "$1" --best --allow-missing -o "$3" >out
}

# Copies an ELF payload, with a bit of its first code flipped and with zeros behind it.
enlarge() { # payload, output
    cp "$1" "$2"
    flip "$2" $((16#$(readelf -SW "$1" 2>/dev/null | grep -m 1 -oP ' \.text\S* +\w+ +\w+ \K\w+')))
    truncate -s +64K "$2"
}

test_replacing_in_every_container() {
    enlarge "$SAMPLES/gfx90a.hsaco" new.hsaco
    for kind in kb hipfb offload o; do
        kbundle bundle "$SAMPLES"/gfx{90a,1100}.hsaco --compile-options=-O2 -o old.$kind 2>err
        kbundle bundle new.hsaco "$SAMPLES/gfx1100.hsaco" --compile-options=-O2 -o new.$kind 2>err
        patches "gfx90a gfx1100" old.$kind --replace 0=new.hsaco
        holds patched new.hsaco "$SAMPLES/gfx1100.hsaco"
        [ $kind = o ] || cmp patched new.$kind
        exits 0 kbundle diff patched new.$kind
    done
}

test_replacing_in_what_clang_writes_and_back() {
    for file in hip15.o hip19-compressed.o hip22-compressed.hipfb; do
        kbundle unbundle "$FIXTURES/$file" --target gfx1030 --stdout >first
        kbundle unbundle "$FIXTURES/$file" --target gfx906 --stdout >second
        enlarge first new
        patches "gfx1030 gfx906" "$FIXTURES/$file" --replace 0=new
        holds patched new second
        same "$(query '[.images[].compression]' list patched)" "$(query '[.images[].compression]' list "$FIXTURES/$file")"
        kbundle patch patched --replace 0=- --in-place <first >out
        same "$(digests patched)" "$(digests "$FIXTURES/$file")"
    done
}

test_replacing_in_a_fatbin() {
    enlarge "$FIXTURES/sm_80.cubin" new.cubin
    cat "$FIXTURES/reduce.ptx" <(echo "// tuned") >new.ptx
    for form in plain zstd lz4; do
        patches "sm_80 sm_90a sm_75" "$FIXTURES/$form.fatbin" --replace 0=new.cubin --replace 2=new.ptx
        kbundle unbundle patched --target sm_75 --stdout | cmp - new.ptx
        kbundle unbundle patched --target sm_80 --stdout | cmp -n "$(size_of new.cubin)" - new.cubin
    done
    # A driver that reads LZ4 need not read zstd.
    same "$(query '[.images[].compression]' list patched)" '["none","lz4","none"]'
}

test_adding_gives_back_what_pruning_took() {
    for kind in kb hipfb offload; do
        kbundle bundle "$SAMPLES"/gfx{90a,1100}.hsaco --compile-options=-O2 -o both.$kind 2>err
        only gfx90a both.$kind one
        only gfx1100 both.$kind other
        patches "gfx90a gfx1100" one --add other
        cmp patched both.$kind
    done
    for file in hip15.o hip19-compressed.o hip22-{compressed.hipfb,rdc.o,new-driver.o,text.i}; do
        only gfx1030 "$FIXTURES/$file" one
        only gfx906 "$FIXTURES/$file" other
        patches "gfx1030 gfx906" one --add other
        same "$(digests patched)" "$(digests "$FIXTURES/$file")"
    done
    for form in plain zstd lz4; do
        only sm_80 "$FIXTURES/$form.fatbin" one
        patches "sm_80 sm_90a sm_75" one --add "$FIXTURES/$form.fatbin"
        cmp patched "$FIXTURES/$form.fatbin"
    done
}

test_adding_from_another_kind_of_file() {
    cp "$SAMPLES/gfx1100.hsaco" other.hsaco
    for kind in kb hipfb offload o; do kbundle bundle other.hsaco -o other.$kind; done
    for kind in kb hipfb offload o; do
        kbundle bundle "$SAMPLES/gfx90a.hsaco" -o one.$kind
        for other in other.*; do
            patches "gfx90a gfx1100" one.$kind --add "$other"
            holds patched "$SAMPLES"/gfx{90a,1100}.hsaco
        done
    done
    only sm_80 "$FIXTURES/zstd.fatbin" one
    patches "sm_80 sm_90a sm_75" one --add "$FIXTURES/sm_90a.cubin" --add "$FIXTURES/reduce.ptx"
    same "$(query '[.images[].compression] | unique' list patched)" '["zstd"]'
}

test_a_syclbin_gains_a_module() {
    printf '[SYCL/kernel names]\nsaxpy=1|1\n' >module
    for gpu in gfx90a gfx1100; do
        assemble $gpu.syclbin <<ASM
.ascii "IBYS"; .long 1, 1, 0, 1, 0; .quad 2f - 1f, 4f - 3f, 0, 0
.quad 0, 2f - 1f; .long 0, 0, 1, 0
.quad 0, 0, 0, 4f - 3f
1: .incbin "module"; 2: .balign 8, 0
3: .incbin "$SAMPLES/$gpu.hsaco"; 4:
ASM
    done
    enlarge "$SAMPLES/gfx90a.hsaco" new.hsaco
    patches "gfx90a gfx1100" gfx90a.syclbin --add gfx1100.syclbin --replace 0=new.hsaco
    holds patched new.hsaco "$SAMPLES/gfx1100.hsaco"
    same "$(query '[.images[].entries[]]' show patched)" '["saxpy","saxpy"]'
    refuses "only from another SYCLBIN" patch gfx90a.syclbin --add "$SAMPLES/gfx1100.hsaco" -o x
}

test_containers_inside_containers() {
    # shellcheck source=tests/cases/other_containers.sh
    . "$ROOT/tests/cases/other_containers.sh"
    version_2 whole "2 0 $FIXTURES/plain.fatbin triple=nvptx64-nvidia-cuda"
    only sm_80 whole one
    patches "sm_80 sm_90a sm_75" one --add whole
    same "$(digests patched)" "$(digests whole)"
    enlarge "$FIXTURES/sm_90a.cubin" new.cubin
    patches "sm_80 sm_90a sm_75" whole --replace 1=new.cubin
    kbundle unbundle patched --target sm_90a --stdout | cmp - new.cubin
}

# A stub stands in for the runtime, and prints what it is handed.
test_a_linked_sycl_file_gains_records() {
    need_x86_64
    enlarge "$SAMPLES/gfx90a.hsaco" new.hsaco
    for form in "" --compress --sycl-record=3; do
        cc -fPIC -DLAYOUT="$([[ $form = *=3 ]] && echo 3 || echo 2)" -c "$ROOT/tests/support/sycl_stub.c" -o stub.o
        kbundle bundle "$SAMPLES/gfx90a.hsaco" --compile-options=-O2 $form -o one.o
        kbundle bundle "$SAMPLES/saxpy.spv" --link-options=-lm -o other.kb
        kbundle bundle --image new.hsaco --compile-options=-O2 --image "$SAMPLES/saxpy.spv" --link-options=-lm $form -o both.o
        cc stub.o both.o -o wanted
        for flags in -pie -no-pie "-pie -Wl,-z,pack-relative-relocs"; do
            echo "$form $flags"
            # shellcheck disable=SC2086 # a list of flags
            cc $flags stub.o one.o -o linked
            patches "gfx90a spir64" linked --replace 0=new.hsaco --add other.kb
            same "$(./patched)" "$(./wanted)"
            strip patched
            same "$(./patched)" "$(./wanted)"
            kbundle patch patched --add "$SAMPLES/gfx1100.hsaco" -o three >out 2>err
            has err "image 0, for gfx90a, has no compile_target"
            holds three new.hsaco "$SAMPLES"/{saxpy.spv,gfx1100.hsaco}
            kbundle prune three --drop gfx1100 -o two >out 2>err
            same "$(./two)" "$(./wanted)"
        done
    done
}

test_bundles_are_paired_by_their_kernels_and_not_their_order() {
    need_x86_64
    for file in hip15.o hip19-compressed.o; do
        only gfx1030 "$FIXTURES/$file" "one-$file"
        only gfx906 "$FIXTURES/$file" "other-$file"
    done
    ar qcs one.a one-hip{15,19-compressed}.o
    ld -r one-hip{15,19-compressed}.o -o one.o
    ld -r other-hip{19-compressed,15}.o -o other.o
    for file in one.a one.o; do
        patches "gfx1030 gfx906 gfx1030 gfx906" $file --add other.o
        finds 0 "" patched --same-kernels
        exits 0 kbundle patch $file --add other-hip15.o -o patched
        has err "1 of its 2 bundles got nothing for gfx906; the first is bundle 1"
    done
    refuses "has no partner in one-hip15.o" patch one-hip15.o --add other.o -o x
}

test_bundles_that_cannot_be_told_apart_are_refused() {
    enlarge "$SAMPLES/gfx90a.hsaco" twin.hsaco
    kbundle bundle "$SAMPLES/gfx90a.hsaco" -o a.hipfb
    kbundle bundle twin.hsaco -o b.hipfb
    kbundle bundle "$SAMPLES/gfx1100.hsaco" -o other.hipfb
    ar qc different.a a.hipfb b.hipfb
    refuses "it is ambiguous" patch different.a --add other.hipfb -o x
    # Where the code is the same, so is the right partner.
    cp a.hipfb b.hipfb
    ar qc alike.a a.hipfb b.hipfb
    patches "gfx90a gfx1100 gfx90a gfx1100" alike.a --add other.hipfb
}

test_code_that_does_not_fit_is_refused() {
    kbundle bundle "$FIXTURES/v4.hsaco" -o x.hipfb
    kbundle unbundle "$FIXTURES/hip15.o" --target gfx906 --stdout >fill.hsaco
    head -c 1000 "$FIXTURES/v4.hsaco" >cut.hsaco
    : >empty
    echo text >text
    echo precious >old
    refuses "cannot replace image 0 of x.hipfb" patch x.hipfb --replace 0="$FIXTURES/v6.hsaco" -o old
    refuses "cannot replace image 0 of x.hipfb" patch x.hipfb --replace 0="$FIXTURES/v5.hsaco" -o old
    refuses "cannot replace image 0 of x.hipfb" patch x.hipfb --replace 0="$FIXTURES/sm_80.cubin" -o old
    refuses "cannot replace image 0 of x.hipfb" patch x.hipfb --replace 0=text -o old
    refuses "cut.hsaco" patch x.hipfb --replace 0=cut.hsaco -o old
    refuses "the payload is empty" patch x.hipfb --replace 0=empty -o old
    refuses "'kbundle unbundle' takes the code out" patch x.hipfb --replace 0=x.hipfb -o old
    refuses "lacks the kernel" patch x.hipfb --add fill.hsaco -o old
    refuses "lacks the kernel 'second(int*, int)'" patch "$FIXTURES/hip19-compressed.o" --replace 1=fill.hsaco -o old
    refuses "the payload is amdgpu" patch "$FIXTURES/hip22-rdc.o" --replace 1=fill.hsaco -o old
    only gfx1030 "$FIXTURES/hip22-rdc.o" unlinked.o
    only gfx1030 "$FIXTURES/hip15.o" linked.o
    refuses "awaits a device link" patch linked.o --add "$FIXTURES/hip22-rdc.o" -o old
    refuses "awaits a device link" patch unlinked.o --add fill.hsaco -o old
    enlarge "$FIXTURES/v4.hsaco" new.hsaco
    refuses "--replace changes the code of a target" patch x.hipfb --add new.hsaco -o old
    refuses "it is in no container" patch "$SAMPLES/gfx90a.hsaco" --add "$SAMPLES/gfx1100.hsaco" -o old
    same "$(cat old)" precious
}

test_intels_code_must_be_for_the_same_gpus() {
    kbundle bundle "$FIXTURES/several.intel" -o two.kb
    kbundle bundle "$FIXTURES/zebin.intel" -o one.kb
    echo text >text
    refuses "that has code for dg1, and the payload has none" patch two.kb --replace 0="$FIXTURES/zebin.intel" -o x
    refuses "of no known format" patch one.kb --replace 0=text -o x
    patches spir64_gen one.kb --replace 0="$FIXTURES/several.intel"
}

test_shaders_of_another_version_are_another_target() {
    # shellcheck source=tests/cases/coverage.sh
    . "$ROOT/tests/cases/coverage.sh"
    shader 0.spv 0
    shader 6.spv 6
    kbundle bundle 0.spv -o x.kb
    patches "spirv spirv" x.kb --add 6.spv
    holds patched 0.spv 6.spv
    exits 0 kbundle patch x.kb --replace 0=6.spv -o patched
    has err "may need a later driver"
}

test_hips_runtime_takes_no_other_vendors_code() {
    kbundle bundle "$SAMPLES/gfx90a.hsaco" -o x.hipfb
    refuses "would never load the spirv for spir64" patch x.hipfb --add "$SAMPLES/saxpy.spv" -o x
    kbundle link x.hipfb -o x.kb
    patches "gfx90a spir64" x.kb --add "$SAMPLES/saxpy.spv"
}

test_a_damaged_payload_can_be_mended() {
    kbundle bundle "$SAMPLES"/gfx{90a,1100}.hsaco -o sound.hipfb
    cp sound.hipfb x.hipfb
    poke x.hipfb $(($(offset_of x.hipfb ELF) + 39)) '\xff\xff\xff\xff'
    exits 1 kbundle verify x.hipfb
    patches "gfx90a gfx1100" x.hipfb --replace 0="$SAMPLES/gfx90a.hsaco"
    cmp patched sound.hipfb
}

test_the_report() {
    enlarge "$SAMPLES/gfx90a.hsaco" new.hsaco
    kbundle bundle "$SAMPLES/gfx90a.hsaco" -o x.hipfb
    kbundle bundle "$SAMPLES"/gfx{90a,1100}.hsaco -o other.hipfb
    local options=(x.hipfb --replace "0=new.hsaco" --add other.hipfb)
    exits 0 kbundle patch "${options[@]}" -o patched
    has out "replaced image 0 (gfx90a)"
    has out "added 1 image: gfx1100"
    has out "passed over 1 image"
    same "$(query . patch "${options[@]}" -n)" "$(jq -c . <<JSON
{"schema": 1, "file": "x.hipfb", "changed": true, "old_size": $(size_of x.hipfb), "new_size": $(size_of patched),
 "replaced": [{"index": 0, "bundle": 0, "target": "gfx90a",
               "old_size": $(size_of "$SAMPLES/gfx90a.hsaco"), "new_size": $(size_of new.hsaco)}],
 "added": [{"index": 1, "bundle": 0, "target": "gfx1100", "file": "other.hipfb"}], "present": 1}
JSON
    )"
    kbundle patch "${options[@]}" -o - 2>err | cmp - patched
    has err "added 1 image"
}

test_the_library() {
    enlarge "$SAMPLES/gfx90a.hsaco" new.hsaco
    kbundle bundle "$SAMPLES/gfx90a.hsaco" -o x.hipfb
    "$PROGRAMS/patch" x.hipfb new.hsaco "$SAMPLES/gfx1100.hsaco" >patched
    holds patched new.hsaco "$SAMPLES/gfx1100.hsaco"
}

test_usage() {
    local file=$FIXTURES/hip15.o code=$SAMPLES/gfx90a.hsaco
    refuses "needs -o OUT, --in-place or --dry-run" patch "$file" --add "$file"
    refuses "nothing to do" patch "$file" -o x
    for value in "$code" 1 1= =x -1=x 1x=y; do
        refuses "as in 3=new.co" patch "$file" --replace="$value" -o x
    done
    refuses "there is no image 2; the last is 1" patch "$file" --replace 2="$code" -o x
    refuses "replaced twice" patch "$code" --replace 0="$code" --replace 0="$code" -o x
    refuses "absent" patch "$file" --replace 0=absent -o x
    refuses "read only once" patch - --add - -o x <"$file"
    refuses "this is a directory" patch . --add "$file" -o x
    tar cf x.tar -C "$FIXTURES" hip15.o
    refuses "this is a package" patch x.tar --add "$file" -o x
    ar qcT thin.a "$file"
    refuses "patch its members" patch thin.a --add "$file" -o x
    exits 1 kbundle patch "$file" --add "$BUILD/kbundle" -o x
    has err "no device code"
    [ ! -e x ]
}
