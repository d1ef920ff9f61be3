// Lists the images that were linked into this program, with libkbundle's handles as C++ owners.
#include <iostream>
#include <memory>
#include <stdexcept>

#include <kbundle.h>

// From EMBED kernels.
extern "C" const char kernels[];
extern "C" const size_t kernels_size;

using Error = std::unique_ptr<kbundle_error, decltype(&kbundle_error_free)>;
using File = std::unique_ptr<kbundle_file, decltype(&kbundle_close)>;

static File open_embedded()
{
    kbundle_file *file;
    Error error(kbundle_open_memory(kernels, kernels_size, "kernels", nullptr, &file),
                kbundle_error_free);
    if (error)
        throw std::runtime_error(kbundle_error_message(error.get()));
    return File(file, kbundle_close);
}

int main()
{
    try {
        File file = open_embedded();
        for (size_t i = 0; i < kbundle_file_image_count(file.get()); i++) {
            const kbundle_image *image = kbundle_file_image(file.get(), i);
            std::cout << kbundle_image_target(image) << ": " << kbundle_image_size(image)
                      << " bytes of " << kbundle_format_name(kbundle_image_format(image)) << '\n';
        }
    } catch (const std::exception &error) {
        std::cerr << "list_embedded: " << error.what() << '\n';
        return 1;
    }
}
