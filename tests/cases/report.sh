# shellcheck shell=bash
# The data of the HTML report. tests/interop/report.sh looks at the page in a browser.
# shellcheck source=tests/support/report.sh
. "$ROOT/tests/support/report.sh"

make_release() {
    mkdir -p dist/kernels
    cp "$SAMPLES/gfx90a.hsaco" dist/kernels/saxpy_gfx90a.co
    cp "$SAMPLES/gfx1100.hsaco" dist/kernels/saxpy_gfx1100.co
    cp "$FIXTURES"/{zstd.fatbin,hip15.o} "$SAMPLES/saxpy.cl" dist
}

test_it_verifies_as_verify_does() {
    make_release
    echo '{"supports": ["gfx1201"], "max_vgprs": 1}' >policy.json
    for form in --strict --json --sarif; do
        exits 1 kbundle verify dist --policy policy.json $form
        mv out expected
        exits 1 kbundle report dist --policy policy.json $form -o x.html
        cmp out expected
    done
    exits 1 kbundle verify dist --policy policy.json --json
    # shellcheck disable=SC2016 # this is a variable of jq
    same "$(in_page x.html '[.findings.groups[] | (.rule | text) as $rule | range(.count) | $rule] | sort')" \
        "$(jq -c '[.findings[].rule] | sort' out)"
    same "$(in_page x.html '[.findings.passes, (.summary.demands[] | text)]')" \
        '[false,"--supports gfx1201","--max-vgprs 1"]'
}

test_coverage_is_that_of_the_command() {
    make_release
    exits 0 kbundle report dist -o x.html
    same "$(in_page x.html '[.coverage.devices[] | {(.name | text): (.cell | text)}] | add')" \
        "$(query .release coverage dist)"
    same "$(in_page x.html '[.coverage.rows[] | ["dist/" + (.name | text), .files, (.cells[][0] | text)]]')" \
        "$(query '[.rows[] | [.name, .files, .coverage[]]]' coverage dist)"

    exits 1 kbundle report dist/kernels --supports gfx90a,sm_90 -o x.html
    same "$(in_page x.html '[.coverage.devices[] | [(.name, .cell | text), .is_promised]]')" \
        '[["gfx90a","native",true],["gfx1100","native",false],["sm_90","none",true]]'
    same "$(in_page x.html '[.coverage.rows[].name | text]')" '["./"]'
}

test_coverage_heeds_the_driver() {
    exits 0 kbundle report "$FIXTURES/reduce.ptx" --supports sm_90 -o x.html
    same "$(in_page x.html '.coverage.devices[-1].cell | text')" '"jit"'
    exits 1 kbundle report "$FIXTURES/reduce.ptx" --supports sm_90 --cuda-driver 12.2 -o x.html
    same "$(in_page x.html '.coverage.devices[-1].cell | text')" '"none"'
}

test_sizes_add_up() {
    make_release
    exits 0 kbundle report dist -o x.html
    same "$(in_page x.html '.sizes | [.stored_size, .decoded_size]')" \
        "$(query '[([.images[].stored_size] | add), ([.images[].size] | add)]' list dist)"
    same "$(in_page x.html '[.sizes.parts[] | select(.[1] == 0) | .[3]] | add')" \
        "$(cat dist/*.{o,fatbin} dist/kernels/* | wc -c)"
    # shellcheck disable=SC2016 # these are jq's variables
    same "$(in_page x.html '.sizes.parts as $all | [$all[] | select(.[5] > 0) | .[0] as $id |
        .[3:6] == ([$all[] | select(.[1] == $id)] | [(map(.[3]) | add), (map(.[4]) | add), length])] | unique')" \
        '[true]'
}

test_kernels_have_their_costs() {
    exits 0 kbundle report "$FIXTURES/spills.hsaco" -o x.html
    same "$(in_page x.html '[.kernels.rows[][4:]] | sort')" \
        "$(query '[.kernels[] | [.code_size, .vgpr_count, .sgpr_spill_count + .vgpr_spill_count,
            .private_segment_fixed_size, .group_segment_fixed_size]] | sort' kernels "$FIXTURES/spills.hsaco")"
}

