# shellcheck shell=bash
# What verify always checks in code objects, linked files and property sets. Each rule has an input
# that breaks it, and a near miss.

# Prints the offset of a section in the file.
section_at() {
    echo $((16#$(readelf -SW "$1" | sed -n "s/.*] $2  *[A-Z_]*  *[0-9a-f]* \([0-9a-f]*\) .*/\1/p")))
}

# Prints the offset of the field at $3 in the header of a section.
section_field() {
    local table number
    table=$(readelf -h "$1" | sed -n 's/.*Start of section headers: *\([0-9]*\).*/\1/p')
    number=$(readelf -SW "$1" | sed -n "s/^ *\[ *\([0-9]*\)] $2 .*/\1/p")
    echo $((table + 64 * number + $3))
}

# Changes the first kernel's descriptor, and expects a status and a message; "" for no finding.
descriptor_with() { # fixture, offset, bytes, status, message
    cp "$FIXTURES/$1.hsaco" x.hsaco
    poke x.hsaco $(($(section_at x.hsaco .rodata) + $2)) "$3"
    ! cmp -s x.hsaco "$FIXTURES/$1.hsaco" || fail "the byte at $2 is $3 already"
    finds "$4" "${5:+kernel-descriptor}" x.hsaco
    [ -z "$5" ] || has out "kernel 'blur': $5"
}

test_descriptors_must_agree_with_the_metadata() {
    for version in v3 v4 v5 v6; do
        descriptor_with $version 1 '\2' 1 "group_segment_fixed_size is 256 in the metadata, but 512"
        descriptor_with $version 4 '\20' 1 "private_segment_fixed_size is 0 in the metadata, but 16"
        descriptor_with $version 9 '\4' 1 "kernarg_segment_size is"
        descriptor_with $version 18 '\1' 1 "the descriptor does not lead to the kernel's code"
        descriptor_with $version 30 '\1' 0 "reserved bytes"
    done
    descriptor_with v5 1 '\0' 0 "group_segment_fixed_size is 256 in the metadata, but 0"
    descriptor_with v5 57 '\4' 1 "wavefront_size is 64 in the metadata, but 32"
    descriptor_with v6 57 '\0' 1 "wavefront_size is 32 in the metadata, but 64"
    descriptor_with v5 57 '\10' 1 "uses_dynamic_stack is 0 in the metadata, but 1"
    descriptor_with v3 48 '\100' 1 "vgpr_count is 5 in the metadata, but the descriptor reserves 4"
    descriptor_with v5 48 '\0' 1 "sgpr_count is 10 in the metadata, but the descriptor reserves 8"
    descriptor_with v5 52 '\215' 0 "the descriptor enables scratch"
    descriptor_with v6 51 '\300' 0 "workgroup_processor_mode is 1 in the metadata, but 0"
}

test_descriptors_may_differ_where_compilers_do() {
    descriptor_with v5 8 '\0' 0 ""     # the size of the arguments is not stated
    descriptor_with v5 48 '\107' 0 ""  # more registers than are used
    descriptor_with v6 48 '\100' 0 ""  # gfx11 ignores the count of scalar registers
}

test_descriptors_of_version_2() {
    cp "$FIXTURES/v2.hsaco" x.hsaco
    local code
    code=$(query '.kernels[0].code_offset' kernels x.hsaco)
    poke x.hsaco $((code - 256 + 100)) '\6' # the alignment of the arguments, which may be larger
    finds 0 "" x.hsaco
    poke x.hsaco $((code - 256 + 86)) '\4'
    finds 1 kernel-descriptor x.hsaco
    has out "vgpr_count is 5 in the metadata, but 4"
}

test_each_kernel_has_a_descriptor_and_each_descriptor_a_kernel() {
    cp "$FIXTURES/v5.hsaco" x.hsaco
    poke x.hsaco "$(offset_of x.hsaco blur.kd)" s
    finds 1 kernel-descriptor x.hsaco
    has out "kernel 'blur' is in the metadata, but has no descriptor"
    has out "the descriptor 'blur.kd' is not in the metadata"
    same "$(query '.kernels[0].code_size > 0' kernels x.hsaco)" true
}

test_the_name_of_a_descriptor() {
    LC_ALL=C sed 's/second\.kd/second.kx/g' "$FIXTURES/by_hand.hsaco" >x.hsaco
    finds 1 kernel-descriptor x.hsaco
    has out "'second.kx' has the wrong name"
    LC_ALL=C sed 's/blur\.kd/slur.kd/g' "$FIXTURES/v5.hsaco" >x.hsaco
    finds 1 kernel-descriptor x.hsaco
    has out "the metadata names 'slur.kd' as its descriptor"
}

test_arguments_must_fit_and_not_overlap() {
    local second
    second=$(($(offset_of "$FIXTURES/v5.hsaco" .offset 2) + 7))
    for change in '\4 starts before' '\170 ends beyond'; do
        cp "$FIXTURES/v5.hsaco" x.hsaco
        poke x.hsaco $second "${change%% *}"
        finds 1 kernel-descriptor x.hsaco
        has out "argument 1 ${change#* }"
    done
}

test_undefined_symbols_count_if_linked_code_needs_them() {
    finds 1 undefined-symbol "$FIXTURES/faulty/undefined.hsaco"
    has out "'shared_helper'"
    finds 0 "" "$FIXTURES/importer.amdgpu"
    cp "$FIXTURES/faulty/undefined.hsaco" unused.hsaco
    poke unused.hsaco $(($(section_at unused.hsaco .rela.dyn) + 12)) '\0'
    finds 0 "" unused.hsaco
}

test_sycl_imports_that_no_image_exports() {
    echo '{"SYCL/imported symbols": {"shared_helper": 1}}' >imports.json
    echo '{"SYCL/exported symbols": {"shared_helper": 1}}' >exports.json
    local importer=(--image "$FIXTURES/importer.spv" --properties imports.json)
    kbundle bundle "${importer[@]}" -o x.o
    finds 0 undefined-symbol x.o
    finds 1 undefined-symbol --strict x.o
    kbundle bundle "${importer[@]}" --image "$FIXTURES/exporter.spv" --properties exports.json -o x.o
    finds 0 "" x.o
    finds 0 "" x.o --index 0
}

test_stripped_code_objects() {
    hide() { # fixture, section
        cp "$FIXTURES/$1" x
        poke x "$(section_field x "$2" 4)" '\1'
    }
    hide v5.hsaco .symtab
    finds 1 stripped x
    has out "lost its symbol table"
    hide v5.hsaco .note
    finds 1 stripped x
    has out "lost its metadata note"
    hide importer.amdgpu .note
    finds 0 stripped x
    hide sm_80.cubin .symtab
    finds 1 stripped x
    cp "$FIXTURES/v5.hsaco" x
    poke x 40 '\0\0'
    poke x 60 '\0\0\0\0'
    finds 1 stripped x
    has out "lost its section table"
    hide v5.hsaco .hash
    finds 0 "" x
}

test_device_code_that_was_never_linked() {
    need_x86_64
    finds 0 "" "$FIXTURES/hip22-rdc.o" "$FIXTURES/hip22-new-driver.o"
    mkdir dist
    cc -shared "$FIXTURES/hip22-new-driver.o" -o dist/new.so
    cc -shared "$FIXTURES/hip15.o" -o dist/sound.so
    finds 1 unlinked dist
    same "$(jq -r '.findings[].file' out)" dist/new.so

    echo 'extern char __cudaRegisterLinkedBinary_1[]; void *p = __cudaRegisterLinkedBinary_1;' >cuda.c
    cc -shared -fPIC cuda.c "$FIXTURES/hip15.o" -o cuda.so
    finds 1 unlinked cuda.so

    for payload in importer.amdgpu amdgcn.bc; do
        kbundle bundle "$FIXTURES/$payload" --emit offload-bundle --compress --embed code -o x.o
        target=$(query '.images[0].target' list x.o | tr -d '"')
        finds 0 "" x.o --require "$target"
        cc -shared x.o -o x.so
        finds 1 "missing-target unlinked" x.so --require "$target"
        kbundle bundle "$FIXTURES/$payload" --embed code -o x.o
        cc -shared x.o -o x.so
        finds 0 "" x.so
    done
}

# Bundles a payload with property sets, and expects a status and a message; "" for no finding.
properties_of() { # payload, JSON, status, message
    echo "$2" >properties.json
    kbundle bundle "$1" --properties properties.json -o x.kb
    finds "$3" "${4:+properties}" x.kb
    [ -z "$4" ] || has out "$4"
}

test_properties_must_fit_the_kernels() {
    local saxpy=$SAMPLES/saxpy.spv
    mask() { echo "{\"SYCL/kernel param opt\": {\"$1\": {\"hex\": \"$2\", \"bits\": $3}}}"; }
    properties_of "$saxpy" "$(mask saxpy 12 5)" 0 ""
    properties_of "$saxpy" "$(mask saxpy 02 5)" 1 "leaves 'saxpy' 4 arguments, but it takes 3"
    properties_of "$saxpy" "$(mask saxpy 02 3)" 0 "leaves 'saxpy' 2 arguments, but it takes 3"
    properties_of "$saxpy" "$(mask other 00 3)" 0 "names 'other', which is no kernel here"
    properties_of "$saxpy" "$(mask _ZTS5other 00 3)" 0 "names '_ZTS5other', which is no kernel here"
    properties_of "$saxpy" "$(mask _ZNK7wrapperclEi 00 3)" 0 ""

    sizes() { echo "{\"SYCL/device requirements\": {\"reqd_work_group_size_uint64_t\": {\"hex\": \"$(printf '%02x00000000000000' "$@")\"}}}"; }
    properties_of "$saxpy" "$(sizes 64 1 1)" 0 ""
    properties_of "$saxpy" "$(sizes 1 1 64)" 1 "another work-group size"

    properties_of "$FIXTURES/exporter.spv" '{"SYCL/exported symbols": {"shared_helper": 1}}' 0 ""
    properties_of "$FIXTURES/importer.spv" '{"SYCL/exported symbols": {"shared_helper": 1}}' 1 "does not export"

    target() { echo "{\"SYCL/device requirements\": {\"compile_target\": {\"text\": \"amd_gpu_$1\"}}}"; }
    properties_of "$SAMPLES/gfx90a.hsaco" "$(target gfx90a)" 0 ""
    properties_of "$SAMPLES/gfx90a.hsaco" "$(target gfx908)" 1 "compile_target is amd_gpu_gfx908"
}

test_properties_must_fit_the_specialization_constants() {
    local seven=070000000000000004000000 nine=090000000400000004000000
    constants() {
        echo "{\"SYCL/specialization constants\": {\"c\": {\"hex\": \"$1\"}},
               \"SYCL/specialization constants default values\": {\"all\": {\"hex\": \"$2\"}}}"
    }
    properties_of "$FIXTURES/spec_constant.spv" "$(constants $seven$nine 2a0000000000003f)" 0 ""
    properties_of "$FIXTURES/spec_constant.spv" "$(constants $seven$nine 2a000000)" 1 "take 8 bytes, but their default values only 4"
    properties_of "$FIXTURES/spec_constant.spv" "$(constants $seven 2a000000)" 0 "lacks SpecId 9"
    properties_of "$FIXTURES/spec_constant.spv" "$(constants ${seven}09 2a000000)" 1 "is malformed"
}

test_the_manual_has_every_rule() {
    exits 0 kbundle verify --sarif "$SAMPLES/saxpy.spv"
    # shellcheck disable=SC2016 # Markdown's backquotes
    same "$(jq -r '.runs[0].tool.driver.rules[].id' out | sort)" \
        "$(sed -n 's/^| `\([a-z-]*\)` | \(error\|warning\).*/\1/p; s/^| `--.*| `\([a-z-]*\)` |$/\1/p' "$ROOT/docs/verify.md" | sort -u)"
}

test_sycl_names_in_another_letter_case() {
    printf '[sycl/Kernel Names]\nsaxpy=1|1\n[SYCL/misc properties]\noptlevel=1|2\n[App/Own]\nOPTLEVEL=1|1\n' >x.prop
    exits 0 kbundle bundle "$SAMPLES/saxpy.spv" --properties x.prop -o x.kb
    has err "ignores 'sycl/Kernel Names'; it reads 'SYCL/kernel names'"
    has err "ignores 'optlevel'; it reads 'optLevel'"
    lacks err OPTLEVEL
    finds 0 properties x.kb
}
