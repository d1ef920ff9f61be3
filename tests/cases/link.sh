# shellcheck shell=bash
# link: which images share a bundle, and who supplies which symbol.

# The targets of a file, bundle by bundle.
bundles_are() {
    same "$(query '[.images | group_by(.bundle)[] | map(.target) | join(",")] | join(" ")' list "$1")" "\"$2\""
}

test_one_input_is_a_conversion() {
    export SOURCE_DATE_EPOCH=
    echo '{"optimization_level": "O1"}' >record.json
    kbundle bundle --spec "$SAMPLES/saxpy.json" --compilation record.json -o a.kb
    SOURCE_DATE_EPOCH=1 kbundle link a.kb -o b.kb
    cmp a.kb b.kb
    kbundle link a.kb --compress -o x.o 2>err
    kbundle link x.o -o c.kb
    exits 0 kbundle diff x.o c.kb
    for name in hip15.o hip19-compressed.o hip22-compressed.hipfb hip22-rdc.o hip22-embedded.bc llvm19.offload \
        intel-wrapped.o zstd.fatbin hip22-text.i v2.hsaco; do
        kbundle link "$FIXTURES/$name" --allow-undefined -o x.kb 2>err
        is_empty err
        exits 0 kbundle diff "$FIXTURES/$name" x.kb
    done
    kbundle link "$FIXTURES/hip15.o" -o x.kb
    kbundle link - --emit offload-bundle -o - <x.kb >x.hipfb 2>err
    is_empty err
    exits 0 kbundle diff "$FIXTURES/hip15.o" x.hipfb
    kbundle link a.kb --format amdgpu -o x.hipfb 2>err
    has err "no place for them: compilation record"
}

test_builds_for_other_targets_share_a_bundle() {
    kbundle link "$SAMPLES/gfx90a.hsaco" "$FIXTURES"/v{5,6}.hsaco "$SAMPLES"/{gfx1100.hsaco,saxpy.spv} -o x.kb
    bundles_are x.kb "gfx90a,gfx1100,spir64 gfx90a:xnack-,gfx11-generic"
    refuses "there are 2 bundles" link x.kb -o x.hipfb
    # Bundle by bundle, whatever their order.
    kbundle link "$FIXTURES/v5.hsaco" "$SAMPLES/gfx90a.hsaco" -o old.kb
    kbundle link "$SAMPLES/gfx1100.hsaco" "$FIXTURES/v6.hsaco" -o new.kb
    kbundle link old.kb new.kb -o x.kb
    bundles_are x.kb "gfx90a:xnack-,gfx11-generic gfx90a,gfx1100"
    # Code without kernels goes by its exports.
    kbundle link "$FIXTURES"/exporter.{amdgpu,spv} -o x.kb
    bundles_are x.kb gfx1030,spir64
}

test_bundles_merge_only_without_a_guess() {
    kbundle bundle --image "$FIXTURES/v5.hsaco" --image "$FIXTURES/v3.hsaco" --bundle 1 -o two.kb
    kbundle link two.kb -o x.kb
    bundles_are x.kb "gfx90a:xnack- gfx906"
    kbundle link two.kb "$FIXTURES/v6.hsaco" -o x.kb
    bundles_are x.kb "gfx90a:xnack- gfx906 gfx11-generic"
    kbundle link "$FIXTURES"/{v5,spills,v6}.hsaco -o x.kb
    bundles_are x.kb "gfx90a:xnack- gfx90a:xnack- gfx11-generic"
}

test_an_output_of_one_bundle_takes_builds_whose_kernels_differ() {
    kbundle link "$SAMPLES/gfx1100.hsaco" "$FIXTURES/v5.hsaco" "$SAMPLES/gfx1100.hsaco" -o x.hipfb
    bundles_are x.hipfb gfx1100,gfx90a:xnack-
    kbundle link "$SAMPLES/gfx1100.hsaco" "$FIXTURES/v5.hsaco" -o x.kb
    bundles_are x.kb "gfx1100 gfx90a:xnack-"
    refuses "there are 2 bundles" link x.kb "$FIXTURES/v6.hsaco" -o x.hipfb
    refuses "there are 2 bundles" link "$FIXTURES"/{v5,spills}.hsaco -o x.hipfb
}

