# shellcheck shell=bash
# The sample projects, and rebuilding with Make, Ninja and CMake, against an installed copy.
# shellcheck source=tests/support/installed.sh
. "$ROOT/tests/support/installed.sh"

# shellcheck disable=SC2016 # the dollar sign is part of the name
odd='a b#c$d:e'

test_make_sample_runs_its_kernel() {
    need "$DPCPP/etc/OpenCL/vendors" /usr/include/CL/cl.h
    install_here
    cp -r "$SAMPLES" samples
    cd samples/make || return
    make CFLAGS='-Wall -Wextra -Werror' LDFLAGS="-Wl,-rpath,'$prefix/lib'" >out
    exits 0 with_dpcpp ./saxpy
    has out "runs image 2, for spir64"
    has out "1024 of 1024 results are right"
    holds saxpy ../{gfx90a.hsaco,gfx1100.hsaco,saxpy.spv}
    exits 0 make -q

    sed -i '/saxpy.spv/d; s/gfx1100.hsaco"},/gfx1100.hsaco"}/' kernels.json
    make LDFLAGS="-Wl,-rpath,'$prefix/lib'" >out
    exits 1 with_dpcpp ./saxpy
    has err "the targets are gfx90a, gfx1100"
}

cmake_sample() { # the generator
    install_here
    mv "$prefix" moved
    use_prefix "$PWD/moved"
    cp -r "$SAMPLES" "my samples"
    cmake -G "$1" -S "my samples/cmake" -B "my build" >out
    cmake --build "my build" >out
    "my build/pick_image" "my build/saxpy.hipfb" gfx1100 >out
    has out "gfx1100 runs image 1"
    "my build/list_embedded" >out
    has out "gfx90a: $(size_of "$SAMPLES/gfx90a.hsaco") bytes of amdgpu"

    # A file that only the spec names reaches the program.
    cp "$SAMPLES/saxpy.spv" "my samples/saxpy.bc"
    cmake --build "my build" >out
    lacks out "Bundling fat_binary"
    holds "my build/list_embedded" "$SAMPLES"/{saxpy.spv,saxpy.spv,gfx90a.hsaco,gfx1100.hsaco}
}

test_cmake_sample_with_make() {
    need cmake c++
    cmake_sample "Unix Makefiles"
}

test_cmake_sample_with_ninja() {
    need cmake c++ ninja
    cmake_sample Ninja
}

# Writes a spec that names every sort of file, all in the given directory.
write_spec() {
    mkdir -p "$1"
    cp "$SAMPLES/saxpy.spv" "$1/$odd.spv"
    echo blob >"$1/manifest"
    echo saxpy >"$1/entries"
    echo '{}' | tee "$1"/{properties,compilation} >"$1/coherence"
    jq -n --arg file "$odd.spv" '{images: [{$file} + ($ARGS.positional | map({(.): .}) | add)]}' \
        --args manifest entries properties compilation coherence >"$1/spec.json"
}