test_a_selection_says_so() {
    printf '%s\n' first second | make_kernels x.spv
    exits 0 kbundle report x.spv -o x.html
    same "$(in_page x.html '[.summary.is_selection, .kernels.count]')" '[false,2]'
    exits 0 kbundle report x.spv --kernel 's*' -o x.html
    same "$(in_page x.html '[.summary.is_selection, (.kernels.rows[][0] | text)]')" '[true,"second"]'
    same "$(in_page x.html .summary.has_only_some_files)" false
    exits 0 kbundle report . --file x.spv -o x.html
    same "$(in_page x.html .summary.has_only_some_files)" true
}

test_damage_is_shown() {
    make_release
    head -c 200 "$FIXTURES/zstd.fatbin" >dist/cut.fatbin
    exits 1 kbundle report dist -o x.html
    same "$(in_page x.html '[.coverage.devices[].cell | text] | unique')" '["unknown"]'
    same "$(in_page x.html '[.findings.groups[].faults[].file | text] | unique')" '["cut.fatbin"]'
}

test_names_stay_text() {
    printf '%s\n' "$MARKUP" '<!-- @SCRIPT@ \"' | make_kernels '<img src=y>.spv'
    exits 0 kbundle report ./*.spv --title "$MARKUP" -o x.html
    lacks x.html '<img'
    lacks x.html '<!--'
    same "$(grep -c '</script>' x.html)" 2
    same "$(in_page x.html '.summary.title, .kernels.rows[][0] | text' | jq -r .)" \
        "$MARKUP"$'\n'"$MARKUP"$'\n''<!-- @SCRIPT@ \"'
}

# Each "<" takes six bytes in the page.
test_a_page_is_small_whatever_the_names() {
    local long
    long=$(printf '<%.0s' {1..1500})
    mkdir dist
    for file in {1..4}; do
        seq -f "$file-%g$long" 300 | make_kernels "dist/$file.spv"
    done
    exits 0 kbundle report dist -o x.html
    is_small x.html
    same "$(in_page x.html '.kernels | [.count, (.rows | length | . > 50 and . < 1200)]')" '[1200,true]'
}

test_the_place_of_the_release_does_not_show() {
    make_release
    kbundle report dist -o first.html >out
    mkdir elsewhere && mv dist elsewhere
    kbundle report "$PWD/elsewhere/dist/" -o - | cmp - first.html
    kbundle report elsewhere/dist -o /dev/stdout | cmp - first.html
    "$PROGRAMS/report" elsewhere/dist second.html | cmp - first.html
    cmp first.html second.html
    tar -czf x.tgz --sort=name -C elsewhere/dist .
    kbundle report "$PWD/x.tgz" -o x.html >out
    lacks x.html "$PWD"
}

test_a_failed_run_leaves_the_old_page() {
    make_release
    echo old >x.html
    refuses "needs -o" report dist
    refuses "both need standard output" report dist -o - --json
    refuses missing report dist missing -o x.html
    same "$(cat x.html)" old
    refuses "would replace this input" report dist -o dist/hip15.o
    refuses "would replace this input" report dist/hip15.o -o dist/hip15.o --file other
    cmp dist/hip15.o "$FIXTURES/hip15.o"
    head -c 900 "$FIXTURES/v5.hsaco" >dist/cut.hsaco
    tar -cf dist/plain.tar x.html
    for input in dist/cut.hsaco dist/plain.tar; do
        refuses "would replace this input" report dist -o $input
    done
}

test_a_page_may_lie_in_its_release() {
    make_release
    kbundle report dist -o dist/x.html >out
    cp dist/x.html first.html
    kbundle report dist -o dist/x.html >out
    cmp dist/x.html first.html
}
