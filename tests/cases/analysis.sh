# shellcheck shell=bash
# kernels, size and diff.

test_kernels_sort_filter_and_demangle() {
    kbundle bundle "$FIXTURES"/{v5,spills}.hsaco "$FIXTURES/kernels.spv" -o x.kb
    same "$(query '[.kernels[] | .image, .name]' kernels x.kb --spills)" '[1,"gather"]'
    same "$(query '[.kernels[] | .image, .name]' kernels x.kb --sort vgpr --top 2)" '[0,"gather",1,"gather"]'
    same "$(query '[.kernels[].name] | unique' kernels x.kb --kernel 'b*')" '["blur"]'
    same "$(kbundle kernels x.kb --sort name | awk '{ print $NF }' | uniq | xargs)" "NAME blur gather"
    exits 1 kbundle kernels x.kb --spills --index 0
    refuses "the fields are image, target" kernels x.kb --sort speed
    same "$(query '.kernels[0] | [.name, .demangled]' kernels "$FIXTURES/hip15.o" --demangle)" '["_Z4fillPii","fill(int*, int)"]'
}

test_terminals_get_short_names_and_bars() {
    need script
    printf '.version 8.0\n.target sm_80\n.entry k%0200d() { ret; }\n' 0 >long.ptx
    [ "$(kbundle kernels long.ptx | wc -L)" -gt 200 ]
    script -qec 'stty cols 70; kbundle kernels long.ptx' /dev/null | tr -d '\r' >screen
    same "$(wc -L <screen)" 70
    has screen "000..."
    script -qec 'kbundle size long.ptx' /dev/null >screen
    has screen "####"
    exits 0 kbundle size long.ptx
    lacks out "#"
}

test_size_rows_add_up() {
    kbundle bundle "$FIXTURES"/*.{spv,hsaco,cubin,ptx,intel} "$FIXTURES/kernels.bc" --compress -o x.kb
    local total
    total=$(cat "$FIXTURES"/*.{spv,hsaco,cubin,ptx,intel} "$FIXTURES/kernels.bc" | wc -c)
    for by in target bundle kernel content; do
        same "$(query '[.total, ([.rows[].size] | add)]' size x.kb --by $by)" "[$total,$total]"
    done
    same "$(query '.stored_size < .file_size and .file_size < .total' size x.kb)" true
    same "$(query '.rows[] | select(.name == "code").size' size "$FIXTURES/v5.hsaco" --by content)" \
        "$((16#$(readelf -SW "$FIXTURES/v5.hsaco" | sed -n 's/.* \.text *PROGBITS *[0-9a-f]* [0-9a-f]* \([0-9a-f]*\).*/\1/p')))"
}

test_size_finds_duplicates() {
    kbundle bundle "$FIXTURES/v5.hsaco" -o a.hipfb
    kbundle bundle "$FIXTURES/spills.hsaco" -o b.hipfb
    cat a.hipfb b.hipfb a.hipfb >three
    same "$(query '[.duplicate_size, (.rows | sort_by(.name)[].duplicate_size)]' size three --by bundle)" \
        "[$(size_of "$FIXTURES/v5.hsaco"),0,0,$(size_of "$FIXTURES/v5.hsaco")]"
}

test_diff_ignores_container_compression_and_order() {
    kbundle bundle "$SAMPLES"/{gfx90a,gfx1100}.hsaco -o a.kb
    for output in b.kb b.hipfb b.o; do
        kbundle bundle "$SAMPLES"/{gfx1100,gfx90a}.hsaco --kind hip --compress -o $output
        exits 0 kbundle diff a.kb $output
        is_empty out
    done
    exits 0 kbundle diff "$FIXTURES"/{lz4,zstd}.fatbin
    kbundle bundle --image "$SAMPLES/saxpy.spv" --link-options=-a --image "$SAMPLES/saxpy.spv" -o c.kb
    kbundle bundle "$SAMPLES/saxpy.spv" --image "$SAMPLES/saxpy.spv" --link-options=-a -o d.kb
    exits 0 kbundle diff c.kb d.kb
    head -c -1 b.hipfb >cut.hipfb
    refuses "truncated" diff a.kb cut.hipfb
}

test_diff_names_the_kernel_that_spills() {
    exits 1 kbundle diff "$FIXTURES"/{v5,spills}.hsaco --json
    local spills
    spills=$(query '.kernels[0].vgpr_spill_count' kernels "$FIXTURES/spills.hsaco" --spills)
    same "$(jq -c '.changes[] | select(.field == "vgpr_spill_count") | [.change, .target, .kernel, .old, .new]' out)" \
        "[\"changed\",\"gfx90a:xnack-\",\"gather\",0,$spills]"
    same "$(jq -c '[.changes[].kernel // empty] | unique' out)" '["gather"]'
    exits 1 kbundle diff "$FIXTURES"/{v5,spills}.hsaco
    has out "vgpr_spill_count: 0 -> $spills"
    exits 0 kbundle diff "$FIXTURES"/{v5,spills}.hsaco --kernel blur
}