test_all_sycl_images_join_one_bundle() {
    kbundle bundle "$SAMPLES"/{saxpy.spv,gfx90a.hsaco} -o a.kb
    kbundle bundle "$FIXTURES"/{kernels.spv,v5.hsaco} -o b.kb
    kbundle link a.kb b.kb -o x.kb
    bundles_are x.kb "spir64,spir64 gfx90a gfx90a:xnack-"
    kbundle link "$SAMPLES/gfx90a.hsaco" "$FIXTURES/kernels.spv" -o x.o
    bundles_are x.o gfx90a,spir64
}

test_an_image_given_twice_is_kept_once() {
    kbundle bundle --image "$FIXTURES/v5.hsaco" --image "$FIXTURES/v5.hsaco" --bundle 1 \
        --image "$SAMPLES/saxpy.spv" --bundle 2 --image "$SAMPLES/gfx90a.hsaco" --bundle 2 -o a.kb
    kbundle link a.kb a.kb "$SAMPLES/gfx90a.hsaco" -o x.kb 2>err
    is_empty err
    cmp a.kb x.kb
    kbundle bundle "$SAMPLES/saxpy.spv" --compile-options=-O1 -o first.kb
    kbundle bundle "$SAMPLES/saxpy.spv" --compile-options=-O2 -o second.kb
    kbundle link first.kb second.kb -o x.kb 2>err
    has err "second.kb image 0 repeats first.kb image 0 but for its options; the first stands"
    cmp first.kb x.kb
}

test_an_import_needs_a_definition_for_its_own_target() {
    cp "$FIXTURES"/{im,ex}porter.{spv,amdgpu} .
    echo old >x.kb
    exits 1 kbundle link importer.spv importer.amdgpu exporter.amdgpu -o x.kb --map x.map
    same "$(cat err)" "kbundle: no input defines 'shared_helper' for spir64, which importer.spv needs (--allow-undefined goes on)"
    same "$(cat x.kb)" old
    [ ! -e x.map ]
    echo earlier >map
    kbundle link importer.spv --allow-undefined -o x.kb --map - >>map
    has map earlier
    has map "spir64 'shared_helper' in importer.spv: undefined"
    exits 1 kbundle link "$FIXTURES/faulty/undefined.hsaco" exporter.amdgpu -o x.kb
    # The driver supplies these.
    kbundle link "$SAMPLES"/saxpy.{spv,bc} "$FIXTURES"/{sm_80.cubin,reduce.ptx} -o x.kb
}

test_the_sycl_runtime_is_told_what_was_bound() {
    echo '[]' >none.json
    kbundle bundle "$FIXTURES/exporter.spv" --entries none.json -o exporter.kb
    kbundle link "$FIXTURES/importer.spv" exporter.kb -o x.o
    same "$(query '[.images[] | .entries, (.properties | with_entries(select(.key | startswith("SYCL"))))]' show x.o)" \
        '[["use_helper"],{"SYCL/imported symbols":{"shared_helper":1}},["shared_helper"],{"SYCL/exported symbols":{"shared_helper":1}}]'
    finds 0 "" x.o
}

test_a_device_library_is_bound_if_a_kernel_leads_to_it() {
    for name in importer exporter; do
        sed s/shared_helper/__devicelib_f/g "$FIXTURES/$name.spv" >$name.spv
    done
    ar rc lib.a exporter.spv
    exits 0 kbundle link importer.spv lib.a -o x.o
    is_empty err
    same "$(query '[.images[].properties | to_entries[] | select(.key | startswith("SYCL"))] | from_entries' show x.o)" \
        '{"SYCL/imported symbols":{"__devicelib_f":1},"SYCL/exported symbols":{"__devicelib_f":1}}'
    exits 0 kbundle link importer.spv -o x.o
    has err "no input defines '__devicelib_f', which importer.spv needs"
    echo '{"SYCL/devicelib req mask": {"DeviceLibReqMask": 1}}' >mask.json
    kbundle bundle importer.spv --properties mask.json -o masked.kb
    exits 0 kbundle link masked.kb -o x.o
    is_empty err
}

