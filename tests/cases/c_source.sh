# shellcheck shell=bash
# Containers as C source, and the header that declares embedded ones.

strict=(-std=c99 -pedantic -Wall -Wextra -Werror)

# Writes dump.c, which prints the embedded bytes unless they are misaligned.
write_dump() { # the alignment
    cat >dump.c <<SOURCE
#include <stdio.h>
#include "code.h"
#include "code.h"
int main(void)
{
    const char *volatile start = code;
    return (size_t)start % $1 || fwrite(code, 1, code_size, stdout) != code_size;
}
SOURCE
}

test_source_and_object_hold_the_container() {
    for pair in kb:256 offload-bundle:4096 offload-binary:8; do
        local container=${pair%:*}
        write_dump "${pair#*:}"
        kbundle bundle "$SAMPLES"/*.hsaco --emit "$container" -o expected
        for output in code.c code.o; do
            kbundle bundle "$SAMPLES"/*.hsaco --emit "$container" --embed code --header code.h -o $output
            cc "${strict[@]}" dump.c $output -o dump
            ./dump | cmp - expected
            holds dump "$SAMPLES"/*.hsaco
        done
    done
}

test_every_pair_of_bytes_survives() {
    assemble pairs <<'ASM'
.set i, 0; .rept 65536; .byte i >> 8, i & 255; .set i, i + 1; .endr
.ascii "??/ ??= */ \\\n"
ASM
    write_dump 256
    kbundle bundle pairs --format unknown -o expected.kb
    kbundle bundle pairs --format unknown --embed code --header code.h --host riscv32-none-elf -o code.c
    cc "${strict[@]}" dump.c code.c -o dump
    ./dump | cmp - expected.kb
    tr -d '\n -~' <code.c >unusual
    is_empty unusual
}

test_the_header_keeps_each_library_to_its_own() {
    for pair in a.o:saxpy.spv b.c:gfx90a.hsaco; do
        local output=${pair%:*} name=${pair%%.*}
        kbundle bundle "$SAMPLES/${pair#*:}" --embed code --header code.h -o "$output"
        printf '#include "code.h"\nsize_t %s(void) { return code_size; }\n' "$name" >use.c
        cc -shared -fPIC use.c "$output" -o "lib$name.so"
    done
    echo 'unsigned long a(void), b(void); int main(void) { return a() >= b(); }' >both.c
    cc both.c ./liba.so ./libb.so -o both
    ./both
    cc -shared -fPIC a.o -o libexported.so
    nm -D libexported.so >symbols
    has symbols code_size
}

test_what_source_and_header_refuse() {
    cp "$SAMPLES/saxpy.spv" k.spv
    refuses "C source needs --embed" bundle k.spv -o k.c
    refuses "--header needs --embed" bundle k.spv --header k.h -o k.o
    refuses "--embed does not go with" bundle k.spv --emit sycl-object --embed k -o k.c
    refuses "the header and the output are the same" bundle k.spv --embed k --header ./k.c -o k.c
    refuses "the header and the depfile are the same" bundle k.spv --embed k --header k.h --depfile k.h -o k.c
    refuses "the header and the map are the same" link k.spv --embed k --header k.h --map k.h -o k.c
    refuses "also an input" bundle k.spv --embed k --header k.spv -o k.c
    refuses "C source cannot declare 'default'" bundle k.spv --embed default -o k.c
    refuses "--header cannot declare 'class'" bundle k.spv --embed class --header k.h -o k.o
    same "$(echo k.*)" k.spv
}

test_what_source_and_header_leave_alone() {
    kbundle bundle "$SAMPLES/saxpy.spv" --embed default -o k.o
    kbundle bundle "$SAMPLES/saxpy.spv" --embed def -o k.c
    kbundle bundle "$SAMPLES/saxpy.spv" --emit kb -o k.c
    kbundle bundle "$SAMPLES/saxpy.spv" -o k.kb
    cmp k.c k.kb
}

test_a_failed_run_leaves_source_and_header() {
    echo old | tee k.c >k.h
    refuses "missing/k.h" bundle "$SAMPLES/saxpy.spv" --embed k --header missing/k.h -o k.c
    refuses "missing/k.c" bundle "$SAMPLES/saxpy.spv" --embed k --header k.h -o missing/k.c
    (ulimit -f 2 && refuses "cannot write" bundle "$SAMPLES"/*.hsaco --embed k --header k.h -o k.c)
    same "$(cat k.c k.h)" $'old\nold'
    same "$(ls -A)" $'err\nk.c\nk.h\nout'
}

test_the_library_writes_source_to_a_descriptor() {
    "$PROGRAMS/api" c-source "$SAMPLES" >by-flag.c
    cmp by-flag.c by-name.c
    cc "${strict[@]}" -include code.h -c by-flag.c
}
