# shellcheck shell=bash
# What the payload readers find, and what they refuse.

facts='.images[0] | [.format, .triple, .target, [.kernels[].name], .payload.exports, .payload.imports]'

test_spirv() {
    same "$(query "$facts" show "$FIXTURES/kernels.spv")" \
        '["spirv","spir64-unknown-unknown","spir64",["blur","gather"],["shared_helper"],[]]'
    same "$(query "$facts" show "$FIXTURES/importer.spv")" \
        '["spirv","spir64-unknown-unknown","spir64",["use_helper"],[],["shared_helper"]]'
    same "$(query '.images[0].payload | [.imports, .builtins]' show "$SAMPLES/saxpy.spv")" \
        '[[],["__spirv_BuiltInGlobalInvocationId"]]'
    same "$(query '.images[0].kernels[0] | [.attrs, [.args[] | [.name, .type_name, .address_space]]]' show "$FIXTURES/kernels.spv")" \
        '[{"reqd_workgroup_size":[8,4,1],"vec_type_hint":"float4"},[["out","float4*","global"],["in","float4*","global"],["tile","float*","local"],["on","char",null],["weights","int*","constant"]]]'
    same "$(query '.images[0].payload | [.version, .capabilities, .spec_constants]' show "$FIXTURES/spec_constant.spv")" \
        '["1.2",["Addresses","Kernel"],[{"id":7,"name":"factor","type":"int","default":42},{"id":9,"type":"float","default":0.5}]]'
}

test_big_endian_spirv() {
    objcopy -I binary -O binary --reverse-bytes=4 "$FIXTURES/kernels.spv" swapped.spv
    same "$(query '.images[0] | [.payload, .kernels]' show swapped.spv)" \
        "$(query '.images[0] | [.payload, .kernels]' show "$FIXTURES/kernels.spv")"
}

test_bitcode() {
    same "$(query "$facts" show "$FIXTURES/kernels.bc")" \
        '["bitcode","spir64-unknown-unknown","spir64",["blur","gather"],["shared_helper"],[]]'
    same "$(query '.images[0] | [.target, [.kernels[].name], .payload.imports, .payload.producer[:6]]' show "$FIXTURES/amdgcn.bc")" \
        '["gfx90a:xnack+",["use_helper"],["shared_helper"],"LLVM22"]'
    same "$(query "$facts" show "$FIXTURES/nvptx.bc")" \
        '["bitcode","nvptx64-nvidia-cuda","sm_75",["annotated"],["twice"],[]]'
    assemble wrapped.bc <<<".long 0x0b17c0de, 0, 20, 2f - 1f, 0; 1: .incbin \"$SAMPLES/saxpy.bc\"; 2: .quad 0"
    same "$(query '[.kernels[].name]' kernels wrapped.bc)" '["saxpy","scale"]'
}

test_amdgpu_versions() {
    local targets=('' '' gfx900:xnack- gfx906 gfx90a:xnack+ gfx90a:xnack- gfx11-generic)
    for version in 2 3 4 5 6; do
        same "$(query '.images[0] | [.payload.code_object_version, .target, [.kernels[].name]]' show "$FIXTURES/v$version.hsaco")" \
            "[$version,\"${targets[version]}\",[\"blur\",\"gather\"]]"
        same "$(query '.images[0].kernels[0] | [.group_segment_fixed_size, .attrs.reqd_workgroup_size, .attrs.vec_type_hint, .max_flat_workgroup_size, [.args[:5][] | [.name, .offset, .value_kind]]]' show "$FIXTURES/v$version.hsaco")" \
            '[256,[8,4,1],"float4",32,[["out",0,"global_buffer"],["in",8,"global_buffer"],["tile",16,"dynamic_shared_pointer"],["on",20,"by_value"],["weights",24,"global_buffer"]]]'
    done
    same "$(query '.images[0].payload | [.relocatable, .imports]' show "$FIXTURES/importer.amdgpu")" '[true,["shared_helper"]]'
}

test_amdgpu_v2_code_and_debug_properties() {
    same "$(query '.kernels[0] | [.symbol, .kernarg_segment_size, .group_segment_fixed_size, .private_segment_fixed_size, .kernarg_segment_align, .wavefront_size, .sgpr_count, .vgpr_count, .max_flat_workgroup_size, .dynamic_call_stack, .xnack_enabled, .sgpr_spill_count, .vgpr_spill_count]' kernels "$FIXTURES/debug_props.amdgpu")" \
        '["probe@kd",24,32,16,8,64,11,12,128,true,true,3,4]'
    same "$(query '.kernels[0] | [.attrs[], .debug_props[]]' kernels "$FIXTURES/debug_props.amdgpu")" \
        '[[4,2,1],"probe_handle",[1,0],4,11,0,65535]'
}

