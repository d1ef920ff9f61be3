# shellcheck shell=bash
# How size divides the device code of files and releases.

ptx() { # target, kernels
    printf '.version 8.0\n.target %s\n' "$1"
    printf '.visible .entry %s() { ret; }\n' "${@:2}"
}

# Makes dist, where k<int> is compiled three times for two targets, and k<float> once.
release() {
    mkdir dist
    ptx sm_80 _Z1kIiEvv _Z1kIfEvv other >dist/a.ptx
    ptx sm_80 _Z1kIiEvv >dist/b.ptx
    ptx sm_90 _Z1kIiEvv >dist/c.ptx
    cp "$FIXTURES"/{zstd.fatbin,hip22-compressed.hipfb} dist
    seq 10000 >dist/notes.txt
}

test_every_grouping_adds_up_in_a_release() {
    release
    tar -czf dist.tgz dist
    sums=$(query '.images | [(map(.size) | add), (map(.stored_size) | add)]' list dist)
    for path in dist dist.tgz; do
        for by in target file format bundle template kernel content; do
            exits 0 kbundle size $path --by $by --json
            same "$(jq -c '.rows | [(map(.size) | add), (map(.stored_size) | add)]' out)" "$sums"
            same "$(jq -c '[.total, .stored_size]' out)" "$sums"
            same "$(jq '.rows | map(-.size) | . == sort' out)" true
        done
        same "$(jq -c '[.files, (.parts | add), .parts.other_files]' out)" \
            "[6,$(cat dist/* | wc -c),$(size_of dist/notes.txt)]"
    done
    same "$(jq .size_on_disk out)" "$(size_of dist.tgz)"
    refuses "--by takes one of" size dist --by colour
}

test_rows_by_file_and_format() {
    release
    same "$(query '.rows[] | select(.file == "dist/zstd.fatbin") | [.images, .file_size]' size dist --by file)" \
        "[3,$(size_of dist/zstd.fatbin)]"
    same "$(query '.rows | map([.name, .images]) | sort' size dist --by format)" '[["amdgpu",2],["cubin",2],["ptx",4]]'
}

test_ptx_is_apart_from_cubins_in_the_row_of_its_target() {
    release
    same "$(query '.rows[] | select(.name == "sm_80") | [.images, (.parts[] | .name, .images)]' size dist)" \
        '[3,"cubin",1,"ptx",2]'
    exits 0 kbundle size dist
    same "$(grep -o 'sm_80 .*' out | xargs)" "sm_80 cubin sm_80 ptx"
}

test_the_text_ranks_by_stored_size() {
    cp "$FIXTURES"/{zstd.fatbin,sm_80.cubin} .
    same "$(query '.rows | map(.name)' size zstd.fatbin sm_80.cubin --by file)" '["zstd.fatbin","sm_80.cubin"]'
    exits 0 kbundle size zstd.fatbin sm_80.cubin --by file --top 1
    sed -n 2p out | grep -q 'sm_80.cubin$'
    has out "(1 more)"
}

test_copies_of_a_kernel_are_counted() {
    release
    same "$(query '.rows[] | select(.name == "_Z1kIiEvv") | [.targets, .copies]' size dist --by kernel)" '[2,3]'
    same "$(query '.rows[] | select(.name == "k") | [.kernels, .targets, .copies]' size dist --by template)" '[2,2,4]'
    same "$("$PROGRAMS/kernel_names" size dist 'k<*' | sort | xargs)" "(everything else) k"
}

test_a_duplicate_in_another_file() {
    cp "$SAMPLES/gfx90a.hsaco" copy
    same "$(query .duplicate_size size "$SAMPLES"/gfx{90a,1100}.hsaco copy)" "$(size_of copy)"
}

test_bundles_are_named() {
    ptx sm_80 small >kernels.ptx
    echo '.visible .entry _Z5largeIiEvv() { bar.sync 0; bar.sync 0; ret; }' >>kernels.ptx
    printf '.version 8.0\n.target sm_80\n.visible .func helper() { ret; }\n' >functions.ptx
    ptx sm_80 _ZN32_GLOBAL__N__0123abcd_7_gemm_cu_11kEv >local.ptx
    exits 0 kbundle size ./*.ptx "$FIXTURES/plain.fatbin" --by bundle
    for name in "0 reduce.cu" "0 gemm.cu" "0 with large<int>" "0 with helper"; do
        has out "$name"
    done
}

test_relocatable_code_is_shown_as_such() {
    printf '.section %s, "a"; .p2align 3; .incbin "%s"\n' \
        .nv_fatbin "$FIXTURES/plain.fatbin" __nv_relfatbin "$FIXTURES/zstd.fatbin" | as -o x.o
    same "$(query .unlinked_size size x.o)" "$(query .stored_size size "$FIXTURES/zstd.fatbin")"
    exits 0 kbundle size x.o
    same "$(grep -c ' __nv_relfatbin$' out)" 3
    has out "relocatable code"
}

test_a_selection_says_so() {
    release
    exits 0 kbundle size dist
    lacks out selection
    exits 0 kbundle size dist --target sm_80
    has out "This is a selection: 3 of the 8 images."
    exits 0 kbundle size dist --kernel 'k<float>'
    has out "This is a selection: 1 of the 8 images."
    same "$(query '.rows | map(.name) | sort' size dist --kernel 'k<float>' --by kernel)" '["(everything else)","_Z1kIfEvv"]'
}

test_a_terminal_shows_the_ends_of_paths() {
    local deep=dist/usr/lib/x86_64-linux-gnu/solver/2.47.0/library/kernels
    mkdir -p $deep
    cp "$SAMPLES"/gfx{90a,1100}.hsaco $deep
    head -c 10000 /dev/zero >$deep/index.dat
    for grouping in file bundle; do
        script -qec "stty cols 70; kbundle size dist --by $grouping" /dev/null >screen
        has screen /gfx90a.hsaco
        has screen /gfx1100.hsaco
        has screen "in index.dat"
    done
}
