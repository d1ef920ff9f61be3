# shellcheck shell=bash
# PE and COFF hosts, on fixtures. tests/interop/windows.sh has real compilers and linkers.

WINDOWS="host-x86_64-pc-windows-msvc"

# Starts a release with one good file, beside which a file without device code passes.
windows_release() {
    mkdir dist
    cp "$SAMPLES/gfx90a.hsaco" dist
}

u32_at() {
    od -An -tu4 -j "$2" -N4 "$1" | tr -d ' '
}

# Prints the offset of a section's bytes. Its name must be a short one, and come first in its header.
start_of() {
    u32_at "$1" $(($(offset_of "$1" "$2") + 20))
}

# Prints the offset of the optional header.
pe_header() {
    echo $(($(u32_at "$1" 60) + 24))
}

places() {
    query '[.images[] | select(.embedded | not) | "\(.location) \(.target)"] | join(" ")' list "$1" | tr -d '"'
}

test_windows_files_of_each_kind() {
    same "$(places "$FIXTURES/hip22.obj")" ".hip_fatbin gfx1030 .hip_fatbin gfx906"
    same "$(places "$FIXTURES/hip22.dll")" ".hip_fat gfx1030 .hip_fat gfx906"
    same "$(places "$FIXTURES/hip22-x86.dll")" ".hip_fat gfx1030 .hip_fat gfx906"
    local member=rdc.obj:__CLANG_OFFLOAD_BUNDLE__hip-amdgcn-amd-amdhsa-
    same "$(places "$FIXTURES/hip22-rdc.lib")" "$member-gfx1030 gfx1030 $member-gfx906 gfx906"
    for pair in cuda-big.obj:.nv_fatbin cuda.dll:.nv_fatb cuda-merged.dll:.rdata; do
        local one="${pair#*:} sm_80 ${pair#*:} sm_90a ${pair#*:} sm_75"
        same "$(places "$FIXTURES/${pair%:*}")" "$one $one"
    done
    for file in "$FIXTURES"/*.{obj,dll,lib}; do
        finds 0 "" "$file"
    done
}

test_windows_sycl_has_the_records_of_elf() {
    local records='[.images[] | del(.file, .location, .offset)]'
    for file in intel-wrapped.{obj,dll}; do
        same "$(query "$records" show "$FIXTURES/$file")" "$(query "$records" show "$FIXTURES/intel-wrapped.o")"
        kbundle compat clang-offload-extract -q "-stem=$file" "$FIXTURES/$file"
        cmp "$file.0" "$SAMPLES/saxpy.spv"
    done
}

test_windows_symbols_name_embedded_code() {
    for file in cuda-big.obj cuda.dll; do
        same "$(query '[.images[] | select(.embedded) | .name]' list "$FIXTURES/$file")" '["shader"]'
        kbundle unbundle "$FIXTURES/$file" --format spirv --stdout | cmp - "$FIXTURES/importer.spv"
    done
}

test_a_merged_section_is_searched_too() {
    same "$(query '[.images[] | select(.embedded) | .format]' list "$FIXTURES/cuda-merged.dll")" '["spirv"]'
}

test_a_dll_with_an_unnamed_section_still_has_its_code() {
    cp "$FIXTURES/hip22.dll" packed.dll
    poke packed.dll "$(offset_of packed.dll .hip_fat)" '\0\0\0\0\0\0\0\0'
    exits 0 kbundle diff "$FIXTURES/hip22.dll" packed.dll --no-scan
    finds 0 "" packed.dll
}

test_windows_files_in_a_link() {
    kbundle link "$FIXTURES"/hip22{-rdc.lib,.dll} --whole-archive --allow-undefined -o all.kb >out
    same "$(query '[.images[].format] | sort' list all.kb)" '["amdgpu","amdgpu","bitcode","bitcode"]'
}

test_a_large_dll_in_a_package() {
    cp "$FIXTURES/cuda.dll" big.dll
    # This moves the fatbins to the end, behind what is read of a member to tell its type.
    dd if="$FIXTURES/cuda.dll" of=big.dll bs=512 skip=$(($(start_of big.dll .nv_fatb) / 512)) seek=2048 status=none
    poke big.dll $(($(offset_of big.dll .nv_fatb) + 20)) '\0\0\x10\0'
    tar czf release.tgz big.dll
    same "$(places release.tgz)" "$(places "$FIXTURES/cuda.dll")"
    finds 0 "" release.tgz
}

test_windows_files_are_not_pruned() {
    for file in hip22.{obj,dll} hip22-rdc.lib cuda.dll intel-wrapped.obj; do
        refuses "Windows files (PE and COFF) cannot be pruned" \
            prune "$FIXTURES/$file" --keep gfx906,sm_80,spir64 --allow-missing -o pruned
    done
    refuses "cannot be pruned" prune "$FIXTURES/hip22.dll" --decompress -o pruned
    [ ! -e pruned ]
}

test_windows_files_that_are_cut() {
    windows_release
    for file in hip22.dll hip22.obj cuda-big.obj intel-wrapped.dll; do
        for size in 30 64 130 300 3000 $(($(size_of "$FIXTURES/$file") - 1)); do
            head -c $size "$FIXTURES/$file" >dist/any.name
            finds 1 structure dist
            has out truncated
        done
    done
    rm dist/any.name
    head -c 64 "$FIXTURES/hip22.dll" | cat - <(head -c 6000 /dev/zero) >dist/k.dll
    finds 1 structure dist
}

zeroed_from() { # fixture, offset
    head -c "$2" "$FIXTURES/$1" >"dist/$1"
    truncate -r "$FIXTURES/$1" "dist/$1"
    finds 1 structure dist
    rm "dist/$1"
}

test_windows_files_that_end_in_zeros() {
    windows_release
    for pair in hip22.obj:60 cuda-big.obj:128 intel-wrapped.obj:128 intel-wrapped.dll:400 hip22-rdc.lib:12800; do
        zeroed_from "${pair%:*}" "${pair#*:}"
        has out "of a section is zeroed"
    done

    # lld gives this name to the section of offload binaries.
    cp "$FIXTURES/hip22.dll" k.dll
    dd if=/dev/zero of=k.dll bs=1 seek="$(start_of k.dll .reloc)" count=512 conv=notrunc status=none
    poke k.dll "$(offset_of k.dll .reloc)" '.llvm\0'
    finds 1 structure k.dll
    has out "only zeros"
}

test_what_follows_the_sections_of_a_dll() {
    cp "$FIXTURES/hip22.dll" k.dll
    same "$(size_of k.dll)" $((0x1800))
    # The header now tells of a signature of 16 bytes, which is first gone, then cut, then whole.
    poke k.dll $(($(pe_header k.dll) + 144)) '\0\x18\0\0\x10'
    for status in 0 1 0; do
        exits $status kbundle verify k.dll
        printf 12345678 >>k.dll
    done
    poke k.dll $(($(pe_header k.dll) - 12)) '[LordPE]' # These are the fields of the symbol table.
    finds 0 "" k.dll
}

test_code_that_is_appended_to_a_dll() {
    cat "$FIXTURES"/{hip22.dll,cuda.dll} >setup.exe
    same "$(places setup.exe)" "$(places "$FIXTURES/hip22.dll")"
    same "$(query '[.images[] | select(.embedded)] | length' list setup.exe)" 7
    same "$(query '.images | length' list setup.exe --no-scan)" 2
    finds 0 "" setup.exe
}

test_files_that_only_start_like_windows_files() {
    windows_release
    printf 'MZ\x50\0\1\0\0\0\2\0\0\0\xff\xff%066d' 0 >dist/dos
    printf 'MZ is how this text starts, and it goes on for more than the 64 bytes of a header.' >dist/notes
    cp "$FIXTURES/hip22.dll" dist/windows3
    poke dist/windows3 "$(u32_at dist/windows3 60)" NE
    for start in '\x64\x86' '\x64\xaa' '\x4c\x01' '\0\0' '\0\0\xff\xff'; do
        printf '%b' "$start" | cat - "$FIXTURES/sources/by_hand.s" >dist/text.bin
        printf '%b' "$start" | cat - <(head -c 200 /dev/zero) >dist/zeros.bin
        finds 0 "" dist
    done
    refuses "neither a container nor device code" list dist/dos
    mv dist/dos{,.exe}
    mv dist/windows3{,.dll}
    mv dist/text.{bin,obj}
    finds 0 structure dist
    lacks out damaged
}

test_names_that_promise_windows_files() {
    windows_release
    for name in K.DLL k.pyd k.node K.OBJ K.Lib K.EXE; do
        head -c 6000 /dev/zero >dist/$name
        finds 1 structure dist
        head -c 16 "$FIXTURES/hip22.dll" >dist/$name
        finds 1 structure dist
        rm dist/$name
    done
    printf '\0\5\26\7\0\2\0\0Mac OS X        ' | tee dist/._k.dll >dist/._libk.so
    echo "v 0 0 0" | tee dist/MODEL.OBJ >dist/mesh.node
    finds 0 "" dist
}

test_members_without_sections() {
    printf '\0\0\xff\xff\0\0\x64\x86\0\0\0\0\x08\0\0\0\0\0\4\0f\0a.dll\0' >a.dll
    ar rcS imports.lib a.dll
    finds 0 "" imports.lib --allow-empty
    exits 1 kbundle list imports.lib
    has err "no device code"

    printf '\0\0\xff\xff\1\0\x64\x86%040d' 0 >ltcg
    ar rcS k.lib "$FIXTURES/hip22.obj" a.dll ltcg
    finds 0 structure k.lib
    has out "objects compiled with /GL are not read"
    refuses /GL link k.lib -o k.kb
    kbundle compat clang-offload-bundler -type=o -unbundle -allow-missing-bundles -targets=$WINDOWS \
        -input=ltcg -output=- | cmp - ltcg
}

test_windows_records_that_lead_nowhere() {
    for pair in hip22.dll:.hip_fat cuda.dll:.nv_fatb; do
        cp "$FIXTURES/${pair%:*}" k.dll
        poke k.dll $(($(offset_of k.dll "${pair#*:}") + 13)) '\xf0' # It moves in memory.
        finds 1 "host registration" k.dll
    done
    cp "$FIXTURES/hip22.dll" k.dll
    dd if=/dev/zero of=k.dll bs=1 seek="$(start_of k.dll .hipFatB)" count=24 conv=notrunc status=none
    finds 1 registration k.dll

    cp "$FIXTURES/cuda-merged.dll" k.dll
    poke k.dll "$(offset_of k.dll $'\x50\xed\x55\xba' 2)" X
    finds 1 registration k.dll
    has out "CUDA registration record 1"
    cp "$FIXTURES/cuda-merged.dll" k.dll
    poke k.dll $(($(offset_of k.dll $'\x50\xed\x55\xba') + 11)) X # The size of the fatbin.
    finds 1 structure k.dll
}

dll_with() { # offset, bytes, message
    cp "$FIXTURES/hip22.dll" k.dll
    poke k.dll "$1" "$2"
    finds 1 host k.dll
    has out "$3"
}

test_dlls_that_cannot_be_loaded() {
    local header reloc
    header=$(pe_header "$FIXTURES/hip22.dll") reloc=$(offset_of "$FIXTURES/hip22.dll" .reloc)
    dll_with $((header + 19)) '\1' "the entry point is at address"
    dll_with $((header + 32)) '\3' "not a power of two"
    dll_with $((header + 57)) '\x70' "outside the memory that the file asks for"
    dll_with $((reloc + 12)) '\1' ".reloc is not aligned"
    dll_with $((reloc + 13)) '\0' ".reloc overlaps"
    cp "$FIXTURES/hip22.dll" k.dll
    poke k.dll $((header + 123)) '\1'
    exits 1 kbundle verify k.dll
    has out "the import table is at address"
}

importing() { # fixture, the name of its runtime, another name
    cp "$FIXTURES/$1" k.dll
    poke k.dll "$(offset_of k.dll "$2")" "$3\0"
}

test_windows_runtimes() {
    for file in hip22.dll hip22-x86.dll; do
        importing $file amdhip64_7.dll AMDHIP64_5.DLL
        finds 1 runtime k.dll
    done
    for name in amdhip64_6.dll amdhip64.dll; do
        importing hip22.dll amdhip64_7.dll $name
        finds 0 runtime k.dll
        has out "the file needs $name"
    done
    for file in cuda.dll cuda-merged.dll; do
        for name in cudart64_110.dll cudart64_92.dll; do
            importing $file cudart64_120.dll $name
            finds 0 runtime k.dll
        done
    done
    for name in cudart64_12.dll cudartist_1.dll; do
        importing cuda.dll cudart64_120.dll $name
        finds 0 "" k.dll
    done
}

test_windows_kernels_that_no_image_has() {
    for pair in 1:hip22.obj 0:hip22.dll; do
        cp "$FIXTURES/${pair#*:}" k
        poke k $(($(offset_of k _Z4fillPii) + 9)) f
        finds "${pair%:*}" kernel-missing k
        has out _Z4fillPif
    done
    # The name of an import lies among the data too.
    cp "$FIXTURES/hip22.dll" k.dll
    poke k.dll "$(offset_of k.dll hipLaunchKernel)" '_Z5otherPi\0'
    finds 0 "" k.dll
}

test_the_bundler_on_coff() {
    local bundler=(kbundle compat clang-offload-bundler -type=o "-targets=$WINDOWS,hip-amdgcn-amd-amdhsa--gfx90a:xnack+")
    for host in hip22.obj cuda-big.obj; do
        "${bundler[@]}" -input="$FIXTURES/$host" -input="$SAMPLES/gfx90a.hsaco" -output=fat.obj 2>err
        "${bundler[@]}" -input=fat.obj -input="$FIXTURES/amdgcn.bc" -output=fat.obj
        same "$(kbundle compat clang-offload-bundler -type=o -list -input=fat.obj | wc -l)" 2
        finds 0 "" fat.obj
        "${bundler[@]}" -unbundle -input=fat.obj -output=host.obj -output=device.bc
        cmp device.bc "$FIXTURES/amdgcn.bc"
        same "$(places host.obj)" "$(places "$FIXTURES/$host")"
        lacks host.obj __CLANG_OFFLOAD_BUNDLE__
    done
    exits 1 "${bundler[@]}" -input="$FIXTURES/hip22.dll" -input="$FIXTURES/amdgcn.bc" -output=x
    has err "the sections of a DLL"
    [ ! -e x ]
}

test_the_section_of_upstream_sycl() {
    need_x86_64
    kbundle bundle "$SAMPLES/saxpy.spv" -o k.offload
    cc -c -Wa,--noexecstack -x assembler - -o k.o <<<'.section .sycl_fatbin, "a"; .incbin "k.offload"'
    same "$(places k.o)" ".sycl_fatbin spir64"
    kbundle link k.o -o k.kb >out
    holds k.kb "$SAMPLES/saxpy.spv"
}

# Writes an object whose sections, or whose symbols, all have one name of a megabyte.
coff_with_one_name() { # output, count of sections, count of symbols
    assemble "$1" <<ASM
start: .short 0x8664, $2; .long 0, symbols - start, $3, 0
.rept $2; .ascii "/4"; .fill 34; .long 0x40000040; .endr
symbols: .rept $3; .long 0, 4, 0; .short 1, 0; .byte 2, 0; .endr
1: .long 2f - 1b; .fill 1000000, 1, 'n'; .byte 0; 2:
ASM
}

test_coff_tables_that_share_one_name() {
    coff_with_one_name sections.obj 20000 0
    exits 1 kbundle verify sections.obj
    has out "[limit]"
    coff_with_one_name symbols.obj 1 20000
    exits 1 confined kbundle compat clang-offload-bundler -type=o -targets=$WINDOWS -input=symbols.obj -output=x
    has err limit
}