test_unknown_amd_processor_is_named_by_its_metadata() {
    cp "$FIXTURES/v4.hsaco" future.hsaco
    poke future.hsaco 48 '\xf0'
    poke future.hsaco "$(offset_of future.hsaco gfx90a)" gfx99z
    same "$(query '.images[0].target' list future.hsaco)" '"gfx99z:xnack+"'
}

test_cubin_and_ptx() {
    local fields='.images[0] | [.target, (.kernels[] | .name, .group_segment_fixed_size, .kernarg_segment_size, .max_flat_workgroup_size, [.args[] | .offset, .size])]'
    same "$(query "$fields" show "$FIXTURES/sm_80.cubin")" '["sm_80","reduce",512,17,128,[0,8,8,8,16,1]]'
    same "$(query "$fields" show "$FIXTURES/reduce.ptx")" '["sm_75","reduce",512,17,128,[0,8,8,8,16,1]]'
    same "$(query '.images[0].target' list "$FIXTURES/sm_90a.cubin")" '"sm_90a"'
    cat >odd.ptx <<'PTX'
/* .entry fake() { */ .version 8.0
.target sm_80, debug
.address_size 64
.extern .func (.param .b32 r) vprintf (.param .b64 a);
.visible .global .align 4 .b8 table[2] = {1, 2};
.entry hidden(.param .u8 a, .param .align 8 .b8 pair[24]) .reqntid 4, 2 { { // }
    .pragma "}"; } ret; }
PTX
    same "$(query '.images[0] | [.payload | .builtins, .exports, .debug_info], [.kernels[] | .name, .kernarg_segment_size, .attrs[]]' show odd.ptx)" \
        $'[["vprintf"],["table"],true]\n["hidden",32,[4,2,1]]'
    head -c -3 odd.ptx >cut.ptx
    refuses "ends inside a block" list cut.ptx
}

test_ptx_shared_memory() {
    cat >x.ptx <<'PTX'
.version 8.0
.target sm_80
.shared .align 4 .b8 common[100];
.entry own() { .loc 1 2 3
    .shared .align 8 .b8 tile[64]; ld.shared.f32 %f1, [tile]; }
.entry both() { .shared .u16 flag; mov.u32 %r1, common; st.volatile.shared.u32 [common+4], %r1; }
.entry neither() { cvta.to.shared.u64 %rd1, uncommon; }
.func helper() { mov.u32 %r1, common; }
.entry caller() { call helper; }
PTX
    same "$(query '[.kernels[].group_segment_fixed_size]' kernels x.ptx)" '[64,104,0,null]'
}

# Bodies are searched and not read word by word, through a window that ends anywhere. Each variable
# has a bit of its own as its size, so a kernel's total shows which ones were seen.
test_ptx_bodies_give_up_just_the_names_that_they_use() {
    awk 'function pick(n) { seed = seed * 16807 % 2147483647; return seed % n }
    BEGIN {
        seed = 1
        count = split("s ab ba t$3 %buf _tile shared1 shared12 shared_memory", names)
        decoys = split("x@;|@x;|// @ }\n|/* { @ */|\"@ }\"|{ 1.@; }|ld.shared.u8 _@;|a / b;|.sharedx", decoy, "|")
        print ".version 8.0\n.target sm_80" >"x.ptx"
        for (i = 1; i <= count; i++)
            print ".shared .b8 " names[i] "[" 2 ^ i "];" >"x.ptx"
        for (kernel = 0; kernel < 3000; kernel++) {
            body = ""
            total = 0
            split("", used)
            for (left = pick(12); left; left--) {
                i = 1 + pick(count)
                text = pick(4) ? decoy[1 + pick(decoys)] : pick(2) ? "[@+4]" : "{@}"
                if (text ~ /^[[{]@/ && !used[i]++)
                    total += 2 ^ i
                sub(/@/, names[i], text)
                body = body sprintf("%" 1 + pick(9) "s", "") text
            }
            if (pick(3) == 0) {
                body = body ";.shared .b8 own[1];"
                total++
            }
            print ".entry k" kernel "(){" body "}" >"x.ptx"
            print total
        }
    }' >expected
    query '.kernels[].group_segment_fixed_size' kernels x.ptx | cmp - expected
    kbundle bundle x.ptx --compress -o x.kb
    query '.kernels[].group_segment_fixed_size' kernels x.kb | cmp - expected
}

test_intel_images() {
    for name in zebin tokens several; do
        same "$(query '.images[] | [.format, .target, [.kernels[].name]]' show "$FIXTURES/$name.intel")" \
            '["native","spir64_gen",["saxpy","scale"]]'
    done
}

test_every_truncation_is_noticed() {
    for file in "$SAMPLES"/{saxpy.bc,gfx1100.hsaco} "$FIXTURES"/{spec_constant.spv,v2.hsaco,sm_80.cubin}; do
        "$PROGRAMS/sweep" every-cut "$file"
    done
    head -c 1000 "$SAMPLES/saxpy.spv" >cut.spv
    refuses "cut.spv: offset" bundle cut.spv -o x.kb
}