test_the_sycl_runtime_cannot_link_for_an_ahead_of_time_target() {
    for name in importer exporter; do
        kbundle bundle "$FIXTURES/$name.spv" --target spir64_gen --force -o $name.kb 2>err
    done
    exits 0 kbundle link importer.kb exporter.kb --force -o x.o
    has err "needs 'shared_helper' of exporter.kb image 0, and the SYCL runtime cannot link for that target; use --combine"
}

test_sycls_symbol_sets_count_like_the_payloads() {
    echo '{"SYCL/imported symbols": {"elsewhere": 1}}' >imports.json
    echo '{"SYCL/exported symbols": {"elsewhere": 1}}' >exports.json
    kbundle bundle "$SAMPLES/saxpy.spv" --properties imports.json -o a.kb
    kbundle bundle "$FIXTURES/kernels.spv" --properties exports.json -o b.kb
    exits 1 kbundle link a.kb -o x.kb
    has err "'elsewhere'"
    kbundle link a.kb b.kb -o x.kb 2>err
}

test_two_definitions_in_one_bundle() {
    cp "$FIXTURES"/{exporter,kernels}.spv .
    exits 1 kbundle link exporter.spv kernels.spv -o x.o
    same "$(cat err)" "kbundle: 'shared_helper' for spir64 is defined by both exporter.spv and kernels.spv"
    kbundle bundle exporter.spv kernels.spv -o one.kb
    kbundle link one.kb "$SAMPLES/saxpy.spv" -o x.o
}

test_linked_code_objects_clash_too() {
    { cat "$SAMPLES/gfx90a.hsaco" && echo; } >other.hsaco
    exits 1 kbundle link "$SAMPLES/gfx90a.hsaco" other.hsaco --combine -o x.kb
    has err "for gfx90a is defined by both"
}

test_archive_members_are_taken_when_needed() {
    cp "$FIXTURES"/{im,ex}porter.{spv,amdgpu} "$FIXTURES/kernels.spv" .
    kbundle bundle exporter.spv exporter.amdgpu -o helper.kb
    cp "$SAMPLES/saxpy.spv" unused.spv
    ar rc lib.a unused.spv helper.kb kernels.spv
    kbundle link lib.a importer.spv -o x.kb --map x.map
    holds x.kb exporter.spv importer.spv
    same "$(cat x.map)" "Images:
  bundle 0, spir64 spirv: lib.a(helper.kb) image 1, because importer.spv needs 'shared_helper'
  bundle 0, spir64 spirv: importer.spv, because it was given
Left out:
  spir64 spirv: lib.a(unused.spv), because nothing needs it
  gfx1030 amdgpu: lib.a(helper.kb) image 2, because nothing needs it
  spir64 spirv: lib.a(kernels.spv), because nothing needs it
Imports:
  spir64 'shared_helper' in importer.spv: from lib.a(helper.kb) image 1"
    kbundle link importer.spv exporter.spv lib.a -o x.kb
    holds x.kb importer.spv exporter.spv

    ar rcT thin.a unused.spv helper.kb
    kbundle link importer.spv thin.a --whole-archive -o x.kb --depfile x.d
    same "$(query '.images | length' list x.kb)" 4
    for name in importer.spv thin.a unused.spv helper.kb; do
        has x.d $name
    done
    exits 1 kbundle link lib.a thin.a -o x.kb
    has err --whole-archive
    kbundle link thin.a -o x.kb
}

test_selectors_and_inputs_without_device_code() {
    echo 'int x;' | cc -x c -c - -o host.o
    kbundle link host.o "$FIXTURES/hip15.o" "$SAMPLES/saxpy.spv" --device gfx906 -o x.hipfb
    bundles_are x.hipfb gfx906
    exits 1 kbundle link "$FIXTURES/hip15.o" host.o --target gfx942 -o y.kb
    has err "the targets are gfx1030, gfx906"
    exits 1 kbundle link host.o -o y.kb
    [ ! -e y.kb ]
}

