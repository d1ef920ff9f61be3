# shellcheck shell=bash
# Offload binaries, SYCLBIN, CUDA fatbins and static archives.

test_both_numberings_of_hip() {
    cat "$FIXTURES"/llvm{19,22}.offload >both
    same "$(query '[.images[] | .bundle, .kind, .target, .properties[].feature]' show both)" \
        '[0,"hip","gfx90a:xnack+","+x",0,"hip","gfx90a:xnack+","+x"]'
    holds both "$FIXTURES"/{amdgcn,amdgcn}.bc
    for version in 19 22; do
        kbundle unbundle "$FIXTURES/llvm$version.offload" -o parts >out
        kbundle bundle --spec parts/bundle.json --llvm-version $version -o ours.offload
        cmp -i 32 -n 4 ours.offload "$FIXTURES/llvm$version.offload"
        exits 0 kbundle diff ours.offload "$FIXTURES/llvm$version.offload"
    done
}

# An offload binary of version 2. Each argument is "KIND FLAGS FILE KEY=VALUE...".
version_2() {
    local entries='' rest='' n=0 kind flags file pairs
    for entry in "${@:2}"; do
        n=$((n + 1))
        read -r kind flags file pairs <<<"$entry"
        entries+=".short 0, $kind; .long $flags; .quad table$n - start, $(wc -w <<<"$pairs"), data$n - start, end$n - data$n;"
        rest+="table$n:"
        for pair in $pairs; do
            rest+=".quad 1f - start, 2f - start, 3f - 2f; .subsection 1; 1: .asciz \"${pair%=*}\"; 2: .ascii \"${pair#*=}\"; 3: .subsection 0;"
        done
        rest+="data$n: .incbin \"$file\"; end$n:"$'\n'
    done
    assemble "$1" <<<"start: .long 0xad10ff10, 2; .quad end - start, 32, $n; $entries $rest .subsection 2; end:"
}

test_offload_binary_version_2() {
    : >empty
    version_2 x "1 0 $SAMPLES/gfx90a.hsaco triple=amdgcn-amd-amdhsa arch=gfx90a" "1 1 empty note=only" \
        "4 0 $SAMPLES/saxpy.spv triple=spir64-unknown-unknown" "2 0 $FIXTURES/plain.fatbin triple=nvptx64-nvidia-cuda"
    same "$(query '[.images[] | .kind, .target]' list x)" \
        '["openmp","gfx90a","sycl","spir64","cuda","sm_80","cuda","sm_90a","cuda","sm_75"]'
    finds 0 "" x
    "$PROGRAMS/sweep" survive x
}

test_syclbin() {
    printf '[SYCL/kernel names]\nsaxpy=1|1\n' >module
    printf '[SYCLBIN/ir module metadata]\ntype=1|0\ntarget=2|wAAAAAAAAAwcwlmc2QD\n' >ir
    assemble one <<ASM
.ascii "IBYS"; .long 1, 1, 1, 0, 0xdeadbeef; .quad 3f - 1f, 5f - 4f, 0, 0
.quad 0, 2f - 1f; .long 1, 0, 0, 0
.quad 2f - 1f, 3f - 2f, 0, 5f - 4f
1: .incbin "module"; 2: .incbin "ir"; 3: .balign 8, 0; 4: .incbin "$SAMPLES/saxpy.spv"; 5:
ASM
    version_2 one.syclbin "8 0 one"
    assemble code <<<".quad 2f - 1f; 1: .incbin \"ir\"; 2: .incbin \"$SAMPLES/saxpy.spv\""
    version_2 two.syclbin "8 1 module role=am_metadata am_index=0" "8 0 code role=ir am_index=0 triple=spir64"
    for file in {one,two}.syclbin; do
        same "$(query '[.images[] | .container, .kind, .target, .entries]' show "$file")" '["syclbin","sycl","spir64",["saxpy"]]'
        holds "$file" "$SAMPLES/saxpy.spv"
        "$PROGRAMS/sweep" survive "$file"
    done
}

test_fatbins() {
    for pair in plain:none lz4:lz4 zstd:zstd; do
        local file=$FIXTURES/${pair%:*}.fatbin
        same "$(query '[.images[] | .id, .format], ([.images[].compression] | unique)' list "$file")" \
            '["sm_80","cubin","sm_90a","cubin","compute_75","ptx"]'$'\n'"[\"${pair#*:}\"]"
        kbundle unbundle "$file" -o "${pair%:*}" >out
        cmp "${pair%:*}/1-sm_90a.cubin" "$FIXTURES/sm_90a.cubin"
        finds 0 "" "$file"
        "$PROGRAMS/sweep" survive "$file"
    done
    cmp plain/2-sm_75.ptx zstd/2-sm_75.ptx
    "$PROGRAMS/sweep" every-cut "$FIXTURES/zstd.fatbin"
}

