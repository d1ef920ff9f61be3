# shellcheck shell=bash
# What clang writes, kbundle reads; what kbundle writes, LLVM and AMD's comgr read.
# shellcheck source=tests/support/interop.sh
. "$ROOT/tests/support/interop.sh"

hip() {
    "clang-$1" -x hip -nogpulib -nogpuinc --offload-arch=gfx906 --offload-arch=gfx90a:xnack+ -O2 -fPIC \
        -save-temps "${@:2}" "$FIXTURES/sources/fill.hip"
}

test_hip_objects_hold_the_compilers_code_objects() {
    need clang-15 clang-19 clang-22
    local all=()
    for build in 15 19 22 "19 --offload-compress" "22 --offload-compress"; do
        local name=f${build//[ -]/}
        mkdir "$name"
        # shellcheck disable=SC2086 # a version with its flags
        (cd "$name" && hip $build -DNAME="$name" -c -o x.o)
        holds_all "$name/x.o" "$name"/*.out
        all+=("$name")
    done
    cc -shared "${all[@]/%//x.o}" -o mixed.so
    holds_all mixed.so f*/*.out
    same "$(query '[.images[].target] | unique' list mixed.so --target gfx90a)" '["gfx90a:xnack+"]'
}

test_relocatable_device_code() {
    need clang-15 clang-19 clang-22
    for version in 15 19 22; do
        mkdir $version
        (
            cd $version || exit
            hip $version -fgpu-rdc -c -o x.o
            holds_all x.o fill-hip-*[6+].bc
            "clang-$version" -B"/usr/lib/llvm-$version/bin" -fgpu-rdc --hip-link -nogpulib -no-hip-rt --offload-arch=gfx906 \
                --offload-arch=gfx90a:xnack+ -save-temps -shared x.o -o x.so
            holds_all x.so ./*.out-hip-*[6+]
        )
    done
}

test_new_driver() {
    need clang-22
    for flags in -fno-gpu-rdc --offload-compress; do
        rm -f ./*.img
        hip 22 --offload-new-driver $flags -c -o x.o
        holds_all x.o ./*.img
    done
    rm ./*.img
    hip 22 --offload-new-driver -fgpu-rdc -c -o x.o
    holds_all x.o fill-hip-*.tmp.bc
    hip 22 --offload-new-driver -fgpu-rdc -c -emit-llvm -o x.bc
    holds_all x.bc fill-hip-*.tmp.bc
    clang-22 --offload-new-driver -fgpu-rdc --hip-link -nogpulib -no-hip-rt --offload-arch=gfx906 \
        --offload-arch=gfx90a:xnack+ -save-temps -shared x.o -o x.so
    holds_all x.so ./*.img
}

test_openmp() {
    need clang-15 clang-19 clang-22
    printf 'void fill(int *p) {\n#pragma omp target map(p[0:1])\n*p = 1;\n}\n' >omp.c
    for version in 15 19 22; do
        for device in amdgcn-amd-amdhsa:gfx90a nvptx64-nvidia-cuda:sm_80 x86_64-pc-linux-gnu:x86-64; do
            rm -rf theirs && mkdir theirs
            "clang-$version" -fopenmp -fopenmp-targets="${device%:*}" -Xopenmp-target -march="${device#*:}" \
                -nogpulib -nogpuinc -foffload-lto -w -O2 -c omp.c -o x.o
            (cd theirs && clang-offload-packager-22 ../x.o --image=kind=openmp)
            holds_all x.o theirs/*
            same "$(query '.images[] | [.kind, .triple]' list x.o)" "[\"openmp\",\"${device%:*}\"]"
        done
    done
}

test_text_and_spirv_bundles() {
    need clang-22
    for form in s:-S "ll:-S -emit-llvm" hipi:-E; do
        # shellcheck disable=SC2086 # a list of flags
        clang-22 -x hip -nogpulib -nogpuinc --offload-arch=gfx906 --offload-arch=gfx1030 --cuda-device-only \
            --gpu-bundle-output ${form#*:} "$FIXTURES/sources/fill.hip" -o text
        clang-offload-bundler-22 -type="${form%%:*}" -unbundle -input=text -output=a -output=b \
            -targets=hip-amdgcn-amd-amdhsa--gfx906,hip-amdgcn-amd-amdhsa--gfx1030
        holds_all text a b
    done
    clang-22 -x hip -nogpulib -nogpuinc --offload-arch=amdgcnspirv -use-spirv-backend -O2 -c "$FIXTURES/sources/fill.hip" -o x.o
    same "$(query '.images[] | [.target, .payload.target, .kernels[].name]' show x.o)" '["amdgcnspirv","amdgcnspirv","_Z4fillPii"]'
    finds 0 "" x.o
}

test_llvm_reads_our_bundles() {
    need clang-offload-bundler-19 clang-offload-bundler-22
    local ids=hipv4-amdgcn-amd-amdhsa--gfx90a:xnack+,hip-amdgcn-amd-amdhsa--gfx906,hipv4-amdgcn-amd-amdhsa--gfx11-generic
    for reader in 19:--jobs=1 22:--jobs=1 19:--compress 22:--compress "22:--compress --ccob-version=3"; do
        # shellcheck disable=SC2086 # a list of flags
        kbundle bundle "$FIXTURES"/v{4,3,6}.hsaco ${reader#*:} -o x.hipfb
        "clang-offload-bundler-${reader%%:*}" -type=o -unbundle -input=x.hipfb \
            -targets=host-x86_64-unknown-linux-gnu,$ids -output={host,a,b,c}
        cat host a b c | cmp - <(cat "$FIXTURES"/v{4,3,6}.hsaco)
    done
    clang-offload-bundler-22 -type=o -bundle-align=4096 -targets=host-x86_64-unknown-linux-gnu,$ids \
        -input={/dev/null,a,b,c} -output=theirs.hipfb
    kbundle bundle a b c -o ours.hipfb
    cmp ours.hipfb theirs.hipfb
}

test_llvm_reads_our_offload_binaries() {
    need clang-offload-packager-19 clang-offload-packager-22
    for version in 19 22; do
        for embed in --jobs=1 --embed=code; do
            kbundle bundle "$FIXTURES"/{amdgcn.bc,sm_80.cubin} --emit offload-binary --llvm-version $version $embed -o x
            "clang-offload-packager-$version" x --image=file=a,kind=hip,triple=amdgcn-amd-amdhsa,arch=gfx90a:xnack+ \
                --image=file=b,kind=cuda,arch=sm_80
            cmp a "$FIXTURES/amdgcn.bc"
            cmp b "$FIXTURES/sm_80.cubin"
            rm a b
        done
        "llvm-objdump-$version" --offloading x >out
        same "$(awk '$1 == "producer" { print $2 }' out | xargs)" "hip cuda"
    done
}

test_comgr_reads_our_bundles() {
    local library=$AMD_TOOLS/lib/libamd_comgr.so
    need "$library" "$PYTHON"
    kbundle bundle "$FIXTURES"/v{4,5}.hsaco "$SAMPLES/gfx1100.hsaco" -o plain.hipfb
    kbundle bundle "$FIXTURES"/v{4,5}.hsaco "$SAMPLES/gfx1100.hsaco" --compress -o packed.hipfb
    for way in "lookup plain.hipfb" "unbundle plain.hipfb" "unbundle packed.hipfb"; do
        "$PYTHON" "$HERE/comgr.py" "$library" "${way% *}" "${way#* }" gfx90a:xnack- | cmp - "$FIXTURES/v5.hsaco"
        "$PYTHON" "$HERE/comgr.py" "$library" "${way% *}" "${way#* }" gfx1100 | cmp - "$SAMPLES/gfx1100.hsaco"
    done
}

test_bitcode_symbols_equal_llvm_nm() {
    need llvm-nm-22 "$DPCPP/lib"
    for file in "$FIXTURES"/{amdgcn,nvptx,kernels,spec_constant}.bc "$DPCPP"/lib/libsycl-{crt,fallback-c,itt}*.bc \
        "$CUDA"/nvvm/libdevice/libdevice.10.bc; do
        kbundle show --json "$file" |
            jq -r '.images[0] | .kernels[].name, (.payload | .exports[], .imports[], .builtins[])' | sort >ours
        llvm-nm-22 --extern-only --just-symbol-name --quiet "$file" | sort | diff ours -
    done
}

test_every_processor_of_llvm() {
    need clang-22 llvm-readobj-22
    echo 'kernel void k(global int *p) { *p = 1; }' >k.cl
    for processor in $(clang-22 -target amdgcn-amd-amdhsa -nogpulib -print-supported-cpus 2>&1 | grep -o 'gfx[0-9a-z-]*'); do
        clang-22 -target amdgcn-amd-amdhsa -mcpu="$processor" -nogpulib -O2 -c k.cl -o "$processor.o"
        same "$(query '.images[0].target' list "$processor.o")" "\"$processor\""
    done
    [ "$("$PYTHON" "$HERE/compare_notes.py" gfx*.o)" -ge 50 ]
}

test_metadata_of_v2_to_v6_equals_llvm_readobj() {
    need llvm-readobj-22 ld.lld-22 "$PYTHON"
    clang-19 -target amdgcn-amd-amdhsa -mcpu=gfx1030 -nogpulib -O2 -c "$FIXTURES/sources/kernels.cl" -o kernels.o
    ld.lld-22 -shared kernels.o "$FIXTURES/importer.amdgpu" -o two-notes.hsaco
    cp "$FIXTURES"/*.{hsaco,amdgpu} .
    # The metadata of one claims a key that kbundle works out, and the other has its own spelling.
    rm by_hand.hsaco early_v2.hsaco
    same "$("$PYTHON" "$HERE/compare_notes.py" ./*.{hsaco,amdgpu})" 17
}

test_archives_of_llvm_ar() {
    need llvm-ar-22
    for format in gnu bsd darwin; do
        llvm-ar-22 --format=$format qcs $format.a "$FIXTURES"/{hip15.o,hip22-rdc.o,hip22-embedded.bc}
        same "$(query '[.images[].bundle]' list $format.a)" '[0,0,1,1,2,2]'
    done
}

test_ninja_reads_the_depfile() {
    need ninja
    # shellcheck disable=SC2016 # the dollar sign is part of the name
    local odd='a b#c$d:e'
    cp -r "$SAMPLES" "$odd"
    echo "--spec '$odd/saxpy.json'" >arguments
    printf 'rule kb\n command = kbundle bundle @arguments -o x.kb --depfile x.d\n depfile = x.d\nbuild x.kb: kb\n' >build.ninja
    ninja >out
    ninja >out
    has out "no work to do"
    touch -d '1 minute' "$odd/saxpy.manifest"
    ninja -n >out
    has out "kbundle bundle"
}

test_linked_openmp() {
    need clang-19 clang-22
    printf 'void fill(int *p) {\n#pragma omp target map(p[0:1])\n*p = 1;\n}\n' >omp.c
    for version in 19 22; do
        rm -f ./*.img
        "clang-$version" -fopenmp -fopenmp-targets=x86_64-pc-linux-gnu -fPIC -O2 -c omp.c -o x.o
        "clang-linker-wrapper-$version" --host-triple=x86_64-pc-linux-gnu --linker-path=/usr/bin/ld --save-temps \
            -shared x.o -o x.so
        holds_all x.so ./*.img
        same "$(query '.images[] | [.kind, .format, .target]' list x.so)" '["openmp","native","x86_64"]'
    done
}
