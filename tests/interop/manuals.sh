# shellcheck shell=bash
# The man page, the completions and the JSON Schemas, as installed.
# shellcheck source=tests/support/installed.sh
. "$ROOT/tests/support/installed.sh"

# From the message for an unknown command, and so not by the way that the generator takes.
all_commands() {
    exits 2 kbundle unknown
    sed 's/.*the commands are //; s/,//g' err
}

options_of() {
    kbundle help "$1" | sed -n 's/^  \(-., \)\?\(--[a-z0-9-]*\).*/\2/p' | sort -u
}

test_man_page_has_every_command_and_option() {
    need man
    install_here
    exits 0 env MANWIDTH=2000 man --warnings=w -M "$prefix/share/man" kbundle
    is_empty err
    tr -s ' ' <out >page
    has page "kbundle $VERSION"
    for command in $(all_commands); do
        has page "$(kbundle help "$command" | sed -n '1s/^Usage: //p')"
        for option in $(options_of "$command"); do
            grep -qE -- "^ (-., )?$option([ []|$)" page || fail "no $option of $command"
        done
    done
    has page "kbundle list /opt/rocm/lib --target 'gfx11*'"
    has page "--compress[=LEVEL]"
    has page " clang-offload-bundler"
    same "$(grep -c '^ --max-depth N' page)" 1
}

test_bash_offers_every_option() {
    install_here
    # shellcheck source=src/install/manual/kbundle.bash
    . "$prefix/share/bash-completion/completions/kbundle"
    for command in $(all_commands); do
        [ "$command" != compat ] || continue # it has tools instead
        COMP_WORDS=(kbundle "$command" --) COMP_CWORD=2 COMP_LINE="kbundle $command --" COMP_POINT=99
        _kbundle || true
        same "$(printf '%s\n' "${COMPREPLY[@]}" | sort -u)" "$(options_of "$command")"
    done
}

# The choices that a shell offers are in the option tables, but the library parses most of them.
test_bash_offers_only_choices_that_are_taken() {
    install_here
    # shellcheck source=src/install/manual/kbundle.bash
    . "$prefix/share/bash-completion/completions/kbundle"
    local -A values
    local command option choice words count=0
    for command in $(all_commands); do
        _kbundle_tables "$command"
        words=("$command" "$SAMPLES/gfx90a.hsaco")
        [ "$command" != diff ] || words+=("$SAMPLES/gfx90a.hsaco")
        [ -z "${values[--output]-}" ] || words+=(-o written.kb)
        for option in "${!values[@]}"; do
            [[ ${values[$option]} == *' '* ]] || continue
            for choice in ${values[$option]}; do
                kbundle "${words[@]}" "$option" "$choice" >out 2>err || true
                lacks err "'$choice'"
                count=$((count + 1))
            done
            exits 2 kbundle "${words[@]}" "$option" nonsense
            has err "'nonsense'"
        done
        rm -rf written.kb
    done
    [ $count -gt 0 ]
}

completes() { # the shell, how it loads the completion
    mkdir "parts dir"
    touch "a file.spv" parts.kb
    cat >cases <<'CASES'
kbundle unb|kbundle unbundle
kbundle help ker|kbundle help kernels
kbundle bundle --dep|kbundle bundle --depfile
kbundle list --dig|kbundle list --digests
kbundle show --dig|kbundle show --dig
kbundle bundle --emit sy|kbundle bundle --emit sycl-object
kbundle bundle --emit=sy|kbundle bundle --emit=sycl-object
kbundle size --by co|kbundle size --by content
kbundle bundle --target gfx90a:xnack- --kind h|kbundle bundle --target gfx90a:xnack- --kind hip
kbundle bundle --anchor a|kbundle bundle --anchor a
kbundle bundle --compress a|kbundle bundle --compress a\ file.spv
kbundle bundle --spec=a|kbundle bundle --spec=a\ file.spv
kbundle unbundle x -o pa|kbundle unbundle x -o parts\ dir/
kbundle compat llvm|kbundle compat llvm-offload-binary
kbundle list a|kbundle list a\ file.spv
kbundle list --format spirv,bi|kbundle list --format spirv,bitcode
CASES
    local typed
    mapfile -t typed < <(cut -d '|' -f 1 cases)
    "$PYTHON" "$HERE/completion.py" "$1" "$2" "${typed[@]}" >completed
    # Zsh puts a comma after an item of a list.
    diff <(cut -d '|' -f 2 cases) <(sed 's/,$//' completed)
}

