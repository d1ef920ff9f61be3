# shellcheck shell=bash
# Files are written whole or not at all.

large_input() {
    truncate -s "$1" large
    mkdir outputs
    echo old >outputs/x.kb
}

is_untouched() {
    same "$(ls -A outputs) $(cat outputs/x.kb)" "x.kb old"
}

test_a_failed_write_leaves_the_old_file() {
    large_input 2M
    exits 2 bash -c 'ulimit -f 100; kbundle bundle large --format native -o outputs/x.kb --depfile outputs/x.d'
    has err "outputs/x.kb: cannot write: File too large"
    is_untouched
    refuses "No space left" bundle large --format native --emit kb -o /dev/full
    refuses "cannot create: No such file" bundle large --format native -o absent/x.kb
}

test_a_killed_write_leaves_the_old_file() {
    large_input 3G
    kbundle bundle large --format native --emit offload-bundle -o outputs/x.kb &
    until find /proc/$!/fd -lname "$PWD/outputs/*" | grep -q .; do kill -0 $!; done
    kill -KILL $!
    exits 137 wait $!
    is_untouched
}

test_file_systems_without_nameless_files() {
    cc -D_GNU_SOURCE -shared -fPIC "$ROOT/tests/support/no_tmpfile.c" -o no_tmpfile.so
    large_input 2M
    kbundle bundle large --format native -o expected.kb
    export ASAN_OPTIONS=$ASAN_OPTIONS:verify_asan_link_order=0
    exits 2 env TMPDIR="$PWD/absent" LD_PRELOAD=./no_tmpfile.so kbundle bundle large --format native -o outputs/x.kb
    is_untouched
    TMPDIR=$PWD/outputs LD_PRELOAD=./no_tmpfile.so kbundle bundle large --format native -o outputs/x.kb
    cmp expected.kb outputs/x.kb
    same "$(ls -A outputs)" x.kb
}

test_links_modes_and_inputs_are_respected() {
    cp "$SAMPLES/saxpy.spv" in.spv
    ln -s real.kb link.kb
    kbundle bundle in.spv -o link.kb
    chmod 600 real.kb
    kbundle bundle in.spv -o link.kb
    same "$(stat -c '%F %a' link.kb real.kb)" $'symbolic link 777\nregular file 600'
    refuses "also an input" bundle in.spv --emit kb -o ./in.spv
    refuses "the same file" bundle in.spv -o x.kb --depfile ./x.kb
}

test_unbundle_stays_inside_its_directory() {
    echo code >code
    kbundle bundle --format native -o x.kb --image code --target ../../evil --image code --target ../../evil
    mkdir parts
    echo precious >victim
    ln -s ../victim parts/0-______evil.bin
    kbundle unbundle x.kb -o parts >out
    same "$(ls parts)" $'0-______evil.bin\n1-______evil.bin\nbundle.json'
    same "$(cat victim)" precious
}

test_a_failed_unbundle_leaves_no_spec_for_a_mixture() {
    for version in old new; do
        echo $version >small
        seq -f "$version %g" 50000 >large
        kbundle bundle --format native @<(printf 'small %.0s' {1..40}) large -o $version.kb
    done
    kbundle unbundle old.kb -o parts >out
    exits 2 bash -c 'ulimit -f 100; kbundle unbundle new.kb --index 0,40 -o parts'
    kbundle bundle --spec parts/bundle.json -o again.kb
    cmp old.kb again.kb
    exits 2 bash -c 'ulimit -f 100; kbundle unbundle new.kb -o parts'
    same "$(cat parts/00-*)" new
    [ ! -e parts/bundle.json ]
}

test_unbundle_with_few_descriptors() {
    cp "$SAMPLES/saxpy.spv" .
    kbundle bundle @<(printf -- '--image saxpy.spv --manifest saxpy.spv %.0s' {1..40}) -o x.kb
    exits 0 bash -c 'ulimit -n 32; kbundle unbundle x.kb -o parts'
}

