# shellcheck shell=bash
# prune, on every kind of file that needs no reference tool.

targets() {
    query '[.images[].target] | join(" ")' list "$1" | tr -d '"'
}

# Prunes a file into `pruned`, which must have the given targets, be sound, and be final.
prunes() { # targets, file, options
    exits 0 kbundle prune "${@:2}" -o pruned
    is_empty err
    same "$(targets pruned)" "$1"
    finds 0 "" pruned
    exits 0 kbundle prune pruned "${@:3}" -o again
    has out "nothing to change"
    cmp pruned again
}

compression() {
    query '[.images[].compression] | unique | join(" ")' list "$1" | tr -d '"'
}

test_what_keep_and_drop_choose() {
    kbundle bundle "$FIXTURES"/v{4,5,6}.hsaco "$SAMPLES"/{gfx1100.hsaco,saxpy.spv} "$FIXTURES"/{sm_80.cubin,reduce.ptx} -o x.kb
    prunes "gfx90a:xnack+ gfx90a:xnack-" x.kb --keep gfx90a --allow-missing
    prunes "gfx90a:xnack+" x.kb --keep gfx90a:xnack+ --allow-missing
    prunes "gfx11-generic gfx1100" x.kb --keep gfx1100 --allow-missing
    prunes "gfx11-generic spir64 sm_80 sm_75" x.kb --keep gfx1101,sm_86 --keep spir64_x86_64
    kbundle prune x.kb --drop 'gfx90a,sm_*' --drop spir64 -o dropped >out
    same "$(targets dropped)" "gfx11-generic gfx1100"
    kbundle prune x.kb --keep gfx1100 --drop '*generic' -o dropped >out
    holds dropped "$SAMPLES/gfx1100.hsaco"
    kbundle prune "$FIXTURES/zstd.fatbin" --drop 'compute_*' -o dropped >out
    holds dropped "$FIXTURES"/sm_{80,90a}.cubin
}

test_best_keeps_what_each_device_would_choose() {
    kbundle bundle "$FIXTURES"/v{4,5,6}.hsaco "$SAMPLES"/gfx1100.hsaco -o amd.hipfb
    kbundle prune amd.hipfb --keep gfx90a --best -o best >out
    same "$(targets best)" "gfx90a:xnack+ gfx90a:xnack-"
    kbundle prune amd.hipfb --keep gfx1100,gfx90a:xnack+ --best -o best >out
    same "$(targets best)" "gfx90a:xnack+ gfx1100"
    kbundle prune amd.hipfb --keep gfx1100,gfx1101 --best -o best >out
    same "$(targets best)" "gfx11-generic gfx1100"
    prunes sm_80 "$FIXTURES/zstd.fatbin" --keep sm_86 --best
    prunes "sm_90a sm_75" "$FIXTURES/zstd.fatbin" --keep sm_90,sm_120 --best
    kbundle prune "$FIXTURES/zstd.fatbin" --keep sm_86 --drop sm_80 --best -o best >out
    same "$(targets best)" sm_75
    refuses "needs the devices of --keep" prune amd.hipfb --best --compress -n
}

test_best_keeps_a_worse_image_that_has_other_kernels() {
    kbundle bundle "$FIXTURES/v6.hsaco" "$SAMPLES/gfx1100.hsaco" -o x.kb
    prunes "gfx11-generic gfx1100" x.kb --keep gfx1100 --best
    kbundle bundle "$SAMPLES/saxpy.spv" --image "$SAMPLES/saxpy.spv" --target spir64_x86_64 --force -o same.kb 2>err
    exits 0 kbundle prune same.kb --keep spir64_x86_64 --best -o best
    same "$(targets best)" spir64_x86_64
}

