# shellcheck shell=bash
# The demangler beside c++filt, on the names that compilers write.
# shellcheck source=tests/support/interop.sh
. "$ROOT/tests/support/interop.sh"

test_names_from_compilers() {
    need g++ clang++-15 clang++-22 c++filt
    for compiler in g++ clang++-15 clang++-22; do
        $compiler -std=c++17 -c "$HERE/names.cpp"
        nm -j names.o | grep ^_Z
    done >symbols
    confined "$PROGRAMS/kernel_names" demangled <symbols >ours
    lacks ours _Z
    # An older c++filt cannot read all that a newer clang writes.
    c++filt <symbols | paste - ours | awk -F '\t' '$1 != $2 && $1 !~ /^_Z/' >differences
    is_empty differences
    confined "$PROGRAMS/kernel_names" damage 500 <symbols
}
