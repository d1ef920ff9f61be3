// Three files in one, chosen by a macro. Prints "42 1" if device code from all of them runs.
#include <cstdio>
#include <sycl/sycl.hpp>

SYCL_EXTERNAL int from_second(int x);
SYCL_EXTERNAL int from_library(int x);
void run_library_kernel(sycl::queue &queue, int *data);

#if defined MAIN
int main()
{
    sycl::queue queue;
    int *data = sycl::malloc_shared<int>(2, queue);
    queue.single_task<class first>([=] { data[0] = from_library(from_second(4)); }).wait();
    run_library_kernel(queue, data);
    std::printf("%d %d\n", data[0], data[1]);
}
#elif defined SECOND
int from_second(int x)
{
    return x + 2;
}
#elif defined LIBRARY
int from_library(int x)
{
    return x * 7;
}

// Intel's bundler leaves this address space out of .tgtsym and ours does not, which must not
// matter.
extern const __attribute__((opencl_constant)) char format[] = "%d\n";

void run_library_kernel(sycl::queue &queue, int *data)
{
    queue
        .single_task<class last>([=] {
            data[1] = data[0] == 42;
            if (!data[1])
                sycl::ext::oneapi::experimental::printf(format, data[0]);
        })
        .wait();
}
#endif
