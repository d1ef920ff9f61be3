# shellcheck shell=bash
# clang builds with the drop-in tools, and LLVM's own tools are given the same calls.
# shellcheck source=tests/support/interop.sh
. "$ROOT/tests/support/interop.sh"

SOURCE=$FIXTURES/sources/fill.hip HOST=host-x86_64-unknown-linux-gnu AMD=amdgcn-amd-amdhsa

# Fills ./spies with tools that run each call through the original and then through ours.
spy_on() {
    need "clang-$1" "clang-offload-bundler-$1" "ld.lld-$1"
    mkdir -p spies
    ln -sf "$HERE/compat_spy.sh" spies/clang-offload-bundler
    ln -sf "$HERE/compat_spy.sh" spies/llvm-offload-binary
    export ORIGINALS=/usr/lib/llvm-$1/bin CALLS=$PWD/calls
    : >calls
}

# The spies must have seen just these results since they were last asked.
calls_were() {
    same "$(sort -u calls | paste -sd,)" "$1"
    : >calls
}

hip() {
    exits 0 "clang-$1" -B"$PWD/spies" -B"$ORIGINALS" -nogpulib --offload-arch=gfx906 --offload-arch=gfx90a:xnack+ "${@:2}"
    lacks err "clang-offload-bundler:"
    lacks err "llvm-offload-binary:"
}

compile() {
    hip "$1" -x hip -nogpuinc -O2 -fPIC "$SOURCE" "${@:2}"
}

kernels_of() {
    query '[.kernels[] | .target + " " + .name] | sort' kernels "$1"
}

test_the_driver_takes_the_directory() {
    need clang-22
    for flag in -fno-gpu-rdc:clang-offload-bundler --offload-new-driver:llvm-offload-binary; do
        clang-22 -B"$BUILD/compat" -x hip -nogpulib -nogpuinc --offload-arch=gfx906 "${flag%:*}" -c "$SOURCE" -o x.o -v 2>err
        has err "\"$BUILD/compat/${flag#*:}\""
        same "$(kernels_of x.o)" '["gfx906 _Z4fillPii"]'
    done
}

test_hip_bundles_are_byte_identical() {
    spy_on 22
    for flags in -c "-c --cuda-device-only" -S "-S -emit-llvm -fgpu-rdc" "-S --cuda-device-only --gpu-bundle-output" \
        "-c -emit-llvm -fgpu-rdc" -E "-E --cuda-device-only --gpu-bundle-output"; do
        # shellcheck disable=SC2086 # a list of flags
        compile 22 $flags -o x
        calls_were identical
    done
    compile 22 -E
    calls_were identical
    has out "__CLANG_OFFLOAD_BUNDLE____START__ hip-$AMD--gfx906"
    compile 22 -c --offload-arch=amdgcnspirv -use-spirv-backend -o x.o
    calls_were identical
    finds 0 "" x.o
}

test_compressed_hip() {
    for version in 19 22; do
        spy_on $version
        compile $version -c --offload-compress --offload-compression-level=9 -o x.o
        [[ $(cat calls) = @(identical|equivalent) ]]
        same "$(query '[.images[].compression]' list x.o)" '["zstd","zstd"]'
        finds 0 "" x.o
    done
}

test_relocatable_device_code_with_a_static_library() {
    echo '__attribute__((device)) int helper(int x) { return x + 1; }' >helper.hip
    sed 's/\*out = value/*out = helper(value)/; 1i __attribute__((device)) int helper(int);' "$SOURCE" >user.hip
    echo 'int plain(void) { return 1; }' | cc -xc -c - -o plain.o
    for version in 19 22; do
        spy_on $version
        SOURCE=helper.hip compile $version -fgpu-rdc -c -o helper.o
        SOURCE=user.hip compile $version -fgpu-rdc -c -o user.o
        calls_were equivalent
        rm -f libhelper.a && ar rcs libhelper.a helper.o
        hip $version -fgpu-rdc --hip-link -no-hip-rt -shared user.o plain.o -L. -lhelper -o x.so
        calls_were equivalent,identical
        same "$(kernels_of x.so)" '["gfx906 _Z4fillPii","gfx90a:xnack+ _Z4fillPii"]'
        same "$(query '[.images[].payload.imports[]]' show x.so)" '[]'
        finds 0 "" x.so
    done
}

