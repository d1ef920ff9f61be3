# shellcheck shell=bash
# What the first release promised. Later releases may add to all of it, and take nothing away.

golden=$ROOT/tests/golden

# Prints a command's JSON for the golden files, less the wording of its messages.
json_of() {
    { env -C "$golden" kbundle "$@" || [ $? -eq 1 ]; } |
        jq 'del(.. | objects | .message, .advice, .runtimes, .driver.rules?, .driver.version?)'
}

golden_calls() {
    cat <<'CALLS'
list list --json --digests v1-plain.kb v1-sycl-zstd.o
show show --json v1-records.kb
kernels kernels --json v1-zstd.kb
size size --json v1-plain.kb --by content
diff diff --json v1-records.kb v1-plain.kb
verify verify --json --policy v1-policy.json v1-records.kb
sarif verify --sarif --require gfx1030 v1-records.kb
prune prune --json --dry-run --drop gfx1100 v1-plain.kb
CALLS
}

test_json_keeps_every_value() {
    while read -ra words; do
        json_of "${words[@]:1}" >now.json
        same "$(jq -c --slurpfile now now.json \
            '[paths(type != "object" and type != "array") as $path | select(getpath($path) != ($now[0] | getpath($path))) | $path]' \
            "$golden/v1-${words[0]}.json")" "[]"
    done < <(golden_calls)
}

test_the_spec_still_gives_the_images_of_its_containers() {
    kbundle bundle --spec "$golden/v1-spec.json" -o x.kb
    for file in v1-records.kb v1-sycl-zstd.o; do
        finds 0 "" "$golden/$file"
        exits 0 kbundle diff x.kb "$golden/$file"
    done
}

names_of_today() {
    nm -D --defined-only "$BUILD/libkbundle.so" | sed -n 's/.* T //p'
    for command in bundle link list show kernels size unbundle verify diff prune; do
        kbundle $command --help | sed -n "s/^  \(-., \)\?\(--[a-z-]*\).*/$command \1\2/p"
    done
}

test_no_function_or_option_goes_away() {
    names_of_today | sort | comm -13 - "$golden/v1-names.txt" >gone
    is_empty gone
}

# A program asks for each function by its version, and so learns at once of too old a library.
test_no_new_function_has_the_first_version() {
    same "$(names_of_today | sed -n 's/@@KBUNDLE_0\.1$//p' | sort)" \
        "$(grep -o 'kbundle_[a-z0-9_]*(' "$golden/v1-c/kbundle.h" | tr -d '(' | sort -u)"
}

# Prints a header on one line, without comments and spaces.
declarations_in() {
    cc -fpreprocessed -dD -E -P "$1" | sed '/KBUNDLE_VERSION/d; /^#/s/$/;/' | tr -d ' \n'
}

test_the_header_only_grows() {
    declarations_in "$ROOT/include/kbundle.h" >today
    # A struct or enum is taken without its closing brace, since it may gain members there.
    declarations_in "$golden/v1-c/kbundle.h" | sed 's/extern"C"{//' |
        grep -oE '[^;{}]*(\{[^}]*|;)' >promised
    has promised "structkbundle_open_options{size_tsize;unsignedflags;"
    while read -r declaration; do
        has today "$declaration"
    done <promised
}

test_programs_of_the_first_release_run_with_this_library() {
    local programs=$BUILD/tests/golden/v1-c
    for name in in-place threads errors option-sizes random-records; do
        "$programs/api" $name "$SAMPLES"
    done
    exits 0 "$programs/pick_image" "$golden/v1-zstd.kb" gfx90a:xnack+
    has out "gfx90a:xnack+ runs image 2"
    SWEEP_ROUNDS=20 "$programs/sweep" survive "$golden/v1-sycl.o"
    SWEEP_ROUNDS=20 "$programs/prune" "$FIXTURES/hip19-compressed.o" gfx906

    seq 1000 | gzip | head -c 100 >cut.gz
    tar -cf x.tar cut.gz -C "$SAMPLES" gfx90a.hsaco gfx1100.hsaco saxpy.cl
    echo '{"my_note": [1, "two"], "require": "gfx90a"}' >policy.json
    exits 1 "$programs/gate" x.tar policy.json
    same "$(cat out)" $'note 1\nnote two\nstructure x.tar:cut.gz\nmissing-target x.tar:gfx1100.hsaco'
}
