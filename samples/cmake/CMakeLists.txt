# A C++ program with its device code inside it, and a C program that reads a container beside it.
#
#     cmake -B build && cmake --build build
#     build/list_embedded
#     build/pick_image build/saxpy.hipfb gfx1100

cmake_minimum_required(VERSION 3.21)
project(kbundle_sample C CXX)

find_package(kbundle 0.2 REQUIRED)

kbundle_add_bundle(kernels OUTPUT kernels.o SPEC ../saxpy.json EMBED kernels COMPRESS)
add_executable(list_embedded list_embedded.cpp)
target_link_libraries(list_embedded PRIVATE kernels kbundle::kbundle)

kbundle_add_bundle(fat_binary OUTPUT saxpy.hipfb IMAGES ../gfx90a.hsaco ../gfx1100.hsaco)
add_executable(pick_image ../pick_image.c)
target_link_libraries(pick_image PRIVATE kbundle::kbundle)
