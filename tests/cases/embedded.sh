# shellcheck shell=bash
# Device code that a host file keeps as ordinary data, and that only a search finds.

spirv=$SAMPLES/saxpy.spv
hsaco=$SAMPLES/gfx90a.hsaco
cubin=$FIXTURES/sm_80.cubin
ptx=$FIXTURES/reduce.ptx

# Makes an object whose .rodata has the files, each followed by the directives in $GAP.
keep() { # object, files
    for file in "${@:2}"; do
        printf '.section .rodata\n.incbin "%s"\n%s\n' "$file" "${GAP:-}"
    done | as -o "$1"
}

# Prints the directives for an array that has a symbol.
array() { # symbol, file
    printf '.section .rodata\n.type "%s", %%object\n"%s": .incbin "%s"\n.size "%s", . - "%s"\n' "$1" "$1" "$2" "$1" "$1"
}

# Makes an object with HIP's own section, and the files as data.
keep_beside_hip() { # object, files
    keep data.o "${@:2}"
    ld -r data.o "$FIXTURES/hip15.o" -o "$1"
}

has_none() { # file
    keep none.o "$1"
    exits 1 kbundle list none.o
    has err "no device code"
}

test_each_payload_is_found_with_its_exact_length() {
    local files=("$SAMPLES"/*.{spv,bc} "$FIXTURES"/*.{spv,hsaco,amdgpu,cubin,intel,ptx}
        "$FIXTURES"/{amdgcn,nvptx,kernels}.bc "$ptx" "$spirv")
    for GAP in '' '.byte 0' '.balign 64' '.fill 7, 1, 0xff' '.ascii "words {and} more;"'; do
        keep x.o "${files[@]}"
        holds x.o "${files[@]}"
    done
    same "$(query '[.images[] | [.embedded, .container, .location, .index == .bundle]] | unique' list x.o)" \
        '[[true,"bare",".rodata",true]]'
}

test_spirv_in_either_byte_order_and_without_functions() {
    objcopy -I binary -O binary --reverse-bytes=4 "$spirv" swapped.spv
    # It exports one variable, "v".
    assemble variable.spv <<'ASM'
.long 0x07230203, 0x10000, 0, 4, 0, 0x20011, 4, 0x20011, 5, 0x20011, 6, 0x3000e, 2, 2
.long 0x50047, 3, 41, 0x76, 0, 0x40015, 1, 32, 0, 0x40020, 2, 5, 1, 0x4003b, 2, 3, 5
ASM
    for GAP in '' '.long 0' '.long 0x200f8, 1'; do
        keep x.o swapped.spv variable.spv variable.spv swapped.spv
        holds x.o swapped.spv variable.spv variable.spv swapped.spv
    done
}

test_ptx_keeps_its_opening_comments() {
    printf '/* A banner\n   of two lines. */\n\n// More.\n' | cat - "$ptx" >block.ptx
    sed 's/$/\r/' "$ptx" >crlf.ptx
    sed -n '/^\.version/,$p' "$ptx" >plain.ptx
    printf '.version 3.2.target sm_35.address_size 64 .entry k{exit;}' >tight.ptx
    echo '.file 1 "a//b.cu"' | cat "$ptx" - >path.ptx
    local files=(block.ptx block.ptx crlf.ptx plain.ptx path.ptx "$ptx" tight.ptx)
    keep x.o "${files[@]}"
    holds x.o "${files[@]}"
}

test_ptx_may_be_followed_by_words_that_start_like_directives() {
    GAP='.ascii "calling self.function at header.entry_point"' keep x.o "$ptx" "$ptx"
    holds x.o "$ptx" "$ptx"
}

test_each_container_is_found_once() {
    kbundle bundle "$hsaco" "$spirv" -o x.kb
    kbundle bundle "$hsaco" -o x.hipfb
    local files=(x.kb x.hipfb "$FIXTURES"/{plain.fatbin,lz4.fatbin,hip22-compressed.hipfb,llvm22.offload,llvm22.offload})
    GAP='.byte 1' keep x.o "${files[@]}"
    local rows='[.images[] | [.container, .target, .sha256]]'
    same "$(query "$rows" list --digests x.o)" "$(query "$rows" list --digests "${files[@]}")"
    finds 0 "" x.o
}

test_what_only_looks_like_code_is_none() {
    local header=$'.version 8.0\n.target sm_80\n.address_size 64\n' kernel=$'.entry k() { ret; }\n'
    for text in $'.version %d.%d\n.target sm_80\n'"$kernel" $'.version 8.0\n.target sm_%d\n'"$kernel" "$header" \
        "$header.entry %s() { ret; }" "$header.entry k() { ret;" "$header$kernel%s"$'\n'"$kernel" \
        'CCOB, __CLANG_OFFLOAD_BUNDLE__, !<arch> and IBYS are just words' $'!<arch>\n'; do
        printf '%s\0' "$text" >text
        has_none text
    done
    assemble magics <<'ASM'
.long 0x07230203, 0x03022307, 0xba55ed50, 0xdec04342, 0x464c457f, 0xad10ff10
.long 0x07230203, 0x10000, 0, 9, 0, 0x20011, 5, 0x3000e, 2, 2, 0
.long 0xba55ed50, 0x100001, 0, 0
.ascii "__CLANG_OFFLOAD_BUNDLE__"; .quad 0
ASM
    has_none magics
    for file in "$spirv" "$hsaco" "$cubin" "$SAMPLES/saxpy.bc" "$FIXTURES/zstd.fatbin"; do
        head -c $(($(size_of "$file") - 100)) "$file" >part
        head -c 64 "$file" >header
        has_none part
        has_none header
    done
}

test_host_code_kept_as_data_is_no_image() {
    echo 'int f(void) { return 1; }' | cc -c -xc - -o host.o
    ar rc host.a host.o
    has_none host.o
    has_none host.a
    keep x.o "$FIXTURES/hip22-embedded.bc"
    exits 1 kbundle list x.o --format bitcode
}

test_damaged_code_does_not_hide_its_neighbour() {
    for size in 20 400 $(($(size_of "$spirv") - 4)); do
        head -c "$size" "$spirv" >part
        keep x.o part "$FIXTURES/kernels.spv"
        holds x.o "$FIXTURES/kernels.spv"
    done
}

test_what_tables_lead_to_is_not_found_again() {
    for file in "$FIXTURES"/*.o "$ROOT"/tests/golden/*.o; do
        same "$(query . list "$file")" "$(query . list "$file" --no-scan)"
    done
    # A linker script may put the payloads of a SYCL object among other data.
    kbundle bundle "$spirv" "$FIXTURES/zebin.intel" -o sycl.o
    keep data.o "$cubin"
    echo 'SECTIONS { .rodata : { *(.rodata*) *(__CLANG_OFFLOAD_BUNDLE__*) } }' >script
    ld -r -T script sycl.o data.o -o x.o
    for option in --json --scan; do
        same "$(query '[.images[] | [.target, .embedded]]' list x.o $option)" \
            '[["spir64",false],["spir64_gen",false],["sm_80",true]]'
    done
}

test_names_come_from_symbols() {
    { array first "$spirv" && array fatbin "$FIXTURES/zstd.fatbin" && echo '.globl fatbin' &&
        printf '.incbin "%s"\n' "$hsaco" && array 'a/../b c' "$ptx"; } | as -o x.o
    local names='["first","fatbin","fatbin","fatbin",null,"a/../b c"]'
    same "$(query '[.images[].name]' list x.o)" "$names"
    cc -shared -Wl,-z,noexecstack x.o -o x.so
    same "$(query '[.images[].name]' show x.so)" "$names"
    exits 0 kbundle list x.so
    has out "6 images (6 embedded) in 4 bundles"
    has out ".rodata   first"
    exits 0 kbundle show x.so --index 0
    has out "name: first"
    has out "embedded: yes"
    kbundle unbundle x.so -o parts >out
    same "$(echo parts/[045]*)" "parts/0-spir64-first.spv parts/4-bundle2-gfx90a.hsaco parts/5-sm_75-a____b_c.ptx"
    kbundle bundle --spec parts/bundle.json -o again.kb
    exits 0 kbundle diff x.so again.kb
    strip x.so
    same "$(query '[.images[].name]' list x.so)" '[null,"fatbin","fatbin","fatbin",null,null]'
}

test_the_end_of_one_file_does_not_name_the_next() {
    cp "$spirv" a.spv
    cp "$spirv" b.spv
    ld -r -b binary a.spv b.spv -o x.o
    same "$(query '[.images[].name]' list x.o)" '["_binary_a_spv_start","_binary_b_spv_start"]'
    objcopy --strip-symbol _binary_b_spv_start x.o
    same "$(query '[.images[].name]' list x.o)" '["_binary_a_spv_start",null]'
}

test_other_images_keep_their_numbers() {
    keep_beside_hip a.o "$spirv" "$FIXTURES/zstd.fatbin"
    cp a.o b.o
    ar rc x.a a.o b.o
    local rows='[.images[] | "\(.index) \(.bundle) \(.location) \(.target)"]'
    same "$(query "${rows}[:4]" list x.a)" "$(query "$rows" list x.a --no-scan)"
    same "$(query '[.images[4:][] | .location[:1] + .format[:1]] | join(" ")' list x.a)" '"as ac ac ap bs bc bc bp"'
    finds 0 "" x.a
    # --scan numbers containers in the order of their sections, and only bare payloads last.
    keep_beside_hip a.o "$FIXTURES/zstd.fatbin"
    cp a.o b.o
    ar rc containers.a a.o b.o
    same "$(query "${rows}[:10]" list x.a --scan)" "$(query "$rows" list containers.a --scan)"
    same "$(query '[.images[] | .location[:1]] | add' list x.a --scan)" '"aaaaabbbbbab"'
}

test_scan_and_no_scan() {
    mkdir dist
    keep dist/x.o "$spirv"
    tar cf x.tar dist
    for command in "list dist/x.o" "list dist" "list x.tar" "show dist/x.o" "verify dist/x.o" "verify dist" \
        "verify x.tar" "link dist/x.o -o x.kb" "prune dist/x.o --keep sm_80 -n"; do
        # shellcheck disable=SC2086 # several words
        exits 1 kbundle $command --no-scan
        cat out err >all
        has all "embedded code was not searched for"
        lacks all "no device code"
    done
    exits 0 kbundle verify dist --no-scan --allow-empty
    has out "embedded code was not searched for"
    echo '{"no_scan": true}' >policy.json
    exits 1 kbundle verify dist --policy policy.json
    exits 0 kbundle verify dist --policy policy.json --scan

    printf '.text\n.incbin "%s"\n' "$spirv" | as -o code.o
    printf 'resources' | cat - "$spirv" >unknown
    exits 1 kbundle list code.o
    refuses "neither a container" list unknown
    same "$(query '[.images[].embedded]' list code.o unknown --scan)" '[true,true]'
}

test_the_library_searches_only_on_request() {
    array shader "$spirv" | as -o x.o
    "$PROGRAMS/embedded" x.o
}

test_link_takes_embedded_code_only_with_scan() {
    keep_beside_hip x.o "$spirv"
    exits 0 kbundle link x.o -o x.kb
    has err "x.o: 1 embedded image is left out; --scan takes it"
    same "$(query '[.images[].target] | sort' list x.kb)" '["gfx1030","gfx906"]'
    exits 0 kbundle link x.o --scan -o x.kb
    same "$(query '[.images[].target] | sort' list x.kb)" '["gfx1030","gfx906","spir64"]'
    exits 1 kbundle link data.o -o y.kb
    has err "only embedded code"
}

test_prune_says_how_much_embedded_code_stays() {
    keep_beside_hip x.o "$cubin" "$hsaco"
    exits 0 kbundle prune x.o --keep gfx906 -o y.o
    has out "embedded code stays: 2 images"
    same "$(query '[.images[].target]' list y.o)" '["gfx906","sm_80","gfx90a"]'
    same "$(query .embedded prune x.o --keep gfx906 -n)" \
        "{\"images\":2,\"stored_size\":$(cat "$cubin" "$hsaco" | wc -c)}"
    kbundle prune x.o --keep gfx906 --no-scan -o z.o >out
    cmp y.o z.o
    refuses "no place that is meant for device code" prune x.o --keep gfx906 --allow-missing --scan -o y.o
    exits 0 kbundle prune x.o --drop gfx1030 --scan -o z.o
    cmp y.o z.o
    exits 1 kbundle prune data.o --keep sm_80 -o y.o
    has err "only embedded code (2 images)"
}

test_embedded_code_of_one_vendor_is_one_bundle_to_require() {
    mkdir dist
    keep dist/x.o "$cubin" "$FIXTURES/sm_90a.cubin" "$hsaco" "$FIXTURES/blank.cubin"
    for option in --require --require-any; do
        finds 0 "" dist/x.o $option sm_80,sm_90,gfx90a,spir64
        finds 1 missing-target dist/x.o $option sm_75
        finds 1 missing-target dist/x.o $option gfx1100
        # Code that is passed over does not make a release that has nothing else pass.
        finds 1 no-device-code dist $option spir64
    done
    keep_beside_hip x.o "$cubin"
    finds 0 "" x.o --require gfx906
    keep_beside_hip x.o "$hsaco"
    finds 1 missing-target x.o --require gfx906
    has out "the embedded code has nothing that gfx906 can run; it has gfx90a"
    finds 0 "" x.o --require-any gfx906,gfx90a
    finds 1 forbidden-target x.o --forbid gfx90a
}

test_verify_raises_no_false_alarm() {
    kbundle bundle "$hsaco" "$hsaco" --force -o twice.hipfb 2>err
    finds 1 duplicate-target twice.hipfb
    for file in twice.hipfb "$hsaco" "$FIXTURES"/{amdgcn.bc,nvptx.bc,importer.amdgpu,importer.spv,llvm22.offload}; do
        keep x.o "$file" "$file"
        cc -shared -Wl,-z,noexecstack x.o -o x.so
        finds 0 "" x.so
    done
    keep x.o "$FIXTURES/faulty/undefined.hsaco"
    finds 0 undefined-symbol x.o
    # The host names a kernel, and registers code that only a search finds.
    objcopy --rename-section .hip_fatbin=.rodata "$FIXTURES/hip15.o" x.o
    finds 0 "" x.o --require gfx906
}

test_embedded_code_does_not_hide_a_missing_device_link() {
    keep data.o "$spirv"
    printf '.section __nv_relfatbin, "a"\n.incbin "%s"\n' "$FIXTURES/plain.fatbin" | as -o unlinked.o
    cc -shared -Wl,-z,noexecstack unlinked.o data.o -o x.so
    finds 1 unlinked x.so
}

test_a_listing_of_an_earlier_release_needs_no_embedded_code() {
    mkdir dist
    keep_beside_hip dist/b.o "$spirv"
    keep dist/a.o "$cubin"
    query 'del(.images[].embedded)' list --digests dist --no-scan >old.json
    finds 0 "" dist --against old.json
    query . list --digests dist >new.json
    finds 0 "" dist --against new.json
    keep_beside_hip dist/b.o "$spirv" "$spirv"
    finds 1 baseline dist --against new.json
}

test_verify_finds_damage_in_embedded_code() {
    cp "$FIXTURES/zstd.fatbin" x.fatbin
    flip x.fatbin "$(offset_of x.fatbin $'\x28\xb5\x2f\xfd')"
    keep x.o x.fatbin
    finds 1 structure x.o
    keep x.o "$FIXTURES/zstd.fatbin"
    finds 1 limit x.o --max-decoded-size 100
}

test_hosts_of_other_formats_are_searched() {
    mkdir dist
    cp "$hsaco" dist
    { printf '\xcf\xfa\xed\xfe' && head -c 300000 /dev/zero; } >empty
    cat empty "$FIXTURES/zstd.fatbin" >dist/libk.dylib
    tar cf dist.tar dist
    for release in dist dist.tar; do
        same "$(query '[.images[] | select(.embedded).target]' list $release 2>err)" '["sm_80","sm_90a","sm_75"]'
        has err "libk.dylib: Mach-O objects are not read"
        finds 1 "forbidden-target structure" $release --forbid sm_80
    done
    exits 2 kbundle link dist/* -o x.kb
    exits 0 kbundle link dist/* --scan -o x.kb
    same "$(query '.images | length' list x.kb)" 4

    rm dist/libk.dylib
    cp empty dist/tool
    finds 0 structure dist
    has out "a search of this one's bytes finds nothing"
    finds 0 structure dist --no-scan
    has out "was not searched"
    exits 1 kbundle list empty
    lacks err damaged
    refuses "Mach-O objects are not read" link dist/* -o x.kb
    printf '\xca\xfe\xba\xbe\0\0\0\x34 is a Java class' >dist/tool
    finds 0 "" dist
}

test_names_that_promise_a_library() {
    mkdir dist
    cp "$hsaco" dist
    echo 'v 0 0 0' | tee dist/cube.obj >dist/shell.lib
    finds 0 "" dist
    for name in k.dll k.dylib k.exe k.lib k.obj k.kpack; do
        head -c 100 /dev/zero >dist/$name
        finds 1 structure dist
        echo 'version https://git-lfs.github.com/spec/v1' >dist/$name
        finds 1 structure dist
        rm dist/$name
    done
}

# A magic may straddle any of the boundaries between pieces, tasks and stretches.
test_the_threads_miss_nothing() {
    for gap in 262143 327677 327678 1310719 33816574 1400001; do
        printf '.section .rodata\n.skip %d, 0x55\n.incbin "%s"\n' $gap "$spirv"
    done | as -o x.o
    for jobs in 1 3; do
        same "$(query '[.images[].size] | [length, unique[]]' list x.o -j $jobs)" "[6,$(size_of "$spirv")]"
    done
}

test_many_magics_take_linear_time() {
    is_sanitized && count=2000 || count=100000
    for magic in '.long 0x07230203' '.long 0xba55ed50, 0x100001, -1, 0' '.long 0xdec04342, 0x1435, 0' \
        '.ascii ".version 8.0\n.target sm_80\n"' '.ascii "CCOB__CLANG_OFFLOAD_BUNDLE__IBYS!<arch>\n"' \
        '.long 0x07230203, 0x10000, 0, 9, 0, 0x20011, 5' ".incbin \"$cubin\", 0, 64"; do
        printf '.section .rodata\n.rept %d\n%s\n.endr\n.skip 8192\n.incbin "%s"\n' "$count" "$magic" "$spirv" | as -o x.o
        confined kbundle list x.o --json >out
        same "$(jq -c '[.images[].format]' out)" '["spirv"]'
    done
    # Each of these headers takes the next for an instruction, and so leads to the end.
    as -o x.o <<'ASM'
.section .rodata; .rept 20000; .long 0x07230203, 0x10000, 0, 9, 0, 0x20011, 5, 0x80fff; .endr
ASM
    refuses max-table-size list x.o
    # The same with fatbins, whose entries each have the header of the next as their payload.
    as -o x.o <<'ASM'
.section .rodata; .rept 20000; .long 0xba55ed50, 0x100001, 0, 1, 0x1010002, 64, 16, 0; .skip 48; .endr
ASM
    refuses max-table-size list x.o
    is_empty out
}

test_damage_to_embedded_code_does_no_harm() {
    { array a "$FIXTURES/importer.spv" && array b "$ptx" && array c "$FIXTURES/blank.cubin" &&
        array d "$FIXTURES/nvptx.bc" && array e "$FIXTURES/several.intel" &&
        array f "$FIXTURES/lz4.fatbin"; } | as -o x.o
    same "$(query '[.images[].name] | unique | add' list x.o)" '"abcdef"'
    confined "$PROGRAMS/sweep" survive x.o
}