test_bash_completes() {
    need "$PYTHON"
    install_here
    completes bash ". '$prefix/share/bash-completion/completions/kbundle'"
}

test_zsh_completes() {
    need "$PYTHON" zsh
    install_here
    completes zsh "fpath+=('$prefix/share/zsh/site-functions'); autoload compinit; compinit -u -D"
}

# Each line of standard input is "yes" or "no" and a JSON text. The schema must give that answer,
# and so must kbundle when the file's name is added to the given words.
agree() { # the schema, the words
    local answer text count=0 status
    while read -r answer text; do
        count=$((count + 1))
        echo "$text" >"case$count.json"
        echo "$answer $text" >>expected
        status=0
        kbundle "${@:2}" "case$count.json" >out 2>err || status=$?
        echo "$([ $status -le 1 ] && echo yes || echo no) $text" >>parser
    done
    diff expected parser
    "$PYTHON" - "$prefix/share/kbundle/$1.schema.json" expected >schema <<'SCRIPT'
import json, sys, jsonschema
schema = json.load(open(sys.argv[1]))
jsonschema.Draft7Validator.check_schema(schema)
for line in open(sys.argv[2]):
    text = line.split(" ", 1)[1]
    print("yes" if jsonschema.Draft7Validator(schema).is_valid(json.loads(text)) else "no", text, end="")
SCRIPT
    diff expected schema
}

# The names that kbundle's error lists after the given words must be those of a jq filter.
lists() { # the schema, the filter, the words
    same "$(sed "s/.*$3 //; s/, /\n/g" err | sort)" \
        "$(jq -r "$2 | values" "$prefix/share/kbundle/$1.schema.json" | sort)"
}

test_spec_schema_agrees_with_the_parser() {
    need "$PYTHON"
    install_here
    cp "$SAMPLES"/*.* .
    kbundle bundle --spec saxpy.json --compress -o x.kb --coherence <(echo '{"coherence_hits": 3}')
    kbundle unbundle x.kb -o . >out
    {
        for file in saxpy.json bundle.json; do
            echo "yes $(jq -c . $file)"
        done
        sed '/^#/d; s/^\([a-z]*\) \(".*\)/\1 {"images": [{"file": "saxpy.spv", \2}]}/' "$HERE/spec_cases.txt"
    } | agree spec bundle --force -o y.kb --spec

    while IFS=';' read -r members filter words; do
        echo "{\"images\": [{\"file\": \"saxpy.spv\", $members}]}" >spec.json
        exits 2 kbundle bundle -o y.kb --spec spec.json
        lists spec ".definitions.image.properties$filter" "$words"
    done <<'LISTS'
"x": 1;| keys[];the keys are
"kind": "x";.kind.enum[];the kinds are
"format": "x";.format.enum[];the formats are
LISTS
}

test_policy_schema_agrees_with_the_parser() {
    need "$PYTHON"
    install_here
    kbundle list --json --digests "$SAMPLES/saxpy.spv" >images.json
    sed '/^#/d' "$HERE/policy_cases.txt" | agree policy verify "$SAMPLES/saxpy.spv" --policy
    same "$(jq -r '.properties | keys[] | "--" + gsub("_"; "-")' "$prefix/share/kbundle/policy.schema.json" |
        grep -v 'schema$' | sort)" "$(options_of verify | grep -vxE -- '--(policy|help)')"
}
