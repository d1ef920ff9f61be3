# shellcheck shell=bash
# Labels against payloads, when writing and when verifying.

test_label_comes_from_the_payload() {
    kbundle bundle "$SAMPLES"/{saxpy.spv,saxpy.bc,gfx90a.hsaco} "$FIXTURES"/{kernels.spv,sm_80.cubin} -o x.kb
    same "$(query '.images[] | [.version, .kind, .format, .target, .entries]' show x.kb)" \
        '[2,"sycl","spirv","spir64",["saxpy","scale"]]
[2,"sycl","bitcode","spir64",["saxpy","scale"]]
[2,"hip","amdgpu","gfx90a",["saxpy","scale"]]
[2,"sycl","spirv","spir64",["blur","gather","shared_helper"]]
[2,"cuda","cubin","sm_80",["reduce"]]'
    finds 0 "" x.kb
}

mislabelled() { # rule, file, options
    refuses "(--force writes it anyway)" bundle "${@:2}" -o x.kb
    for output in x.kb x.o; do
        exits 0 kbundle bundle "${@:2}" --force -o $output
        has err "warning: $2: "
        finds 1 "$1" $output
    done
}

test_contradictions_are_refused_and_reported() {
    mislabelled format-mismatch "$SAMPLES/saxpy.bc" --format spirv
    mislabelled target-mismatch "$FIXTURES/v3.hsaco" --target gfx90a
    mislabelled target-mismatch "$FIXTURES/v4.hsaco" --target gfx90a:xnack-
    mislabelled target-mismatch "$FIXTURES/v4.hsaco" --target gfx90a
    mislabelled target-mismatch "$SAMPLES/gfx90a.hsaco" --target gfx90a:xnack+
    mislabelled target-mismatch "$FIXTURES/v3.hsaco" --target gfx906:xnack-
    mislabelled target-mismatch "$SAMPLES/gfx1100.hsaco" --target gfx1100:xnack+
    mislabelled target-mismatch "$SAMPLES/saxpy.spv" --target gfx90a
    mislabelled target-mismatch "$SAMPLES/saxpy.spv" --target spir64_x86_64
    mislabelled target-mismatch "$SAMPLES/saxpy.spv" --triple nvptx64-nvidia-cuda
    mislabelled target-mismatch "$SAMPLES/gfx90a.hsaco" --triple amdgcn-amd-amdpal
    mislabelled target-mismatch "$FIXTURES/sm_90a.cubin" --target sm_90
    head -c 1000 "$SAMPLES/saxpy.spv" >cut.spv
    kbundle bundle cut.spv --force -o cut.kb 2>err
    finds 1 payload cut.kb
    finds 1 payload cut.spv
}

labelled() { # expected triple and target, file, options
    kbundle bundle "${@:2}" -o x.kb
    same "$(query '.images[0] | "\(.triple) \(.target)"' list x.kb)" "\"$1"'"'
    finds 0 "" x.kb
}

test_labels_that_agree() {
    labelled "amdgcn-amd-amdhsa gfx906:sramecc+:xnack+" "$FIXTURES/v3.hsaco" --target gfx906:xnack+:sramecc+
    labelled "amdgcn-amd-amdhsa gfx803" "$FIXTURES/debug_props.amdgpu" --target fiji
    labelled "amdgcn-amd-amdhsa gfx11-generic" "$FIXTURES/v6.hsaco" --target amdgcn-amd-amdhsa--gfx11-generic
    labelled "amdgcn-amd-amdhsa gfx90a" "$SAMPLES/gfx90a.hsaco" --target amdgcn
    labelled "spir64-unknown-unknown spir64" "$SAMPLES/saxpy.spv" --target spir64-unknown-unknown
    labelled "spir64-linux-gnu spir64" "$SAMPLES/saxpy.spv" --target spir64-linux-gnu
    labelled "spirv64-amd-amdhsa amdgcnspirv" "$SAMPLES/saxpy.spv" --target amdgcnspirv
    labelled "spir64_gen-unknown-unknown tgllp" "$FIXTURES/zebin.intel" --target tgllp
    labelled "nvptx64-nvidia-cuda sm_80f" "$FIXTURES/sm_80.cubin" --target sm_80f
}

test_what_is_not_device_code() {
    echo 'int x;' | cc -xc -c - -o host.o
    echo text >notes
    refuses "host code" bundle host.o -o x.kb
    refuses "a container or archive" bundle "$FIXTURES/plain.fatbin" -o x.kb
    refuses "not device code of any known format" bundle notes -o x.kb
    : >empty
    refuses "is empty" bundle empty -o x.kb
    labelled "null fpga" notes --format native --target fpga
}

test_entries_against_the_payload() {
    printf 'blur\nshared_helper\nghost\nphantom\n' >names.sym
    exits 0 kbundle bundle "$FIXTURES/kernels.spv" --entries names.sym -o x.kb
    has err "the entry 'ghost'"
    finds 1 entry-missing x.kb
    same "$(jq '.findings | length' out)" 2
    kbundle bundle "$FIXTURES/kernels.spv" --entries /dev/null -o x.o 2>err
    finds 0 no-entries x.o
    finds 1 no-entries x.o --strict
}

test_every_finding_is_reported() {
    kbundle bundle --force -o x.kb --image "$SAMPLES/saxpy.bc" --format spirv \
        --image "$SAMPLES/gfx90a.hsaco" --target gfx908 --image "$SAMPLES/saxpy.spv" 2>err
    flip x.kb $(($(size_of x.kb) - 9))
    exits 1 kbundle verify x.kb --json
    same "$(jq -c '[.ok, (.findings[:3][] | .image, .rule)]' out)" \
        '[false,0,"format-mismatch",1,"target-mismatch",2,"digest"]'
}

test_verify_statuses() {
    echo 'int x;' | cc -xc -c - -o host.o
    finds 1 no-device-code host.o
    finds 0 "" host.o --allow-empty
    echo text >notes
    finds 1 structure notes --allow-empty
    finds 2 "" absent
    same "$(jq .ok out)" false
}
