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
