# shellcheck shell=bash
# Clang offload bundles, and HIP's host files.

gfx90a=hipv4-amdgcn-amd-amdhsa--gfx90a
gfx1100=hipv4-amdgcn-amd-amdhsa--gfx1100

# A bundle without alignment, from pairs of an ID and a file.
handmade() {
    local output=$1 table='' data='' i=0
    for ((i = 2; i < $#; i += 2)); do
        table+=".quad data$i - start, end$i - data$i, 2f - 1f; 1: .ascii \"${*:i:1}\"; 2:"$'\n'
        data+="data$i: .incbin \"${*:i+1:1}\"; end$i:"$'\n'
    done
    assemble "$output" <<<"start: .ascii \"__CLANG_OFFLOAD_BUNDLE__\"; .quad $(($# / 2)); $table $data"
}

compress() { # output, version, zlib or zstd, bundle
    local word=.long total='.long end - start'
    [ "$2" != 1 ] || total=
    [ "$2" != 3 ] || { word=.quad total='.quad end - start'; }
    "$PROGRAMS/encode" "$3" "$4" >stream
    assemble "$1" <<ASM
start: .ascii "CCOB"; .short $2, $([ "$3" = zstd ] && echo 1 || echo 0); $total; $word $(size_of "$4")
.byte $(md5sum "$4" | cut -c 1-16 | sed 's/../0x&,/g; s/,$//'); .incbin "stream"; end:
ASM
}

# An object whose .hip_fatbin holds the files back to back.
in_section() {
    { echo '.section .hip_fatbin, "a"'; printf '.incbin "%s"; .fill 3\n' "${@:2}"; } | as -o "$1"
}

test_what_compilers_write() {
    for name in hip15.o hip19-compressed.o hip22-compressed.hipfb hip22-rdc.o hip22-new-driver.o hip22-embedded.bc; do
        same "$(query '[.images[] | .bundle, .kind, .triple, .target, (.kernels | length)]' show "$FIXTURES/$name")" \
            '[0,"hip","amdgcn-amd-amdhsa","gfx1030",1,0,"hip","amdgcn-amd-amdhsa","gfx906",1]'
        finds 0 "" "$FIXTURES/$name"
    done
}

test_text_bundles() {
    same "$(query '[.images[] | .target, .format]' list "$FIXTURES/hip22-text.i")" '["gfx1030","unknown","gfx906","unknown"]'
    finds 0 "" "$FIXTURES/hip22-text.i"
    printf 'two\nlines\n' >payload
    printf '\n; __CLANG_OFFLOAD_BUNDLE____START__ %s\n%s\n\n; __CLANG_OFFLOAD_BUNDLE____END__ %s\n' \
        $gfx90a "$(cat payload)" $gfx90a >text
    compress packed 2 zstd text
    holds text payload
    holds packed payload
    head -c -60 text >short
    refuses "has no end mark" list short
}

test_entry_ids_of_every_generation() {
    while read -r id expected; do
        : >empty
        handmade x host-x86_64-unknown-linux empty "$id" "$SAMPLES/saxpy.manifest"
        same "$(query '.images[] | "\(.kind) \(.triple) \(.target)"' list x)" "\"$expected\""
    done <<'IDS'
hipv4-amdgcn-amd-amdhsa--gfx906:xnack- hip amdgcn-amd-amdhsa gfx906:xnack-
hip-amdgcn-amd-amdhsa-gfx906 hip amdgcn-amd-amdhsa gfx906
hip-amdgcn-amd-amdhsa-unknown-gfx11-generic hip amdgcn-amd-amdhsa gfx11-generic
hip-amdgcn-amd-amdhsa--gfx9999- hip amdgcn-amd-amdhsa gfx9999
hip-spirv64-amd-amdhsa--amdgcnspirv hip spirv64-amd-amdhsa amdgcnspirv
hip-spirv64----generic hip spirv64 spirv64
openmp-x86_64-pc-linux-gnu- openmp x86_64-pc-linux-gnu x86_64
openmp-nvptx64-nvidia-cuda-sm_70- openmp nvptx64-nvidia-cuda sm_70
openmp-nvptx64-nvidia-cuda-unknown-sm_70 openmp nvptx64-nvidia-cuda sm_70
sycl-spir64-unknown-unknown sycl spir64-unknown-unknown spir64
sycl-spir64_gen-unknown-unknown-pvc sycl spir64_gen-unknown-unknown pvc
IDS
}

test_every_compressed_form_and_any_mix() {
    handmade plain $gfx90a "$SAMPLES/gfx90a.hsaco"
    local files=(plain) expected=("$SAMPLES/gfx90a.hsaco")
    for version in 1 2 3; do
        for method in zlib zstd; do
            compress $version$method $version $method plain
            holds $version$method "$SAMPLES/gfx90a.hsaco"
            "$PROGRAMS/sweep" every-cut $version$method
            files+=("$version$method" plain)
            expected+=("$SAMPLES"/{gfx90a,gfx90a}.hsaco)
        done
    done
    in_section mixed.o "${files[@]}"
    holds mixed.o "${expected[@]}"
    same "$(query '[.images[].bundle] | unique | length' list mixed.o)" 13
}

test_a_magic_inside_a_stream_is_not_a_bundle() {
    handmade inner $gfx90a "$SAMPLES/gfx90a.hsaco"
    compress decoy 2 zstd inner
    handmade outer $gfx1100 decoy
    compress packed 1 zstd outer
    same "$(grep -ao CCOB packed | wc -l)" 2
    in_section x.o packed inner
    same "$(query '[.images[].target]' list x.o)" '["gfx1100","gfx90a"]'
}

test_a_flipped_bit_in_a_compressed_bundle() {
    kbundle bundle "$SAMPLES"/*.hsaco --compress -o good.hipfb
    for offset in $(seq 16 37 "$(($(size_of good.hipfb) - 1))"); do
        cp good.hipfb x.hipfb
        flip x.hipfb "$offset"
        # Some bits of a zstd frame do not reach its output.
        if kbundle unbundle x.hipfb --target gfx90a --stdout >out 2>err; then
            cmp out "$SAMPLES/gfx90a.hsaco"
        fi
    done
    flip good.hipfb 16
    finds 1 digest good.hipfb
    refuses "hash differs" unbundle good.hipfb --index 0 --stdout
    exits 0 kbundle list good.hipfb
}

test_entries_that_do_not_fit() {
    handmade good $gfx90a "$SAMPLES/gfx90a.hsaco" $gfx1100 "$SAMPLES/gfx1100.hsaco"
    "$PROGRAMS/sweep" every-cut good
    head -c -1 good >short
    refuses "short: offset 0x57: truncated or damaged: the bundle entry '$gfx1100'" list short
    has out gfx90a
    cp good x && poke x 32 '\xff\xff\xff\xff\xff\xff\xff\xff'
    refuses "the bundle entry '$gfx90a'" list x
    cp good x && poke x 24 '\xff\xff\xff\xff'
    refuses "no room for 4294967295" list x
    cp good x && poke x 87 '\0\2'
    refuses "overlap" list x
}

test_one_damaged_bundle_does_not_hide_the_others() {
    handmade good $gfx90a "$SAMPLES/gfx90a.hsaco"
    compress packed 2 zstd good
    cp good bad && poke bad 3 x
    cp packed forged && flip forged 16
    in_section x.o good bad forged packed
    exits 2 kbundle unbundle x.o -o parts
    has err "x.o: .hip_fatbin: offset"
    has err "image 1 (gfx90a)"
    same "$(jq -c '[.images[].file]' parts/bundle.json)" '["0-bundle0-gfx90a.hsaco","2-bundle2-gfx90a.hsaco"]'
    cmp parts/2-* "$SAMPLES/gfx90a.hsaco"
}

test_every_damaged_bundle_is_reported() {
    handmade good $gfx90a "$SAMPLES/gfx90a.hsaco" $gfx1100 "$SAMPLES/gfx1100.hsaco"
    cp good bad && flip bad 47
    in_section x.o bad bad good
    finds 1 structure x.o
    same "$(jq -c '[.images, (.findings | length)]' out)" '[4,2]'
    cp good short && poke short 24 '\1'
    compress packed 2 zstd short
    finds 1 structure packed
}

test_labels_and_duplicates() {
    handmade typo hipw4-amdgcn-amd-amdhsa--gfx90a "$SAMPLES/gfx90a.hsaco"
    finds 0 unknown-kind typo
    handmade wrong $gfx90a "$FIXTURES/v3.hsaco"
    finds 1 target-mismatch wrong
    handmade rubbish $gfx90a "$SAMPLES/saxpy.manifest"
    finds 1 payload rubbish
    handmade twice $gfx90a "$SAMPLES/gfx90a.hsaco" "hip${gfx90a#hipv4}" "$SAMPLES/gfx90a.hsaco"
    finds 1 duplicate-target twice
    refuses "in the bundle twice" bundle "$SAMPLES"/{gfx90a,gfx90a}.hsaco -o x.hipfb
    refuses "conflicts with gfx90a" bundle "$SAMPLES/gfx90a.hsaco" "$FIXTURES/v4.hsaco" -o x.hipfb
    kbundle bundle "$FIXTURES"/v{3,4,5}.hsaco --host x86_64-unknown-linux-gnu -o x.hipfb
    finds 0 "" x.hipfb
    same "$(grep -aoE '(host|hip)[a-z0-9_:+-]*-(gnu-|gfx90.(:xnack.)?)' x.hipfb)" \
        "host-x86_64-unknown-linux-gnu-"$'\n'"hip-amdgcn-amd-amdhsa--gfx906"$'\n'"$gfx90a:xnack+"$'\n'"$gfx90a:xnack-"
    handmade slash hip-a-b-c--../../x "$SAMPLES/saxpy.spv"
    kbundle unbundle slash -o parts >out
    same "$(ls parts)" $'0-______x.spv\nbundle.json'
}

hip_library() {
    need_x86_64
    cc -shared "$FIXTURES"/{hip15.o,hip19-compressed.o} -o lib.so
}

test_a_section_rewritten_by_objcopy() {
    hip_library
    finds 0 "" lib.so
    kbundle bundle "$SAMPLES/gfx90a.hsaco" -o new.hipfb
    objcopy --update-section .hip_fatbin=new.hipfb lib.so
    finds 1 registration lib.so
}

test_files_that_leave_their_device_code_out() {
    hip_library
    objcopy --only-keep-debug lib.so lib.debug
    exits 1 kbundle list lib.debug
    has err "separate debug file"
    finds 1 no-device-code lib.debug
    finds 0 "" .
    exits 2 kbundle diff lib.so lib.debug
    poke lib.so "$(offset_of lib.so FPIH)" HIPK
    exits 1 kbundle list lib.so
    has err ".kpack archive"
}

test_a_bundle_that_threads_compress_together_does_not_depend_on_their_number() {
    seq 7000000 >large
    for jobs in 1 3; do
        kbundle bundle large --format unknown --target gfx90a --compress=1 -j $jobs -o $jobs.hipfb 2>err
    done
    cmp 1.hipfb 3.hipfb
    holds 1.hipfb large
}
