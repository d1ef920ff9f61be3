// Stands in for ROCm's header, with as much of it as the tests and the sample use.
#pragma once

#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __constant__ __attribute__((constant))
#define __managed__ __attribute__((managed))
#define blockIdx dim3(__builtin_amdgcn_workgroup_id_x())

struct dim3 {
    unsigned x, y, z;
    constexpr dim3(unsigned size = 1) : x(size), y(1), z(1)
    {
    }
};

enum hipError_t {
    hipSuccess,
};

enum hipMemcpyKind {
    hipMemcpyDeviceToHost = 2,
};

extern "C" {
hipError_t __hipPushCallConfiguration(dim3, dim3, __SIZE_TYPE__ = 0, struct ihipStream_t * = 0);
hipError_t hipLaunchKernel(const void *, dim3, dim3, void **, __SIZE_TYPE__, struct ihipStream_t *);
hipError_t hipMalloc(void **, __SIZE_TYPE__);
hipError_t hipMemcpy(void *, const void *, __SIZE_TYPE__, hipMemcpyKind);
hipError_t hipGetLastError();
const char *hipGetErrorString(hipError_t);
}