# The given command must bundle once after each change to a file of the directory, and only then.
follows_changes() { # the directory, the command
    local file count=0
    for file in '' "$1"/*; do
        sleep 0.02 # file times are only as fine as the kernel's tick
        [ -z "$file" ] || touch "$file"
        "${@:2}" >out
        has out Bundling
        "${@:2}" >out
        lacks out Bundling
        count=$((count + 1))
    done
    same $count 8
}

test_make_follows_the_spec() {
    install_here
    write_spec "$odd"
    printf -- '--spec %q' "$odd/spec.json" >arguments
    cat >Makefile <<'MAKE'
x\ y\#z$$.kb:
	kbundle bundle @arguments -o '$@' --depfile x.d --depfile-phony && echo Bundling
-include x.d
MAKE
    follows_changes "$odd" make
}

test_ninja_follows_the_spec() {
    need ninja
    install_here
    write_spec "$odd"
    printf -- '--spec %q' "$odd/spec.json" >arguments
    cat >build.ninja <<'NINJA'
rule kbundle
  command = kbundle bundle @arguments -o $out --depfile $out.d
  description = Bundling
  depfile = x y#z$$:.kb.d
  deps = gcc
build x$ y#z$$$:.kb: kbundle
NINJA
    follows_changes "$odd" ninja
}

cmake_follows_the_spec() { # the generator
    install_here
    local directory="my source/$odd [it's\\ &"
    write_spec "$directory"
    cat >"my source/CMakeLists.txt" <<'CMAKE'
cmake_minimum_required(VERSION 3.21)
project(odd NONE)
find_package(kbundle REQUIRED)
kbundle_add_bundle(kernels OUTPUT "sub dir/x y.kb" SPEC "a b#c$d:e/spec.json")
CMAKE
    mkdir "my source/$odd"
    jq --arg directory "../${directory#*/}/" '.images[0] |= map_values($directory + .)' \
        "$directory/spec.json" >"my source/$odd/spec.json"
    ln -sf "../$odd/spec.json" "$directory/spec.json"
    cmake -G "$1" -S "my source" -B "my build" >out
    follows_changes "$directory" cmake --build "my build"
    holds "my build/sub dir/x y.kb" "$SAMPLES/saxpy.spv"

    # A file that is no longer named may go.
    jq 'del(.images[0].manifest)' "$directory/spec.json" >spec
    cp spec "$directory/spec.json"
    rm "$directory/manifest"
    cmake --build "my build" >out
    has out Bundling
    cmake --build "my build" >out
    lacks out Bundling
}

test_cmake_with_make_follows_the_spec() {
    need cmake
    cmake_follows_the_spec "Unix Makefiles"
}

test_cmake_with_ninja_follows_the_spec() {
    need cmake ninja
    cmake_follows_the_spec Ninja
}

test_cmake_bundles_generated_code_across_directories() {
    need cmake ninja
    install_here
    mkdir device
    cp "$SAMPLES"/{pick_image.c,gfx90a.hsaco,gfx1100.hsaco,saxpy.manifest} device
    cat >device/CMakeLists.txt <<'CMAKE'
find_package(kbundle REQUIRED)
add_custom_command(OUTPUT made.hsaco COMMAND cp ${CMAKE_CURRENT_SOURCE_DIR}/gfx90a.hsaco made.hsaco)
kbundle_add_bundle(code OUTPUT code.o IMAGES made.hsaco gfx1100.hsaco EMIT kb EMBED code
  OPTIONS --manifest saxpy.manifest "--compile-options=-a 'b c'")
CMAKE
    cat >CMakeLists.txt <<'CMAKE'
cmake_minimum_required(VERSION 3.21)
project(nested C)
find_package(kbundle REQUIRED)
add_subdirectory(device EXCLUDE_FROM_ALL)
add_executable(app device/pick_image.c)
target_link_libraries(app PRIVATE code kbundle::static)
CMAKE
    for generator in "Unix Makefiles" Ninja; do
        cmake -G "$generator" -B "$generator" >out
        cmake --build "$generator" >out
        "$generator/app" "$generator/app" gfx90a >out
        has out "gfx90a runs image 0"
        echo "$generator" >device/saxpy.manifest
        cmake --build "$generator" >out
        same "$(query '.images[1] | [.manifest_size, .compile_options]' show "$generator/app")" \
            "[$(size_of device/saxpy.manifest),\"-a 'b c'\"]"
        readelf -d "$generator/app" >out
        lacks out libkbundle
    done
}

test_cmake_links_containers() {
    need cmake ninja
    install_here
    cp "$FIXTURES/hip22-compressed.hipfb" "$SAMPLES/gfx1100.hsaco" .
    cat >CMakeLists.txt <<'CMAKE'
cmake_minimum_required(VERSION 3.21)
project(linked NONE)
find_package(kbundle REQUIRED)
add_custom_command(OUTPUT made.hipfb
  COMMAND cp ${CMAKE_CURRENT_SOURCE_DIR}/hip22-compressed.hipfb made.hipfb)
kbundle_add_bundle(code OUTPUT code.kb LINK made.hipfb gfx1100.hsaco COMPRESS)
CMAKE
    cmake -G Ninja -B build >out
    cmake --build build >out
    same "$(query '[.images[].target]' list build/code.kb)" '["gfx1030","gfx906","gfx1100"]'
    cmake --build build >out
    lacks out Bundling
    sleep 0.02
    cp "$SAMPLES/gfx90a.hsaco" gfx1100.hsaco
    cmake --build build >out
    same "$(query '[.images[].target]' list build/code.kb)" '["gfx1030","gfx906","gfx90a"]'
}

