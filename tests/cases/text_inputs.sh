# shellcheck shell=bash
# Specs, records, policies, response files, and DPC++'s .prop, .sym and .table files.

set_up() {
    cp "$SAMPLES"/saxpy.{spv,manifest} "$FIXTURES"/sources/wrapped.{prop,sym} .
    printf '[Symbols|Code|Manifest|Properties]\nwrapped.sym|saxpy.spv|saxpy.manifest|wrapped.prop\n' >x.table
    cat >x.json <<'JSON'
{"images": [{"file": "saxpy.spv", "manifest": "saxpy.manifest",
             "entries": "wrapped.sym", "properties": "wrapped.prop"}]}
JSON
    kbundle bundle saxpy.spv --manifest saxpy.manifest --entries wrapped.sym --properties wrapped.prop -o clean.kb
}

# Nothing, CRLF, a BOM, trailing spaces, blank lines and indentation, CR, and several.
changes=('' 's/$/\r/' '1s/^/\xef\xbb\xbf/' 's/$/ \t/' 's/^/\n  /' ':a; N; $!ba; s/\n/\r/g'
    ':a; N; $!ba; s/\n/\r\n\r\n/g; s/^/\xef\xbb\xbf/')

test_files_as_people_save_them() {
    for change in "${changes[@]}"; do
        set_up
        sed -i "$change" x.table x.json wrapped.prop wrapped.sym
        kbundle bundle --table x.table -o table.kb
        kbundle bundle --spec x.json -o spec.kb
        cmp clean.kb table.kb
        cmp clean.kb spec.kb
    done
}

# Each option of bundle that names a text file, with accents in the file.
write_texts() {
    printf '{"Time": "2026-01-31T14:05:00Z",\n"options": {"auteur": "Zoë"}}\n' >compilation
    printf '{"coherence_hits": 3,\n"COHERENCE_MISSES": 1}\n' >coherence
    printf '[données]\ncafé=1|7\n' >properties
    printf 'saxpy\nscale\n' >entries
    printf 'é.cl:1:2: warning: unused «x»\n1 warning generated.\n' >warnings
    printf -- '--%s\n' {compilation=compilation,coherence=coherence,properties=properties} \
        {entries=entries,warnings=warnings,'link-options "-L dépôt"'} >arguments
    texts=(compilation coherence properties entries warnings arguments)
}

test_records_and_response_files_as_people_save_them() {
    write_texts
    kbundle bundle "$SAMPLES/saxpy.spv" @arguments -o clean.kb
    same "$(query '.images[] | [.compilation[], .coherence.coherence_hit_rate, .properties."données", .link_options]' show clean.kb)" \
        '["2026-01-31T14:05:00Z",{"auteur":"Zoë"},["é.cl:1:2: warning: unused «x»"],0.75,{"café":7},"-L dépôt"]'
    for change in "${changes[@]}"; do
        write_texts
        sed -i "$change" "${texts[@]}"
        truncate -s -1 entries coherence
        kbundle bundle "$SAMPLES/saxpy.spv" @arguments -o x.kb
        cmp clean.kb x.kb
    done
}

test_line_ends_and_boms_inside_response_files() {
    printf -- '--link-options "-a\r\n-b"\r\n\xef\xbb\xbf--compile-options=-c\\\r\n-d\r\n' >joined
    kbundle bundle "$SAMPLES/saxpy.spv" @joined -o x.kb
    same "$(query '.images[] | [.link_options, .compile_options]' show x.kb)" '["-a\n-b","-c\n-d"]'
}

test_policies_and_listings_as_people_save_them() {
    cp "$SAMPLES/gfx90a.hsaco" été.hsaco
    for change in "${changes[@]}"; do
        kbundle list --json --digests été.hsaco "$SAMPLES/saxpy.spv" >listing
        printf '{"against": "listing",\n"forbid": "gfx9*", "max_vgprs": 1,\n"waive": "forbidden-target:été.*"}\n' >policy
        sed -i "$change" policy listing
        exits 1 kbundle verify --json été.hsaco --policy policy
        same "$(jq -c '[.findings[].rule] | unique' out)" '["baseline","register-budget"]'
        same "$(jq -r '.findings[] | select(.rule == "baseline").file' out)" "$SAMPLES/saxpy.spv"
    done
    iconv -f UTF-8 -t UTF-16 policy >wide
    refuses UTF-16 verify été.hsaco --policy wide
    refuses UTF-16 verify été.hsaco --against wide
    refuses '"Strict" is no key' verify été.hsaco --policy <(echo '{"Strict": true}')
}

test_utf_16_is_named_in_every_kind_of_file() {
    set_up
    write_texts
    for encoding in UTF-16 UTF-16LE UTF-16BE; do
        for text in "${texts[@]}" x.table x.json; do
            iconv -f UTF-8 -t $encoding "$text" >wide
            case $text in
            arguments) refuses UTF-16 bundle saxpy.spv @wide -o x.kb ;;
            x.table) refuses UTF-16 bundle --table wide -o x.kb ;;
            x.json) refuses UTF-16 bundle --spec wide -o x.kb ;;
            *) refuses UTF-16 bundle saxpy.spv "--$text" wide -o x.kb ;;
            esac
        done
    done
}

