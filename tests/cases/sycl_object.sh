# shellcheck shell=bash
# Writing and reading SYCL descriptors. A stub stands in for the runtime.

stub=$ROOT/tests/support/sycl_stub.c
record='.images[] | [.version, .kind, .format, .target, .compile_options, .link_options, .manifest_size, .entries, (.properties | with_entries(select(.key | startswith("kbundle/") | not)))]'

wrap_like_intel() {
    kbundle bundle "$SAMPLES/saxpy.spv" --compile-options '-O2 -DX=1' --link-options=-lm \
        --manifest "$SAMPLES/saxpy.manifest" --entries "$FIXTURES/sources/wrapped.sym" \
        --properties "$FIXTURES/sources/wrapped.prop" "$@"
}

test_intels_object_reads_as_it_was_given() {
    same "$(query "$record" show "$FIXTURES/intel-wrapped.o")" \
        '[2,"sycl","spirv","spir64","-O2 -DX=1","-lm",25,["saxpy","scale"],{"SYCL/misc properties":{"optLevel":2},"SYCL/kernel param opt":{"saxpy":{"hex":"02","bits":4}},"SYCL/device requirements":{"aspects":{"hex":"06000000"}},"app/empty":{},"app/text":{"word":{"text":"ab"},"nothing":{"hex":""}}}]'
    exits 0 kbundle show "$FIXTURES/intel-wrapped.o"
    has out "location: __CLANG_OFFLOAD_BUNDLE__sycl-spir64"
    has out "(4 arguments; removed: 1)"
    has out "(needs fp64)"
}

test_ours_registers_what_intels_does() {
    need_x86_64
    wrap_like_intel -o ours.o
    cc "$stub" ours.o -Wl,--fatal-warnings,-z,text -o ours
    cc "$stub" "$FIXTURES/intel-wrapped.o" -o intels
    same "$(./ours | grep -v '^property kbundle/')" "$(./intels)"
    readelf -lW ours | grep GNU_STACK >stack
    has stack "RW "
    exits 0 kbundle diff ours "$FIXTURES/intel-wrapped.o"
}

test_descriptors_are_found_in_linked_files() {
    wrap_like_intel -o plain.o
    kbundle bundle "$FIXTURES/kernels.spv" --compress -o packed.o
    for flags in -pie -no-pie -shared "-pie -Wl,-z,pack-relative-relocs" "-pie -Wl,--gc-sections" -r; do
        # shellcheck disable=SC2086 # a list of flags
        cc -fPIC $flags "$stub" plain.o packed.o -o linked
        holds linked "$SAMPLES/saxpy.spv" "$FIXTURES/kernels.spv"
        strip --strip-unneeded linked
        same "$(query '[.images[] | .bundle, .compression]' list linked)" '[0,"none",0,"zstd"]'
        finds 0 "" linked
    done
    cc "$stub" plain.o -o headless
    poke headless 40 '\0\0\0\0\0\0\0\0'
    poke headless 60 '\0\0\0\0'
    holds headless "$SAMPLES/saxpy.spv"
}

test_anchor_pulls_it_from_an_archive() {
    wrap_like_intel -o my-kernels.o
    wrap_like_intel -o other.o --anchor keep_me
    ar rcs libkernels.a my-kernels.o other.o
    cc "$stub" libkernels.a -o without
    same "$(./without)" main
    cc "$stub" -Wl,-u,kbundle_anchor_my_kernels,-u,keep_me libkernels.a -o with
    same "$(./with | grep -c '^register')" 2
    refuses "C identifier" bundle "$SAMPLES/saxpy.spv" --anchor 'a b' -o x.o
    refuses "cannot write an object for the host" bundle "$SAMPLES/saxpy.spv" --host riscv64-linux-gnu -o x.o
}

compile_targets() {
    query '[.images[].properties["SYCL/device requirements"].compile_target.text]' show "$1"
}

test_compile_target_is_added_only_to_tell_rivals_apart() {
    kbundle bundle "$FIXTURES"/{v4.hsaco,sm_80.cubin,v6.hsaco,kernels.spv} --host aarch64-linux-gnu -o x.o
    same "$(query '[.images[] | .id, .target]' list x.o)" \
        '["amdgcn","gfx90a:xnack+","nvptx64","sm_80","amdgcn","gfx11-generic","spir64","spir64"]'
    same "$(compile_targets x.o)" '["amd_gpu_gfx90a",null,null,null]'
    finds 0 "" x.o --require sm_86,gfx1100
    kbundle bundle "$FIXTURES"/{v4.hsaco,v5.hsaco} "$SAMPLES/gfx1100.hsaco" --image "$FIXTURES/zebin.intel" --target tgllp -o x.o
    same "$(compile_targets x.o)" '[null,null,null,"intel_gpu_tgllp"]'
}