# Writes a CMakeLists.txt into the given directory, with standard input after the usual first lines.
cmake_project() { # the directory, the languages
    mkdir -p "$1"
    printf '%s\n' 'cmake_minimum_required(VERSION 3.21)' "project($1 $2)" 'find_package(kbundle REQUIRED)' \
        "$(cat)" >"$1/CMakeLists.txt"
}

cmake_build() { # the directory, options for configuring it
    cmake -S "$1" -B "$1/build" "${@:2}" >out 2>err || fail "$(<err)"
    lacks err Warning
    cmake --build "$1/build" >out
}

write_size_c() { # the directory
    mkdir -p "$1"
    printf '#include <stddef.h>\nextern const size_t code_size;\nint size(void) { return code_size; }\n' >"$1/size.c"
    echo 'int size(void); int main(void) { return size() == 0; }' >"$1/main.c"
}

# Nothing refers to the SYCL objects, and both have one name.
cmake_static_libraries() { # the generator
    install_here
    export CMAKE_GENERATOR=$1
    write_size_c vendor
    mkdir vendor/other
    touch vendor/other/other.c
    cat >vendor/runtime.c <<'C'
int puts(const char *);
void __sycl_register_lib(void) { puts("registered"); }
void __sycl_unregister_lib(void) {}
C
    cat >vendor/other/CMakeLists.txt <<'CMAKE'
kbundle_add_bundle(second OUTPUT kernels.o IMAGES $ENV{SAMPLES}/gfx90a.hsaco)
target_link_libraries(second INTERFACE runtime)
add_library(other STATIC other.c)
target_link_libraries(other PUBLIC second)
CMAKE
    cmake_project vendor C <<'CMAKE'
kbundle_add_bundle(first OUTPUT kernels.o IMAGES $ENV{SAMPLES}/saxpy.spv)
kbundle_add_bundle(code OUTPUT code.o IMAGES $ENV{SAMPLES}/gfx1100.hsaco EMBED code)
add_subdirectory(other)
add_library(runtime STATIC runtime.c)
add_library(size STATIC size.c)
target_link_libraries(size PRIVATE first code other)
add_executable(app main.c)
target_link_libraries(app size)
add_executable(whole main.c)
target_link_libraries(whole -Wl,--whole-archive size -Wl,--no-whole-archive)
add_library(objects OBJECT size.c)
target_link_libraries(objects PRIVATE code)
add_executable(of_objects main.c)
target_link_libraries(of_objects objects)
install(TARGETS size other runtime code EXPORT vendor)
install(EXPORT vendor NAMESPACE vendor:: DESTINATION lib)
export(TARGETS size other runtime NAMESPACE built:: FILE built.cmake)
CMAKE
    cmake_build vendor
    same "$({ vendor/build/app && vendor/build/whole; } | grep -c registered)" 4
    vendor/build/of_objects
    cmake --install vendor/build --prefix shipped >out
    holds_all shipped/lib/libsize.a "$SAMPLES"/{saxpy.spv,gfx1100.hsaco}

    cmake_project user C <<'CMAKE'
include(../shipped/lib/vendor.cmake)
include(../vendor/build/built.cmake)
foreach(origin vendor built)
  add_executable(${origin} ../vendor/main.c)
  target_link_libraries(${origin} ${origin}::size)
endforeach()
CMAKE
    rm vendor/build/{code.o,kernels.o,other/kernels.o}
    cmake_build user
    same "$({ user/build/vendor && user/build/built; } | grep -c registered)" 4
}

test_cmake_static_libraries_with_make() {
    need cmake
    cmake_static_libraries "Unix Makefiles"
}