# LLVM 22's own bundler finds no device code in this object.
test_objects_of_clang_15() {
    need clang-15 clang-22
    local flags=(-nogpulib --offload-arch=gfx906 -fgpu-rdc)
    clang-15 "${flags[@]}" -x hip -nogpuinc -fPIC -O2 -c "$SOURCE" -o old.o
    clang-22 -B"$BUILD/compat" "${flags[@]}" --hip-link -no-hip-rt -shared old.o -o x.so
    same "$(kernels_of x.so)" '["gfx906 _Z4fillPii"]'
    clang-15 -B"$BUILD/compat" -B/usr/lib/llvm-15/bin "${flags[@]}" --hip-link -no-hip-rt -shared old.o -o x.so -v 2>err
    has err "$BUILD/compat/clang-offload-bundler"
    same "$(kernels_of x.so)" '["gfx906 _Z4fillPii"]'
}

test_openmp_and_the_new_driver() {
    spy_on 22
    printf 'void fill(int *p) {\n#pragma omp target map(p[0:1])\n*p = 1;\n}\n' >omp.c
    for device in $AMD:gfx90a nvptx64-nvidia-cuda:sm_80 x86_64-pc-linux-gnu:x86-64; do
        local lto=-foffload-lto
        [ "${device#*:}" != x86-64 ] || lto=-fno-offload-lto
        exits 0 clang-22 -Bspies -fopenmp -fopenmp-targets="${device%:*}" -Xopenmp-target -march="${device#*:}" \
            -nogpulib -nogpuinc $lto -w -fPIC -O2 -c omp.c -o x.o
        is_empty err
        calls_were equivalent
    done
    clang-linker-wrapper-22 --host-triple=x86_64-pc-linux-gnu --linker-path=/usr/bin/ld -shared x.o -o x.so
    same "$(query '.images[] | [.kind, .format, .target]' list x.so)" '["openmp","native","x86-64"]'

    compile 22 --offload-new-driver -fgpu-rdc -c -o x.o
    calls_were equivalent
    hip 22 --offload-new-driver -fgpu-rdc --hip-link -no-hip-rt -shared x.o -o x.so
    same "$(kernels_of x.so)" '["gfx906 _Z4fillPii","gfx90a:xnack+ _Z4fillPii"]'
}

test_packagers_extract_the_same_files() {
    need clang-offload-packager-22
    ar qcS lib.a "$FIXTURES"/{hip22-new-driver.o,hip22-embedded.bc}
    for input in "$PWD/lib.a" "$FIXTURES"/{llvm22.offload,hip22-new-driver.o,hip22-embedded.bc}; do
        rm -rf ours theirs && mkdir ours theirs
        (cd ours && "$BUILD/compat/clang-offload-packager" "$input" --image=kind=hip --image=file=one,triple=$AMD 2>../err)
        (cd theirs && clang-offload-packager-22 "$input" --image=kind=hip --image=file=one,triple=$AMD 2>../err)
        [ -s ours/one ]
        diff -r ours theirs
    done
}

test_every_type_and_every_status() {
    spy_on 22
    echo first >a && printf second >b
    local good=$HOST,hip-$AMD-unknown-gfx906:xnack+
    for type in i ii cui hipi d s ll bc gch ast o; do
        spies/clang-offload-bundler -type=$type -targets=$good -input=a -input=b -output=x -bundle-align=7
        spies/clang-offload-bundler -type=$type -targets=$good -unbundle -input=x -output=1 -output=2
    done
    calls_were identical
    for targets in $good $HOST,$HOST- $HOST,cuda-nvptx64-nvidia-cuda--sm_80 $HOST,hip-gpu-amd-amdhsa--gfx906 \
        hip-$AMD--gfx906:xnack+,hip-$AMD--gfx906{,:xnack+,:xnack-} $HOST,hip-$AMD--gfx908 \
        openmp-$AMD--gfx906,openmp-nvptx64-nvidia-cuda--sm_80 $HOST,openmp-nvptx64-nvidia-cuda--sm_80 \
        $HOST,hip-spirv64----generic; do
        for mode in "-input=a -input=b -output=y" "-unbundle -input=x -output=1 -output=2"{," -allow-missing-bundles"} \
            "-unbundle -input=a -output=1 -output=2 -allow-missing-bundles" "-list -input=x"; do
            # shellcheck disable=SC2086 # a list of flags
            spies/clang-offload-bundler -type=o -targets="$targets" $mode 2>err || true
        done
    done
    calls_were "both fail,identical"
}

test_every_target_of_rocrand() {
    need "$ROCRAND"
    objcopy -O binary -j .hip_fatbin "$ROCRAND" fatbin
    "$BUILD/compat/clang-offload-bundler" -type=o -list -input=fatbin | grep -v ^host >ids
    "$BUILD/compat/clang-offload-bundler" -type=o -unbundle -input=fatbin -targets="$(paste -sd, ids)" -output=code{1..7}
    holds "$ROCRAND" code?
}
