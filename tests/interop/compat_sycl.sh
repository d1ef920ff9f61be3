# shellcheck shell=bash
# icpx builds with the drop-in tools, and the programs run.
# shellcheck source=tests/support/interop.sh
. "$ROOT/tests/support/interop.sh"

INTEL=$DPCPP/bin/compiler OURS=$BUILD/compat

# As `icpx -v` tells it, the given tools must have been ours, and must have had nothing to say.
builds_with() {
    exits 0 icpx -v -fsycl "${@:2}"
    for tool in $1; do
        grep -qE "^ ?\"?($OURS|spies)/$tool\"? " err || fail "$tool was not called: $(cat err)"
        lacks err "$tool: "
    done
}

test_a_program_of_several_files_and_a_library_runs() {
    need "$DPCPP/bin/icpx" llvm-readelf-22
    mkdir spies
    ln -s "$HERE/compat_spy.sh" spies/clang-offload-bundler
    export ORIGINALS=$INTEL CALLS=$PWD/calls
    local bundler=clang-offload-bundler both="clang-offload-bundler clang-offload-wrapper"
    for part in MAIN SECOND; do
        builds_with $bundler -Bspies -D$part -fPIC -c "$HERE/compat_program.cpp" -o $part.o
    done
    builds_with $bundler -B"$OURS" -DLIBRARY -fPIC -c "$HERE/compat_program.cpp" -o LIBRARY.o
    echo 'int plain(void) { return 1; }' | cc -xc -c - -o plain.o
    ar rcs libparts.a plain.o LIBRARY.o

    builds_with "$both" -B"$OURS" MAIN.o SECOND.o plain.o libparts.a -o app
    same "$(with_dpcpp ./app)" "42 1"
    finds 0 "" app

    # Intel's tools take our objects, and wrap the same images and records.
    icpx -fsycl MAIN.o SECOND.o plain.o libparts.a -o reference
    exits 0 kbundle diff reference app
    for program in app reference; do
        mkdir ours theirs
        (cd ours && "$OURS/clang-offload-extract" ../$program >log)
        (cd theirs && "$INTEL/clang-offload-extract" ../$program >log)
        diff -r ours theirs
        rm -r ours theirs
    done

    builds_with "$both" -Bspies -B"$OURS" --offload-compress -fsycl-device-code-split=per_kernel -fPIC -pie \
        MAIN.o SECOND.o libparts.a -o app
    same "$(with_dpcpp ./app)" "42 1"
    same "$(query '[.images[].compression] | unique' list app)" '["zstd"]'
    same "$(sort -u calls)" equivalent

    builds_with "$both" -B"$OURS" -fsycl-link MAIN.o SECOND.o LIBRARY.o -o device.o
    for part in MAIN SECOND LIBRARY; do
        "$OURS/$bundler" -type=o -unbundle -targets=host-x86_64-unknown-linux-gnu -input=$part.o -output=$part.o
    done
    # Intel's bundler would hand the wrapped images to the driver as unlinked code.
    builds_with "$both" -B"$OURS" MAIN.o SECOND.o LIBRARY.o device.o -o app
    same "$(with_dpcpp ./app)" "42 1"
}

test_ahead_of_time_and_the_new_driver() {
    need "$DPCPP/bin/icpx"
    builds_with "clang-offload-bundler clang-offload-wrapper" -B"$OURS" -fsycl-targets=spir64_x86_64 -fno-sycl-rdc \
        -c "$HERE/program.cpp" -o app.o
    builds_with clang-offload-bundler -B"$OURS" -fsycl-targets=spir64_x86_64 -fno-sycl-rdc app.o -o app
    same "$(with_dpcpp ./app)" 448
    builds_with clang-offload-packager -B"$OURS" --offload-new-driver "$HERE/program.cpp" -o app
    same "$(with_dpcpp ./app)" 448
    "$OURS/clang-offload-extract" app -q
    holds app target.bin.*
}

test_wrappers_agree_on_every_option() {
    need "$DPCPP/bin/icpx" clang-15 clang-22
    local sources=$FIXTURES/sources
    head -c 511 "$FIXTURES/sources/kernels.cl" >small
    : >empty
    printf '[Symbols|Code|Manifest]\n%s|%s|small\n|empty|\n' "$sources/wrapped.sym" "$FIXTURES/kernels.spv" >table
    local images=(-target=spir64 "-compile-opts=-a \"b\\c\"" -link-opts -d "-entries=$sources/wrapped.sym"
        "-properties=$sources/wrapped.prop" "$SAMPLES"/saxpy.{spv,manifest} -link-opts= small
        -format=llvmbc "$SAMPLES/saxpy.bc" -target=other -format=native small)
    wrap() {
        "$1/clang-offload-wrapper" -o "$2.bc" -host=x86_64-unknown-linux-gnu -kind=sycl -desc-name=kept "${@:3}" 2>err
        "$INTEL/clang" -Werror -fPIC -c "$2.bc" -o "$2.o"
        kbundle show --json "$2.o" | jq 'del(.. | .file?, .stored_size?)' >"$2.json"
        nm -g "$2.o" | cut -c 18- | grep -v _GLOBAL_OFFSET >>"$2.json"
    }
    agree() {
        wrap "$INTEL" theirs "$@"
        wrap "$OURS" ours "$@"
        diff theirs.json ours.json
    }
    agree -batch -target=spir64 table -target=spir64_gen table
    for flags in -offload-compress{," -offload-compression-threshold=511 -offload-compression-level=1"} -emit-reg-funcs=0 -v; do
        # shellcheck disable=SC2086 # a list of flags
        agree $flags "${images[@]}"
    done
    cc "$ROOT/tests/support/sycl_stub.c" theirs.o -o theirs
    for compiler in clang-15 "clang-22 -O2 -flto -fuse-ld=lld"; do
        $compiler ours.bc "$ROOT/tests/support/sycl_stub.c" -w -o ours
        same "$(./ours)" "$(./theirs)"
    done
    # Intel's extractor finds nothing in what lld links.
    "$OURS/clang-offload-extract" ours -q
    cat target.bin.? | cmp - <(cat "$SAMPLES/saxpy.spv" small "$SAMPLES/saxpy.bc" small)

    "$OURS/clang-offload-wrapper" -o arm.ll -host=aarch64-unknown-linux-gnu -kind=sycl "${images[@]}" 2>err
    clang-22 --target=aarch64-unknown-linux-gnu -Werror -c arm.ll -o arm.o
    exits 0 kbundle diff theirs.o arm.o
}

