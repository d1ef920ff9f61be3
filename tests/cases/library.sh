# shellcheck shell=bash
# The C API, and the shape of the library.

test_uncompressed_bytes_are_used_in_place() {
    "$PROGRAMS/api" in-place "$SAMPLES"
}

test_threads_share_a_file() {
    "$PROGRAMS/api" threads "$SAMPLES"
}

test_errors_have_code_file_and_offset() {
    "$PROGRAMS/api" errors "$SAMPLES"
}

test_a_failed_write_raises_no_signal() {
    { cat "$SAMPLES/gfx90a.hsaco"; seq 20000; } >long.hsaco
    "$PROGRAMS/api" no-signals "$SAMPLES"
}

test_an_input_that_changes_is_an_error() {
    "$PROGRAMS/api" changed-input "$SAMPLES"
}

test_pruning_in_place_does_not_undo_a_later_build() {
    kbundle bundle "$FIXTURES/v5.hsaco" "$SAMPLES/gfx1100.hsaco" -o input.kb
    "$PROGRAMS/api" replaced-input "$SAMPLES"
    holds input.kb "$SAMPLES"/{saxpy.{spv,bc},gfx90a.hsaco,gfx1100.hsaco}
}

test_option_structs_of_other_releases() {
    "$PROGRAMS/api" option-sizes "$SAMPLES"
}

test_random_records_survive_containers_and_specs() {
    "$PROGRAMS/api" random-records "$SAMPLES"
}

test_the_draft_of_an_image_changes_by_itself() {
    "$PROGRAMS/api" changed-drafts "$SAMPLES"
}

test_exports_are_exactly_the_header() {
    same "$(nm -D --defined-only "$BUILD/libkbundle.so" | sed -n 's/.* T \([^@]*\).*/\1/p' | sort)" \
        "$(grep -v -e '^ *[/]*\*' -e '^typedef' "$ROOT/include/kbundle.h" | grep -o 'kbundle_[a-z0-9_]*(' | tr -d '(' | sort -u)"
}

# A sanitizer's own hooks have other names. __stack_chk_fail and the checked memcpy and its like
# come from the packager's flags, and stop only a program whose memory is already corrupt.
test_library_never_prints_or_exits() {
    local prints='v?[fd]?w?printf|f?putw?(s|c|char)|putw|fwrite|fflush|overflow|stdout|stderr|IO_.*'
    local reports='[ph]error|psignal|psiginfo|v?(err|warn)x?|error(_at_line)?|v?syslog|openlog|backtrace_symbols_fd'
    local ends='exit|Exit|quick_exit|pthread_exit|thrd_exit|abort|assert(_fail|_perror_fail)?|raise|kill|killpg|pthread_kill'
    nm -D --undefined-only "$BUILD/libkbundle.so" | sed 's/.* //; s/@.*//' >imports
    has imports malloc
    exits 1 grep -xE "_*($prints|$reports|$ends)(_unlocked)?(_chk)?" imports
}

test_demo_runs() {
    mkdir -p demo/samples
    ln -s "$BUILD/kbundle" demo
    ln -s "$BUILD/samples/pick_image" demo/samples
    ln -s "$SAMPLES" samples
    exits 0 samples/demo.sh demo
    has out "ok: 4 images in 1 file"
    has out "gfx90a:xnack+ runs image 2: $(size_of "$SAMPLES/gfx90a.hsaco") bytes of amdgpu for gfx90a"
}

test_the_readmes_examples_run() {
    mkdir build
    ln -s "$BUILD/kbundle" build
    ln -s "$SAMPLES" samples
    sed -n '/^export PATH/,/^```/p' "$ROOT/README.md" | sed '$d' >examples.sh
    exits 0 bash -e examples.sh
    is_empty err
    has out "ok: 2 images in 1 file"
    holds build/small.hipfb "$SAMPLES/gfx90a.hsaco"
}

test_make_names_missing_packages() {
    exits 2 env PKG_CONFIG_LIBDIR=/nonexistent PKG_CONFIG_PATH= make -C "$ROOT" BUILD="$PWD/build"
    has err "libelf-dev libzstd-dev"
    [ ! -e build ]
}