test_compile_target_ties_an_image_to_one_gpu() {
    need_x86_64
    sed s/sm_75/sm_100/ "$FIXTURES/reduce.ptx" >100.ptx
    kbundle bundle "$FIXTURES"/{reduce.ptx,sm_90a.cubin} 100.ptx -o x.o
    same "$(compile_targets x.o)" '["nvidia_gpu_sm_75","nvidia_gpu_sm_90","nvidia_gpu_sm_100"]'
    finds 0 "" x.o --require sm_75,sm_90,sm_90a
    finds 1 missing-target x.o --require sm_80
    finds 0 missing-target x.o --require sm_100
    kbundle prune x.o --keep sm_90 -o kept.o
    same "$(compile_targets kept.o)" '["nvidia_gpu_sm_90"]'
}

test_prune_adds_no_compile_target() {
    need_x86_64
    kbundle bundle "$FIXTURES"/{reduce.ptx,sm_80.cubin,sm_90a.cubin} -o x.o
    sed -i s/compile_target/compile_hidden/g x.o
    kbundle prune x.o --keep sm_86 -o kept.o
    same "$(compile_targets kept.o)" '[null,null]'
}

test_digest_catches_a_changed_payload() {
    wrap_like_intel -o x.o
    cc "$stub" x.o -o app
    flip app "$(offset_of app OpenCL.std)"
    finds 1 digest app
    refuses "hash differs" unbundle app --stdout
    same "$(size_of out)" 0
    flip x.o "$(offset_of x.o 'saxpy 1.0')"
    finds 1 digest x.o
}

test_a_damaged_descriptor_is_not_taken_for_none() {
    wrap_like_intel -o x.o
    flip x.o "$((16#$(readelf -SW x.o | sed -n 's/.* \.data\.rel\.ro *PROGBITS *[0-9a-f]* \([0-9a-f]*\).*/\1/p')))"
    refuses "no SYCL descriptor leads to" list x.o
}

test_bitcode_beside_spirv_is_left_out() {
    exits 0 kbundle bundle "$SAMPLES"/saxpy.{bc,spv} "$FIXTURES/kernels.bc" -o x.o
    has err "saxpy.bc: this bitcode is left out"
    holds x.o "$SAMPLES/saxpy.spv" "$FIXTURES/kernels.bc"
    finds 0 "" x.o

    echo saxpy >one.sym
    exits 0 kbundle bundle --image "$SAMPLES/saxpy.bc" --image "$SAMPLES/saxpy.spv" --entries one.sym -o x.o
    same "$(query '[.images[].entries]' show x.o)" '[["scale"],["saxpy"]]'

    kbundle bundle "$SAMPLES/saxpy.bc" -o bitcode.o
    kbundle bundle "$SAMPLES/saxpy.spv" -o spirv.o
    cc "$stub" bitcode.o spirv.o -o app
    finds 0 ambiguous-format app
}

test_bitcode_with_spec_constants_needs_force() {
    refuses "specialization constants" bundle "$FIXTURES/spec_constant.bc" -o x.o
    kbundle bundle "$FIXTURES/spec_constant.bc" --force -o x.o 2>err
    finds 1 bitcode-spec-constants x.o
    kbundle bundle "$FIXTURES"/spec_constant.{bc,spv} -o x.o 2>err
    holds x.o "$FIXTURES/spec_constant.spv"
}

# An object with two equal records, whose fields are the second argument.
handmade() { # payload, record, further data
    as -o handmade.o <<ASM
.data; .balign 8
descriptor: .short 1, 2; .long 0; .quad records, 0, 0
records: .rept 2; $2; .endr
old: .rept 7; .quad 0, name, 0, 0; .endr; old_end:
new: .rept 4; .quad 0, 0x80001, 0, name, 0, 0, 0; .endr; new_end:
spir64: .asciz "spir64"; options: .asciz "-g"; name: .asciz "saxpy"
code: .incbin "$1"; code_end:
${3:-}
ASM
}

reads_as() {
    same "$(query '.images | map([.version, .target, .compile_options, .link_options, (.entries | length)]) | [length, unique[]]' show handmade.o)" "[2,$1]"
    holds handmade.o "$SAMPLES"/{saxpy,saxpy}.spv
}

