/*
 * Runs the saxpy kernel on the first OpenCL device. The program holds a .kb file with code for
 * several devices, and libkbundle picks the image that this one can run.
 */
#define CL_TARGET_OPENCL_VERSION 210

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <CL/cl.h>
#include <kbundle.h>

/* From `kbundle bundle --embed kernels`. */
extern const char kernels[];
extern const size_t kernels_size;

enum {
    COUNT = 1024,
    GROUP_SIZE = 64, /* what the kernel requires */
};

static void check(kbundle_error *error)
{
    if (!error)
        return;
    fprintf(stderr, "saxpy: %s\n", kbundle_error_message(error));
    kbundle_error_free(error);
    exit(EXIT_FAILURE);
}

static void check_cl(cl_int status, const char *action)
{
    if (status == CL_SUCCESS)
        return;
    fprintf(stderr, "saxpy: cannot %s: OpenCL error %d\n", action, status);
    exit(EXIT_FAILURE);
}

static const kbundle_image *pick_image(const kbundle_file *file, cl_device_id device)
{
    char name[256];
    check_cl(clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof name, name, NULL), "name the device");
    /* AMD names a device by its target, such as gfx90a:sramecc+:xnack-. Others get SPIR-V. */
    const char *target = strncmp(name, "gfx", 3) == 0 ? name : "spir64";
    const kbundle_image *image;
    check(kbundle_best_image(file, 0, target, "saxpy", &image));
    printf("%s runs image %zu, for %s\n", name, kbundle_image_index(image),
           kbundle_image_target(image));
    return image;
}

static cl_program build_program(cl_context context, cl_device_id device, const kbundle_image *image)
{
    const void *code;
    size_t size;
    check(kbundle_image_data(image, &code, &size));
    const unsigned char *binary = code;
    cl_int status;
    cl_program program =
        kbundle_image_format(image) == KBUNDLE_FORMAT_SPIRV
            ? clCreateProgramWithIL(context, code, size, &status)
            : clCreateProgramWithBinary(context, 1, &device, &size, &binary, NULL, &status);
    check_cl(status, "load the image");
    check_cl(clBuildProgram(program, 1, &device, kbundle_image_compile_options(image), NULL, NULL),
             "build the image");
    return program;
}

static cl_mem copy_to_device(cl_context context, float *values)
{
    cl_int status;
    cl_mem buffer =
        clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, COUNT * sizeof *values, values, &status);
    check_cl(status, "make a buffer");
    return buffer;
}

/* y += a * x */
static void saxpy(cl_context context, cl_device_id device, cl_program program, float a, float *x,
                  float *y)
{
    cl_int status;
    cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, &status);
    check_cl(status, "make a queue");
    cl_kernel kernel = clCreateKernel(program, "saxpy", &status);
    check_cl(status, "find the kernel");
    cl_mem device_x = copy_to_device(context, x), device_y = copy_to_device(context, y);

    check_cl(clSetKernelArg(kernel, 0, sizeof a, &a), "pass a");
    check_cl(clSetKernelArg(kernel, 1, sizeof device_x, &device_x), "pass x");
    check_cl(clSetKernelArg(kernel, 2, sizeof device_y, &device_y), "pass y");
    size_t count = COUNT, group_size = GROUP_SIZE;
    check_cl(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &count, &group_size, 0, NULL, NULL),
             "run the kernel");
    check_cl(clEnqueueReadBuffer(queue, device_y, CL_TRUE, 0, COUNT * sizeof *y, y, 0, NULL, NULL),
             "read the result");

    clReleaseMemObject(device_x);
    clReleaseMemObject(device_y);
    clReleaseKernel(kernel);
    clReleaseCommandQueue(queue);
}

int main(void)
{
    cl_platform_id platform;
    cl_device_id device;
    cl_int status;
    check_cl(clGetPlatformIDs(1, &platform, NULL), "find a platform");
    check_cl(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL), "find a device");
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
    check_cl(status, "make a context");

    kbundle_file *file;
    check(kbundle_open_memory(kernels, kernels_size, "kernels", NULL, &file));
    cl_program program = build_program(context, device, pick_image(file, device));
    kbundle_close(file);

    float x[COUNT], y[COUNT];
    for (int i = 0; i < COUNT; i++) {
        x[i] = (float)i;
        y[i] = 1;
    }
    saxpy(context, device, program, 2, x, y);
    clReleaseProgram(program);
    clReleaseContext(context);

    int right = 0;
    for (int i = 0; i < COUNT; i++)
        right += y[i] == (float)(2 * i + 1); /* exact, as these are small integers */
    printf("%d of %d results are right\n", right, COUNT);
    return right == COUNT ? EXIT_SUCCESS : EXIT_FAILURE;
}