test_every_container_keeps_its_kind_and_records() {
    for kind in kb hipfb offload o; do
        kbundle bundle "$SAMPLES"/gfx{90a,1100}.hsaco --compile-options=-O2 -o both.$kind 2>err
        kbundle bundle "$SAMPLES/gfx1100.hsaco" --compile-options=-O2 -o one.$kind 2>err
        prunes gfx1100 both.$kind --keep gfx1100
        if [ $kind = o ]; then has <(nm pruned) kbundle_anchor_both; else cmp pruned one.$kind; fi
        exits 0 kbundle diff pruned one.$kind
    done
    for file in hip15.o hip19-compressed.o hip22-{compressed.hipfb,rdc.o,new-driver.o,text.i}; do
        prunes gfx906 "$FIXTURES/$file" --keep gfx906
        kbundle unbundle "$FIXTURES/$file" --target gfx906 --stdout >code
        holds pruned code
        same "$(compression pruned)" "$(compression "$FIXTURES/$file")"
    done
    for name in plain lz4 zstd; do
        prunes "sm_90a sm_75" "$FIXTURES/$name.fatbin" --keep sm_90
    done
}

test_compressing_and_back() {
    kbundle bundle "$SAMPLES"/gfx{90a,1100}.hsaco -o x.kb
    kbundle bundle "$SAMPLES"/gfx{90a,1100}.hsaco -o x.hipfb
    kbundle bundle "$SAMPLES"/gfx{90a,1100}.hsaco -o x.o
    for file in x.kb x.hipfb x.o "$FIXTURES"/{plain.fatbin,hip22-text.i}; do
        prunes "$(targets "$file")" "$file" --compress
        same "$(compression pruned)" zstd
        mv pruned small
        prunes "$(targets "$file")" small --compress=19
        [ "$(size_of pruned)" -lt "$(size_of small)" ]
        prunes "$(targets "$file")" small --decompress
        cmp pruned "$file"
    done
    prunes "sm_80 sm_90a sm_75" "$FIXTURES/lz4.fatbin" --decompress
    same "$(compression pruned)" none
    exits 0 kbundle prune "$FIXTURES/hip22-rdc.o" --compress -o same.o
    has err "2 images are in a container that has no compressed form"
    cmp same.o "$FIXTURES/hip22-rdc.o"
}

test_says_which_runtimes_load_the_result() {
    exits 0 kbundle prune "$FIXTURES/hip15.o" --compress -n
    has out "ccob-2, which loads with ROCm 6.2 and later"
    local forms='[.compression[].name] | join(" ")'
    same "$(query "$forms" prune "$FIXTURES/plain.fatbin" --compress -n)" '"fatbin-zstd"'
    same "$(query "$forms" prune "$FIXTURES/hip22-compressed.hipfb" --keep gfx906 -n)" '"ccob-3"'
    same "$(query "$forms" prune "$FIXTURES/hip22-compressed.hipfb" --decompress -n)" '""'
    prunes "gfx1030 gfx906" "$FIXTURES/hip22-compressed.hipfb" --ccob-version 2
    same "$(od -An -tu2 -j 4 -N 2 pruned | xargs)" 2
}

test_stripping_debug_sections() {
    make_debug_hsaco
    prunes gfx90a debug.hsaco --strip-debug
    mv pruned stripped.hsaco
    lacks stripped.hsaco .debug_
    [ "$(size_of stripped.hsaco)" -le $(($(size_of debug.hsaco) - 40000)) ]
    same "$(readelf -lsnW stripped.hsaco)" "$(readelf -lsnW debug.hsaco)"
    for output in x.kb x.offload x.o "x.hipfb --compress"; do
        # shellcheck disable=SC2086 # a name and a flag
        kbundle bundle debug.hsaco "$SAMPLES/gfx1100.hsaco" -o $output
        prunes "gfx90a gfx1100" "${output% *}" --strip-debug
        holds pruned stripped.hsaco "$SAMPLES/gfx1100.hsaco"
    done
}

