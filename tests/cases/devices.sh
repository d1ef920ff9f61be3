# shellcheck shell=bash
# What runs on what: the rules behind --require, --device and prune --keep.
# shellcheck source=tests/support/fatbin.sh
. "$ROOT/tests/support/fatbin.sh"

# Prints yes, doubtful or no for each device.
verdicts() { # file, devices
    local device
    for device in "${@:2}"; do
        { kbundle verify --json "$1" --require "$device" || :; } | jq -r '
            [.findings[] | select(.rule == "missing-target") | .severity] |
            if any(. == "error") then "no" elif any then "doubtful" else "yes" end'
    done | xargs
}

serves() { # entry, devices, expected verdicts
    fatbin x.fatbin "$1"
    # shellcheck disable=SC2086 # several devices
    same "$1: $(verdicts x.fatbin $2)" "$1: $3"
}

kept_for() { # file, devices
    kbundle prune "$1" --keep "$2" -o kept >out
    query '[.images[].id] | join(" ")' list kept | tr -d '"'
}

test_tegra_takes_no_cubin_of_another_gpu() {
    serves sm_50 "sm_52 sm_53" "yes no"
    serves sm_60 "sm_61 sm_62" "yes no"
    serves sm_70 "sm_72 sm_75" "no yes"
    serves sm_72 "sm_72 sm_75" "yes no"
    serves sm_80 "sm_86 sm_87 sm_88 sm_89 sm_90" "yes doubtful doubtful yes no"
    serves sm_87 "sm_86 sm_87 sm_88 sm_89" "no yes doubtful doubtful"
    serves compute_80 "sm_75 sm_87 sm_110" "no yes yes"
}

test_sm_101_was_renamed_sm_110() {
    for entry in sm_100 sm_100f compute_100f; do
        serves $entry "sm_101 sm_103 sm_110" "no yes no"
    done
    for entry in sm_101 sm_101f compute_101f compute_101a; do
        serves $entry "sm_101 sm_103 sm_110 sm_120" "yes no yes no"
    done
    serves compute_101 "sm_100 sm_103 sm_110" "no yes yes"
    serves sm_110 "sm_101 sm_103 sm_110" "doubtful no yes"
    serves compute_103 "sm_100 sm_101 sm_110" "no doubtful yes"
}

test_a_doubtful_image_is_kept_chosen_last_and_warned_of() {
    fatbin x.fatbin sm_80 compute_75 sm_90
    same "$(kept_for x.fatbin sm_87)" "sm_80 compute_75"
    same "$(query '[.images[].id]' list x.fatbin --device sm_87)" '["compute_75"]'
    finds 0 "" x.fatbin --require sm_87
    fatbin x.fatbin sm_80
    same "$(query '[.images[].id]' list x.fatbin --device sm_87)" '["sm_80"]'
    finds 0 missing-target x.fatbin --require-any sm_87
    finds 1 missing-target x.fatbin --require sm_87 --strict
}

test_unknown_gpus_and_entries() {
    serves sm_120 "sm_121 sm_125 sm_130" "yes doubtful no"
    serves compute_120 "sm_125 sm_130" "yes yes"
    serves kind77_90 "sm_80 sm_90 gfx90a" "doubtful doubtful no"
    serves opaque_80 "sm_86 sm_90" "yes no"
    fatbin x.fatbin sm_80 sm_90 kind77_90
    same "$(kept_for x.fatbin sm_80)" "sm_80 kind77_90"

    same "$(verdicts "$FIXTURES/v6.hsaco" gfx1154 gfx1159 gfx1170 gfx1259 gfx9ff)" "yes doubtful no no no"
    kbundle bundle "$FIXTURES/v6.hsaco" "$SAMPLES/gfx1100.hsaco" -o x.hipfb
    same "$(kept_for x.hipfb gfx1159)" hipv4-amdgcn-amd-amdhsa--gfx11-generic
}

test_a_blank_device_link_neither_serves_nor_fails() {
    for link in "link blank_75" link; do
        cuda_host "$link" "source sm_80"
        same "$(verdicts x.so sm_75 sm_80) $(verdicts x.o sm_80)" "no yes yes"
        finds 1 missing-target x.so --require-any sm_75
        finds 1 missing-target x.so --require-any sm_75 --target sm_80
        finds 0 "" x.so --require sm_80 --target sm_80
    done
    cuda_host "source blank_75 blank_90" "source sm_80 sm_90"
    same "$(kept_for x.o sm_80)" "sm_75 sm_80"
    exits 1 kbundle prune x.o --keep sm_80,sm_75 -o kept
    # Only a link makes a fatbin without entries. Any other has lost them.
    cuda_host link source "source sm_80"
    same "$(verdicts x.so sm_80)" no
}

