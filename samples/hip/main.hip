#include <hip/hip_runtime.h>
#include <stdio.h>

#include "saxpy.h"

static __global__ void count_up(float *numbers)
{
    numbers[blockIdx.x] = blockIdx.x;
}

static int fail(hipError_t error)
{
    fprintf(stderr, "saxpy: %s\n", hipGetErrorString(error));
    return 1;
}

int main()
{
    const unsigned count = 4;
    float *numbers, results[count];
    if (hipError_t error = hipMalloc((void **)&numbers, sizeof results))
        return fail(error);
    count_up<<<count, 1>>>(numbers);
    saxpy(count, 2, numbers, numbers);
    if (hipError_t error = hipGetLastError())
        return fail(error);
    if (hipError_t error = hipMemcpy(results, numbers, sizeof results, hipMemcpyDeviceToHost))
        return fail(error);
    printf("%g %g %g %g\n", results[0], results[1], results[2], results[3]);
}
