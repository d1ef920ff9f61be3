# shellcheck shell=bash
# A HIP program of two files, with each sort of kernel and variable. VERSION is that of clang.

WITHOUT_ROCM=(-nogpulib -nogpuinc -fhip-new-launch-api "-I$HERE")

hip() {
    "clang++-$VERSION" "${WITHOUT_ROCM[@]}" "$@"
}

write_hip_sources() {
    cat >common.h <<'SOURCE'
#include <hip/hip_runtime.h>
template <int N> __global__ void step(int *p) { *p += N; }
static __global__ void local(int *p) { *p = 1; }
SOURCE
    cat >a.hip <<'SOURCE'
#include "common.h"
__device__ int counter;
__constant__ int table[3];
__managed__ int shared;
static __device__ int calls;
void *address() { return &calls; }
__global__ void plain(int *p) { *p = counter + table[*p] + shared + calls++; }
void b(int *);
int main(int count, char **) { if (count > 1) { step<1><<<1, 1>>>(0); local<<<1, 1>>>(0); b(0); } }
SOURCE
    cat >b.hip <<'SOURCE'
#include "common.h"
void b(int *p) { step<1><<<1, 1>>>(p); step<2><<<1, 1>>>(p); local<<<1, 1>>>(p); }
SOURCE
}
