# shellcheck shell=bash
# What every test can use. Any command that fails ends the test.
set -Eeuo pipefail
shopt -s inherit_errexit
# Bash ignores a failure in $(...) or <(...) among a command's arguments, so a check could pass on
# the little that was printed. The subshell therefore signals the test. Status 141 is let pass: it
# is that of a command whose reader has had enough.
trap 'exit 1' USR1
trap '[ $? -eq 141 ] || { echo "failed at ${BASH_SOURCE[0]##*/}:$LINENO: $BASH_COMMAND" >&2; kill -USR1 $$; }' ERR

export SAMPLES=$ROOT/samples FIXTURES=$ROOT/tests/fixtures PROGRAMS=$BUILD/tests/programs
export PATH=$BUILD:$PATH
# A sanitizer's report must not look like one of kbundle's own statuses.
export ASAN_OPTIONS=exitcode=99 UBSAN_OPTIONS=exitcode=99

fail() {
    echo "${BASH_SOURCE[-1]##*/}:${BASH_LINENO[-2]}: $*" >&2
    kill -USR1 $$
    exit 1
}

skip() {
    echo "$*"
    exit 77
}

# CI can install any tool, but it cannot provide hardware.
skip_anywhere() {
    echo "$*"
    exit 76
}

# Each argument is a command or a path.
need() {
    for tool; do
        command -v "$tool" >/dev/null || [ -e "$tool" ] || skip "needs $tool"
    done
}

need_x86_64() {
    [ "$(uname -m)" = x86_64 ] || skip "needs an x86-64 host"
}

# Two commands that both fail print the same nothing, so that is never what is expected.
same() {
    [ -n "$2" ] || fail "nothing to compare '$1' with"
    [ "$1" = "$2" ] || fail "$(printf 'expected: %s\n     got: %s' "$2" "$1")"
}

is_empty() {
    [ -f "$1" ] || fail "$1 is no file"
    [ ! -s "$1" ] || fail "$1 is not empty: $(head -c 2000 "$1")"
}

has() {
    grep -qF -- "$2" "$1" || fail "no '$2' in $1: $(head -c 2000 "$1")"
}

# grep exits with 1 if it finds nothing, and with 2 if it cannot read.
lacks() {
    local status=0
    grep -qF -- "$2" "$1" || status=$?
    [ $status -ne 0 ] || fail "'$2' is in $1: $(head -c 2000 "$1")"
    [ $status -eq 1 ] || fail "cannot read $1"
}

# A sanitizer reserves terabytes of address space, and takes its time.
is_sanitized() {
    grep -qE '__[at]san_init' "$BUILD/kbundle"
}

# Runs a program with 1 GiB of address space and ten seconds of processor time.
confined() (
    is_sanitized || ulimit -v 1048576 -t 10
    exec "$@"
)

# Runs a command, which must exit with the given status. Its output goes to out and err.
# Whatever kbundle turns down, it must turn down in little memory and time.
exits() {
    local status=0
    [ "$1" = 0 ] || [ "$2" != kbundle ] || set -- "$1" confined "${@:2}"
    "${@:2}" >out 2>err || status=$?
    [ $status -eq "$1" ] || fail "status $status, not $1: ${*:2}: $(head -c 2000 err out)"
}

# kbundle must exit with 2, and say so in one line that has the given text.
refuses() {
    exits 2 kbundle "${@:2}"
    has err "$1"
    same "$(wc -l <err)" 1
}

# Prints what a jq filter makes of a command's JSON.
query() {
    kbundle "${@:2}" --json | jq -c "$1"
}

# verify must exit with the given status, and find exactly the given rules.
finds() {
    exits "$1" kbundle verify --json "${@:3}"
    same "[$(jq -r '[.findings[].rule] | unique | join(" ")' out)]" "[$2]"
}

# Prints the offset of the first occurrence of a string, or of the Nth.
offset_of() {
    grep -aboF -- "$2" "$1" | sed -n "${3:-1}s/:.*//p"
}

# Overwrites bytes at an offset with a printf format.
poke() {
    # shellcheck disable=SC2059 # the format is the data
    printf -- "$3" | dd of="$1" bs=1 seek="$2" conv=notrunc,nocreat status=none
}

flip() {
    poke "$1" "$2" "$(printf '\\%03o' $(($(od -An -tu1 -j "$2" -N1 "$1") ^ 1)))"
}

size_of() {
    stat -c %s "$1"
}

# Turns assembler directives on standard input into a file of just those bytes.
assemble() {
    as -o assembled.o
    objcopy -O binary -j .text assembled.o "$1"
}

# Makes debug.hsaco, a code object with 40,000 bytes of debug sections.
make_debug_hsaco() {
    need_x86_64
    cp "$SAMPLES/gfx90a.hsaco" host
    poke host 18 '\x3e' # objcopy takes only machines that it knows
    head -c 20000 /dev/zero >filler
    objcopy --add-section .debug_info=filler --add-section .debug_line=filler host debug.hsaco
    poke debug.hsaco 18 '\xe0'
    dd if=host of=debug.hsaco bs=1 skip=48 seek=48 count=4 conv=notrunc status=none
    dd if=host of=debug.hsaco bs=1 skip=7 seek=7 count=2 conv=notrunc status=none
}

# The payloads of a file, in order, must be the given files.
holds() {
    same "$(kbundle list --json --digests "$1" | jq -r '.images[].sha256')" \
        "$(sha256sum "${@:2}" | cut -c 1-64)"
}
