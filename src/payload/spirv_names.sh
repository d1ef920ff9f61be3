#!/bin/bash
# Writes spirv_names.h from Khronos's registry, which Debian's package spirv-headers installs:
#     src/payload/spirv_names.sh [/usr/include/spirv]
set -euo pipefail
registry=${1:-/usr/include/spirv}
grammar=$registry/unified1/spirv.core.grammar.json

# Makes a table of the lines "NUMBER NAME" on standard input.
table() {
    printf '\nstatic const struct kb_spirv_term %s[] = {\n' "$1"
    awk '{ number = $1; sub(/^[0-9]+ /, ""); add("{" number ", \"" $0 "\"},") }
         function add(term) {
             if (length(line term) > 95) { print "   " line; line = "" }
             line = line " " term
         }
         END { add("{0, NULL},"); print "   " line "\n};" }'
}

enumerants() {
    jq -r --arg kind "$1" '.operand_kinds[] | select(.kind == $kind) | .enumerants
                           | unique_by(.value)[] | "\(.value) \(.enumerant)"' "$grammar"
}

# Keeps the spellings that kbundle had released before it used the registry's.
respell() {
    local edits=()
    for term; do
        edits+=(-e "s|^${term%% *} .*|$term|")
    done
    sed "${edits[@]}"
}

{
    jq -r '"/* The names of the numbers in SPIR-V \(.major_version).\(.minor_version), " +
           "revision \(.revision). Do not edit: spirv_names.sh writes this. */"' "$grammar"
    printf '%s\n' '#ifndef KB_PAYLOAD_SPIRV_NAMES_H' '#define KB_PAYLOAD_SPIRV_NAMES_H' '' \
        '#include "payload/spirv.h"' ''
    printf '/* clang-format off */'
    enumerants Capability | table capabilities
    enumerants AddressingModel | table addressing_models
    enumerants MemoryModel | table memory_models
    enumerants ExecutionModel | respell '5364 Task' '5365 Mesh' | table execution_models
    enumerants SourceLanguage | respell '3 OpenCL C' '4 OpenCL C++' '6 C++ for OpenCL' |
        table languages
    sed -nE 's/.*<id value="([0-9]+)" +vendor="([^"]*)"( +tool="([^"]*)")?.*/\1 \2 \4/p' \
        "$registry/spir-v.xml" | sed 's/ $//' |
        respell '6 LLVM/SPIR-V translator' '7 SPIRV-Tools assembler' '8 glslang' '13 shaderc' \
            '14 DXC' '17 SPIRV-Tools linker' '21 clspv' '22 MLIR' '23 Tint' \
            '43 LLVM SPIR-V back end' | table generators
    printf '%s\n' '/* clang-format on */' '' '#endif'
} >"$(dirname "$0")/spirv_names.h"
