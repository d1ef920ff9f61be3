# shellcheck shell=bash
# A full disk and an interrupt at each write in turn, and a closed pipe. These stand apart from
# tests/cases because they replace functions that sanitizers watch.
# shellcheck source=tests/support/trees.sh
. "$ROOT/tests/support/trees.sh"

set_up() {
    for name in failing_write no_tmpfile; do
        cc -D_GNU_SOURCE -shared -fPIC "$ROOT/tests/support/$name.c" -o $name.so
    done
    # Longer than any buffer, so that it takes several writes.
    { cat "$SAMPLES/gfx90a.hsaco"; seq 20000; } >long.hsaco
}

# Each file in made/ must be as it is in old/ or in new/, and none of old/ may be gone. A spec
# is the exception: it may be gone, and if it is there, all files must be of its age.
is_old_or_new() {
    for age in old new; do
        ! cmp -s {made,$age}/bundle.json || diff -r made $age || fail "a spec for a mixture: $*"
    done
    for name in $(ls -A made) $(ls -AI bundle.json old); do
        cmp -s "made/$name" "old/$name" || cmp -s "made/$name" "new/$name" || fail "$name is partial: $*"
    done
}

stop_each_write() { # preloads, signal or 0, command
    local n=0 status
    touch failed
    while [ -e failed ]; do
        n=$((n + 1)) status=0
        rm -rf failed made && cp -r old made
        env --default-signal FAIL_AT=$n FAIL_BY="$2" LD_PRELOAD="$1" "${@:3}" >out 2>err &
        wait $! || status=$?
        is_old_or_new "write $n: $*"
        if [ ! -e failed ]; then
            same $status 0
        elif [ "$2" = 0 ]; then
            same $status "${trouble:-2}"
            has err "No space left"
        else
            same $status $((128 + $2))
        fi
    done
    diff -r new made
    [ $n -gt 2 ]
}

