# shellcheck shell=bash
# diff of whole releases: how files and kernels pair, and the summary. analysis.sh has the fields.

# Writes a PTX module whose kernels have one body, and one parameter that is named after them.
module() { # file, target, body, kernels
    mkdir -p "$(dirname "$1")"
    printf '.version 8.0\n.target %s\n' "$2" >"$1"
    for kernel in "${@:4}"; do echo ".entry $kernel(.param .u32 ${kernel}_param_0) { $3 }"; done >>"$1"
}

# Prints what a jq filter makes of two releases that differ.
differences() { # filter, operands and options
    exits 1 kbundle diff "${@:2}" --json
    jq -c "$1" out
}

test_files_pair_in_spite_of_versions() {
    while read -r old_name new_name; do
        rm -rf old new
        # The contents suggest the opposite pairs, so only the names can give the right ones.
        module "old/$old_name" sm_80 'ret;' a
        module "new/$new_name" sm_80 'ret;' b
        module old/other.ptx sm_80 'ret;' b
        module new/moved/other.ptx sm_80 'ret;' a
        same "$(differences '[.summary.files[] | [.change, .old_file, .new_file]] | sort' old new)" \
            "[[\"changed\",\"old/$old_name\",\"new/$new_name\"],[\"changed\",\"old/other.ptx\",\"new/moved/other.ptx\"]]"
        same "$(jq '.summary.fields.file' out)" null
    done <<'END'
lib/libk.so.0.9.4 lib/libk.so.0.10.0
libk.so libk.so.2
k-1.2/k.ptx k-1.3rc1/k.ptx
k.libs/libk-0a1b2c3d.so.1 k.libs/libk-f9e8d7c6.so.1
lib/python3.11/k.cpython-311.so lib/python3.12/k.cpython-312.so
k-b7700-cu121.ptx k-b7880-cu130.ptx
k64_12.dll k64_13.dll
END
}

test_files_of_one_name_pair_by_their_directories() {
    # The contents suggest the opposite pairs, and so no change at all.
    module old/usr/fast/lib/k.ptx sm_80 'ret;' a
    module old/usr/safe/lib/k.ptx sm_80 'ret;' b
    module new/opt/fast/lib/k.ptx sm_80 'ret;' b
    module new/opt/safe/lib/k.ptx sm_80 'ret;' a
    same "$(differences '[.summary.files[] | .old_file, .new_file]' old new)" \
        '["old/usr/fast/lib/k.ptx","new/opt/fast/lib/k.ptx","old/usr/safe/lib/k.ptx","new/opt/safe/lib/k.ptx"]'
}

test_a_member_is_not_renamed_with_its_package() {
    module plain/k.ptx sm_80 'ret;' a
    mkdir old new
    tar -C plain -cf old/solver.tar k.ptx
    tar -C plain -czf new/solver.tgz k.ptx
    exits 0 kbundle diff old new
    exits 0 kbundle diff plain new
    mv plain/k.ptx plain/a:xnack+.ptx
    cp -r plain renamed
    mv renamed/{a,b}:xnack+.ptx
    same "$(differences '[.changes[].field]' plain renamed)" '["file"]'
}

