# shellcheck shell=bash
# Sound device code that no usual compiler wrote: assembly, old PTX, and vendors' extensions.

ptx() { # version, the rest
    printf '.version %s\n%s\n' "$@"
}

test_functions_without_a_size_reach_to_the_next() {
    same "$(query '[.kernels[] | .name, .code_size]' kernels "$FIXTURES/by_hand.hsaco")" \
        '["first",256,"other_name",12]'
}

test_vendors_may_extend_the_metadata() {
    same "$(query '.kernels[0].tuning | .["7"] |= flatten' kernels "$FIXTURES/by_hand.hsaco" | jq -cS .)" \
        '{"-1":0.5,"7":[null]}'
    kbundle kernels --json "$FIXTURES/by_hand.hsaco" >out
    same "$(grep -o code_size out | wc -l)" 2
    LC_ALL=C sed 's/\.code_size/.demangled/' "$FIXTURES/by_hand.hsaco" >x.hsaco
    kbundle kernels --json --demangle x.hsaco >out
    same "$(grep -o demangled out | wc -l)" 2
}

test_careless_metadata_in_assembly_is_a_warning() {
    finds 0 kernel-descriptor "$FIXTURES/by_hand.hsaco"
    same "$(jq -r '.findings[].message' out | sort)" \
        "kernel 'first': group_segment_fixed_size is 16 in the metadata, but 32 in the descriptor
kernel 'other_name': sgpr_count is 96 in the metadata, but the descriptor reserves 16"
}

test_assembly_without_metadata_is_told_to_add_it() {
    cp "$FIXTURES/by_hand.hsaco" x.hsaco
    poke x.hsaco "$(offset_of x.hsaco AMDGPU)" VENDOR
    finds 0 stripped x.hsaco
    has out .amdgpu_metadata
    same "$(query '[.kernels[] | [.name, .code_size, .vgpr_count]]' kernels x.hsaco)" \
        '[["first",256,null],["second",12,null]]'
    finds 0 "register-budget stripped" x.hsaco --max-vgprs 1
}

test_a_local_kernel_with_the_earliest_metadata() {
    same "$(query '.kernels[] | [.code_size, .group_segment_fixed_size, .kernarg_segment_align, .wavefront_size, .sgpr_count, .vgpr_count, .sgpr_spill_count]' kernels "$FIXTURES/early_v2.hsaco")" \
        '[4,32,16,64,11,null,null]'
    finds 0 "" "$FIXTURES/early_v2.hsaco"
}

test_unusual_cubins() {
    same "$(query '[.images[0].kernels[] | {(.name): [.private_segment_fixed_size, [.args[] | .offset, .size]]}] | add | [.large, .recursive]' show "$FIXTURES/unusual.cubin")" \
        '[[0,[0,8,8,5000,5008,4]],[null,[0,8]]]'
    finds 0 "" "$FIXTURES/unusual.cubin"
}

test_ptx_declarations_in_every_form() {
    cat >x.ptx <<'PTX'
# 1 "x.ptx"
.version 2.3
.target texmode_independent, compute_20
.visible .func early(.param .u32 a)
.visible .global .u32 one = 1, two[2] = {1, 2}, three;
.visible .global .attribute(.managed) .u32 managed;
.common .global .u32 merged;
.entry numbers(.param .u8 a, .param .align 0x10 .b8 b[0x20], .param .f16x2 c) .maxntid 0x40
{ .shared .u32 x, y[0b11]; }
.entry opaque(.param .u32 a, .param .texref t, .param .u32 b) { }
.visible .func early(.param .u32 a) { }
PTX
    same "$(query '.images[0] | [.target, .payload.exports]' show x.ptx)" \
        '["sm_20",["one","two","three","managed","merged","early"]]'
    same "$(query '.images[0].kernels[] | [.kernarg_segment_size, .group_segment_fixed_size, .max_flat_workgroup_size, [.args[] | .offset, .size]]' show x.ptx)" \
        $'[52,16,64,[0,1,16,32,48,4]]\n[null,0,null,[0,4,null,null,null,4]]'
}

test_ptx_leaves_out_what_it_does_not_show() {
    ptx 1.2 '.target sm_10 .entry old { .param .u32 a; }' >old.ptx
    same "$(query '.images[0].kernels[] | [.name, .kernarg_segment_size, .args]' show old.ptx)" '["old",null,null]'
    ptx 8.0 '.target sm_80 .func later(); .entry k() { call later; } .func later() { .shared .u32 s; }' >x.ptx
    same "$(query '[.kernels[].group_segment_fixed_size]' kernels x.ptx)" '[null]'
}