test_containers_inside_containers() {
    make_debug_hsaco
    kbundle prune debug.hsaco --strip-debug -o stripped.hsaco >out
    printf '[SYCL/kernel names]\nsaxpy=1|1\n' >module
    assemble one <<ASM
.ascii "IBYS"; .long 1, 2, 1, 2, 0; .quad 2f - 1f, 6f - 3f, 0, 0
.quad 0, 2f - 1f; .long 1, 0, 1, 0
.quad 0, 2f - 1f; .long 0, 0, 1, 1
.quad 0, 0, 0, 4f - 3f,  0, 0, 4f - 3f, 5f - 4f,  0, 0, 5f - 3f, 6f - 5f
1: .incbin "module"; 2: .balign 8, 0
3: .incbin "$SAMPLES/saxpy.spv"; 4: .incbin "$SAMPLES/gfx1100.hsaco"; 5: .incbin "debug.hsaco"; 6:
ASM
    assemble code <<<'.quad 2f - 1f; 1: .incbin "module"; 2: .incbin "debug.hsaco"'
    # shellcheck source=tests/cases/other_containers.sh
    . "$ROOT/tests/cases/other_containers.sh"
    version_2 x "8 0 one" "2 0 $FIXTURES/plain.fatbin triple=nvptx64-nvidia-cuda" \
        "8 1 module role=am_metadata am_index=0" "8 0 code role=native am_index=0"
    prunes "gfx90a sm_80 sm_75 gfx90a" x --keep gfx90a,sm_80 --strip-debug
    kbundle unbundle "$FIXTURES/plain.fatbin" --format ptx --stdout >text
    truncate -s "$(query '.images[].size' list "$FIXTURES/plain.fatbin" --format ptx)" text
    holds pruned stripped.hsaco "$FIXTURES/sm_80.cubin" text stripped.hsaco
    same "$(query '[.images[].entries[]]' show pruned --target gfx90a)" '["saxpy","saxpy"]'
    prunes spir64 x --keep spir64 --allow-missing
    "$PROGRAMS/prune" x gfx90a
}

test_symbols_and_relocations_follow() {
    need_x86_64
    ld -r "$FIXTURES"/hip{15,19-compressed}.o -o both.o
    prunes "gfx906 gfx906" both.o --keep gfx906 --decompress
    cc -no-pie pruned "$ROOT/tests/support/hip_stub.c" -x c - <<<'int main(void) { return 0; }' -o app
    ./app
    same "$(query '[.kernels[] | .name, .target]' kernels _Z6secondPii.hipfb)" '["_Z6secondPii","gfx906"]'

    kbundle bundle "$SAMPLES"/gfx{90a,1100}.hsaco --embed code -o embedded.o
    kbundle bundle "$SAMPLES/gfx1100.hsaco" -o one.kb
    prunes gfx1100 embedded.o --keep gfx1100
    cc -x none pruned -x c - -o app <<'C'
#include <unistd.h>
extern const char code[];
extern const unsigned long code_size;
int main(void) { return write(1, code, code_size) < 0; }
C
    ./app | cmp - one.kb

    as -o middle.o <<ASM
.section .nv_fatbin, "a"; 1: .incbin "$FIXTURES/plain.fatbin"
.data; .quad 1b + 100
ASM
    refuses "a relocation points to bytes of .nv_fatbin" prune middle.o --keep sm_90 -o refused
    objcopy --add-symbol inside=.hip_fatbin:100 "$FIXTURES/hip15.o" middle.o
    refuses "the symbol 'inside' points into the middle" prune middle.o --keep gfx906 -o refused
    [ ! -e refused ]
}

# Removing a section renumbers the others, and their symbols, which groups and relocations name.
test_sections_and_symbols_are_renumbered() {
    need_x86_64
    for count in 3 66000; do
        as -o x.o <<ASM
.section __CLANG_OFFLOAD_BUNDLE__hip-amdgcn-amd-amdhsa--gfx90a, "e"; gone: .incbin "$SAMPLES/gfx90a.hsaco"
.section __CLANG_OFFLOAD_BUNDLE__hip-amdgcn-amd-amdhsa--gfx1100, "e"; .incbin "$SAMPLES/gfx1100.hsaco"
.macro filler; .section .rodata.filler\@, "a"; s\@: .byte 0; .endm
.rept $count; filler; .endr
.section .data.answer, "awG", @progbits, answer, comdat; .globl answer; answer: .quad local
.section .rodata.local, "aG", @progbits, answer, comdat; .long 0; local: .long 42
.section .note.GNU-stack
ASM
        prunes gfx1100 x.o --keep gfx1100
        same "$(nm -f sysv pruned | sha256sum)" "$(nm -f sysv x.o | sed '/^gone/d; s/x\.o/pruned/' | sha256sum)"
        cc pruned pruned -x c - -o app <<<'extern int *answer; int main(void) { return *answer; }'
        exits 42 ./app
    done
}