test_other_encodings_are_named() {
    set_up
    iconv -f UTF-8 -t UTF-16 wrapped.sym >wide.sym
    refuses "wide.sym: line 1, column 1: the file is UTF-16" bundle saxpy.spv --entries wide.sym -o x.kb
    printf 'ok\ncaf\xe9\n' >latin.sym
    refuses "line 2, column 4: byte 0xe9 is not UTF-8" bundle saxpy.spv --entries latin.sym -o x.kb
}

bad_prop() {
    printf '[set]\n%s\n' "$2" >x.prop
    refuses "x.prop: line 2: $1" bundle "$SAMPLES/saxpy.spv" --properties x.prop -o x.kb
}

test_property_files() {
    printf '[a]\nx=1|1\ny=1|4294967295\n[b]\n[a]\nx=2|IAAAAAAAAAw/\n[kbundle/sha256]\npayload=1|0' >x.prop
    kbundle bundle "$SAMPLES/saxpy.spv" --properties x.prop -o x.kb
    same "$(query '.images[0].properties' show x.kb)" '{"a":{"x":{"hex":"ff"},"y":4294967295},"b":{}}'
    bad_prop "'x' must be a decimal number" 'x=1|4294967296'
    bad_prop "'x' must be a decimal number" 'x=1|-1'
    bad_prop "'x' has '='" 'x=2|AAAAAAAAAAA='
    bad_prop "the value of 'x' is shorter" 'x=2|gAAAAAAAAAw'
    bad_prop "'x' has type '3'" 'x=3|text'
    bad_prop "expected [SET] or KEY=TYPE|VALUE, not '# note'" '# note'
    echo 'x=1|1' >x.prop
    refuses "before any [SET]" bundle "$SAMPLES/saxpy.spv" --properties x.prop -o x.kb
}

bad_table() {
    printf '%s\n' "${@:2}" >x.table
    refuses "x.table: $1" bundle --table x.table -o x.kb
}

test_tables() {
    set_up
    bad_table "line 1: unknown column 'Symbol'" '[Code|Symbol]' 'saxpy.spv|wrapped.sym'
    bad_table "line 1: a table starts with a title" 'saxpy.spv'
    refuses "line 1: a table starts with a title" bundle --table /dev/null -o x.kb
    bad_table "line 2: the row has 1 cell" '[Code|Symbols]' 'saxpy.spv'
    bad_table "line 3: gone.spv: cannot open" '[code]' saxpy.spv gone.spv
}

bad_spec() {
    echo "{\"images\": [{\"file\": \"$SAMPLES/saxpy.spv\","$'\n'"$2}]}" >x.json
    refuses "$1" bundle --spec x.json -o x.kb
    has err "x.json: line 2, column"
}

test_specs_are_read_strictly() {
    bad_spec 'column 11: unknown key "Target"; the keys are' '"Target": "spir64"'
    bad_spec 'the key "file" is given twice' '"file": "b"'
    bad_spec 'cannot hold \u0000' '"link_options": "a\u0000b"'
    bad_spec 'a bad escape' '"manifest": "C:\work"'
    bad_spec "'01' is not JSON" '"bundle": 01'
    bad_spec 'JSON allows U+00A0 only inside a string' $'"bundle":\xc2\xa01'
    bad_spec 'JSON allows U+201C only inside a string' $'\xe2\x80\x9cbundle\xe2\x80\x9d: 1'
    bad_spec 'no comma before' '"bundle": 1,'
    bad_spec 'not valid JSON' '"bundle": 1}]} {"x": [{'
    bad_spec '"bundle" must be a whole number' '"bundle": 1.5'
    bad_spec "unknown kind 'opencl'" '"kind": "opencl"'
    bad_spec 'gone: cannot open' '"manifest": "gone"'
    bad_spec 'is not a regular file' '"manifest": "/dev/zero"'
    bad_spec 'from 0 to 4294967295' '"properties": {"s": {"k": 4294967296}}'
    bad_spec 'pairs of hexadecimal digits' '"properties": {"s": {"k": {"hex": "abc"}}}'
    bad_spec '"bits" must be a whole number from 1 to 8' '"properties": {"s": {"k": {"hex": "ab", "bits": 9}}}'
    echo '{"schema": 2, "future": 1}' >x.json
    refuses 'reads "schema": 1 only' bundle --spec x.json -o x.kb
}

test_image_options_apply_to_all_or_to_one() {
    local spv=$SAMPLES/saxpy.spv
    kbundle bundle "$spv" -o x.kb --compile-options=-all --properties <(echo '{"s": {"a": 1}}') \
        --image "$spv" --compile-options=-own --properties <(echo '{"s": {"b": "two"}}') --image "$spv"
    same "$(query '[.images[] | .compile_options, .properties.s]' show x.kb)" \
        '["-all",{"a":1},"-own",{"a":1,"b":"two"},"-all",{"a":1}]'
}