test_cmake_static_libraries_with_ninja() {
    need cmake ninja
    cmake_static_libraries Ninja
}

test_cmake_has_an_output_for_each_configuration() {
    need cmake ninja
    install_here
    write_size_c app
    cp "$SAMPLES/gfx90a.hsaco" app/Debug,1.co
    cp "$SAMPLES/gfx1100.hsaco" app/Release,1.co
    cmake_project app C <<'CMAKE'
set(CMAKE_MAP_IMPORTED_CONFIG_DEBUG Release)
kbundle_add_bundle(code OUTPUT $<CONFIG>/code$<$<CONFIG:Debug>:_d>.o EMBED code
  IMAGES ${PROJECT_SOURCE_DIR}/$<CONFIG>,1.co $<$<CONFIG:Debug>:$ENV{SAMPLES}/saxpy.spv>
  OPTIONS --compile-options "" --link-options "a;b")
add_library(size STATIC size.c)
target_link_libraries(size PRIVATE code)
add_executable(app main.c)
target_link_libraries(app size)
CMAKE
    cmake_build app -G "Ninja Multi-Config" -DCMAKE_{CROSS,DEFAULT}_CONFIGS=all "-DCMAKE_CONFIGURATION_TYPES=Debug;Release"
    holds app/build/Debug/app app/Debug,1.co "$SAMPLES/saxpy.spv"
    holds app/build/Release/app app/Release,1.co
    holds app/build/Debug/code_d.o app/Debug,1.co "$SAMPLES/saxpy.spv"
    cmake --build app/build >out
    lacks out Bundling
    rm -r app/build
    cmake_build app -G "Ninja Multi-Config"
    cmake --build app/build --config Release >out
    holds app/build/Release/app app/Release,1.co
    cmake --build app/build --config Debug >out
    lacks out Bundling
    for generator in "Unix Makefiles" Ninja; do
        rm -r app/build
        cmake_build app -G "$generator" -DCMAKE_BUILD_TYPE=Release
        holds app/build/Release/code.o app/Release,1.co
        same "$(query '.images[0] | [.compile_options, .link_options]' show app/build/app)" '["","a;b"]'
        cmake_build app -DCMAKE_BUILD_TYPE=Debug
        holds app/build/app app/Debug,1.co "$SAMPLES/saxpy.spv"
    done
}

# The program gets its bundle through a static library.
cmake_cross_build() { # the output, options for configuring
    write_size_c app
    cmake_project app C <<'CMAKE'
kbundle_add_bundle(code OUTPUT ${output} IMAGES $ENV{SAMPLES}/saxpy.spv EMBED code)
add_library(size STATIC size.c)
target_link_libraries(size PRIVATE code)
add_executable(app main.c)
target_link_libraries(app size)
CMAKE
    rm -rf app/build
    cmake_build app -Doutput="$1" "${@:2}"
}

test_cmake_builds_for_aarch64() {
    need cmake ninja aarch64-linux-gnu-gcc clang-22 qemu-aarch64
    install_here
    local linux=(code.o -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_EXE_LINKER_FLAGS=-static)
    cmake_cross_build "${linux[@]}" -DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc
    qemu-aarch64 app/build/app
    cmake_cross_build "${linux[@]}" -G Ninja -DCMAKE_C_COMPILER=clang-22 -DCMAKE_C_COMPILER_TARGET=aarch64-linux-gnu
    qemu-aarch64 app/build/app
}