test_archives_keep_members_and_index() {
    need_x86_64
    mkdir other
    cp "$FIXTURES/hip15.o" same.o
    cp "$FIXTURES/hip19-compressed.o" other/same.o
    cp "$FIXTURES/hip22-rdc.o" a_member_with_a_long_name.o
    printf odd >notes.txt
    ar qcs x.a same.o notes.txt other/same.o a_member_with_a_long_name.o
    prunes "gfx906 gfx906 gfx906" x.a --keep gfx906
    same "$(ar t pruned)" "$(ar t x.a)"
    same "$(ar p pruned notes.txt)" odd
    cp pruned indexed.a
    ranlib -D indexed.a
    cmp pruned indexed.a
    cc -shared -u _Z6secondPii pruned -o library.so
    same "$(query '[.kernels[].name]' kernels library.so)" '["_Z6secondPii"]'

    ar qcT thin.a same.o
    refuses "prune its members" prune thin.a --keep gfx906 -o refused
}

test_linked_files() {
    need_x86_64
    cc -shared "$FIXTURES"/hip{15,19-compressed}.o -o library.so
    prunes "gfx906 gfx906" library.so --keep gfx906 --compress
    [ "$(size_of pruned)" -lt "$(size_of library.so)" ]
    prunes "gfx1030 gfx906 gfx1030 gfx906" library.so --decompress

    cc -shared "$FIXTURES"/{hip15,intel-wrapped}.o -o mixed.so
    exits 0 kbundle prune mixed.so --keep gfx906 --allow-missing -o pruned
    same "$(targets pruned)" gfx906
    lacks err "now share a segment"
    prunes "spir64 gfx906" mixed.so --keep gfx906,spir64 --allow-missing

    kbundle bundle "$SAMPLES"/gfx{90a,1100}.hsaco --emit offload-bundle --embed code -o embedded.o
    cc -shared embedded.o -o embedded.so
    refuses "no registration record leads to this bundle" prune embedded.so --keep gfx1100 -o refused
    objcopy --add-symbol inside=.hip_fatbin:0,global "$FIXTURES/hip19-compressed.o" second.o
    for flags in -Wl,-z,{,no}pack-relative-relocs; do
        cc -shared -fPIC "$flags" -Wl,-Bsymbolic "$FIXTURES/hip15.o" second.o -o pointer.so -x c - \
            <<<'extern char inside[]; char *pointer = inside;'
        prunes "gfx906 gfx906" pointer.so --keep gfx906
    done
    [ ! -e refused ]
}

test_what_cannot_be_rewritten_is_refused() {
    need_x86_64
    refuses "cannot be dropped: it is embedded in host bitcode" prune "$FIXTURES/hip22-embedded.bc" --keep gfx906 -o refused
    ar qc x.a "$FIXTURES"/{hip22-embedded.bc,hip15.o} 2>err
    refuses "hip22-embedded.bc" prune x.a --keep gfx906 -o refused
    prunes spir64 "$FIXTURES/intel-wrapped.o" --compress
    exits 0 kbundle diff pruned "$FIXTURES/intel-wrapped.o"
    cc -c -x c - -o host.o <<<'int variable;'
    ld -r host.o "$FIXTURES/intel-wrapped.o" -o both.o
    refuses "holds host code as well" prune both.o --compress -o refused
    exits 1 kbundle prune host.o --compress -o refused
    has err "no device code"
    head -c 5000 "$FIXTURES/plain.fatbin" >cut.fatbin
    refuses truncated prune cut.fatbin --keep sm_80 -o refused
    [ ! -e refused ]
}

