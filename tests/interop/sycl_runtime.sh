# shellcheck shell=bash
# The main job: a real SYCL runtime runs what kbundle wraps.
# shellcheck source=tests/support/interop.sh
. "$ROOT/tests/support/interop.sh"

split=-fsycl-device-code-split=per_kernel

runs_with() {
    icpx app.o "$@" -lsycl -o app
    same "$(with_dpcpp ./app)" 448
}

test_a_program_taken_apart_and_rebuilt_runs() {
    need "$DPCPP/bin/icpx"
    icpx -fsycl -fPIC $split -c "$HERE/program.cpp" -o app.o
    icpx -fsycl $split app.o -o reference
    same "$(with_dpcpp ./reference)" 448
    icpx app.o -lsycl -o bare
    exits 134 with_dpcpp ./bare

    kbundle unbundle reference -o parts >out
    [ "$(jq '.images | length' parts/bundle.json)" -ge 3 ]
    kbundle bundle --spec parts/bundle.json -o wrapped.o
    runs_with wrapped.o
    exits 0 kbundle diff reference app

    kbundle bundle --spec parts/bundle.json --compress -o wrapped.o
    runs_with wrapped.o
    same "$(query '[.images[].compression] | unique' list app)" '["zstd"]'

    echo '{"OptimizationLevel": "Default", "CompilationTime": "2025-01-01T00:00:00Z"}' >compilation.json
    echo '{"coherence_hits": 3, "coherence_misses": 1}' >coherence.json
    kbundle bundle --spec parts/bundle.json --compilation compilation.json --coherence coherence.json \
        --compress -o kernels.kb
    kbundle unbundle kernels.kb -o from-kb >out
    kbundle bundle --spec from-kb/bundle.json -o wrapped.o
    runs_with wrapped.o
    same "$(query '[.images[] | [.compilation.optimization_level, .coherence.coherence_hit_rate]] | unique' show app)" '[["O2",0.75]]'
    finds 0 "" reference app kernels.kb

    kbundle bundle --spec parts/bundle.json --named -o wrapped.o
    runs_with wrapped.o
    same "$(query '[.images[].name]' list app)" "$(jq -c '[.images[].file | rtrimstr(".spv")]' parts/bundle.json)"
    finds 0 "" app

    ar rcs libkernels.a wrapped.o
    runs_with -Wl,-u,kbundle_anchor_wrapped libkernels.a

    # Intel's own wrapped objects break a link with -fsycl.
    objcopy --remove-section '__CLANG_OFFLOAD_BUNDLE__*' app.o
    runs_with -fsycl wrapped.o
}

test_ahead_of_time_images_run() {
    need "$DPCPP/bin/icpx"
    local flags=(-fsycl "-fsycl-targets=spir64_x86_64,spir64")
    icpx "${flags[@]}" -fPIC -c "$HERE/program.cpp" -o app.o
    icpx "${flags[@]}" --offload-compress app.o -o reference >out
    same "$(query '[.images[] | [.target, .format, .compression]] | unique' list reference --digests)" \
        '[["spir64","spirv","zstd"],["spir64_x86_64","native","zstd"]]'
    finds 0 "" reference app.o
    kbundle unbundle reference --device spir64_x86_64 -o parts >out
    kbundle bundle --spec parts/bundle.json -o wrapped.o
    runs_with wrapped.o
}

test_intermediate_files_and_the_batch_table() {
    need "$DPCPP/bin/icpx"
    # The wrapper's inputs are temporary, so a stand-in copies them before it calls the real one.
    mkdir tools kept
    cat >tools/clang-offload-wrapper <<SCRIPT
#!/bin/bash
cp "\${@: -1}" kept/table
tail -n +2 kept/table | tr '|' '\\n' | xargs cp -t kept
exec "$DPCPP/bin/compiler/clang-offload-wrapper" "\$@"
SCRIPT
    chmod +x tools/*
    icpx -fsycl -fPIC $split -c "$HERE/program.cpp" -o app.o
    icpx -fsycl $split -Btools -fuse-ld=lld -fPIC -pie app.o -o reference
    holds_all reference kept/*.spv
    "$DPCPP/bin/compiler/clang-offload-bundler" -type=o -unbundle -targets=sycl-spir64-unknown-unknown \
        -input=app.o -output=device.bc
    holds_all app.o device.bc

    sed -i 's,/[^|]*/,kept/,g' kept/table
    kbundle bundle --table kept/table --compile-options "$(query '.images[0].compile_options' show reference | jq -r .)" -o wrapped.o
    exits 0 kbundle diff reference wrapped.o
    runs_with wrapped.o
}

test_new_driver_and_syclbin() {
    need "$DPCPP/bin/icpx"
    icpx -fsycl --offload-new-driver -fPIC -c "$HERE/program.cpp" -o app.o
    "$DPCPP/bin/compiler/clang-offload-packager" app.o --image=file=device.bc,kind=sycl
    holds_all app.o device.bc
    icpx -fsycl --offload-new-driver app.o -o reference
    finds 0 "" reference
    kbundle unbundle reference -o parts >out
    kbundle bundle --spec parts/bundle.json -o wrapped.o
    runs_with wrapped.o

    icpx -fsycl --offload-new-driver -fsyclbin $split "$HERE/program.cpp" -o x.syclbin
    finds 0 "" x.syclbin
    with_dpcpp syclbin-dump x.syclbin >dump
    same "$(query '[.images[].size]' list x.syclbin)" "[$(sed -n 's/.*Binary blob of \([0-9]*\) bytes.*/\1/p' dump | paste -sd,)]"
    same "$(query '[.images[] | .entries == [.kernels[].name]] | unique' show x.syclbin)" '[true]'
}

