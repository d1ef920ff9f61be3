# shellcheck shell=bash
# --target, --device, --format, --kernel and --index.

# A bundle with the given targets. The payload is a stand-in, since choosing goes by label.
bundle_of() {
    echo code >code
    local images=()
    for target in "${@:2}"; do images+=(--image code --target "$target"); done
    kbundle bundle --format native --kind "$1" "${images[@]}" -o x.kb
}

picks() {
    same "$(kbundle list x.kb --json "${@:2}" 2>err | jq -r '[.images[].target] | join(" ")')" "$1"
}

test_by_target() {
    bundle_of hip gfx803 gfx90a:xnack- gfx90a:xnack+ gfx90c gfx1100
    picks "gfx90a:xnack- gfx90a:xnack+" --target gfx90a
    picks "gfx90a:xnack+" --target gfx90a:xnack+
    picks "gfx803 gfx90c gfx1100" --target 'fiji,gfx11*' --target 'gfx90[c-f]'
    picks "gfx90a:xnack+" --target gfx90a --index 0,2
    exits 1 kbundle list x.kb --target gfx90
    has err "the targets are gfx803, gfx90a:xnack-, gfx90a:xnack+, gfx90c, gfx1100"
}

test_amd_devices() {
    bundle_of hip amdgcnspirv gfx9-generic gfx906 gfx906:xnack- gfx90a:xnack+ gfx908:sramecc+ gfx11-generic
    picks gfx906:xnack- --device gfx906
    picks gfx906 --device gfx906:xnack+
    picks gfx9-generic --device gfx900
    picks gfx11-generic --device gfx1151
    picks amdgcnspirv --device gfx90a
    picks gfx90a:xnack+ --device gfx90a:sramecc-:xnack+
    picks amdgcnspirv --device gfx908:sramecc-
    picks "gfx908:sramecc+ gfx11-generic" --device gfx1100,gfx908:sramecc+
    exits 1 kbundle list x.kb --device sm_80
    refuses "is no device" list x.kb --device gfx1100:xnack+
}

test_nvidia_devices() {
    cp "$FIXTURES/plain.fatbin" x.kb
    picks sm_80 --device sm_86
    picks sm_90a --device sm_90
    picks sm_75 --device sm_100
    exits 1 kbundle list x.kb --device sm_70
}

test_sycl_devices_take_all_images_of_the_best_target() {
    bundle_of sycl spir64 spir64_x86_64 spir64 spir64_x86_64
    picks "spir64_x86_64 spir64_x86_64" --device spir64_x86_64
    picks "spir64 spir64" --device spir64_gen
}

test_a_damaged_image_does_not_hide_the_others() {
    kbundle bundle "$SAMPLES"/{gfx90a,gfx1100}.hsaco -o x.kb
    flip x.kb $(($(size_of x.kb) - 9))
    for command in list kernels size "unbundle -o parts" "size --by content"; do
        # shellcheck disable=SC2086 # a command with its options
        exits "$([ "$command" = size ] && echo 0 || echo 2)" kbundle $command x.kb --kernel saxpy
        [ -s out ]
    done
    has out "(unreadable)"
    cmp parts/0-* "$SAMPLES/gfx90a.hsaco"
}

test_by_format_and_kernel() {
    cp "$FIXTURES/hip19-compressed.o" x.kb
    same "$(query '[.images[].format]' list x.kb)" '[null,null]'
    same "$(query '[.images[].format]' list x.kb --format amdgpu)" '["amdgpu","amdgpu"]'
    kbundle bundle "$SAMPLES/gfx90a.hsaco" "$FIXTURES/kernels.spv" -o x.kb
    picks spir64 --kernel 'bl*'
    picks gfx90a --format amdgpu,cubin
    exits 1 kbundle list x.kb --kernel absent
    has err "the kernels are saxpy, scale, blur, gather"
    refuses "2 are selected" unbundle x.kb --stdout
}