test_no_bundle_is_left_empty_unasked() {
    exits 1 kbundle prune "$FIXTURES/hip15.o" --keep gfx942 -o x.o
    has err "bundle 0 would be left with no image for the kept devices; its targets are gfx1030, gfx906"
    exits 1 kbundle prune "$FIXTURES/hip15.o" --drop 'gfx*' -o x.o
    exits 1 kbundle prune "$SAMPLES/gfx90a.hsaco" --keep gfx942 --allow-missing -o x.o
    has err "nothing would be left"
    [ ! -e x.o ]
    for file in hip15.o hip19-compressed.o hip22-{rdc,new-driver}.o plain.fatbin; do
        kbundle prune "$FIXTURES/$file" --keep gfx942 --allow-missing -o x.o >out
        finds 0 "" x.o --allow-empty
        exits 1 kbundle list x.o
        same "$(query .changed prune x.o --keep gfx942 --allow-missing -n)" false
    done
}

test_a_kept_device_needs_an_image() {
    cp "$FIXTURES/hip15.o" x.o
    exits 1 kbundle prune x.o --in-place --keep gfx906,gfx1036
    has err "no image would be left for gfx1036; the targets are gfx1030, gfx906"
    cmp x.o "$FIXTURES/hip15.o"
    prunes gfx906 x.o --keep gfx906,gfx1036 --allow-missing
    ar qc x.a x.o pruned
    exits 0 kbundle prune x.a --keep gfx906,gfx1030 --drop gfx803 -n
    has err "gfx1030 has no image in 1 of 2 bundles"
    has err "no image for 'gfx803' to drop"
}

test_lost_kernels_are_named() {
    for kind in o kb offload; do
        kbundle bundle --kind sycl "$SAMPLES/gfx90a.hsaco" "$FIXTURES/v5.hsaco" "$SAMPLES/gfx1100.hsaco" -o x.$kind 2>err
        exits 0 kbundle prune x.$kind --keep gfx1100 -n
        has err "bundle 0: no kept image has blur, gather"
        lacks err saxpy
        prunes "gfx90a gfx90a:xnack-" x.$kind --keep gfx90a
    done
}

test_a_sycl_object_loses_nothing_but_images() {
    need_x86_64
    kbundle bundle "$SAMPLES/saxpy.spv" -o first.o
    for attribute in constructor destructor 'constructor(1)'; do
        cc -O2 -w -c -x c - -o host.o <<<"static void __attribute__(($attribute)) f(void) { __asm__(\"nop\"); }"
        ld -r first.o host.o -o both.o
        refuses "host code as well: a constructor or destructor" prune both.o --compress -o refused
    done
    echo mine >license
    objcopy --add-section .license=license first.o licensed.o
    refuses "would lose the section '.license'" prune licensed.o --compress -o refused
    kbundle bundle "$SAMPLES/gfx90a.hsaco" -o second.o
    ld -r first.o second.o -o both.o
    refuses "has several anchors" prune both.o --compress -o refused
    [ ! -e refused ]
    ld -r second.o "$FIXTURES/intel-wrapped.o" -o both.o
    prunes "gfx90a spir64" both.o --compress
    prunes spir64 "$FIXTURES/intel-wrapped.o" --compress
    has <(nm pruned) "V kbundle_anchor_pruned"
}