test_ptx_may_be_labelled_for_any_gpu_that_compiles_it() {
    while read -r code label status; do
        ptx 8.8 ".target $code .address_size 64 .entry k() { }" >x.ptx
        exits "$status" kbundle bundle --image x.ptx --target "$label" -o x.kb
    done <<'PAIRS'
sm_50 sm_86 0
sm_90 sm_90a 0
sm_86 sm_80 2
sm_90a sm_90 2
sm_90a sm_100a 2
sm_100f sm_103a 0
sm_100f sm_120f 2
sm_101f sm_110f 0
sm_101f sm_103f 2
sm_100f sm_101f 2
sm_101 sm_103 0
PAIRS
}

test_line_numbers_are_debug_information() {
    ptx 8.0 '.target sm_80 .entry k() { .loc 1 2 3 } .file 1 "k.cu"' >x.ptx
    finds 1 debug-info x.ptx --no-debug-info
    finds 0 "" "$FIXTURES/reduce.ptx" --no-debug-info
    spirv_module '0x40008, 1, 2, 3' # OpLine
    finds 1 debug-info x.spv --no-debug-info
}

test_ptx_is_unbundled_without_its_nul_and_rebuilt_with_it() {
    for name in plain zstd; do
        kbundle unbundle "$FIXTURES/$name.fatbin" -o $name >out
        kbundle unbundle "$FIXTURES/$name.fatbin" --format ptx --stdout | cmp - $name/*.ptx
        tr -d '\0' <$name/2-sm_75.ptx | cmp - $name/*.ptx
        kbundle bundle --spec $name/bundle.json -o again.kb
        same "$(query '[.images[].sha256]' list --digests again.kb)" \
            "$(query '[.images[].sha256]' list --digests "$FIXTURES/$name.fatbin")"
    done
}

# Writes x.spv from Slang's generator, with a capability, a memory model and the given words.
spirv_module() {
    assemble x.spv <<<".long 0x07230203, 0x10400, 40 << 16, 9, 0, 0x20011, 4479, 0x3000e, 0, 1; .long $1"
}

test_spirv_has_the_names_of_the_registry() {
    # An entry point "k", its source language, and its function.
    spirv_module '0x4000f, 5313, 1, 0x6b, 0x30003, 11, 1, 0x50036, 2, 1, 0, 3, 0x200f8, 4, 0x10038'
    same "$(query '.images[0] | [.payload | .producer, .capabilities[]] + [.kernels[] | .execution_model, .language]' show x.spv)" \
        '["Khronos Slang Compiler 0","RayTracingKHR","RayGenerationKHR","Slang"]'
}

test_spirv_may_have_no_kernel() {
    spirv_module '0x30003, 3, 120000'
    finds 0 "" x.spv
    head -c -12 x.spv >cut.spv
    refuses "no entry point" list cut.spv
}

test_bytes_after_the_end_of_a_payload() {
    for name in v5.hsaco sm_80.cubin zebin.intel kernels.bc; do
        cat "$FIXTURES/$name" <(head -c 8 /dev/zero) >padded
        finds 0 "" padded
        cat "$FIXTURES/$name" <(printf stray) >longer
        finds 0 payload longer
        has out "5 bytes after the end"
    done
    for name in kernels.spv kernels.bc reduce.ptx; do
        cat "$FIXTURES/$name" "$FIXTURES/$name" >twice
        finds 1 payload twice
    done
}

test_ptx_with_a_byte_order_mark() {
    printf '\xef\xbb\xbf' | cat - "$FIXTURES/reduce.ptx" >k.ptx
    refuses "byte order mark" kernels k.ptx
    refuses "byte order mark" bundle k.ptx -o k.kb
}

test_text_after_the_end_of_ptx() {
    for stray in stray '}' $'.file 1 "k.cu" \177ELF'; do
        cat "$FIXTURES/reduce.ptx" - <<<"$stray" >x.ptx
        finds 1 payload x.ptx
        has out "part of no declaration"
    done
    cat "$FIXTURES/reduce.ptx" - >x.ptx <<'PTX'
@@DWARF .section .debug_info, "", @progbits
@@DWARF .byte 0x01, 0x02
.pragma "nounroll";
.file 1 "k.cu", 12, 13
.section .debug_str { .b8 0 } // the end
PTX
    finds 0 "" x.ptx
}

test_a_fault_of_many_files_is_one_entry() {
    for name in a b c d; do
        cp "$FIXTURES/faulty/undefined.hsaco" $name.co
    done
    exits 1 kbundle verify ./?.co
    same "$(cat out)" "./a.co: image 0 (gfx1030): error: the code is linked, but needs the undefined symbol 'shared_helper' [undefined-symbol] (4 times, in 4 files: also ./b.co, ./c.co, ...)
    Link the device code with the library that defines it.
FAILED: 4 images in 4 files, 4 errors, 0 warnings"
    exits 1 kbundle verify ./?.co --all
    same "$(grep -c undefined-symbol out)" 4
}
