# shellcheck shell=bash
# Containers as C source, before the compilers of other languages and machines.
# shellcheck source=tests/support/interop.sh
. "$ROOT/tests/support/interop.sh"

strict=(-O2 -pedantic -Wall -Wextra -Wconversion -Wundef -Wredundant-decls -Werror)

# Its bundle is longer than the strings that either standard promises.
write_sources() {
    head -c 70000 "$BUILD/kbundle" | tail -c +2 >bytes
    kbundle bundle bytes --format unknown -o expected.kb
    kbundle bundle bytes --format unknown --embed code --header code.h -o code.c
    cat >dump.c <<'SOURCE'
#include <stdio.h>
#include "code.h"
int main(void) { return fwrite(code, 1, code_size, stdout) != code_size; }
SOURCE
}

test_c_and_cplusplus_link_with_each_other() {
    need g++ clang-22
    write_sources
    for compiler in {gcc,clang-22}" "{"-xc -std=c99","-xc -std=c11","-xc++ -std=c++98","-xc++ -std=c++20"}; do
        # shellcheck disable=SC2086 # a command and its options
        $compiler "${strict[@]}" -c code.c dump.c
        for files in "code.o dump.c" "code.c dump.o"; do
            # shellcheck disable=SC2086 # a list of files
            cc $files -o dump
            ./dump | cmp - expected.kb
        done
    done
    gcc -flto "${strict[@]}" code.c dump.c -o dump
    ./dump | cmp - expected.kb
}

test_hosts_that_get_no_object() {
    need powerpc-linux-gnu-gcc qemu-ppc clang-22
    write_sources
    powerpc-linux-gnu-gcc -std=c99 "${strict[@]}" -static code.c dump.c -o dump
    qemu-ppc ./dump | cmp - expected.kb
    for triple in arm64-apple-darwin i686-pc-windows-msvc wasm32 riscv64-linux-gnu; do
        clang-22 --target=$triple -std=c99 "${strict[@]}" -include code.h -c code.c
    done
}

test_memory_does_not_follow_the_size() {
    truncate -s 100M bytes
    within_memory 16 kbundle bundle bytes --format unknown --embed code -o code.c
    [ "$(size_of code.c)" -gt 200000000 ]
}
