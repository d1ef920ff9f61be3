# shellcheck shell=bash
# Seeded damage to every committed binary, so that a new fixture is swept without being named.

binaries() {
    find "$FIXTURES" -maxdepth 1 -type f ! -name '*.sh' ! -name '*.json' ! -name '*.txt'
    printf '%s\n' "$SAMPLES"/*.{spv,bc,hsaco} "$ROOT"/tests/golden/*.{kb,o}
}

test_damage_does_no_harm() {
    binaries >files
    while read -r file; do
        confined "$PROGRAMS/sweep" survive "$file" || fail "$file"
    done <files
    [ "$(wc -l <files)" -gt 35 ]
}

# Text, SPIR-V and Intel's images can be cut in a few places so that what is left is whole.
test_truncation_is_noticed() {
    binaries | grep -vE '\.(i|ptx|spv|intel)$' >files
    while read -r file; do
        confined "$PROGRAMS/sweep" some-cuts "$file" || fail "$file"
    done <files
    [ "$(wc -l <files)" -gt 25 ]
}

test_ptx_that_is_cut_between_functions() {
    local header=$'.version 8.0\n.target sm_80\n'
    for end in .addr '.address_size 6' .visible '.visible .entr' '.global .u32 x' '.extern .shared .b8 s[' \
        '.const .b8 c[2] = {1, 2}'; do
        echo "$header$end" >x.ptx
        refuses truncated list x.ptx
    done
    for end in '' '.address_size 64' '.visible .global .u32 x;' '.shared .b8 s[4];' '.const .b8 c[2] = {1, 2};' \
        '.extern .func f();' '.file 1 "a.cu", 0, 0' '.section .debug_loc { }' '.pragma "nounroll";'; do
        echo "$header$end" >x.ptx
        exits 0 kbundle list x.ptx
    done
}
