# shellcheck shell=bash
# Real compilers, on sources whose host and device sides agree, and then do not.
# shellcheck source=tests/support/interop.sh
. "$ROOT/tests/support/interop.sh"

# With DIFFER, the device side has other kernels than the host.
write_kernels() {
    cat >"$1" <<'SOURCE'
#ifdef __HIP__
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
struct dim3 { unsigned x, y, z; dim3(unsigned n = 1) : x(n), y(1), z(1) {} };
extern "C" int hipLaunchKernel(const void *, dim3, dim3, void **, __SIZE_TYPE__, struct ihipStream_t *);
extern "C" int __hipPushCallConfiguration(dim3, dim3, __SIZE_TYPE__ = 0, struct ihipStream_t * = 0);
#endif
// nvcc names the unnamed namespace after the first kernel.
extern "C" __global__ void first(int *p) { *p = 0; }
#if defined DIFFER && (defined __HIP_DEVICE_COMPILE__ || defined __CUDA_ARCH__)
#define WIDTH 32
#else
#define WIDTH 64
extern "C" __global__ void plain(int *p) { *p = 1; }
#endif
namespace n {
__device__ int variable;
template <int N> __global__ void step(int *p) { *p = N + variable; }
}
namespace { __global__ void unnamed(int *p) { *p = 2; } }
static __global__ void local(int *p) { *p = 3; }
template <class F> __global__ void apply(F f) { f(); }
void go(int *p)
{
    n::step<WIDTH><<<1, 1>>>(p);
    unnamed<<<1, 1>>>(p);
    local<<<1, 1>>>(p);
    [] {}();
    apply<<<1, 1>>>([=] __device__ { *p = 4; });
}
SOURCE
}

# The command builds the library that is named after it.
finds_the_difference() {
    "$@" -o good.so
    strip good.so -o stripped.so
    finds 0 "" good.so stripped.so
    "$@" -o bad.so -DDIFFER
    finds 1 kernel-missing bad.so
    same "$(jq -r '.findings[] | select(.severity == "error") | .message' out | cut -d "'" -f 2 | sort | xargs)" \
        "_ZN1n4stepILi64EEEvPi plain"
    strip bad.so
    kbundle verify bad.so >out || [ $? -eq 1 ]
    has out _ZN1n4stepILi64EEEvPi
}

test_hip_kernels() {
    need clang-15 clang-22
    write_kernels k.hip
    local flags=(-nogpulib -nogpuinc -no-hip-rt -fhip-new-launch-api --offload-arch=gfx906 -fPIC -shared k.hip)
    finds_the_difference clang-15 -O2 "${flags[@]}"
    finds_the_difference clang-22 -O0 "${flags[@]}"
    finds_the_difference clang-22 -O2 -fgpu-rdc "${flags[@]}"
    finds_the_difference clang-22 -O2 -fgpu-rdc --offload-new-driver "${flags[@]}"
}

# nvcc registers what its device side has, so only a fatbin from another run can differ.
nvcc_in_two_runs() { # -o, output, further flags
    local nvcc=("$CUDA/bin/nvcc" -O2 --extended-lambda -Xcompiler -fPIC k.cu)
    "${nvcc[@]}" -c -o k.o
    if [ $# -gt 2 ]; then
        "${nvcc[@]}" -fatbin "${@:3}" -o k.fatbin
        objcopy --update-section .nv_fatbin=k.fatbin k.o
    fi
    cc -shared k.o -o "$2"
}

test_cuda_kernels() {
    need "$CUDA/bin/nvcc"
    write_kernels k.cu
    finds_the_difference nvcc_in_two_runs
    "$CUDA/bin/nvcc" -rdc=true --extended-lambda -Xcompiler -fPIC -shared k.cu -o rdc.so
    finds 0 "" rdc.so
}

test_openmp_regions() {
    need clang-19 clang-22
    for name in a b; do
        printf 'void %s(int *p) {\n#pragma omp target map(p[:1])\n*p = 1; }\n' $name >$name.c
    done
    for version in 19 22; do
        local compile=("clang-$version" -fopenmp -fopenmp-targets=x86_64-pc-linux-gnu -fPIC -c)
        "${compile[@]}" a.c -o a.o
        "${compile[@]}" --offload-host-only b.c -o b.o
        finds 0 "" a.o
        ld -r a.o b.o -o both.o
        finds 1 kernel-missing both.o
        same "$(jq -r '.findings[].message' out | grep -o '_[ab]_l2')" _b_l2
    done
}
