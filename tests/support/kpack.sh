# shellcheck shell=bash
# Makes kpack archives, with no tool but jq, the assembler and zstd.

# Turns the JSON on standard input into assembler directives for the same value in MessagePack.
msgpack() {
    jq -r '
        def bytes($count): if $count == 0 then empty else (. / 256 | floor | bytes($count - 1)), . % 256 end;
        def head($short; $most; $long): if . <= $most then $short + . else $long, bytes(4) end;
        def pack:
            if type == "number" then head(0; 127; 206)
            elif type == "string" then (length | head(160; 31; 219)), explode[]
            elif type == "array" then (length | head(144; 15; 221)), (.[] | pack)
            else (length | head(128; 15; 223)), (to_entries[] | .key, .value | pack) end;
        ".byte \([pack] | join(","))"'
}

# kpack OUTPUT SCHEME FILTER [NAME TARGET FILE]...: the jq filter may change the index.
kpack() {
    local output=$1 scheme=$2 filter=$3 data='' offset=64 entries='' size stored
    shift 3
    [ "$scheme" = none ] || data=".long $(($# / 3))" offset=68
    for (( ; $#; offset += stored)); do
        size=$(stat -c %s "$3") stored=$size
        if [ "$scheme" = none ]; then
            data+="; .incbin \"$3\""
        else
            zstd -q --no-check <"$3" >"frame.$offset"
            stored=$(($(stat -c %s "frame.$offset") + 4))
            data+="; .long $stored - 4; .incbin \"frame.$offset\""
        fi
        entries+="[\"$1\", \"$2\", $offset, $size]"
        shift 3
    done
    {
        echo ".ascii \"KPAK\"; .long 1; .quad $offset; .org 64; $data"
        jq -s --arg scheme "$scheme" --argjson index $offset '
            {format_version: 1, group_name: "test", gfx_arch_family: "all", gfx_arches: (map(.[1]) | unique),
             toc: (reduce to_entries[] as {key: $ordinal, value: [$name, $target, $at, $size]} ({};
                 .[$name][$target] = {type: "hsaco", $ordinal, original_size: $size})),
             compression_scheme: $scheme} +
            if $scheme == "none" then {blobs: map({offset: .[2], size: .[3]})}
            else {zstd_offset: 64, zstd_size: ($index - 64)} end | '"$filter" <<<"$entries" | msgpack
    } | as -o kpack.o
    objcopy -O binary -j .text kpack.o "$output"
}