test_record_versions_and_entry_layouts() {
    local spv=$SAMPLES/saxpy.spv
    handmade "$spv" '.long 0x00040001, 0; .quad spir64, options, 0, 0, code, code_end, old, old_end'
    reads_as '[1,"spir64","-g","",7]'
    handmade "$spv" '.long 0x02040001, 0; .quad spir64, 0, options, 0, 0, code, code_end, old, old_end, 0, 0'
    reads_as '[1,"spir64","","-g",7]'
    handmade "$spv" '.long 0x00040002, 0; .quad spir64, options, 0, 0, 0, code, code_end, new, new_end, 0, 0'
    reads_as '[2,"spir64","-g","",4]'
    handmade "$spv" '.long 0x00040003, 0; .quad spir64, options, options, code, code_end, new, new_end, 0, 0'
    reads_as '[3,"spir64","-g","-g",4]'
    handmade "$spv" '.long 0x01080003, 0; .quad triple, 0, 0, code, code_end, new, new_end, 0, 0' \
        'triple: .asciz "spirv64-unknown-unknown"'
    reads_as '[3,"spirv64","","",4]'
    handmade "$SAMPLES/saxpy.bc" '.long 0x02040002, 0; .quad spir64, 0, 0, 0, 0, code, code_end, old, old_end, 0, 0'
    finds 1 format-mismatch handmade.o
}

test_containers_inside_sycl_images() {
    "$PROGRAMS/encode" zstd "$FIXTURES/lz4.fatbin" >packed
    for pair in "0 $FIXTURES/lz4.fatbin" "4 packed"; do
        handmade "${pair#* }" ".long 0x0${pair%% *}040002, 0; .quad cuda, options, 0, 0, 0, code, code_end, 0, 0, 0, 0" \
            'cuda: .asciz "nvptx64"'
        same "$(query '[.images[:3][] | .kind, .target, .compile_options], [.images[].bundle]' show handmade.o)" \
            $'["sycl","sm_80","-g","sycl","sm_90a","-g","sycl","sm_75","-g"]\n[0,0,0,0,0,0]'
    done
}

test_pointers_lead_into_tables_that_were_spooled() {
    jq -n --arg file "$SAMPLES/saxpy.spv" '{images: [range(3000) |
        {$file, compile_options: "-D\(.)", properties: {app: {"p\(.)": {text: "v\(.)"}}}}]}' >many.json
    kbundle bundle --spec many.json -o many.kb
    for options in "" --compress=1 "--host x86_64-pc-windows-msvc"; do
        # shellcheck disable=SC2086 # a list of options
        kbundle link many.kb $options -o many.o
        query "$record" show many.o | cmp - <(query "$record" show many.kb)
        finds 0 "" many.o
    done
    kbundle link many.kb -o many.o
    cc "$stub" many.o -o app
    ./app | grep -o '^image .*\] \[' | grep -o -- '-D[0-9]*' | cmp - <(seq -f -D%g 0 2999)
}

test_more_images_than_one_descriptor_holds() {
    cp "$FIXTURES/spec_constant.spv" k
    seq 65537 | sed 's/.*/k/' >inputs
    kbundle bundle @inputs -o many.o
    cc "$stub" many.o -o app
    same "$(./app | grep '^register')" $'register 65535\nregister 2'
    kbundle list app | tail -n 1 >out
    has out "65537 images in 1 bundle"
}

test_a_string_that_many_images_share() {
    cp "$FIXTURES/spec_constant.spv" k
    seq 900 | sed 's/.*/k/' >inputs
    kbundle bundle @inputs --compile-options "$(printf %0120000d 0)" -o x.o
    finds 0 "" x.o
}

test_damage_does_no_harm() {
    kbundle bundle --spec "$SAMPLES/saxpy.json" --compress -o x.o 2>err
    cc "$stub" x.o -s -o app
    for file in x.o app "$FIXTURES/intel-wrapped.o"; do "$PROGRAMS/sweep" survive "$file"; done
    "$PROGRAMS/sweep" every-cut "$FIXTURES/intel-wrapped.o"
}

test_golden_object_of_version_1() {
    finds 0 "" "$ROOT/tests/golden/v1-sycl.o"
    same "$(query '[.images[].target]' list "$ROOT/tests/golden/v1-sycl.o")" '["spir64","gfx90a","gfx1100"]'
    exits 0 kbundle diff "$ROOT"/tests/golden/v1-{sycl.o,plain.kb} --index 0
}