# The command writes into made/: first new files, and then over old ones.
each_write() {
    rm -rf old new made && mkdir old made
    "$@" >out
    mv made new
    stop_each_write ./failing_write.so 0 "$@"
    for name in new/*; do echo old >"old/${name#new/}"; done
    for preloads in ./failing_write.so ./failing_write.so:./no_tmpfile.so; do
        stop_each_write $preloads 0 "$@"
        stop_each_write $preloads "$(kill -l INT)" "$@"
    done
}

test_bundle() {
    set_up
    for output in x.kb x.o x.hipfb x.offload; do
        each_write kbundle bundle long.hsaco "$SAMPLES/gfx1100.hsaco" -o made/$output --depfile made/x.d
    done
    each_write kbundle bundle long.hsaco "$SAMPLES/gfx1100.hsaco" --compress --embed code -o made/x.o
}

test_unbundle() {
    set_up
    kbundle bundle long.hsaco --image "$SAMPLES/saxpy.spv" --manifest "$SAMPLES/saxpy.manifest" --compress -o x.kb
    each_write kbundle unbundle x.kb -o made -j 2
}

test_link() {
    set_up
    each_write kbundle link long.hsaco "$FIXTURES/hip15.o" -o made/x.kb --depfile made/x.d --map made/x.map
}

test_prune() {
    set_up
    kbundle bundle long.hsaco "$SAMPLES/gfx1100.hsaco" -o x.hipfb
    ar qcs x.a x.hipfb "$FIXTURES"/{hip15.o,zstd.fatbin}
    each_write kbundle prune x.a --drop gfx1030,gfx1100,sm_80 -o made/x.a
    each_write kbundle prune x.hipfb --keep gfx90a --compress -o made/x.hipfb
}

test_patch() {
    set_up
    kbundle bundle long.hsaco --compress -o x.hipfb
    each_write kbundle patch x.hipfb --add "$SAMPLES/gfx1100.hsaco" -o made/x.hipfb
}

test_prune_a_package() {
    need zip zstd
    set_up
    make_tree dist
    add_conda_files dist
    pack_conda dist k-1-0.conda
    each_write kbundle prune k-1-0.conda "${KEEP[@]}" -o made/x.conda
}

# The tree is in made/tree, or is to appear there. Nothing else may ever be left in made/.
stop_each_write_of_a_tree() { # signal or 0, options
    local n=0 status is_mixed
    touch failed
    while [ -e failed ]; do
        n=$((n + 1)) status=0 is_mixed=
        rm -rf failed made && cp -a old made
        env --default-signal FAIL_AT=$n FAIL_BY="$1" LD_PRELOAD=./failing_write.so kbundle prune "${@:2}" >out 2>err &
        wait $! || status=$?
        same $status "$(if [ ! -e failed ]; then echo 0; elif [ "$1" = 0 ]; then echo 2; else echo $((128 + $1)); fi)"
        diff -r old made >out || diff -r new made >out || is_mixed=1
        [ -n "$is_mixed" ] || continue
        # Only a rename that fails can leave both ages, and a second run then finishes the job.
        has err "pruned only in part"
        files_in made | while read -r name; do cmp -s {made,old}/"$name" || cmp {made,new}/"$name"; done
        kbundle prune "${@:2}" >out
        diff -r new made
    done
    diff -r new made
    [ $n -gt 5 ]
}

test_prune_a_directory() {
    set_up
    make_tree dist
    cp long.hsaco dist/long.data
    ln -s gpu/k_gfx90a.co dist/link
    add_wheel_files dist
    add_conda_files dist
    mkdir old new
    kbundle prune dist "${KEEP[@]}" -o new/tree >out
    for signal in 0 "$(kill -l INT)"; do stop_each_write_of_a_tree "$signal" dist "${KEEP[@]}" -o made/tree; done
    cp -a dist old/tree
    for signal in 0 "$(kill -l TERM)"; do stop_each_write_of_a_tree "$signal" made/tree "${KEEP[@]}" --in-place; done
}

test_drop_in_tools() {
    set_up
    local trouble=1 targets=-targets=hip-amdgcn-amd-amdhsa--gfx90a,hip-amdgcn-amd-amdhsa--gfx1100
    PATH=$BUILD/compat:$PATH
    each_write clang-offload-bundler -type=bc "$targets" -input={long.hsaco,"$SAMPLES/gfx1100.hsaco"} -output=made/x
    mv new/x x
    each_write clang-offload-bundler -type=bc "$targets" -unbundle -input=x -output=made/{a,b}
    each_write clang-offload-packager --image=file=long.hsaco,triple=amdgcn-amd-amdhsa,arch=gfx90a -o made/x
    each_write clang-offload-wrapper -kind=sycl -target=amdgcn-amd-amdhsa long.hsaco -o made/x
    kbundle bundle long.hsaco "$SAMPLES/saxpy.spv" -o x.o
    each_write clang-offload-extract --stem=made/image x.o
}

# A command that prints to a full disk or to nobody must not end as if it had been heard.
is_not_heard() {
    local status=0
    "$@" >/dev/full 2>err || status=$?
    same "$status $(grep -c 'No space left' err)" "2 1"
    for action in default ignore; do
        status=0
        env --$action-signal=PIPE "$@" >&4 2>err || status=$?
        [ $action = default ] || same "$status $(grep -c 'Broken pipe' err)" "2 1"
        [ $action = ignore ] || same "$status $(wc -c <err)" "141 0"
    done
}

test_standard_output_that_is_full_or_closed() {
    local file=$ROOT/tests/golden/v1-zstd.kb
    mkfifo pipe
    # shellcheck disable=SC2094 # a reader just long enough to open the other end
    exec 3<>pipe 4>pipe 3<&-
    for command in list show kernels size verify; do
        is_not_heard kbundle $command "$file"
        is_not_heard kbundle $command "$file" --json
    done
    is_not_heard kbundle report "$file" -o -
    is_not_heard kbundle diff "$file" "$FIXTURES/hip15.o"
    is_not_heard kbundle unbundle "$file" --index 0 --stdout
    is_not_heard kbundle unbundle "$file" -o parts
    is_not_heard kbundle bundle "$SAMPLES/saxpy.spv" --emit kb -o -
    is_not_heard kbundle link "$SAMPLES/saxpy.spv" --emit kb -o -
    is_not_heard kbundle prune "$file" --drop gfx90a -o -
}