test_a_file_of_blanks_has_code_for_no_device() {
    cuda_host "link blank_75"
    finds 0 "" x.so --require sm_90
    finds 1 missing-target x.so --require-any sm_75
    finds 0 "" x.so --require-any sm_75 --allow-empty
}

# Without -rdc, nvcc makes every variable local, and the host reaches it by its name.
test_a_fatbin_of_variables_is_no_blank() {
    local text
    fatbin x.fatbin variable_75
    same "$(verdicts x.fatbin sm_75 sm_90)" "yes no"
    for text in '.const .u32 v;' '.weak .global .u32 v;' '.weak .func f() { ret; }'; do
        printf '.version 7.0\n.target sm_80\n.address_size 64\n%s\n' "$text" >given.ptx
        fatbin x.fatbin given_80
        same "$(verdicts x.fatbin sm_75 sm_80)" "no yes"
        exits 1 kbundle prune x.fatbin --keep sm_75 -o kept
    done
}

test_the_driver_links_relocatable_ptx_again() {
    cuda_host "link sm_80" "input sm_80 compute_80" "input sm_80 sm_90"
    same "$(verdicts x.so sm_75 sm_80 sm_90 sm_100)" "no yes yes no"
    finds 0 "" x.so --require-any sm_90
    finds 1 missing-target x.so --require-any sm_100
    cuda_host link "input compute_80"
    finds 0 "" x.so
    same "$(verdicts x.so sm_75 sm_90)" "no yes"
    cuda_host "link sm_80" "input sm_80 sm_90 lto_80"
    same "$(verdicts x.so sm_80 sm_90)" "yes no"
    finds 1 missing-target x.so --require-any sm_90
    cuda_host "link sm_80" "input lto_80"
    same "$(verdicts x.so sm_80 sm_90)" "yes no"
    # The inputs do not stand in for a source that was compiled as a whole.
    cuda_host "link sm_80" "input compute_80" "source sm_80"
    same "$(verdicts x.so sm_80 sm_90)" "yes no"
}

test_a_device_link_for_another_gpu() {
    cuda_host "link blank_75" "input sm_90"
    finds 1 unlinked x.so
    same "$(verdicts x.so sm_75 sm_90)" "no no"
    cuda_host "link sm_80" "input sm_80" "input sm_90"
    finds 1 unlinked x.so
    same "$(jq -c '[.findings[].bundle]' out)" "[2]"
    cuda_host "link blank_75 sm_86" "input sm_80" "input blank_90"
    finds 0 "" x.so
    same "$(verdicts x.so sm_75 sm_80 sm_86)" "no no yes"
    cuda_host "link blank_75" "input sm_90 compute_90"
    finds 0 "" x.so
    same "$(verdicts x.so sm_75 sm_90)" "no yes"
}

test_lto_code_and_tile_ir_serve_nothing_once_linked() {
    for entry in lto_80 kind128_80; do
        cuda_host "source sm_80 $entry"
        same "$(verdicts x.o sm_90) $(verdicts x.so sm_80 sm_90)" "yes yes no"
        cuda_host "source sm_80" "source $entry"
        same "$(verdicts x.so sm_80)" no
    done
}

test_openmp_compiles_bitcode_as_it_runs() {
    need_x86_64
    echo 'void __tgt_register_lib(void); void start(void) { __tgt_register_lib(); }' >start.c
    for kind in hip openmp; do
        kbundle bundle "$FIXTURES/amdgpu9.0a.bc" --kind $kind --emit offload-binary -o code
        as -o $kind.o <<<'.section .llvm.offloading, "a"; .incbin "code"; .section .note.GNU-stack'
        cc -shared -fPIC start.c $kind.o -o $kind.so
    done
    finds 0 "" openmp.so --require gfx90a
    exits 0 kbundle list openmp.so --device gfx90a
    finds 1 "missing-target unlinked" hip.so --require gfx90a
    cc -shared openmp.o -o unregistered.so
    finds 1 "missing-target unlinked" unregistered.so --require gfx90a
}

# Makes the plain bundle x.hipfb, with the payload under each of the IDs.
bundle_under() { # payload, IDs
    local id
    {
        echo "0: .ascii \"__CLANG_OFFLOAD_BUNDLE__\"; .quad $# - 1"
        for id in "${@:2}"; do echo ".quad \"$id\" - 0b, $(size_of "$1"), ${#id}; .ascii \"$id\""; done
        for id in "${@:2}"; do echo "\"$id\": .incbin \"$1\""; done
    } | assemble x.hipfb
}

