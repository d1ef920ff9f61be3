#!/bin/bash
# Under a tool's name: runs the original in $ORIGINALS and then the drop-in tool, whose outputs
# stay, and adds a line to $CALLS that says how the two compare. Outputs are "equivalent" if the
# original finds the same in both.
set -uo pipefail
tool=${0##*/}
original=$ORIGINALS/$tool ours=$BUILD/compat/$tool
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

type=o outputs=() targets=() previous=
for word; do
    case $previous$word in
    -type=*) type=${word#*=} ;;
    -targets=*) IFS=, read -ra targets <<<"${word#*=}" ;;
    -output=-) ;;
    -output=*) outputs+=("${word#*=}") ;;
    o:*) outputs+=("$word") ;;
    esac
    [ "$word" = -o ] && previous=o: || previous=
done

# Sections with their flags and bytes, symbols and relocations; not their order or place.
describe_object() {
    llvm-readelf-22 -SW "$1" | sed -nE 's/^ *\[ *[0-9]+\] +([^ ]+ +[^ ]+) +[0-9a-f]{16} [0-9a-f]+ [0-9a-f]+ (.. +[A-Za-z]*) .*/\1 \2/p' | sort
    llvm-objdump-22 -tr "$1" | tail -n +3
    llvm-objdump-22 -s "$1" | awk '/^Contents/ { skip = /\.(strtab|shstrtab|symtab|tgtsym|rela)/ } NR > 3 && !skip'
    llvm-readelf-22 -p .tgtsym "$1" 2>/dev/null | sed -n 's/^\[.*\] //p' | sort
}

describe() {
    if [ "$tool" != clang-offload-bundler ]; then
        llvm-objdump-22 --offloading "$1" | tail -n +3
        "$original" "$1" --archive --image=file="$work/images.a" && ar p "$work/images.a" | cksum
        kbundle show --json "$1" | jq -S 'del(.. | .file?)'
    elif [ "$type" = aoo ]; then
        xargs -r -n1 cksum <"$1" | cut -d' ' -f1,2
    elif [ "$type" = a ]; then
        ar t "$1" && ar p "$1" | cksum && llvm-nm-22 --print-armap "$1" | grep ' in ' | sort
    elif [ "$(head -c 4 "$1")" = CCOB ]; then
        head -c 8 "$1" | cksum
        for target in "${targets[@]}"; do
            "$original" -type="$type" -unbundle -input="$1" -targets="$target" -output=- | cksum
        done
    else
        describe_object "$1"
    fi
}

"$original" "$@" >"$work/theirs" 2>/dev/null
expected=$?
for i in "${!outputs[@]}"; do
    [ $expected != 0 ] || mv "${outputs[i]}" "$work/$i"
done
"$ours" "$@" >"$work/ours"
status=$?
cat "$work/ours"

result=identical
for i in "${!outputs[@]}"; do
    if [ $status != 0 ] || cmp -s "${outputs[i]}" "$work/$i"; then continue; fi
    describe "$work/$i" >"$work/expected" 2>&1
    [ -s "$work/expected" ] && describe "${outputs[i]}" 2>&1 | diff "$work/expected" - >&2 || result=different
    [ "$result" = different ] || result=equivalent
done
[ $status = 0 ] || result="both fail"
[ $status = $expected ] && [ "$result" != different ] && cmp -s "$work"/{ours,theirs} ||
    result="different, status $status for $expected: $*"
echo "$result" >>"$CALLS"
exit $status
