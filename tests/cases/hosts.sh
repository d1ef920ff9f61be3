# shellcheck shell=bash
# Host files: damage that must not pass for "no device code", kernels that only the host has, and
# runtimes that cannot read their containers.

# Starts a release with one good file, beside which a file without device code passes.
release() {
    need_x86_64
    mkdir dist
    cp "$SAMPLES/gfx90a.hsaco" dist
}

# Prints the offset of a section in the file, and its size.
section_span() {
    local offset size
    read -r offset size < <(readelf -SW "$1" | sed -n "s/.*] $2  *[A-Z_]*  *[0-9a-f]* //p" | cut -d ' ' -f 1,2)
    echo $((16#$offset)) $((16#$size))
}

zero() { # file, offset, size
    dd if=/dev/zero of="$1" bs=1 seek="$2" count="$3" conv=notrunc status=none
}

zero_section() {
    local offset size
    read -r offset size < <(section_span "$@")
    zero "$1" "$offset" "$size"
}

# Writes an object that registers a fatbin as nvcc's do. Standard input adds to its assembly.
cuda_object() { # output, fixture
    cat - >extra.s
    cc -c -Wa,--noexecstack -x assembler - -o "$1" <<ASM
        .section .nv_fatbin, "a"; .p2align 3
        fatbin: .incbin "$FIXTURES/$2.fatbin"
        .section .nvFatBinSegment, "aw"; .p2align 3
        .long 0x466243b1, 1; .quad fatbin, 0
        .section .rodata
        .include "extra.s"
ASM
}

# Prints the severity and the kernel of each finding.
missing() {
    jq -r '.findings[] | .severity + " " + (.message | split("\u0027")[1])' out | xargs
}

test_text_in_place_of_a_library() {
    release
    echo 'INPUT(libk.so.1 -lm)' >dist/libinput.so
    printf '\n/* GNU ld script */\nGROUP ( libm.so.6 )\n' >dist/libgroup.a
    echo '.TH ld.so 8' >dist/ld.so.8
    finds 0 "" dist
    for name in libk.so.1.2 libk.a module.cpython-311.so; do
        for text in libk.so.1 '<html>404</html>' 'Not Found' '\0\0\0\0'; do
            printf '%b' "$text" >"dist/$name"
            finds 1 structure dist
        done
        rm "dist/$name"
    done
    echo 'version https://git-lfs.github.com/spec/v1' >dist/libk.so
    tar cf release.tar dist
    finds 1 structure release.tar
    has out "a Git LFS pointer"
}

test_objects_of_formats_that_are_not_read() {
    release
    for start in '\0asm' '\xcf\xfa\xed\xfe' '\x64\x86' '\0\0\xff\xff' 'go object '; do
        printf '%b%064d' "$start" 0 >dist/other.o
        finds 0 structure dist
        has out "objects are not read"
        exits 1 kbundle verify dist --strict
        exits 0 kbundle list dist
        has err "objects are not read"
    done
    exits 1 kbundle verify dist/other.o
    ar rcS lib.a "$FIXTURES/hip15.o" dist/other.o
    finds 0 structure lib.a
    refuses "objects are not read" prune lib.a --keep gfx906 -o pruned.a
    refuses "objects are not read" link lib.a -o x.kb
}

test_sections_without_names() {
    release
    cc -shared "$FIXTURES/hip15.o" -o sound.so
    cp sound.so dist/libk.so
    zero_section dist/libk.so .shstrtab
    finds 1 structure dist
    refuses "lost its name" link dist/libk.so dist/gfx90a.hsaco -o x.kb

    cp sound.so dist/libk.so
    poke dist/libk.so 62 '\0\0' # No section is the table of names.
    finds 1 structure dist
    cp "$FIXTURES/hip15.o" dist/libk.so
    poke dist/libk.so "$(offset_of dist/libk.so .hip_fatbin)" '\0'
    finds 1 structure dist
    finds 1 "registration structure" dist --no-scan
}

test_sections_under_other_names() {
    release
    cc -shared "$FIXTURES/hip15.o" -o sound.so
    objcopy --rename-section .hip_fatbin=.other sound.so dist/libk.so
    finds 0 registration dist --no-scan
    has out "is not in .hip_fatbin"
    finds 0 "" dist
    objcopy --rename-section .hipFatBinSegment=.another dist/libk.so
    finds 0 registration dist --no-scan
    has out "no section has any"
    objcopy --only-keep-debug sound.so dist/libk.so
    finds 0 "" dist
}

test_a_section_of_zeros() {
    release
    cp "$FIXTURES/hip22-new-driver.o" dist/k.o
    objcopy -O binary --set-section-flags .llvm.offloading=alloc -j .llvm.offloading dist/k.o code
    zero dist/k.o "$(offset_of dist/k.o $'\x10\xff\x10\xad')" "$(size_of code)"
    finds 1 structure dist
    has out "only zeros"
}

test_fatbins_that_are_gone() {
    release
    cuda_object a.o plain </dev/null
    cuda_object b.o lz4 </dev/null
    cc -shared a.o b.o -o sound.so
    finds 0 "" sound.so a.o

    cp sound.so dist/libk.so
    zero dist/libk.so $(($(section_span sound.so .nv_fatbin | cut -d ' ' -f 1) + $(size_of "$FIXTURES/plain.fatbin"))) \
        "$(size_of "$FIXTURES/lz4.fatbin")"
    finds 1 registration dist
    same "$(jq -r '.findings[].message' out | cut -d ' ' -f 1-4)" "CUDA registration record 1"
    objcopy --remove-section .nv_fatbin sound.so dist/libk.so
    finds 1 registration dist

    # This is how PyTorch's build drops the inputs of NCCL's device link.
    objcopy --remove-relocations .nvFatBinSegment --remove-section .nv_fatbin a.o
    cc -shared a.o b.o -o dist/libk.so
    finds 0 "" dist
}

test_a_thin_archive_in_a_package() {
    ar rcT libk.a "$FIXTURES/hip15.o"
    finds 0 "" libk.a
    tar cf release.tar libk.a
    finds 1 structure release.tar
    has out "a thin archive was packed"
    same "$(jq .images out)" 0
}

# Changes a field of the last program header of a type, and expects a message.
program_header_with() { # type, offset, bytes, message
    local index
    index=$(readelf -lW sound.so | awk -v type="$1" '$2 ~ /^0x/ { if ($1 == type) found = n; n++ } END { print found }')
    cp sound.so dist/libk.so
    poke dist/libk.so $((64 + 56 * index + $2)) "$3"
    finds 1 host dist
    has out "$4"
}

test_program_headers_that_cannot_be_loaded() {
    release
    echo 'int counter = 1; int next(void) { return counter++; }' >plain.c
    for input in "$FIXTURES/hip15.o" plain.c; do
        cc -shared -fPIC "$input" -o sound.so
        program_header_with LOAD 40 '\1\0\0' "is larger in the file than in memory"
        program_header_with LOAD 8 '\1' "not aligned alike"
        program_header_with DYNAMIC 0 '\0' "no program header leads to the dynamic section"
        program_header_with GNU_EH_FRAME 21 '\1' "nothing is loaded"
        program_header_with GNU_RELRO 21 '\1' "nothing is loaded"
    done
    program_header_with LOAD 13 '\1' "lies outside the file"
    cp sound.so dist/libk.so
    poke dist/libk.so 56 '\0\0' # There are no program headers.
    finds 1 host dist
}

test_a_hip_host_with_the_bundle_of_another_source() {
    need_x86_64
    objcopy --dump-section .hip_fatbin=other "$FIXTURES/hip19-compressed.o" unused.o
    objcopy --update-section .hip_fatbin=other "$FIXTURES/hip15.o" mixed.o
    finds 1 kernel-missing mixed.o
    same "$(missing)" "error _Z4fillPii"
    finds 0 "" mixed.o --target gfx906

    ar rcs lib.a "$FIXTURES/hip15.o" mixed.o
    finds 1 kernel-missing lib.a
    same "$(jq -r '.findings[].location' out)" mixed.o

    echo '{ local: *; };' >hidden.map
    cc -shared -s -Wl,--version-script=hidden.map mixed.o -o stripped.so
    finds 0 kernel-missing stripped.so
    same "$(missing)" "warning _Z4fillPii"
}

test_which_strings_count_as_kernels() {
    need_x86_64
    kbundle bundle "$SAMPLES/saxpy.spv" -o sycl.o
    echo 'const char *names[] = {"_ZTS4Fill", "_Z4fillPi"};' >names.c
    cc -shared -fPIC names.c sycl.o -o sycl.so
    finds 0 kernel-missing sycl.so
    same "$(missing)" "warning _ZTS4Fill"

    cuda_object x.o plain <<'ASM'
        .asciz "_ZN1n4goneEPi", "_Z4stepILi64EEvPi"
        .asciz "_Z6taggedB1x", "_Z5queueI5EventE", "_ZN1n5queueI5EventEE", "_ZN1n1kIiEEvNS_1SE"
        .asciz "_ZN1n8variableE", "_ZL5tableIiE", "_Z2", "_Z99short", "tail_Z4fillPi", "_Z4fillPi failed"
ASM
    finds 0 kernel-missing x.o
    same "$(missing)" "warning _ZN1n4goneEPi warning _Z4stepILi64EEvPi warning _ZN1n1kIiEEvNS_1SE"
}

test_names_beside_embedded_code() {
    need_x86_64
    cuda_object x.o zstd <<ASM
        .asciz "_Z6beforePi"; .p2align 3; .incbin "$FIXTURES/plain.fatbin"
        .incbin "$FIXTURES/unusual.cubin"; .byte 0; .asciz "_Z5afterPi"
ASM
    finds 0 kernel-missing x.o
    same "$(missing)" "warning _Z6beforePi warning _Z5afterPi"
}

test_a_host_that_looks_names_up() {
    need_x86_64
    echo 'extern void *dlsym(void *, const char *); void *f(void) { return dlsym(0, "_Z5otherv"); }' >lookup.c
    cc -shared -fPIC lookup.c "$FIXTURES/hip15.o" -o x.so
    finds 0 "" x.so
    poke x.so $(($(section_span x.so .rodata | cut -d ' ' -f 1) + 10 + 9)) f
    finds 0 kernel-missing x.so
    same "$(missing)" "warning _Z4fillPif"
}

test_the_stubs_of_nvcc_prove_a_kernel() {
    need_x86_64
    cuda_object x.o zstd <<'ASM'
        .asciz "_Z4stepILi64EEvPi"
        _ZZL31__device_stub__Z4stepILi64EEvPiPiE3__f:
        _Z24__device_stub__Z5plainPiPi:
        _ZL27__device_stub__Z7unnamedPiPi:
ASM
    finds 1 kernel-missing x.o
    same "$(missing)" "error _Z4stepILi64EEvPi error plain"
}

test_a_table_of_entries_proves_a_kernel() {
    need_x86_64
    kbundle bundle "$SAMPLES/gfx90a.hsaco" --emit offload-binary --embed code -o code.o
    cc -c -Wa,--noexecstack -x assembler - -o table.o <<'ASM'
        .macro entry name, size, flags
        .section .rodata; 1: .asciz "\name"
        .section omp_offloading_entries, "aw"; .quad 0, 1b, \size; .long \flags, 0
        .section .rodata; 2: .asciz "new_\name"
        .section llvm_offload_entries, "aw"; .quad 0; .short 1, 1; .long \flags; .quad 0, 2b, \size, 0, 0
        .endm
        entry saxpy, 0, 0
        entry variable, 4, 0
        entry requires, 0, 16
        entry gone, 0, 0
ASM
    ld -r code.o table.o -o both.o
    cc -shared -s both.o -o x.so
    for file in both.o x.so; do
        finds 1 kernel-missing $file
        same "$(missing)" "error new_saxpy error new_gone error gone"
    done
}

test_pruning_tells_of_kernels_that_it_loses() {
    need_x86_64
    kbundle prune "$FIXTURES/hip15.o" --keep gfx906 -o a.o >out
    kbundle prune "$FIXTURES/hip19-compressed.o" --keep gfx1030 -o b.o >out
    cc -shared a.o b.o -o x.so
    exits 0 kbundle prune x.so --keep gfx906 --allow-missing -o y.so
    has err "the host names 1 kernel that no kept image has"
    finds 1 kernel-missing y.so
}

linked_against() { # soname, object
    cc -shared -x c /dev/null -Wl,-soname,"$1" -o runtime.so
    cc -shared "$2" -Wl,--no-as-needed runtime.so -o x.so
}

test_runtimes_that_read_no_compressed_bundle() {
    need_x86_64
    for soname in libamdhip64.so.5 libamdhip64-0123abcd.so.5.7; do
        linked_against $soname "$FIXTURES/hip15.o"
        finds 0 "" x.so
        refuses "the file needs $soname" prune x.so --compress -o y.so
        refuses --force prune x.so --compress --dry-run
        [ ! -e y.so ]
    done
    refuses "nothing to do" prune x.so --force -o y.so
    exits 0 kbundle prune x.so --compress --force -o y.so
    is_empty err
    finds 1 runtime y.so
    exits 0 kbundle prune y.so --keep gfx906 -o z.so
    has err "the input has this fault"
    exits 0 kbundle prune y.so --decompress -o z.so
    finds 0 "" z.so

    linked_against libamdhip64.so.6 "$FIXTURES/hip15.o"
    exits 0 kbundle prune x.so --compress -o y.so
    finds 0 "" y.so
    refuses ccob-3 prune y.so --ccob-version 3 -o z.so
    exits 0 kbundle prune y.so --ccob-version 3 --force -o z.so
    finds 0 runtime z.so

    linked_against libamdhip64.so.7 "$FIXTURES/hip15.o"
    exits 0 kbundle prune x.so --compress --ccob-version 3 -o y.so
    finds 0 "" y.so
}

test_runtimes_that_are_older_than_zstd_in_fatbins() {
    need_x86_64
    cuda_object zstd.o zstd </dev/null
    cuda_object lz4.o lz4 </dev/null
    linked_against libcudart.so.11.0 zstd.o
    finds 0 runtime x.so
    linked_against libcudart.so.11.0 lz4.o
    finds 0 "" x.so
    linked_against libcudart.so.12 zstd.o
    finds 0 "" x.so
}

test_entries_that_all_name_one_long_string() {
    need_x86_64
    kbundle bundle "$SAMPLES/gfx90a.hsaco" --emit offload-binary --embed code -o code.o
    cc -shared -Wa,--noexecstack code.o -x assembler - -o x.so <<'ASM'
        .section .rodata; name: .fill 1000000, 1, 'k'; .byte 0
        .section omp_offloading_entries, "aw"
        .rept 20000; .quad 0, name, 0, 0; .endr
ASM
    exits 1 kbundle verify x.so
    has out "[limit]"
}

test_sections_that_all_cover_the_same_bytes() {
    need_x86_64
    need python3
    cuda_object x.o plain <<<'.fill 1000000, 2, 0x5a5f'
    python3 - <<'SCRIPT'
import struct
data = bytearray(open("x.o", "rb").read())
table, count = struct.unpack_from("<Q", data, 40)[0], struct.unpack_from("<H", data, 60)[0]
headers = [data[table + 64 * i:][:64] for i in range(count)]
largest = max(headers, key=lambda header: struct.unpack_from("<Q", header, 32))
struct.pack_into("<H", data, 60, count + 30000)
open("x.o", "wb").write(data[:table] + b"".join(headers) + largest * 30000)
SCRIPT
    exits 1 kbundle verify x.o
    has out "[limit]"
}