# Intel's wrapper also signs each ELF image with a note, which no runtime needs.
test_wrappers_agree_on_openmp() {
    need "$DPCPP/bin/icpx" llvm-readelf-22
    cp "$SAMPLES/saxpy.spv" "$FIXTURES/kernels.spv" .
    echo machine code >code
    printf '[Code]\nsaxpy.spv\nkernels.spv\n' >table
    wrap() {
        "$1/clang-offload-wrapper" -o "$2.bc" -host x86_64-unknown-linux-gnu "${@:3}" 2>err
        "$INTEL/clang" -Werror -fPIC -c "$2.bc" -o "$2.o"
        cc "$2.o" "$ROOT"/tests/support/{openmp,sycl}_stub.c -o "$2"
        rm -f ./*.image
        {
            "./$2" | sort
            query '[.images[] | .kind, .target, .sha256]' list --digests "$2"
            for image in *.image; do
                if [ "$(head -c 4 "$image")" = $'\177ELF' ]; then
                    llvm-readelf-22 -n "$image" | sed '/found in: .note.openmp/,$d' | grep -i 'INTEL\|data'
                    llvm-readelf-22 -SW "$image" | grep -o '__openmp_offload_spirv_[0-9_]*'
                else
                    cat "$image"
                fi
            done
        } >"$2.txt"
    }
    while read -r -a arguments; do
        wrap "$INTEL" theirs "${arguments[@]}"
        wrap "$OURS" ours "${arguments[@]}"
        diff theirs.txt ours.txt
        has ours.txt "register "
    done <<'CALLS'
-kind=openmp -target=spir64 -compile-opts=-a -link-opts=-bc saxpy.spv -target=x86_64 code -target=spir64_gen code
-kind=openmp -target=spir64 -batch table -kind=openmp -target=spir64_x86_64 table
-kind=sycl -target=spir64 kernels.spv -kind=openmp saxpy.spv -offload-compress
CALLS
}

# Intel's own OpenMP runtime is not in conda-forge. LLVM 19's runs its code for the CPU.
test_an_openmp_program_offloads() {
    local runtime=$OPENMP_RUNTIMES/llvm-19/lib
    need "$DPCPP/bin/icpx" "$runtime/libomptarget.so"
    cat >app.cpp <<'SOURCE'
#pragma omp declare target
int marker = 7;
#pragma omp end declare target
int main()
{
    int seen = marker = 0;
#pragma omp target map(from : seen)
    seen = marker;
    return seen;
}
SOURCE
    echo 'void __tgt_push_code_location(void) {}' | cc -xc -c - -o only_intels.o
    exits 0 icpx -v -B"$OURS" -fiopenmp -fopenmp-targets=x86_64 app.cpp only_intels.o -L"$runtime" -o app
    has err "$OURS/clang-offload-wrapper"
    exits 7 env LD_LIBRARY_PATH="$runtime:$DPCPP/lib" OMP_TARGET_OFFLOAD=MANDATORY ./app
    finds 0 "" app
}

test_extracting_intels_openmp() {
    need "$DPCPP/bin/icpx"
    "$INTEL/clang-offload-wrapper" -o=wrapper.bc -host=x86_64-unknown-linux-gnu -kind=openmp -target=spir64 "$SAMPLES/saxpy.spv"
    "$INTEL/clang" -fPIC -c wrapper.bc -o wrapped.o
    cc -shared wrapped.o -o a.out
    mkdir ours theirs
    (cd ours && "$OURS/clang-offload-extract" ../a.out >log)
    (cd theirs && "$INTEL/clang-offload-extract" ../a.out >log)
    diff -r ours theirs
}

# With .tgtsym, by which the driver chooses device code from archives.
test_intels_own_objects_come_out_the_same() {
    need "$DPCPP/bin/icpx" llvm-readelf-22
    ln -s "$HERE/compat_spy.sh" clang-offload-bundler
    export ORIGINALS=$INTEL CALLS=$PWD/calls
    local targets=-targets=host-x86_64-unknown-linux-gnu,sycl-spir64-unknown-unknown
    for name in crt fallback-cassert itt-stubs asan; do
        ./clang-offload-bundler -type=o $targets -unbundle -input="$DPCPP/lib/libsycl-$name.o" -output={host.o,device.bc}
        objcopy -R .tgtsym host.o
        ./clang-offload-bundler -type=o $targets -input={host.o,device.bc} -output=fat.o
    done
    same "$(sort -u calls)" equivalent
}
