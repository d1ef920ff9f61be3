# shellcheck shell=bash
# verify on what real compilers, linkers, strippers and packagers make: no false alarm, and no miss.
# shellcheck source=tests/support/interop.sh
. "$ROOT/tests/support/interop.sh"

opencl() { # clang's version, further flags
    "clang-$1" -target amdgcn-amd-amdhsa -nogpulib -cl-std=CL2.0 -w "${@:2}"
}

test_no_processor_or_version_raises_an_alarm() {
    need clang-15 clang-19 clang-22 ld.lld-22
    cat "$FIXTURES/sources/kernels.cl" - >all.cl <<'SOURCE'
int recurse(int n) { return n < 2 ? n : recurse(n - 1) * recurse(n - 2) + 1; }
kernel void deep(global int *p) { *p = recurse(*p); }
__attribute__((amdgpu_waves_per_eu(1, 1))) kernel void roomy(global int *p) { *p = 1; }
kernel void idle(void) {}
SOURCE
    mkdir built
    build() { # name, clang's version, further flags
        opencl "${@:2}" -DSPILL -c all.cl -o "built/$1.o"
        ld.lld-22 -shared "built/$1.o" -o "built/$1.hsaco"
    }
    for processor in gfx600 gfx700 gfx803 gfx900 gfx908 gfx90a gfx942 gfx950 gfx1010 gfx1030 gfx1100 gfx1151 \
        gfx1201 gfx1250 gfx9-generic gfx9-4-generic gfx10-3-generic gfx12-generic; do
        build $processor 22 -mcpu=$processor -O2
    done
    for flags in "15 -mcode-object-version="{2,3,4} {19,22}" -mcode-object-version="{4,5}; do
        for level in -O0 -O2; do
            # shellcheck disable=SC2086 # a version with its flags
            build "${flags//[ =]/}$level" $flags -mcpu=gfx906 $level
        done
    done
    build wave64 19 -mcpu=gfx1100 -mwavefrontsize64 -mcumode -O2 -g
    finds 0 "" built
    same "$(jq .images out)" 66
}

test_a_weak_kernel_from_two_different_compilations() {
    need clang-19 ld.lld-22
    echo '__attribute__((weak)) kernel void twice(global int *p) { volatile int a[N]; a[*p] = 1; }' >weak.cl
    opencl 19 -mcpu=gfx90a -O2 -DN=8 -c weak.cl -o a.o
    opencl 19 -mcpu=gfx90a -O2 -DN=80 -c weak.cl -o b.o
    ld.lld-22 -shared a.o b.o -o x.hsaco
    same "$(llvm-readelf-22 --notes x.hsaco | grep private_segment_fixed_size | sort -u | wc -l)" 2
    finds 0 "" x.hsaco
}

test_what_strip_leaves() {
    need llvm-strip-22
    for flags in --strip-all --strip-sections "--strip-debug -R .note"; do
        # shellcheck disable=SC2086 # several flags
        llvm-strip-22 $flags "$FIXTURES/v5.hsaco" -o x.hsaco
        finds 1 stripped x.hsaco
    done
    llvm-strip-22 --strip-debug "$FIXTURES/faulty/undefined.hsaco" -o x.hsaco
    finds 1 undefined-symbol x.hsaco --no-debug-info
}

test_a_host_link_in_place_of_the_device_link() {
    need clang-15 clang-22 "$CUDA/bin/nvcc" "$DPCPP/bin/icpx" ld.gold
    mkdir bad
    clang-15 -x hip -nogpulib -nogpuinc --offload-arch=gfx906 -fgpu-rdc -fPIC -fvisibility=default \
        -c "$FIXTURES/sources/fill.hip" -o hip.o
    cc -shared hip.o -o bad/hip.so
    printf 'void fill(int *p) {\n#pragma omp target map(p[0:1])\n*p = 1;\n}\n' >omp.c
    clang-22 -fopenmp --offload-arch=gfx906 -nogpulib -nogpuinc -fPIC -c omp.c -o omp.o
    cc -shared omp.o -o bad/omp.so
    cc -shared -fuse-ld=gold omp.o -o bad/omp-gold.so
    "$CUDA/bin/nvcc" -dc -arch=sm_80 -Xcompiler -fPIC "$FIXTURES/sources/reduce.cu" -o cuda.o
    cc -shared cuda.o -o bad/cuda.so
    icpx -fsycl -fPIC -c "$HERE/program.cpp" -o sycl.o
    icpx sycl.o -lsycl -o bad/sycl
    finds 1 unlinked bad
    same "$(jq -r '.findings[].file' out)" "$(ls -d bad/*)"

    "$CUDA/bin/nvcc" -dlink -arch=sm_80 -Xcompiler -fPIC cuda.o -o device.o
    cc -shared cuda.o device.o -o cuda.so
    finds 0 "" cuda.so --require sm_86
    finds 0 "" hip.o omp.o cuda.o sycl.o
}

test_rocrands_deb() {
    need "$ROCRAND_DEB" "$ROCRAND"
    finds 0 "" "$ROCRAND_DEB" --require gfx90a,gfx1030 --same-kernels
    finds 1 missing-target "$ROCRAND_DEB" --require gfx1100
    same "$(query '[.images[].sha256]' list --digests "$ROCRAND_DEB")" "$(query '[.images[].sha256]' list --digests "$ROCRAND")"
}

test_what_dpkg_and_rpmbuild_make() {
    need dpkg-deb rpmbuild
    mkdir -p tree/DEBIAN tree/usr/lib
    cp "$FIXTURES/hip15.o" tree/usr/lib/a.o
    ln tree/usr/lib/a.o tree/usr/lib/b.o
    printf 'Package: x\nVersion: 1\nArchitecture: all\nMaintainer: none\nDescription: x\n' >tree/DEBIAN/control
    cat >x.spec <<SPEC
Name: x
Version: 1
Release: 1
Summary: x
License: none
AutoReqProv: no
%description
%install
cp -a $PWD/tree/usr %{buildroot}
%files
/usr/lib/*
SPEC
    mkdir dist
    for codec in none gzip xz zstd; do
        dpkg-deb --root-owner-group -Z$codec -b tree dist/$codec.deb >out
    done
    for codec in ufdio gzdio xzdio zstdio; do
        rpmbuild -bb --quiet x.spec -D "_topdir $PWD/top" -D "_rpmdir $PWD/dist" -D "_rpmfilename $codec.rpm" \
            -D "_dbpath $PWD/db" -D "_binary_payload w3.$codec" -D '__os_install_post %{nil}' >out 2>&1
    done
    finds 0 "" dist --require gfx906,gfx1030
    same "$(jq -c '[.files, .images]' out)" '[8,16]'
    for package in dist/*; do
        head -c $(($(size_of "$package") - 300)) "$package" >short
        exits 1 kbundle verify short --allow-empty
    done
}

test_a_large_member_stays_out_of_memory() {
    need "$(cuda_library curand)" zip zstd
    mkdir lib
    cp "$(cuda_library curand)" lib
    tar -cf - lib | zstd -1 -q >pkg-libcurand.tar.zst
    zip -q0 x.conda pkg-libcurand.tar.zst
    within_memory 64 kbundle list --json x.conda >rows
    same "$(jq -c '[.images[].target]' rows)" "$(query '[.images[].target]' list lib/*)"
}