test_depfile_makes_make_rebuild() {
    # shellcheck disable=SC2016 # the dollar sign is part of the name
    local odd='a b#c$d:e[1]%'
    mkdir "$odd"
    cp "$SAMPLES"/*.* "$odd"
    echo "--spec '$odd/saxpy.json'" >arguments
    printf 'x.kb:\n\tkbundle bundle @arguments -o $@ --depfile x.d --depfile-phony\n-include x.d\n' >Makefile
    touch -d '2 hours ago' arguments "$odd"/*
    make -s
    for input in arguments "$odd"/{saxpy.json,saxpy.manifest,gfx90a.hsaco}; do
        touch -d '1 hour ago' x.kb
        exits 0 make -q
        touch "$input"
        exits 1 make -q
        touch -d '2 hours ago' "$input"
    done
    cp "$SAMPLES/saxpy.spv" $'new\nline'
    refuses "a depfile cannot name" bundle $'new\nline' -o y.kb --depfile y.d
    [ ! -e y.kb ]
}

test_depfile_names_that_make_reads_as_syntax() {
    for name in 'a%b' 'a\%b' 'a&' 'a[1]' 'a(1).spv' '~old.spv' define; do
        cp "$SAMPLES/saxpy.spv" "$name"
        kbundle bundle "$name" --emit kb -o "x$name" --depfile x.d --depfile-phony
        printf 'include x.d\nx%%:\n\t@echo stale\n' >Makefile
        touch -d '1 hour ago' "$name"
        exits 0 make -q "x$name"
        touch -d '2 hours ago' "x$name"
        same "$(make "x$name")" stale
        rm "$name"
        same "$(make "x$name")" stale
    done
    touch b1
    for name in 'b[1]' 'b*' 'lib(b)' 'b ' '~root' '~' $'b\f'; do
        cp "$SAMPLES/saxpy.spv" "$name"
        refuses "a depfile cannot name" bundle "$name" -o y.kb --depfile y.d
        refuses "a depfile cannot name" bundle "$SAMPLES/saxpy.spv" --emit kb -o "./$name" --depfile y.d
    done
}

test_a_spec_behind_a_descriptor_has_no_directory() {
    cp "$SAMPLES/saxpy.spv" .
    echo '{"images": [{"file": "saxpy.spv"}]}' >spec.json
    for name in /dev/fd/7 /proc/self/fd/7; do
        kbundle bundle --spec $name -o x.kb 7<spec.json
    done
}

test_depfile_leaves_descriptors_out() {
    kbundle link @<(echo --compress) /dev/stdin <(cat "$SAMPLES/gfx90a.hsaco") -o x.kb --depfile x.d <"$SAMPLES/saxpy.spv"
    same "$(cat x.d)" x.kb:
}

test_embedded_containers_link() {
    cat >dump.c <<'C'
#include <stdio.h>
extern const char code[];
extern const size_t code_size;
int main(void) { return fwrite(code, 1, code_size, stdout) != code_size; }
C
    for container in kb offload-bundle offload-binary; do
        kbundle bundle "$SAMPLES"/*.hsaco --emit $container -o bare
        kbundle bundle "$SAMPLES"/*.hsaco --emit $container --embed code -o code.o
        cc dump.c code.o -Wl,--fatal-warnings -o dump
        ./dump | cmp - bare
        holds dump "$SAMPLES"/*.hsaco
        finds 0 "" dump code.o
    done
}

test_what_a_container_cannot_hold() {
    exits 0 kbundle bundle "$SAMPLES/gfx90a.hsaco" --compile-options=-O2 --manifest "$SAMPLES/saxpy.manifest" -o x.hipfb
    has err "no place for them: compile options, manifest"
    exits 0 kbundle bundle "$SAMPLES/gfx90a.hsaco" --compile-options=-O2 -o x.offload
    is_empty err
    for output in x.o x.hipfb x.offload; do
        refuses "2 bundles" bundle "$SAMPLES/gfx90a.hsaco" --image "$SAMPLES/gfx1100.hsaco" --bundle 1 -o $output
    done
}

test_a_descriptor_is_written_to_and_not_replaced() {
    kbundle link "$SAMPLES/saxpy.spv" -o x.kb --map map
    ln -s /dev/fd/7 link
    for name in /dev/stdout /dev/fd/1 /dev/fd/7 /proc/{self,thread-self,$BASHPID}/fd/1 //dev/./stdout link; do
        { echo before && kbundle link "$SAMPLES/saxpy.spv" -o x.kb --map "$name" 7>&1 && echo after; } >log
        same "$(cat log)" "$(echo before && cat map && echo after)"
    done
    cp "$FIXTURES/hip15.o" x.o
    refuses "through a descriptor" prune /dev/fd/7 --keep gfx906 --in-place 7<>x.o
    cmp x.o "$FIXTURES/hip15.o"
    # Some of these are the command's own files.
    for fd in 3 4 5 6; do
        refuses "/dev/fd/$fd: " link "$SAMPLES/saxpy.spv" -o x.kb --map map --depfile /dev/fd/$fd 3>&- 4>&- 5>&- 6>&-
    done
}