test_compressed_files_that_are_named_pair_like_plain_ones() {
    module one.ptx sm_80 'ret;' a
    module same.ptx sm_80 'ret;' a
    module other.ptx sm_80 'ret;' b
    gzip ./*.ptx
    exits 0 kbundle diff {one,same}.ptx.gz
    same "$(differences '[.summary.files[].change]' {one,other}.ptx.gz)" '["changed"]'
}

test_a_gpu_in_a_name_is_no_version() {
    module old/k-1.0-sm_80.ptx sm_80 'ret;' a
    module old/k-1.0-sm_86.ptx sm_86 'ret;' a
    module new/k-1.1-sm_86.ptx sm_86 'ret;' a
    module new/k-1.1-sm_90.ptx sm_90 'ret;' a
    same "$(differences '[.summary.files[] | .change, .path]' old new)" \
        '["removed","k-1.0-sm_80.ptx","added","k-1.1-sm_90.ptx"]'
    exits 1 kbundle diff old new
    same "$(cat out)" '--- old/k-1.0-sm_80.ptx
+++ (none)
- sm_80, image 0
  - kernel a
--- (none)
+++ new/k-1.1-sm_90.ptx
+ sm_90, image 0
  + kernel a'
}

test_a_renamed_file_pairs_by_content() {
    module old/first.ptx sm_80 'ret;' a b
    module old/same.ptx sm_80 'ret;' c
    module new/second.ptx sm_80 'ret;' a b d
    module new/copy.ptx sm_80 'ret;' c
    same "$(differences '[.changes[] | select(.field == "file") | .old, .new]' old new)" \
        '["first.ptx","second.ptx","same.ptx","copy.ptx"]'
    same "$(jq -c '[.changes[] | select(.kernel) | .change, .kernel]' out)" '["added","d"]'
}

test_packages_compare_like_their_files_in_any_order() {
    mkdir dist
    cp "$SAMPLES"/{gfx90a,gfx1100}.hsaco "$FIXTURES/v5.hsaco" dist
    tar -cf old.tar dist/{gfx90a,gfx1100,v5}.hsaco
    tar -czf same.tar.gz dist/{v5,gfx1100,gfx90a}.hsaco
    exits 0 kbundle diff old.tar same.tar.gz
    is_empty out
    exits 0 kbundle diff dist old.tar
    cp "$FIXTURES/spills.hsaco" dist/v5.hsaco
    same "$(differences '[.changes[] | .file, .kernel // empty] | unique' old.tar dist)" '["dist/v5.hsaco","gather"]'
}

test_what_cannot_be_read_does_not_look_removed() {
    mkdir old new
    kbundle bundle "$SAMPLES"/{gfx90a,gfx1100}.hsaco -o old/k.hipfb
    cp "$FIXTURES/v5.hsaco" old
    cp "$FIXTURES/v5.hsaco" new
    head -c -1 old/k.hipfb >new/k.hipfb
    refuses truncated diff old new
    is_empty out
    refuses truncated diff new old --summary
    refuses missing diff old missing
}

test_kernels_pair_in_spite_of_hashes() {
    while read -r old_name new_name; do
        module old.ptx sm_80 'ret;' "$old_name"
        module new.ptx sm_80 'ret;' "$new_name"
        same "$(differences '[.changes[] | select(.kernel and .field != "code_size")]' old.ptx new.ptx)" '[]'
        module new.ptx sm_80 'hlt;' "$new_name"
        same "$(differences '[.changes[] | select(.field == "code") | .old_kernel, .kernel]' old.ptx new.ptx)" \
            "[\"$old_name\",\"$new_name\"]"
    done <<'END'
_ZN36_GLOBAL__N__0a1b2c3d_4_k_cu_11112222_5innerEPf _ZN36_GLOBAL__N__f9e8d7c6_4_k_cu_33334444_5innerEPf
_ZN34_INTERNAL_0a1b2c3d_4_k_cu_111122225innerEPf _ZN34_INTERNAL_f9e8d7c6_4_k_cu_333344445innerEPf
__nv_static_25__0a1b2c3d_4_k_cu_11112222__Z1kv __nv_static_25__f9e8d7c6_4_k_cu_33334444__Z1kv
_ZL1kv__intern__0a1b2c3d0a1b2c3d _ZL1kv__intern__f9e8d7c6f9e8d7c6
__omp_offloading_803_1a2b_main_l7 __omp_offloading_fd0_9f8e_main_l7
_ZN3cub16CUB_200802_SM_804sortEv _ZN3cub19CUB_200802_SM_80_904sortEv
END
}

test_more_than_a_hash_makes_another_kernel() {
    while read -r old_name new_name; do
        module old.ptx sm_80 'ret;' "$old_name"
        module new.ptx sm_80 'ret;' "$new_name"
        same "$(differences '[.changes[] | select(.kernel) | .change]' old.ptx new.ptx)" '["removed","added"]'
    done <<'END'
_ZN36_GLOBAL__N__0a1b2c3d_4_k_cu_11112222_5innerEPf _ZN36_GLOBAL__N__0a1b2c3d_4_m_cu_11112222_5innerEPf
_ZN36_GLOBAL__N__0a1b2c3d_4_k_cu_11112222_5innerEPf _ZN36_GLOBAL__N__f9e8d7c6_4_k_cu_33334444_5innerEPd
__omp_offloading_803_1a2b_main_l7 __omp_offloading_803_1a2b_main_l9
tile_0a1b2c3d tile_f9e8d7c6
END
}

test_a_removed_image_names_its_kernels() {
    module 80.ptx sm_80 'ret;' _Z4fillPii other
    module 90.ptx sm_90 'ret;' _Z4fillPii other
    kbundle bundle 80.ptx 90.ptx -o old.kb
    exits 1 kbundle diff old.kb 80.ptx --demangle
    same "$(cat out)" $'- sm_90, image 1\n  - kernel fill(int*, int)\n  - kernel other'
    same "$(differences '[.changes[] | .change, .kernels]' 80.ptx old.kb --demangle --kernel 'fill*')" \
        '["added",[{"name":"_Z4fillPii","demangled":"fill(int*, int)"}]]'
    # The GPU has gone, and not the kernels.
    same "$(differences '.summary.templates' old.kb 80.ptx)" '[]'
}

# Prints the names of the instances of `template <int> void NAME()`.
instances() { # name, first, last
    seq -f "_Z${#1}$1ILi%gEEvv" "$2" "$3"
}

test_a_long_diff_gets_the_summary() {
    mapfile -t old < <(instances tile 1 10 && instances scan 1 3)
    mapfile -t new < <(instances tile 3 120 && instances scan 1 3)
    for sm in 75 80; do module old$sm.ptx sm_$sm 'ret;' "${old[@]}"; done
    for sm in 80 90; do module new$sm.ptx sm_$sm 'ret;' "${new[@]}"; done
    kbundle bundle old*.ptx --entries /dev/null -o old.kb
    kbundle bundle new*.ptx --entries /dev/null -o new.kb
    exits 1 kbundle diff old.kb new.kb
    has out 'GPUs removed: sm_75 (ptx)'
    has out 'GPUs added: sm_90 (ptx)'
    same "$(awk '$NF == "tile" { print $1, $2 }' out)" '110 2'
    lacks out scan
    mv out default
    exits 1 kbundle diff old.kb new.kb --summary
    cmp default out
    exits 1 kbundle diff old.kb new.kb --all
    same "$(grep -c '^+ sm_80, .*, kernel ' out)" 110

    same "$(differences '[.summary.targets[] | [.target, .old_images, .new_images, .new_size]]' old.kb new.kb)" \
        "[[\"sm_75\",1,0,0],[\"sm_80\",1,1,$(size_of new80.ptx)],[\"sm_90\",0,1,$(size_of new90.ptx)]]"
    same "$(jq '.changes | length' out)" "$(jq .summary.changes out)"
    jq -c .summary out >whole
    same "$(differences '.changes // .summary' old.kb new.kb --summary)" "$(cat whole)"
    refuses 'exclude each other' diff old.kb new.kb --summary --all
}

test_the_summary_fits_a_screen() {
    for sm in $(seq 50 90); do
        module "old/k$sm-gpu.ptx" "sm_$sm" 'ret;' "gone$sm" "kept$sm"
        module "new/k$sm-gpu.ptx" "sm_$sm" 'exit;' "fresh$sm" "kept$sm"
    done
    cp "$FIXTURES/v5.hsaco" old/amd
    cp "$FIXTURES/spills.hsaco" new/amd
    exits 1 kbundle diff old new
    [ "$(wc -l <out)" -lt 60 ]
    has out 'Files with device code: 42 -> 42; 0 removed, 0 added, 42 changed'
    same "$(awk '$NF == "total" { print $1, $2, $3 }' out)" '41 41 42'
}

test_the_summary_has_the_worst_changes() {
    same "$(differences '[.summary.resources[] | [.field, .rose, .fell, (.worst[] | .kernel, .old, .new)]]' "$FIXTURES"/{v5,spills}.hsaco)" \
        '[["vgpr_spill_count",1,0,"gather",0,17],["private_segment_fixed_size",1,0,"gather",0,72],["vgpr_count",0,1],["sgpr_count",1,0,"gather",6,12]]'
    exits 1 kbundle diff "$FIXTURES"/{v5,spills}.hsaco --summary
    grep -qE '^spills .* 0 -> 17 .*gather$' out
    exits 0 kbundle diff "$FIXTURES"/{v5,v5}.hsaco --summary
    has out '0 changes'
}

test_the_library_compares_releases() {
    for sm in 75 80 90; do module $sm.ptx sm_$sm 'ret;' _Z4fillPii; done
    kbundle bundle {75,80,90}.ptx -o old.kb
    same "$("$PROGRAMS/diff" old.kb 80.ptx)" 'old.kb: fill(int*, int), of 2'
}