changes() {
    exits 1 kbundle diff a.kb b.kb --json
    jq -r '.changes[] | select(.field | IN("sha256", "size") | not) | [.change, .target, .kernel, .field, .old, .new | values | tostring] | join(" ")' out
}

test_diff_of_targets_and_kernels() {
    kbundle bundle "$SAMPLES"/{gfx90a.hsaco,saxpy.spv} -o a.kb
    kbundle bundle "$SAMPLES"/{gfx1100.hsaco,saxpy.spv} "$FIXTURES/importer.spv" -o b.kb
    same "$(changes)" $'removed gfx90a\nadded gfx1100\nadded spir64\nadded spir64 use_helper'
    sed 's/\.u8 reduce_param_2/.u16 reduce_param_2/' "$FIXTURES/reduce.ptx" >wider.ptx
    kbundle bundle "$FIXTURES/reduce.ptx" -o a.kb
    kbundle bundle wider.ptx -o b.kb
    changes >list
    has list "changed sm_75 reduce args[2].size 1 2"
    has list "changed sm_75 reduce code "
}

# Changes one bit of a file, and expects `diff --kernel` to see that for just the given kernels.
bit_changes() { # file, offset, kernels
    cp "$1" changed
    flip changed "$2"
    exits $((${#3} > 0)) kbundle diff "$1" changed --kernel '*' --json
    same "[$(jq -r '[.changes[].kernel] | unique | join(" ")' out)]" "[$3]"
}

test_diff_of_a_kernel_sees_all_that_it_may_use() {
    local file=$FIXTURES/v5.hsaco table
    bit_changes "$file" "$(query '.kernels[1].code_offset' kernels "$file")" gather
    file=$FIXTURES/by_hand.hsaco
    table=$(offset_of "$file" TABLE)
    bit_changes "$file" "$(query '.kernels[1].code_offset' kernels "$file")" "first other_name"
    bit_changes "$file" "$(offset_of "$file" HELP)" "first other_name"
    bit_changes "$file" "$table" "first other_name"
    bit_changes "$file" $((table - 128 + 50)) first # how its descriptor treats denormals
    bit_changes "$file" "$(offset_of "$file" Linker)" ""
    file=$FIXTURES/importer.amdgpu
    bit_changes "$file" "$(offset_of "$file" shared_helper)" use_helper
    file=$FIXTURES/unusual.cubin
    bit_changes "$file" "$(query '.kernels[].code_offset' kernels "$file" --kernel large)" large
    file=$FIXTURES/sources/unusual.ptx
    bit_changes "$file" "$(offset_of "$file" xor)" "large recursive"
    bit_changes "$file" "$(offset_of "$file" tex.1d)" large
    bit_changes "$file" "$(offset_of "$file" Large)" ""
    bit_changes "$FIXTURES/importer.spv" $(($(size_of "$FIXTURES/importer.spv") - 12)) use_helper
    bit_changes "$FIXTURES/amdgcn.bc" "$(offset_of "$FIXTURES/amdgcn.bc" shared_helper)" use_helper
}

test_diff_of_records() {
    kbundle bundle "$SAMPLES/saxpy.spv" --compile-options=-O2 --properties <(echo '{"s": {"a": 1, "b": 2}}') \
        --compilation <(echo '{"optimization_level": "O2"}') -o a.kb
    kbundle bundle "$SAMPLES/saxpy.spv" --compile-options=-O3 --properties <(echo '{"s": {"b": 3, "c": "x"}}') \
        --compilation <(echo '{"optimization_level": "O3"}') --entries <(echo scale) -o b.kb
    same "$(changes)" 'removed spir64 entries saxpy
changed spir64 compile_options -O2 -O3
removed spir64 properties.s.a 1
changed spir64 properties.s.b 2 3
added spir64 properties.s.c x
changed spir64 compilation.optimization_level O2 O3'
}

# A module with the given kernels, all with one body.
module() {
    printf '.version 8.0\n.target sm_80\n' >"$1"
    for kernel in "${@:3}"; do echo ".entry $kernel() { $2 }"; done >>"$1"
}

test_diff_pairs_bundles_by_content() {
    module one 'ret;' common a b
    module two 'exit;' common c d
    module two_grown 'exit;' common c d e
    module one_grown 'ret;' common a b f
    kbundle bundle --entries /dev/null --image one --image two --bundle 1 -o a.kb
    kbundle bundle --entries /dev/null --image two_grown --image one_grown --bundle 1 -o b.kb
    same "$(changes)" $'added sm_80 f\nadded sm_80 e'
}