test_cmake_builds_for_windows() {
    need cmake ninja x86_64-w64-mingw32-gcc clang-22 clang-cl-22 lld-link-22
    install_here
    cmake_cross_build code.o -DCMAKE_SYSTEM_NAME=Windows -DCMAKE_C_COMPILER=x86_64-w64-mingw32-gcc
    holds app/build/app.exe "$SAMPLES/saxpy.spv"

    # Microsoft's libraries are not here, so the programs do without.
    local bare=(code.obj -G Ninja -DCMAKE_{SYSTEM_NAME=Windows,TRY_COMPILE_TARGET_TYPE=STATIC_LIBRARY}
        -DCMAKE_{C_STANDARD_LIBRARIES=,BUILD_TYPE=Release})
    cmake_cross_build "${bare[@]}" -DCMAKE_C_COMPILER=clang-22 -DCMAKE_C_COMPILER_TARGET=aarch64-pc-windows-msvc \
        -DCMAKE_EXE_LINKER_FLAGS=-Wl,/nodefaultlib,/entry:main
    holds app/build/app.exe "$SAMPLES/saxpy.spv"
    cmake_cross_build "${bare[@]}" -DCMAKE_{C_COMPILER=clang-cl-22,LINKER=lld-link-22} \
        -DCMAKE_EXE_LINKER_FLAGS='/nodefaultlib /entry:main /manifest:no'
    holds app/build/app.exe "$SAMPLES/saxpy.spv"
}

test_cmake_builds_c_source_for_any_other_host() {
    need cmake clang-22
    install_here
    write_size_c app
    cmake_project app C <<'CMAKE'
kbundle_add_bundle(code OUTPUT ${output} IMAGES $ENV{SAMPLES}/saxpy.spv EMBED code)
add_library(size STATIC size.c)
target_link_libraries(size PRIVATE code)
CMAKE
    local riscv=(-DCMAKE_{SYSTEM_NAME=Linux,C_COMPILER=clang-22,C_COMPILER_TARGET=riscv32-linux-gnu}
        -DCMAKE_TRY_COMPILE_TARGET_TYPE=STATIC_LIBRARY)
    exits 1 cmake -S app -B app/build "${riscv[@]}" -Doutput=code.o
    has err "give EMBED"
    cmake_build app -Doutput=code.c
    same "$(readelf -h app/build/libsize.a | grep -c 'Machine: *RISC-V')" 2
    nm app/build/libsize.a >out
    has out "R code_size"
}

# The header is there before any source is compiled, and new device code recompiles none.
test_cmake_writes_a_header() {
    need cmake ninja c++
    install_here
    mkdir -p app/device
    cp "$SAMPLES/saxpy.spv" app/device/sharpen.spv
    cat >app/device/CMakeLists.txt <<'CMAKE'
kbundle_add_bundle(code OUTPUT ${output} IMAGES blur.spv sharpen.spv NAMED EMBED code HEADER include/code.h)
CMAKE
    printf '#include <stdio.h>\n#include <code.h>\nint main() { fwrite(code, 1, code_size, stdout); }\n' >app/main.cpp
    touch app/library.cpp
    cmake_project app CXX <<'CMAKE'
add_subdirectory(device EXCLUDE_FROM_ALL)
add_library(library STATIC library.cpp)
target_link_libraries(library PUBLIC code)
add_executable(through_library main.cpp)
target_link_libraries(through_library library)
add_executable(direct main.cpp)
target_link_libraries(direct code)
install(TARGETS library EXPORT app)
install(EXPORT app DESTINATION lib)
CMAKE
    while read -r output generator; do
        rm -rf app/build
        cp "$SAMPLES/saxpy.spv" app/device/blur.spv
        cmake_build app -G "$generator" -Doutput="$output"
        sleep 0.02
        cp "$SAMPLES/gfx90a.hsaco" app/device/blur.spv
        cmake --build app/build >out
        lacks out main.cpp
        for program in direct through_library; do
            "$(find app/build -type f -name $program)" >code.kb
            same "$(query '[.images[] | .name, .format]' list code.kb)" '["blur","amdgpu","sharpen","spirv"]'
        done
    done <<'CASES'
code.o Ninja
code.c Unix Makefiles
$<CONFIG>/code.c Ninja Multi-Config
CASES
}