test_opaque_fatbin_entries_are_not_damage() {
    cp "$FIXTURES/zstd.fatbin" x
    poke x 16 '\x08'
    poke x 58 '\x01'
    same "$(query '.images[0] | [.id, .format, .compression]' list x)" '["lto_80","unknown","opaque"]'
    finds 0 "" x
    kbundle unbundle x --index 0 --stdout >stored
    cmp -i 0:"$((16 + $(od -An -tu4 -j20 -N4 x)))" -n "$(size_of stored)" stored x
}

test_a_declared_size_is_not_allocated() {
    for name in lz4 zstd; do
        cp "$FIXTURES/$name.fatbin" x
        poke x 72 '\0\0\0\0\3'
        refuses "fewer than the 12884901888 bytes declared" unbundle x --index 0 --stdout
        poke x 72 '\0\0\0\0\5'
        refuses "max-decoded-size" list x
    done
}

test_relocatable_code_in_a_linked_file_cannot_run() {
    printf '.section __nv_relfatbin, "a"; .incbin "%s"; .section .note.GNU-stack\n' "$FIXTURES/plain.fatbin" | as -o x.o
    exits 0 kbundle list x.o --device sm_80
    cc -shared x.o -o x.so
    exits 0 kbundle list x.so
    exits 1 kbundle list x.so --device sm_80
}

test_archives() {
    mkdir one two
    cp "$FIXTURES/hip15.o" one/a_rather_long_member_name.o
    cp "$FIXTURES/hip22-rdc.o" two/a_rather_long_member_name.o
    printf odd >README
    ar qcs gnu.a README one/*.o two/*.o
    ar qcT thin.a README one/*.o two/*.o
    {
        echo '!<arch>'
        for file in README one/*.o two/*.o; do
            printf '%-48s%-10d`\n%s' '#1/28' $((28 + $(size_of "$file"))) "${file#*/}"
            head -c $((28 - $(printf %s "${file#*/}" | wc -c))) /dev/zero
            cat "$file"
            [ $(($(size_of "$file") % 2)) = 0 ] || echo
        done
    } >bsd.a
    for archive in gnu.a thin.a bsd.a; do
        same "$(cd one && query '[.images[] | .bundle, .format]' list "../$archive")" \
            '[0,"amdgpu",0,"amdgpu",1,"bitcode",1,"bitcode"]'
    done
    same "$(query '.images[2].location' list gnu.a)" \
        '"a_rather_long_member_name.o#2:__CLANG_OFFLOAD_BUNDLE__hip-amdgcn-amd-amdhsa--gfx1030"'
    kbundle unbundle gnu.a -o parts >out
    same "$(find parts -type f | wc -l)" 5
    "$PROGRAMS/sweep" survive gnu.a
    "$PROGRAMS/sweep" survive bsd.a

    head -c $(($(size_of gnu.a) - 60 - $(size_of two/*.o))) gnu.a >cut.a
    refuses "truncated: the symbol index" list cut.a
    flip gnu.a $(($(offset_of gnu.a $'\177ELF') + 47))
    refuses "gnu.a: a_rather_long_member_name.o: offset" list gnu.a
    has out bitcode
    rm one/*.o
    refuses "a member of the thin archive" list thin.a
    has out bitcode
    finds 1 structure thin.a
    same "$(jq .images out)" 2
}

test_entries_that_share_a_nested_container() {
    assemble level0 <<<'.long 0xba55ed50; .short 1, 16; .quad 0'
    for level in $(seq 14); do
        assemble "level$level" <<ASM
start: .long 0xad10ff10, 2; .quad end - start, 32, 8
.rept 8; .quad 0, 0, 0, data - start, end - data; .endr
data: .incbin "level$((level - 1))"; end:
ASM
    done
    exits 2 kbundle list level14
    has err "overlap"
}

test_a_thin_archive_that_names_itself() {
    { echo '!<thin>'; for _ in $(seq 50); do printf '%-48s%-10d`\n' self.a/ 0; done; } >self.a
    refuses "max-depth" list self.a
}
