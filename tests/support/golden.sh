# shellcheck shell=bash
# What the golden files are made with, and are later compared with.

# Prints a command's JSON. Sentences, their hashes and the version may change, so no value is kept of those.
json_of() {
    { kbundle "$@" 2>err || [ $? -le 2 ]; } | jq '
        walk(if type != "object" then . else with_entries(
            if .key | IN("message", "advice", "runtimes", "cause", "primaryLocationLineHash") then .value = "…"
            elif .key | IN("problems", "doubts") then .value[] = "…"
            elif .key == "driver" then .value |= {name}
            else . end) end)'
}

names_of_today() {
    nm -D --defined-only "$BUILD/libkbundle.so" | sed -n 's/.* T //p'
    for command in $(kbundle --help | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\) .*/\1/p'); do
        kbundle "$command" --help | sed -n "s/^  \(-., \)\?\(--[a-z-]*\).*/$command \1\2/p"
    done
}

# Writes one file of each kind that version 2 added into a directory, from the payloads in "old".
write_kinds_of_v2() {
    local linux=(--host x86_64-unknown-linux-gnu) windows=(--host x86_64-pc-windows-msvc)
    kbundle bundle old/k.spv old/k.ptx --named -o "$1/named.kb"
    kbundle bundle old/k.spv --sycl-record 3 "${linux[@]}" -o "$1/record3.o"
    kbundle bundle old/k-gfx90a.hsaco --emit hip-object "${linux[@]}" -o "$1/hip.o"
    kbundle bundle old/k-gfx90a.hsaco --emit openmp-object "${linux[@]}" -o "$1/openmp.o"
    kbundle bundle old/k.ptx --compress -o "$1/cuda.fatbin"
    kbundle bundle old/k.spv "${windows[@]}" -o "$1/sycl.obj"
    kbundle bundle old/k.spv --embed kernels "${windows[@]}" -o "$1/embed.obj"
    kbundle bundle old/k.spv --embed kernels --header "$1/embed.h" -o "$1/embed.c"
}
