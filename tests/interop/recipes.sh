# shellcheck shell=bash
# The recipes for SYCL, OpenCL, Vulkan and Meson. Those for HIP and OpenMP are with their objects' tests.
# shellcheck source=tests/support/installed.sh
. "$ROOT/tests/support/installed.sh"
# shellcheck source=tests/support/recipes.sh
. "$ROOT/tests/support/recipes.sh"

# The recipes expect kbundle where the compiler looks by itself.
install_for_the_compiler() {
    install_here
    export CPATH=$prefix/include LIBRARY_PATH=$prefix/lib LD_RUN_PATH=$prefix/lib
}

test_sycl() {
    need "$DPCPP/bin/icpx"
    install_here
    cp "$HERE/program.cpp" .
    follow_recipe "## SYCL"
    same "$(with_dpcpp ./app)" 448
    finds 0 "" app --require spir64,spir64_x86_64

    # The code of each job must fit the host's, whichever the runtime chose above.
    for object in ./*.device.o; do
        kbundle link "$object" -o device.o
        icpx program.host.o device.o -lsycl -o app
        same "$(with_dpcpp ./app)" 448
    done
}

# shellcheck disable=SC2317 # the recipe calls the two functions
test_opencl() {
    need clang-15 llvm-spirv-15 ld.lld-15 "$DPCPP/etc/OpenCL/vendors" /usr/include/CL/cl.h
    install_for_the_compiler
    cp "$SAMPLES"/{saxpy.cl,make/saxpy.c} .
    clang() { clang-15 -nogpulib "$@"; }
    llvm-spirv() { llvm-spirv-15 "$@"; }
    follow_recipe "## OpenCL"
    exits 0 with_dpcpp ./app
    has out "1024 of 1024 results are right"
    finds 0 "" app --require gfx90a,gfx1100,spir64 --same-kernels
}

test_vulkan() {
    export VK_ICD_FILENAMES=/usr/share/vulkan/icd.d/lvp_icd.x86_64.json XDG_CACHE_HOME=$PWD XDG_RUNTIME_DIR=$PWD
    need glslangValidator /usr/include/vulkan/vulkan.h "$VK_ICD_FILENAMES"
    install_for_the_compiler
    cp "$SAMPLES"/vulkan/{compute.c,*.comp} .
    follow_recipe "## Vulkan" >out
    same "$(./app triple)" "$(seq 0 3 189 | xargs)"
}

test_meson() {
    need meson ninja
    install_here
    cp "$SAMPLES/pick_image.c" app.c
    cp "$SAMPLES/gfx90a.hsaco" code
    echo '{"images": [{"file": "code"}]}' >kernels.json
    printf '%s\n' "project('app', 'c')" "$(recipe_under "## Meson")" >meson.build
    meson setup build >out
    ninja -C build >out
    build/app build/app gfx90a >out
    has out "gfx90a runs image 0"

    sleep 0.02
    cp "$SAMPLES/gfx1100.hsaco" code
    ninja -C build >out
    holds build/app code
    ninja -C build >out
    has out "no work to do"
}
