#include <hip/hip_runtime.h>

#include "saxpy.h"

template <class T> __global__ void axpy(T a, const T *x, T *y)
{
    y[blockIdx.x] += a * x[blockIdx.x];
}

void saxpy(unsigned count, float a, const float *x, float *y)
{
    axpy<<<count, 1>>>(a, x, y);
}