# Nothing refers to the OpenMP object, which is in a static library.
test_cmake_writes_every_kind_of_output() {
    need_x86_64
    need cmake clang-22 ld.lld-22
    install_here
    mkdir app
    printf '#include <hip/hip_runtime.h>\n%s\n' '__device__ int seven() { return 7; }' >app/a.cpp
    printf '#include <hip/hip_runtime.h>\n%s\n' '__device__ int seven(); __global__ void fill(int *p) { *p = seven(); }' >app/b.cpp
    printf 'void region(void)\n{\n#pragma omp target\n;\n}\n' >app/region.c
    echo 'int main(void) { return 0; }' >app/main.c
    echo 'int __tgt_target_kernel(void) { return 0; }' >app/launch.c
    cmake_project app "C CXX" <<'CMAKE'
set(support $ENV{ROOT}/tests/support)
add_library(units OBJECT a.cpp b.cpp)
target_compile_options(units PRIVATE -xhip -nogpulib -nogpuinc -I$ENV{HERE} -fgpu-rdc -fPIC
  --offload-arch=gfx90a,gfx1100)
kbundle_add_bundle(device OUTPUT device.o LINK $<TARGET_OBJECTS:units> DEPENDS units
  DEVICE_LINK EMIT hip-object)
add_executable(hip main.c ${support}/hip_stub.c)
target_link_libraries(hip PRIVATE units device)

set(openmp -fPIC -fopenmp -fopenmp-targets=x86_64-pc-linux-gnu)
add_library(cpu MODULE region.c)
target_compile_options(cpu PRIVATE ${openmp} --offload-device-only)
kbundle_add_bundle(regions OUTPUT regions.o LINK $<TARGET_FILE:cpu> EMIT openmp-object)
add_library(library STATIC region.c)
target_compile_options(library PRIVATE ${openmp} --offload-host-only)
add_library(runtime STATIC launch.c ${support}/openmp_stub.c)
target_link_libraries(library PRIVATE regions runtime)
add_executable(openmp main.c)
target_link_libraries(openmp PRIVATE library)

kbundle_add_bundle(cuda OUTPUT code.fatbin IMAGES $ENV{FIXTURES}/sm_80.cubin COMPRESS)
kbundle_add_bundle(sycl OUTPUT sycl.o IMAGES $ENV{SAMPLES}/saxpy.spv SYCL_RECORD 3)
CMAKE
    cmake_build app -DCMAKE_{C_COMPILER=clang-22,CXX_COMPILER=clang++-22}
    LOGGED=1 app/build/hip >out
    has out _Z4fillPi
    finds 0 "" app/build/hip --strict --require gfx90a,gfx1100
    app/build/openmp >out
    has out "register 1 images"
    cmp 0.image app/build/libcpu.so
    same "$(query '[.images[].container]' show app/build/code.fatbin)" '["cuda-fatbin"]'
    kbundle bundle "$SAMPLES/saxpy.spv" --sycl-record 3 -o sycl.o
    cmp sycl.o app/build/sycl.o
}

configures() { # the status, the lines after project()
    printf '%s\n' 'cmake_minimum_required(VERSION 3.21)' 'project(x NONE)' "${@:2}" >CMakeLists.txt
    rm -rf build
    exits "$1" cmake -B build
}

test_cmake_checks_versions_and_arguments() {
    need cmake
    install_here
    for version in 0.0.1 "$VERSION EXACT" "0...$VERSION" '0...<99'; do
        configures 0 "find_package(kbundle $version REQUIRED)"
    done
    for version in 99 "0.0.1 EXACT" "0...<$VERSION" 0...0.0.1; do
        configures 1 "find_package(kbundle $version REQUIRED)"
        has err "version: $VERSION"
    done
    configures 1 'set(CMAKE_SIZEOF_VOID_P 2)' 'find_package(kbundle REQUIRED)'
    has err "-byte pointers"
    while IFS='|' read -r arguments message; do
        configures 1 'find_package(kbundle REQUIRED)' "kbundle_add_bundle(x $arguments)"
        has err "$message"
    done <<'CASES'
SPEC a.json|needs OUTPUT
OUTPUT x.kb|needs SPEC, IMAGES or LINK
OUTPUT x.kb LINK a.o IMAGES a.spv|LINK does not go with
OUTPUT x.kb SPEC a.json COMPRES|unknown arguments: COMPRES
OUTPUT x.o IMAGES a.spv EMBED|no value for EMBED
OUTPUT x.o IMAGES a.bc DEVICE_LINK|DEVICE_LINK needs LINK
CASES
}