test_damage_is_never_passed_on() {
    kbundle bundle "$SAMPLES/gfx90a.hsaco" --manifest "$SAMPLES/saxpy.manifest" -o a.kb
    for offset in $(($(size_of a.kb) - 1)) $(($(size_of a.kb) - 1000)); do
        cp a.kb bad.kb
        flip bad.kb $offset
        refuses "bad.kb: image 0 (gfx90a)" link bad.kb -o x.kb
        refuses "bad.kb: image 0 (gfx90a)" link a.kb bad.kb --force -o x.kb
    done
    head -c 5000 "$FIXTURES/hip15.o" >cut.o
    refuses cut.o link a.kb cut.o -o x.kb
    refuses "also an input" link a.kb -o a.kb
    refuses "the map and the output" link a.kb -o x.kb --map x.kb
    [ ! -e x.kb ]
}

test_bundle_tells_what_is_a_job_for_link() {
    refuses "'kbundle link'" bundle "$FIXTURES/hip22-compressed.hipfb" -o x.kb
    kbundle bundle "$FIXTURES/exporter.amdgpu" -o x.hipfb 2>err
    has err "the code object is relocatable"
}

test_more_inputs_than_descriptors() {
    for i in {1..100}; do
        ln -s "$SAMPLES/saxpy.spv" "$i.spv"
    done
    (ulimit -Sn 32 && kbundle link ./*.spv -o x.kb)
    holds x.kb 1.spv

    ar qcsT thin.a "$FIXTURES/hip15.o"
    local inputs=(./*.spv thin.a "$FIXTURES"/{hip19-compressed.o,intel-wrapped.o,lz4.fatbin})
    kbundle link "${inputs[@]}" --whole-archive --compress -o x.kb --depfile x.d
    mkdir expected && mv x.kb x.d expected
    (ulimit -n 32 && kbundle link "${inputs[@]}" --whole-archive --compress -o x.kb --depfile x.d)
    cmp x.kb expected/x.kb
    cmp x.d expected/x.d
}

test_what_combine_refuses() {
    cp "$FIXTURES"/{im,ex}porter.{spv,amdgpu} .
    refuses "importer.amdgpu: cannot combine machine code that calls 'shared_helper' in exporter.amdgpu" \
        link --combine importer.amdgpu exporter.amdgpu -o x.kb
    has err bitcode
    refuses "linked already" link --combine "$SAMPLES/gfx90a.hsaco" "$FIXTURES/v5.hsaco" -o x.kb
    while IFS='|' read -r json message; do
        echo "$json" >properties.json
        kbundle bundle exporter.spv --properties properties.json -o exporter.kb
        refuses "$message" link --combine importer.spv exporter.kb -o x.kb
    done <<'CASES'
{"SYCL/specialization constants": {"c": {"hex": "00"}}}|would no longer fit the code
{"SYCL/device requirements": {"aspects": {"hex": "06000000"}}}|would not hold for all of them
CASES
    kbundle bundle exporter.spv --compile-options=-cl-fast-relaxed-math -o exporter.kb
    refuses "their options differ" link --combine importer.spv exporter.kb -o x.kb
    cp "$FIXTURES/spec_constant.spv" other.spv
    poke other.spv "$(offset_of other.spv tuned)" r
    refuses "may clash" link --combine "$FIXTURES/spec_constant.spv" other.spv -o x.kb
}

test_combine_reports_its_linker() {
    cp "$FIXTURES"/{im,ex}porter.spv .
    local link=(link --combine importer.spv exporter.spv -o x.kb)
    exits 2 env PATH=/nonexistent "$BUILD/kbundle" "${link[@]}"
    has err "needs spirv-link, which is not on PATH"
    refuses "cannot run" "${link[@]}" --spirv-link ./missing
    # shellcheck disable=SC2016 # the script's own arguments
    printf '#!/bin/sh\necho "error: $5:" >&2; echo "  is bad" >&2; exit 3\n' >'a linker'
    chmod +x 'a linker'
    refuses "failed with status 3: error: importer.spv: is bad" "${link[@]}" --spirv-link './a linker'
    refuses "the output of true for spir64" "${link[@]}" --spirv-link true
    [ ! -e x.kb ]
    # One image of each target needs no linker.
    env PATH=/nonexistent "$BUILD/kbundle" link --combine "$SAMPLES"/{saxpy.spv,gfx90a.hsaco} "$FIXTURES/v6.hsaco" -o x.kb
    bundles_are x.kb spir64,gfx90a,gfx11-generic
}
