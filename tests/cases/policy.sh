# shellcheck shell=bash
# What a policy demands, and how verify reports it.

# Writes a .kb file with a bundle for each argument, which names payloads with commas between.
bundles() {
    local number=0 images=() file
    for bundle; do
        for name in ${bundle//,/ }; do
            file=$SAMPLES/$name
            [ -e "$file" ] || file=$FIXTURES/$name
            images+=("$(jq -n --arg file "$file" --argjson bundle $number '{$file, $bundle}')")
        done
        number=$((number + 1))
    done
    jq -s '{images: .}' <<<"${images[*]}" >spec.json
    kbundle bundle --spec spec.json -o x.kb
}

test_require_names_the_bundle_that_lacks_a_device() {
    need_x86_64
    kbundle unbundle "$FIXTURES/hip15.o" --target gfx906 --stdout >gfx906.hsaco
    kbundle bundle gfx906.hsaco --emit offload-bundle --embed second -o second.o
    cc -shared "$FIXTURES/hip15.o" second.o -o library.so
    finds 0 "" library.so --require gfx906
    finds 1 missing-target library.so --require gfx906,gfx1030
    same "$(jq -c '.findings[] | [.bundle, .location, .message]' out)" \
        '[1,".hip_fatbin","bundle 1 has nothing that gfx1030 can run; it has gfx906"]'
    finds 1 missing-target library.so --require gfx1030 --device gfx1030
    finds 0 "" library.so --require-any gfx1030 --target gfx906
    finds 1 missing-target library.so --require-any gfx1031
    refuses "'gfx90a:xnack' is no device" verify library.so --require gfx90a:xnack
}

test_require_goes_by_what_a_device_can_run() {
    while read -r status device payloads; do
        bundles "$payloads"
        exits "$status" kbundle verify x.kb --require "$device"
    done <<'CASES'
0 gfx1100 v6.hsaco
1 gfx1200 v6.hsaco
1 gfx90a v4.hsaco
0 gfx90a:xnack+ v4.hsaco
0 gfx90a v4.hsaco,v5.hsaco
0 gfx90a:xnack+ gfx90a.hsaco
0 gfx90a:xnack+ amdgcn.bc
0 sm_86 sm_80.cubin
1 sm_90 sm_80.cubin
0 sm_120 sm_80.cubin,reduce.ptx
0 spir64_gen saxpy.spv
1 gfx90a saxpy.spv
CASES
}

test_unstated_sramecc_needs_both_settings() {
    cp "$FIXTURES/v5.hsaco" off.hsaco
    cp "$FIXTURES/v5.hsaco" on.hsaco
    poke off.hsaco 49 '\12'
    poke on.hsaco 49 '\16'
    kbundle bundle on.hsaco -o x.kb
    finds 0 "" x.kb --require gfx90a:sramecc+
    finds 1 missing-target x.kb --require gfx90a
    kbundle bundle on.hsaco off.hsaco -o x.kb
    finds 0 "" x.kb --require gfx90a
}

test_a_bundle_without_images_meets_no_requirement() {
    printf '__CLANG_OFFLOAD_BUNDLE__\0\0\0\0\0\0\0\0' | cat "$FIXTURES/hip22-compressed.hipfb" - >x.hipfb
    finds 0 "" x.hipfb --require-any gfx906
    finds 1 missing-target x.hipfb --require gfx906
    has out "1 bundle has no image at all"
}

test_same_kernels() {
    bundles gfx90a.hsaco,gfx1100.hsaco,saxpy.spv v5.hsaco,v6.hsaco
    finds 0 "" x.kb --same-kernels
    bundles gfx90a.hsaco,gfx1100.hsaco gfx90a.hsaco,v6.hsaco
    finds 1 kernel-parity x.kb --same-kernels
    has out "bundle 1 has 2 kernels for other targets but not for gfx90a: blur, gather"
    # The kernels of a target may be spread over its images.
    bundles saxpy.spv,kernels.spv,gfx90a.hsaco,gfx1100.hsaco,v6.hsaco
    finds 1 kernel-parity x.kb --same-kernels
    lacks out "not for spir64"
}

test_ceilings_and_budgets_hold_at_their_limit() {
    local size
    size=$(size_of "$FIXTURES/v5.hsaco")
    while read -r rule file option limit; do
        finds 0 "" "$FIXTURES/$file" "$option" "$limit"
        finds 1 "$rule" "$FIXTURES/$file" "$option" $((limit - 1))
    done <<CASES
code-object-version v5.hsaco --max-code-object-version 5
code-object-version hip22-compressed.hipfb --max-code-object-version 6
ccob-version hip22-compressed.hipfb --max-ccob-version 3
ccob-version hip19-compressed.o --max-ccob-version 2
size-budget v5.hsaco --max-image-size $size
size-budget v5.hsaco --max-file-size $size
register-budget v5.hsaco --max-vgprs 41
register-budget sm_80.cubin --max-vgprs 12
register-budget v5.hsaco --max-sgprs 10
scratch-budget spills.hsaco --max-scratch-size 72
spill-budget spills.hsaco --max-spills 17
CASES
    finds 0 "" "$FIXTURES/hip15.o" --max-ccob-version 0 --max-file-size 1M --max-spills 0
    finds 0 spill-budget "$FIXTURES/sm_80.cubin" --max-spills 0 --max-sgprs 0
    finds 0 register-budget "$FIXTURES/zebin.intel" --max-vgprs 0
    finds 0 scratch-budget "$FIXTURES/debug_props.amdgpu" --max-scratch-size 1K
}

test_forbidden_targets_and_debug_information() {
    finds 1 forbidden-target "$FIXTURES/v4.hsaco" --forbid gfx803,gfx90a
    finds 1 forbidden-target "$FIXTURES/v4.hsaco" --forbid 'gfx9*'
    finds 0 "" "$FIXTURES/v4.hsaco" --forbid gfx90a:xnack- --no-debug-info
    refuses "in lower case" verify "$FIXTURES/v4.hsaco" --forbid GFX90A
    for name in gfx9006 sm80 radeon; do
        refuses "known targets" verify "$FIXTURES/v4.hsaco" --forbid $name
    done
    finds 1 forbidden-target "$FIXTURES/v4.hsaco" --forbid amdgcn
    finds 1 forbidden-target "$FIXTURES"/{plain.fatbin,reduce.ptx,sm_80.cubin} --forbid 'compute_*'
    same "$(jq -c '[.findings[].target]' out)" '["sm_75","sm_75"]'
    finds 1 debug-info "$FIXTURES/faulty/undefined.hsaco" --no-debug-info --waive undefined-symbol
}

test_records() {
    recorded() { # option, JSON
        echo "$2" >record.json
        kbundle bundle "$SAMPLES/gfx90a.hsaco" "$1" record.json -o x.kb
    }
    recorded --compilation '{"optimization_level": "Os"}'
    finds 0 "" x.kb --min-optimization O2 --no-compile-warnings
    finds 1 optimization-level x.kb --min-optimization 3
    recorded --compilation '{"warnings": ["a.cl:1: warning: unused"]}'
    finds 1 compile-warnings x.kb --no-compile-warnings
    has out "a.cl:1: warning: unused"
    recorded --coherence '{"coherence_hits": 3, "coherence_misses": 1}'
    finds 0 "" x.kb --min-hit-rate 0.75
    finds 1 hit-rate x.kb --min-hit-rate 0.751
    refuses "a number from 0 to 1, not '75'" verify x.kb --min-hit-rate 75
    # What is not recorded is not passed in silence.
    finds 0 "compile-warnings hit-rate optimization-level" "$SAMPLES/gfx90a.hsaco" \
        --min-optimization O1 --no-compile-warnings --min-hit-rate 0.5
}

test_against_protects_what_has_no_checksum() {
    mkdir -p build/a build/b
    kbundle bundle "$SAMPLES"/gfx{90a,1100}.hsaco -o build/a/x.hipfb
    kbundle bundle "$FIXTURES/v5.hsaco" -o build/b/x.hipfb
    kbundle list --json --digests build >listing.json
    cp -r build dist
    finds 0 "" dist --against listing.json
    finds 0 "" dist --against listing.json --target gfx1100
    mkdir dist/c
    cp dist/b/x.hipfb dist/c
    finds 1 baseline dist --against listing.json
    rm -r dist/c

    local code
    code=$(query '.kernels[0].code_offset' kernels "$SAMPLES/gfx90a.hsaco")
    flip dist/a/x.hipfb $((4096 + code))
    finds 0 "" dist
    finds 1 baseline dist --against listing.json
    same "$(jq -c '.findings[] | [.file, .target, .message]' out)" \
        '["dist/a/x.hipfb","gfx90a","the payload differs from the listed one"]'

    kbundle bundle "$SAMPLES/gfx90a.hsaco" "$FIXTURES/v3.hsaco" -o dist/a/x.hipfb
    mv dist/b/x.hipfb dist/b/y.hipfb
    finds 1 baseline dist --against listing.json
    same "$(jq -r '.findings[] | "\(.file): \(.message)"' out)" "dist/a/x.hipfb: the image is not in the listing
dist/a/x.hipfb: the listed image for gfx1100 in bundle 0 is gone
dist/b/y.hipfb: the file is not in the listing
build/b/x.hipfb: the listed file was not found, or has no device code"

    kbundle list --json --digests build/b/x.hipfb >one.json
    finds 0 "" dist/b/y.hipfb --against one.json
    kbundle list --json build >plain.json
    refuses "--digests" verify dist --against plain.json
}

test_unchanged_files_match_their_own_listing() {
    mkdir dist
    cp "$SAMPLES/gfx90a.hsaco" dist/$'caf\xe8.co'
    cp "$SAMPLES/gfx1100.hsaco" dist/$'caf\xe9.co'
    kbundle bundle "$SAMPLES/saxpy.manifest" --format native --target $'caf\xe9' -o dist/x.kb
    for name in gfx90a gfx1100; do
        tar -rf dist/twice.tar -C "$SAMPLES" --transform 's/.*/same.co/' $name.hsaco
    done
    kbundle list --json --digests dist dist/x.kb >listing.json
    cp -r dist copy
    finds 0 "" dist --against listing.json
    finds 0 "" copy copy --against listing.json
    rm copy/$'caf\xe9.co'
    finds 1 baseline copy --against listing.json
}

test_against_lets_links_and_copies_stand_for_each_other() {
    mkdir linked
    cp "$SAMPLES/gfx90a.hsaco" linked/a.co
    cp "$SAMPLES/gfx1100.hsaco" linked/other.co
    ln linked/a.co linked/hard.co
    ln -s a.co linked/soft.co
    cp -rL linked copied
    tar -cf packed.tar -C linked hard.co a.co soft.co other.co
    for tree in linked copied; do
        kbundle list --json --digests $tree >$tree.json
        finds 0 "" linked --against $tree.json
        finds 0 "" copied --against $tree.json
    done
    same "$(jq -c '.links[]' linked.json)" '{"file":"linked/hard.co","to":"linked/a.co"}
{"file":"linked/soft.co","to":"linked/a.co"}'
    finds 0 "" packed.tar --against linked.json

    cp linked/other.co copied/hard.co
    finds 1 baseline copied --against linked.json
    ln -sf other.co linked/soft.co
    finds 1 baseline linked --against copied.json
}

test_waivers_go_by_rule_and_path() {
    mkdir -p dist/legacy
    cp "$FIXTURES/v4.hsaco" dist/legacy/old.hsaco
    cp "$FIXTURES/v5.hsaco" dist/new.hsaco
    for waiver in missing-target 'missing-target:legacy/*' stripped,missing-target:old.hsaco; do
        finds 0 "" dist --require gfx90a --waive "$waiver"
        same "$(jq .waived out)" 1
    done
    for waiver in stripped missing-target:new.hsaco missing-target:ld.hsaco 'missing-target:legacy*'; do
        finds 1 missing-target dist --require gfx90a --waive "$waiver"
    done
    refuses "there is no rule 'missing'; the rules are structure, digest" verify dist --waive missing
}

test_a_policy_file_holds_the_long_options() {
    mkdir rules
    kbundle list --json --digests "$FIXTURES/hip15.o" >rules/listing.json
    cat >rules/policy.json <<'JSON'
{ "schema": 1, "require": ["gfx906", "gfx1100"], "same_kernels": true, "max_vgprs": 1, "strict": false,
  "max_file_size": "1M", "against": "listing.json", "forbid": null, "jobs": 1,
  "waive": [{"rule": "missing-target", "path": "*.o", "reason": "not ported yet"}] }
JSON
    finds 1 register-budget "$FIXTURES/hip15.o" --policy rules/policy.json
    finds 0 "" --max-vgprs 64 "$FIXTURES/hip15.o" --policy rules/policy.json
    echo '{"target": "gfx906", "forbid": "gfx1030", "sarif": true}' >selector.json
    exits 0 kbundle verify "$FIXTURES/hip15.o" --policy selector.json
    same "$(jq .version out)" '"2.1.0"'
    mkdir empty
    exits 0 kbundle verify empty --policy - <<<'{"allow_empty": true}'
}

test_a_policy_file_is_never_misread() {
    while IFS='|' read -r json message; do
        echo "$json" >policy.json
        refuses "policy.json: line 1, column" verify "$SAMPLES/saxpy.spv" --policy policy.json
        has err "$message"
    done <<'CASES'
{"requires": ["gfx90a"]}|"requires" is no key of a policy
{"Require": []}|"Require" is no key
{"same-kernels": true}|same_kernels
{"policy": "policy.json"}|"policy" is no key
{"scan": 1}|"scan" is no key
{"strict": "no"}|true or false
{"require": [90]}|a string
{"require": "GFX90A"}|'GFX90A' is no device
{"require": "gfx90a "}|is no device
{"max_vgprs": -1}|takes a number
{"max_vgprs": [1]}|takes a number
{"max_vgprs": 1.5}|takes a number
{"waive": [{"path": "*"}]}|needs a "rule"
{"schema": 2}|from 1 to 1
["gfx90a"]|an object
CASES
}

test_repeats_are_one_entry_of_the_text() {
    bundles v5.hsaco v5.hsaco v5.hsaco v6.hsaco v5.hsaco
    exits 1 kbundle verify x.kb --require gfx1100
    same "$(cat out)" "x.kb: error: bundle 0 has nothing that gfx1100 can run; it has gfx90a:xnack- [missing-target] (4 times, in bundles 0-2, 4)
    Compile for that device too.
FAILED: 5 images in 1 file, 4 errors, 0 warnings"
    exits 1 kbundle verify x.kb --require gfx1100 --all
    same "$(grep -c missing-target out)" 4
    exits 1 kbundle verify x.kb --require "$(seq -s, -f sm_%g 50 61)"
    has out "... and 35 more; --all shows each"
}

test_sarif() {
    head -c 100 "$FIXTURES/hip22-compressed.hipfb" >'a {b}.hipfb'
    exits 1 kbundle verify --sarif 'a {b}.hipfb' "$FIXTURES/v4.hsaco" --forbid gfx90a
    same "$(jq -c '.runs[0].results[] | [.ruleId, .level, (.locations[0].physicalLocation | (.artifactLocation.uri | .[0:19]), .region)]' out | head -n 1)" \
        '["structure","error","a%20%7Bb%7D.hipfb",{"startLine":1,"byteOffset":8}]'
    same "$(jq -c '.runs[0] | [.results[1].ruleId, .results[1].properties.target, .invocations[0]]' out)" \
        '["forbidden-target","gfx90a:xnack+",{"executionSuccessful":true,"exitCode":1}]'
    has out "Get the file again, or rebuild it."
    exits 2 kbundle verify --sarif missing
    same "$(jq '.runs[0].invocations[0].executionSuccessful' out)" false
    refuses "exclude each other" verify --sarif --json "$FIXTURES/v4.hsaco"
}

test_sarif_has_what_github_demands() {
    mkdir first second
    cp "$SAMPLES/saxpy.spv" first
    cp "$SAMPLES/gfx90a.hsaco" second/a_gfx90a.co
    cp "$SAMPLES/gfx90a.hsaco" second/b_gfx90a.co
    exits 1 kbundle verify --sarif first second --supports gfx1100
    same "$(jq -c '.runs[0].results[].locations[0].physicalLocation' out)" \
        '{"artifactLocation":{"uri":"second"},"region":{"startLine":1}}'
    same "$(jq '[.runs[0].tool.driver.rules[] | .shortDescription, .fullDescription, .help | .text | length] |
        min > 0 and max <= 1024' out)" true
    tar -cf x.tar second
    exits 1 kbundle verify --sarif x.tar --forbid gfx90a
    same "$(jq '[.runs[0].results[].partialFingerprints.primaryLocationLineHash] | unique | length' out)" 2
}

# Each image has no level, which is a warning, and the last file has the only error.
test_sarif_leaves_out_warnings_first() {
    jq -n --arg file "$SAMPLES/saxpy.spv" '{images: [range(5001) | {$file, bundle: .}]}' >spec.json
    kbundle bundle --spec spec.json -o 1.kb
    for i in 2 3 4 5; do cp 1.kb $i.kb; done
    exits 1 command kbundle verify --sarif {1..5}.kb "$SAMPLES/gfx90a.hsaco" --min-optimization O2 --forbid gfx90a
    same "$(jq -c '.runs[0] | [(.results | length, last.ruleId), .invocations[0].toolExecutionNotifications[].message.text]' out)" \
        '[25000,"forbidden-target","the log has only 25000 of the 25007 findings; --json gives all"]'
    has err "only 25000"
}

test_a_forbidden_target_that_nothing_could_have() {
    for pattern in $'gfx90a\xc2\xa0' 'gfx90a;gfx1100'; do
        refuses "takes targets or globs" verify "$SAMPLES/gfx90a.hsaco" --forbid "$pattern"
    done
}