test_lto_objects() {
    need_x86_64
    need gcc
    objcopy --add-section .llvm.lto="$FIXTURES/hip22-embedded.bc" "$FIXTURES/hip15.o" fat.o
    refuses "a fat LTO object has a second copy" prune fat.o --keep gfx906 -o refused
    prunes "gfx1030 gfx906" fat.o --keep gfx906,gfx1030

    cat >x.c <<C
__asm__(".section .nv_fatbin, \"a\"; .incbin \"$FIXTURES/plain.fatbin\"; .text");
void CALLED(void);
void start(void) { CALLED(); }
C
    gcc -c x.c -flto -ffat-lto-objects -DCALLED=__cudaRegisterFatBinary -o fat.o
    same "$(targets fat.o)" "sm_80 sm_90a sm_75"
    ar qc fat.a fat.o
    refuses "fat.o: a fat LTO object" prune fat.a --keep sm_80 -o refused
    for function in __cudaRegister{FatBinary,LinkedBinary_x}; do
        gcc -c x.c -flto -DCALLED="$function" -o slim.o
        refuses "inside GCC's LTO data" list slim.o
    done
    gcc -c x.c -flto -DCALLED=other -o slim.o
    exits 1 kbundle list slim.o
    has err "no device code"
}

test_the_report_tells_ptx_from_cubins() {
    exits 0 kbundle prune "$FIXTURES/plain.fatbin" --drop 'compute_*' -n
    has out "dropped 1 image: compute_75"
    same "$(query '[.targets[].name]' prune "$FIXTURES/plain.fatbin" --compress -n)" '["sm_80","sm_90a","compute_75"]'
}

test_debug_information_that_stays_is_named() {
    { cat "$FIXTURES/reduce.ptx" && printf '.file 1 "reduce.cu"\n'; } | sed '0,/^\tret;/s//\t.loc 1 1 1\n&/' >lines.ptx
    kbundle bundle lines.ptx "$FIXTURES/sm_80.cubin" --compress -o lines.fatbin
    exits 1 kbundle verify lines.fatbin --no-debug-info
    exits 0 kbundle prune lines.fatbin --strip-debug -n
    has err "debug information stays in 1 image (ptx)"
    prunes sm_80 lines.fatbin --strip-debug --drop compute_75

    make_debug_hsaco
    printf '.section .rodata\n.balign 8\n.incbin "debug.hsaco"\n.section .nv_fatbin,"a"\n.incbin "%s"\n' \
        "$FIXTURES/plain.fatbin" | as -o embedded.o
    exits 0 kbundle prune embedded.o --strip-debug -n
    has err "debug information stays in 1 image (amdgpu)"
}

test_bitcode_is_said_to_stay_unstripped() {
    for file in hip22-{rdc,new-driver}.o amdgcn.bc; do
        exits 0 kbundle prune "$FIXTURES/$file" --strip-debug -n
        has err "bitcode is not stripped"
    done
}

test_faults_of_the_input_are_named_as_such() {
    kbundle bundle --force --image "$SAMPLES/gfx90a.hsaco" --target gfx908 --image "$SAMPLES/gfx1100.hsaco" -o x.hipfb 2>err
    exits 0 kbundle prune x.hipfb --keep gfx908 -o kept.hipfb
    has err "image 0: the input has this fault, and the output keeps it"
    has err "[target-mismatch]"
    prunes gfx1100 x.hipfb --keep gfx1100

    # A damaged payload must not come out with a new, matching hash.
    kbundle bundle "$SAMPLES"/gfx{90a,1100}.hsaco -o x.kb
    flip x.kb $(($(size_of x.kb) - 100))
    refuses "x.kb: image 1" prune x.kb --compress -o refused
    prunes gfx90a x.kb --keep gfx90a
    cp "$FIXTURES/hip22-compressed.hipfb" x.hipfb
    flip x.hipfb 24
    refuses "x.hipfb" prune x.hipfb --keep gfx906 -o refused
    lacks err "would have caused"
    [ ! -e refused ]
}

test_what_is_appended_to_a_file_stays() {
    kbundle bundle "$SAMPLES"/gfx{90a,1100}.hsaco -o sycl.o
    cp "$FIXTURES/hip15.o" hip.o
    cc -shared hip.o -o hip.so
    for file in sycl.o hip.o hip.so; do
        echo APPENDED >>$file
        kbundle prune $file --compress -o pruned >out 2>err
        exits 1 cmp $file pruned
        same "$(tail -c 9 pruned)" APPENDED
    done
}