test_intels_wrapper_given_the_same_inputs() {
    need "$DPCPP/bin/icpx"
    local sources=$FIXTURES/sources
    for flags in -v -offload-compress -emit-reg-funcs=0; do
        "$DPCPP/bin/compiler/clang-offload-wrapper" -o=wrapper.bc -host=x86_64-unknown-linux-gnu -kind=sycl $flags \
            -desc-name=kept -target=spir64 -compile-opts='-a "b c"' -link-opts=-d -entries="$sources/wrapped.sym" \
            -properties="$sources/wrapped.prop" "$SAMPLES"/saxpy.{spv,manifest} 2>err
        "$DPCPP/bin/compiler/clang" -c wrapper.bc -o intel.o
        kbundle bundle --compile-options='-a "b c"' --link-options=-d --entries "$sources/wrapped.sym" \
            --properties "$sources/wrapped.prop" --manifest "$SAMPLES/saxpy.manifest" "$SAMPLES/saxpy.spv" -o ours.kb
        exits 0 kbundle diff intel.o ours.kb
    done
}

test_every_library_object_of_dpcpp() {
    need "$DPCPP/bin/icpx"
    for object in "$DPCPP"/lib/libsycl-*.o; do
        if [[ $object = *.new.o ]]; then
            rm -rf theirs && mkdir theirs
            (cd theirs && "$DPCPP/bin/compiler/clang-offload-packager" "$object" --image=kind=sycl)
            holds_all "$object" theirs/*
        else
            same "$(query '.images[].id' list "$object" | tr -d '"' | sort)" \
                "$("$DPCPP/bin/compiler/clang-offload-bundler" -type=o -list -input="$object" | grep -v ^host | sort)"
        fi
    done
    finds 0 "" "$DPCPP/lib"
}

test_intels_openmp() {
    need "$DPCPP/bin/icx"
    printf 'void fill(int *p) {\n#pragma omp target map(p[0:1])\n*p = 1;\n}\n' >omp.c
    with_dpcpp icx -fiopenmp -fopenmp-targets=spir64 -c omp.c -o x.o
    "$DPCPP/bin/compiler/clang-offload-bundler" -type=o -unbundle -targets=openmp-spir64 -input=x.o -output=device.bc
    holds_all x.o device.bc

    "$DPCPP/bin/compiler/clang-offload-wrapper" -o=wrapper.bc -host=x86_64-unknown-linux-gnu -kind=openmp \
        -target=spir64 "$SAMPLES/saxpy.spv"
    "$DPCPP/bin/compiler/clang" -fPIC -c wrapper.bc -o wrapped.o
    holds_all wrapped.o "$SAMPLES/saxpy.spv"
    same "$(query '.images[] | [.kind, .target]' list wrapped.o)" '["openmp","spir64"]'
}

# No runtime for these records is at hand. So the stub takes their type from LLVM's own wrapper.
test_layout_3_is_that_of_llvms_wrapper() {
    need clang-22 clang-linker-wrapper-22
    kbundle bundle "$SAMPLES/saxpy.spv" --triple spirv64-unknown-unknown -o k.offload
    clang-22 -xc -c /dev/null -Xclang -fembed-offload-object=k.offload -o fat.o
    clang-linker-wrapper-22 "--host-triple=$(clang-22 -dumpmachine)" --dry-run --print-wrapped-module \
        --linker-path=ld fat.o -o unused 2>wrapped.ll
    has wrapped.ll "%__sycl.tgt_device_image { i16 3,"
    { grep '^%__sycl.* = type' wrapped.ll && cat; } >fields.ll <<'IR'
define ptr @field(ptr %descriptor, i32 %image, i32 %index) {
    %slot = getelementptr %__sycl.tgt_bin_desc, ptr %descriptor, i32 0, i32 2
    %records = load ptr, ptr %slot
    %payload = getelementptr %__sycl.tgt_device_image, ptr %records, i32 %image, i32 6
    %field = getelementptr ptr, ptr %payload, i32 %index
    %value = load ptr, ptr %field
    ret ptr %value
}
IR
    cat >runtime.c <<'SOURCE'
#include <stdio.h>
/* Gives the payload's start and end, and then those of the entries and of the property sets. */
char *field(void *descriptor, int image, int index);
void __sycl_register_lib(void *d)
{
    fwrite(field(d, 1, 0), 1, field(d, 1, 1) - field(d, 1, 0), stdout);
    fprintf(stderr, "%s %s", ((char **)field(d, 1, 2))[1], *(char **)field(d, 1, 4));
}
void __sycl_unregister_lib(void) {}
int main(void) {}
SOURCE
    kbundle bundle "$FIXTURES/kernels.spv" "$SAMPLES/saxpy.spv" --sycl-record 3 -o k.o
    clang-22 -w runtime.c fields.ll k.o -o app
    exits 0 ./app
    cmp out "$SAMPLES/saxpy.spv"
    same "$(cat err)" "saxpy kbundle/image"
}
