# shellcheck shell=bash
# Names for images.

# Prints each image as BUNDLE:NAME.
names() { # file, selectors
    kbundle list --json "$@" | jq -r '[.images[] | "\(.bundle):\(.name // "")"] | join(" ")'
}

# The two shaders have the same bytes.
shaders() {
    mkdir -p in
    cp "$SAMPLES/saxpy.spv" in/blur.spv
    cp "$SAMPLES/saxpy.spv" in/sharpen.comp.spv
    cp "$SAMPLES/gfx90a.hsaco" in/blur.hsaco
    kbundle bundle --named in/{blur.spv,sharpen.comp.spv,blur.hsaco} "$@"
}

test_each_name_gets_a_bundle() {
    for file in x.kb x.o; do
        shaders -o $file
        same "$(names $file)" "0:blur 0:blur 1:sharpen.comp"
        finds 0 "" $file
        kbundle bundle --name a -o $file --image in/blur.spv --name '' --image in/blur.hsaco --image "$FIXTURES/kernels.spv" --named
        same "$(names $file)" "0: 1:a 2:kernels"
    done
    echo '{"images": [{"file": "in/blur.spv", "name": "b", "bundle": 1}, {"file": "in/blur.spv", "name": "a"}]}' >spec.json
    kbundle bundle --spec spec.json -o x.kb
    same "$(names x.kb)" "0:a 1:b"
    kbundle bundle --spec spec.json --named -o x.kb
    same "$(names x.kb)" "0:blur 1:blur"
    refuses "2 bundles" bundle --spec spec.json --named -o x.o
    exits 0 kbundle bundle --named in/blur.hsaco in/blur.hsaco -o x.kb
    has err "an earlier image for gfx90a is named 'blur' too"
    refuses "standard input has no name" bundle --named - -o x.kb <in/blur.spv
}

test_names_are_shown_and_select() {
    shaders -o x.kb
    for command in list show kernels; do
        kbundle $command x.kb --name 'sh*' >out
        has out sharpen.comp
        lacks out blur
    done
    same "$(query '[.kernels[].image_name] | unique' kernels x.kb)" '["blur","sharpen.comp"]'
    same "$(query '[.images[].index]' list x.kb --name blur,none --device gfx90a)" '[1]'
    exits 1 kbundle list x.kb --name none
    has err "the names are blur, sharpen.comp"
    exits 1 kbundle list in/blur.spv --name '*'
    has err "none has a name"
    echo '{"name": "blur"}' >policy.json
    same "$(query .images verify x.kb --policy policy.json)" 2
}

test_names_survive_unbundle_link_and_prune() {
    for ending in kb o; do
        shaders --image "$FIXTURES/kernels.spv" --name $'../odd\xe9 "\n' --compress -o x.$ending
        kbundle unbundle x.$ending -o $ending >out
        ls $ending/2-*sharpen_comp.spv $ending/3-*odd*.spv >out
        mkdir -p again
        kbundle bundle --spec $ending/bundle.json --compress -o again/x.$ending
        cmp {.,again}/x.$ending
        kbundle prune x.$ending --drop gfx90a -o pruned.$ending >out
        same "$(names pruned.$ending --name 'blur,sh*')" "0:blur 1:sharpen.comp"
        for other in kb o; do
            kbundle link x.$ending -o linked.$other
            exits 0 kbundle diff x.$ending linked.$other
        done
    done
}

test_link_merges_by_name() {
    shaders -o x.kb
    kbundle bundle --name blur "$FIXTURES/sm_80.cubin" -o cuda.kb
    kbundle bundle --name other in/blur.spv -o other.kb
    kbundle bundle --name other "$FIXTURES/kernels.spv" -o more.kb
    for file in all.kb all.o; do
        kbundle link x.kb other.kb "$SAMPLES/gfx1100.hsaco" cuda.kb x.kb more.kb -o $file
        same "$(names $file)" "0:blur 0:blur 0:blur 1:sharpen.comp 2:other 2:other 3:"
    done
    kbundle link x.kb --name 'sh*' -o one.kb
    same "$(names one.kb)" "0:sharpen.comp"

    kbundle link cuda.kb in/blur.spv --combine -o combined.kb
    same "$(names combined.kb)" "0:blur 0:blur"
    exits 0 kbundle link cuda.kb other.kb --combine -o combined.kb
    has err "the names are left out"
    same "$(names combined.kb)" "0: 0:"
}

test_link_warns_of_an_image_that_another_files_hides() {
    kbundle bundle --name blur "$FIXTURES/v5.hsaco" -o a.kb
    kbundle bundle --name blur "$FIXTURES/spills.hsaco" -o b.kb
    exits 0 kbundle link a.kb b.kb -o x.kb
    has err "an earlier image for gfx90a:xnack- is named 'blur' too"
}

test_a_container_without_names_says_so() {
    for file in x.hipfb x.offload; do
        exits 0 kbundle bundle --name saxpy "$SAMPLES"/*.hsaco -o $file
        has err "has no place for them: name"
        refuses "the images have different names" bundle --named "$SAMPLES"/*.hsaco -o $file
    done
    kbundle bundle --name saxpy "$SAMPLES"/*.hsaco -o x.kb
    exits 0 kbundle diff x.kb x.hipfb
}

test_diff_goes_by_name() {
    local a=$SAMPLES/saxpy.spv b=$FIXTURES/kernels.spv
    kbundle bundle -o old.kb --image "$a" --name a --image "$b" --name b
    kbundle bundle -o reordered.kb --image "$b" --name b --image "$a" --name a
    kbundle bundle -o swapped.kb --image "$a" --name b --image "$b" --name a
    kbundle bundle -o renamed.kb --image "$a" --name a --image "$b" --name c
    exits 0 kbundle diff old.kb reordered.kb
    exits 1 kbundle diff old.kb swapped.kb --json
    same "$(jq -c '[.changes[] | select(.field == "sha256" or .field == "name") | [.name, .field]]' out)" '[["a","sha256"],["b","sha256"]]'
    exits 1 kbundle diff old.kb renamed.kb
    same "$(cat out)" $'~ spir64, image 1, name c\n    name: b -> c'
}

test_a_name_is_not_taken_for_a_missing_kernel() {
    kbundle bundle --name 0-spir64-_ZTS4half "$SAMPLES/saxpy.spv" -o x.o
    cc -shared x.o -o x.so
    finds 0 "" x.o x.so
}

test_a_stored_name_comes_before_a_symbol() {
    kbundle bundle -o x.kb --image "$SAMPLES/saxpy.spv" --name blur --image "$FIXTURES/kernels.spv"
    as -o x.o <<<'.section .rodata; .globl shaders; shaders: .incbin "x.kb"; .size shaders, . - shaders'
    same "$(names x.o)" "0:blur 1:shaders"
}

test_a_file_without_names_has_the_bytes_of_version_1() {
    kbundle unbundle "$ROOT/tests/golden/v1-plain.kb" -o parts >out
    kbundle bundle --spec parts/bundle.json -o x.kb
    cmp x.kb "$ROOT/tests/golden/v1-plain.kb"
}