test_outputs_and_modes() {
    install -m 751 "$FIXTURES/hip15.o" x.o
    kbundle prune x.o --keep gfx906 -o copy.o >out
    has out "x.o: $(kbundle size x.o | sed -n "s/.*file's \(.*\)\./\1/p") -> "
    has out "dropped 1 image: gfx1030"
    same "$(query . prune x.o --keep gfx906 --dry-run -o dry.o)" \
        "$(jq -nc --argjson old "$(size_of x.o)" --argjson new "$(size_of copy.o)" \
            '{schema: 1, file: "x.o", changed: true, old_size: $old, new_size: $new, stripped: 0, targets:
              [{name: "gfx1030", kept: 0, dropped: 1}, {name: "gfx906", kept: 1, dropped: 0}], compression: []}')"
    [ ! -e dry.o ]
    kbundle prune - --keep gfx906 -o - < <(cat x.o) 2>err | cmp - copy.o
    has err "kept 1 image: gfx906"
    kbundle prune x.o --keep gfx906 -o /dev/stdout 2>err | cmp - copy.o
    has err "kept 1 image: gfx906"
    kbundle prune x.o --keep gfx906 -o /dev/null --json >/dev/null

    ln -s x.o link.o
    kbundle prune link.o --keep gfx906 --in-place >out
    cmp x.o copy.o
    same "$(stat -c '%a %F' x.o copy.o link.o | xargs)" "751 regular file 751 regular file 777 symbolic link"
    local before
    before=$(stat -c '%i %y' x.o)
    kbundle prune x.o --keep gfx906 --in-place >out
    same "$(stat -c '%i %y' x.o)" "$before"

    cp "$FIXTURES/hip15.o" x.o
    exits 2 bash -c 'ulimit -f 4; kbundle prune x.o --keep gfx906 --in-place'
    cmp x.o "$FIXTURES/hip15.o"
    same "$(echo .kbundle* ./*.o)" ".kbundle* ./copy.o ./link.o ./x.o"
}

test_threads_do_not_change_the_bytes() {
    for name in gfx90a gfx1100; do
        kbundle bundle "$SAMPLES/$name.hsaco" "$FIXTURES/v6.hsaco" -o $name.hipfb
        truncate -s %4096 $name.hipfb
    done
    cat gfx{90a,1100}.hipfb{,,,} >x.hipfb
    for jobs in 1 5; do
        kbundle prune x.hipfb --compress -j $jobs -o $jobs.hipfb >out
    done
    cmp 1.hipfb 5.hipfb
}

test_damaged_files_do_no_harm() {
    make_debug_hsaco
    cc -shared "$FIXTURES"/hip{15,19-compressed}.o -o library.so
    ld -r -z muldefs "$FIXTURES"/hip{15,22-rdc,22-new-driver}.o -o merged.o
    ar qcs x.a "$FIXTURES/hip19-compressed.o"
    for file in library.so merged.o x.a "$FIXTURES/hip22-text.i"; do
        "$PROGRAMS/prune" "$file" gfx906
    done
    "$PROGRAMS/prune" "$FIXTURES/lz4.fatbin" sm_80
    "$PROGRAMS/prune" debug.hsaco gfx90a
}

test_usage() {
    local file=$FIXTURES/hip15.o
    refuses "needs -o OUT, --in-place or --dry-run" prune "$file" --keep gfx906
    refuses "nothing to do" prune "$file" -o x
    refuses "--in-place does not go with -o" prune "$file" --compress --in-place -o x
    refuses "--in-place does not go with standard input" prune - --compress --in-place
    refuses "--decompress does not go with --compress" prune "$file" --compress --decompress -o x
    refuses "both need standard output" prune "$file" --compress --json -o -
    refuses "-o needs the name of the file to write" prune "$file" --compress -o .
    refuses "'mi300' is no device" prune "$file" --keep mi300 -o x
    refuses "'gfx90A'" prune "$file" --drop gfx90A -o x
    refuses "--keep has an empty value" prune "$file" --keep gfx906, -o x
    [ ! -e x ]
}