test_ids_that_the_runtime_misses() {
    for id in {hip,hipv4,hcc}-amdgcn-amd-amdhsa--gfx90a; do
        bundle_under "$SAMPLES/gfx90a.hsaco" "$id"
        finds 0 "" x.hipfb --require gfx90a
    done
    refuses "--force writes it" prune x.hipfb --compress -o compressed.hipfb
    kbundle prune x.hipfb --compress --force -o compressed.hipfb >out 2>err
    same "$(verdicts compressed.hipfb gfx90a)" doubtful
    for id in hipv4-amdgcn-amd-amdhsa-{unknown-,}gfx90a; do
        bundle_under "$SAMPLES/gfx90a.hsaco" "$id"
        finds 0 unknown-kind x.hipfb
        same "$(verdicts x.hipfb gfx90a)" doubtful
        kbundle prune x.hipfb --keep gfx90a --compress -o compressed.hipfb >out
        finds 0 "" compressed.hipfb --require gfx90a
        refuses "--force writes it" prune compressed.hipfb --decompress -o plain.hipfb
    done
    bundle_under "$SAMPLES/gfx90a.hsaco" openmp-amdgcn-amd-amdhsa--gfx90a
    finds 0 "" x.hipfb
    same "$(verdicts x.hipfb gfx90a)" doubtful
    as -o x.o <<<'.section .hip_fatbin, "a"; .incbin "x.hipfb"'
    same "$(verdicts x.o gfx90a)" doubtful
}

test_the_runtime_reads_4096_bytes_of_the_table() {
    # The header has 32 bytes, and each of these rows 56.
    bundle_under "$SAMPLES/gfx1100.hsaco" hipv4-amdgcn-amd-amdhsa--gfx{1001..1080}
    same "$(verdicts x.hipfb gfx1072 gfx1073)" "yes doubtful"
}

test_triples_that_name_the_processor() {
    local pair
    for pair in 9.0a=gfx90a 11.00=gfx1100 11=gfx11-generic 9.4=gfx9-4-generic 12.5=gfx12-5-generic; do
        bundle_under "$FIXTURES/amdgpu9.0a.bc" "hip-amdgpu${pair%=*}-amd-amdhsa-unknown"
        same "$(query '.images[0].target' list x.hipfb)" "\"${pair#*=}\""
    done
    same "$(query '.images[0] | [.triple, .target]' list "$FIXTURES/amdgpu9.0a.bc")" '["amdgpu9.0a-amd-amdhsa","gfx90a"]'
    same "$(verdicts "$FIXTURES/amdgpu9.0a.bc" gfx90a gfx908)" "yes no"
    finds 1 forbidden-target "$FIXTURES/amdgpu9.0a.bc" --forbid amdgcn
    for id in amdgpu9.0a-amd-amdhsa--gfx90a amdgpu-amd-amdhsa--gfx90a amdgpu9-amd-amdhsa--gfx90a; do
        bundle_under "$SAMPLES/gfx90a.hsaco" hipv4-$id
        finds 0 "" x.hipfb --require gfx90a
    done
    bundle_under "$SAMPLES/gfx90a.hsaco" hipv4-amdgpu9.0a-amd-amdpal--gfx90a
    finds 1 target-mismatch x.hipfb
    bundle_under "$SAMPLES/saxpy.spv" hip-spirv64-amd-amdhsa--gfx906
    finds 0 "" x.hipfb --require gfx1100
}

test_the_payload_settles_what_its_label_leaves_open() {
    bundle_under "$FIXTURES/v3.hsaco" hip-amdgcn-amd-amdhsa--gfx906
    for file in x.hipfb "$FIXTURES/v3.hsaco"; do
        same "$(verdicts "$file" gfx906:sramecc+:xnack{+,-} gfx906:sramecc-:xnack+)" "yes no no"
    done
    bundle_under "$SAMPLES/gfx90a.hsaco" hipv4-amdgpu-amd-amdhsa-
    kbundle prune x.hipfb --compress -o compressed.hipfb >out
    same "$(verdicts compressed.hipfb gfx90a gfx908)" "yes no"
    same "$(kept_for compressed.hipfb gfx90a)" hipv4-amdgpu-amd-amdhsa-
}

test_machine_code_without_a_processor_serves_no_known_gpu() {
    cp "$FIXTURES/v3.hsaco" x.hsaco
    poke x.hsaco 48 '\xf0\0'
    same "$(verdicts x.hsaco gfx906 gfx1999)" "no doubtful"
}
