// Prints 448 if all three kernels run and the specialization constant takes effect.
#include <cstdio>
#include <sycl/sycl.hpp>

constexpr sycl::specialization_id<int> factor{2};

int main()
{
    sycl::queue queue;
    int *data = sycl::malloc_shared<int>(9, queue);
    queue.parallel_for<class count>(8, [=](sycl::id<1> i) { data[i] = 2 * i + 1; }).wait();
    queue
        .submit([&](sycl::handler &handler) {
            handler.set_specialization_constant<factor>(7);
            handler.parallel_for<class scale>(8, [=](sycl::id<1> i, sycl::kernel_handler kernel) {
                data[i] *= kernel.get_specialization_constant<factor>();
            });
        })
        .wait();
    queue
        .single_task<class sum>([=] {
            data[8] = 0;
            for (int i = 0; i < 8; i++)
                data[8] += data[i];
        })
        .wait();
    std::printf("%d\n", data[8]);
}
