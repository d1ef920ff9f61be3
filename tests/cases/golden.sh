# shellcheck shell=bash
# What each release promised. Later releases may add to all of it, and take nothing away.

# shellcheck source=tests/support/golden.sh
. "$ROOT/tests/support/golden.sh"
golden=$ROOT/tests/golden

v1_calls() {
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

# Each line of standard input names a JSON file of that version, and gives the command that made it.
keeps_every_value() {
    while read -ra words; do
        json_of "${words[@]:1}" >now.json
        same "${words[0]}: $(jq -c --slurpfile now now.json \
            '[paths(type != "object" and type != "array") as $path | select(getpath($path) != ($now[0] | getpath($path))) | $path]' \
            "$golden/$1-${words[0]}.json")" "${words[0]}: []"
    done
}

test_json_keeps_every_value() {
    cp "$golden"/v1-*.{kb,o} "$golden/v1-policy.json" .
    keeps_every_value v1 < <(v1_calls)
}

test_json_keeps_every_value_of_version_2() {
    tar -xf "$golden/v2-files.tar.xz"
    cp "$golden/v2-policy.json" .
    keeps_every_value v2 <"$golden/v2-calls.txt"
}

# Prints the words in backticks of one section of the page on JSON, less the commands and values
# that no golden file has.
documented_keys() {
    sed -n "/^## $1/,/^## /{/^## $1/p;/^## /!p}" "$ROOT/docs/json.md" |
        tr '`' '\n' | grep -xE '[a-z0-9_]+' | sort -u |
        grep -vxE 'null|list|show|unbundle|prune|new_|args|lz4|zlib|opaque|compute_80|lto_80|updated|repacked'
}

test_every_documented_key_is_in_a_golden_file() {
    local section commands
    sed -n 's/^## \([a-z]*\).*/\1/p' "$ROOT/docs/json.md" >sections
    has sections coverage
    while read -r section; do
        case $section in
        list) commands='list|unbundle' ;;
        kernels) commands='kernels|show' ;;
        *) commands=$section ;;
        esac
        # The page also quotes values, such as the cells of coverage.
        find "$golden" -regextype egrep -regex ".*/v[0-9]+-($commands)(-.*)?\.json" \
            -exec jq -r '(paths[-1], ..) | strings' {} + | sort -u >frozen
        same "$section lacks [$(documented_keys "$section" | comm -23 - frozen | xargs)]" "$section lacks []"
    done <sections
}

test_what_version_2_wrote_opens_whole_and_is_still_written() {
    tar -xf "$golden/v2-files.tar.xz"
    finds 0 "" written
    mkdir again
    write_kinds_of_v2 again
    kbundle bundle --spec "$golden/v2-spec.json" --host x86_64-unknown-linux-gnu -o again/spec.o
    exits 0 kbundle diff written again
}

test_c_source_of_version_2_goes_with_todays_header_and_the_reverse() {
    tar -xf "$golden/v2-files.tar.xz"
    mkdir again
    write_kinds_of_v2 again
    echo 'int main(void) { return fwrite(kernels, kernels_size, 1, stdout) != 1; }' >main.c
    for pair in written:again again:written; do
        cc -include stdio.h -include "${pair%:*}/embed.h" main.c "${pair#*:}/embed.c" -o print
        ./print >printed.kb
        holds printed.kb old/k.spv
    done
}

test_the_spec_still_gives_the_images_of_its_containers() {
    kbundle bundle --spec "$golden/v1-spec.json" -o x.kb
    for file in v1-records.kb v1-sycl-zstd.o; do
        finds 0 "" "$golden/$file"
        exits 0 kbundle diff x.kb "$golden/$file"
    done
}

test_no_function_or_option_goes_away() {
    names_of_today | sort | comm -13 - <(sort "$golden"/v*-names.txt) >gone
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
