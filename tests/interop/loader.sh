# shellcheck shell=bash
# kbundle_loader.h with other compilers and on other machines, and the Vulkan sample.
# shellcheck source=tests/support/installed.sh
. "$ROOT/tests/support/installed.sh"

strict=(-I"$BUILD" -Wall -Wextra -Wpedantic -Wconversion -Wshadow -Wcast-qual -Wundef -Werror)
program=$ROOT/tests/support/load_image.c

test_it_builds_without_a_warning() {
    need g++ clang-22 x86_64-w64-mingw32-g{cc,++}
    local compiler zstd
    mkdir zstd
    cp /usr/include/zstd{,_errors}.h zstd
    for compiler in {gcc,clang-22,x86_64-w64-mingw32-gcc}" -std=c99" \
        {g++,clang++-22,x86_64-w64-mingw32-g++}" -xc++ -std=c++11"; do
        for zstd in -{U,D}KBUNDLE_LOADER_ZSTD; do
            $compiler "${strict[@]}" -isystem zstd "$zstd" -O2 -c "$program"
        done
    done
    x86_64-w64-mingw32-gcc "${strict[@]}" -include windows.h "$program" -o load.exe
}

test_it_fits_into_any_program() {
    need clang-22
    # A file that uses none of it, and has it twice and beside the library's header.
    printf '#include <%s>\n' kbundle_loader.h kbundle.h kbundle_loader.h >other.c
    cc "${strict[@]}" -I"$ROOT/include" -c other.c
    nm --extern-only --defined-only other.o >exported 2>err
    is_empty exported
    cc "${strict[@]}" "$program" other.o -o load

    grep '^#include' "$BUILD/kbundle_loader.h" >libc.h
    cp "$BUILD/kbundle_loader.h" loader.h
    for file in libc loader; do
        { cc -DKBUNDLE_LOADER_ZSTD -E -dM $file.h | awk '{ print $2 }'
          clang-22 -DKBUNDLE_LOADER_ZSTD -fsyntax-only -Xclang -ast-dump=json -xc $file.h |
              jq -r '.inner[] | select(.isImplicit | not) | ., (select(.kind == "EnumDecl") | .inner[]) | .name // empty'
        } | sort -u >$file.names
    done
    comm -13 libc.names loader.names >own.names
    has own.names kbundle_unload
    exits 1 grep -vi ^kbundle_ own.names
}

test_it_adds_under_8_kb_of_code() {
    need clang-22
    for compiler in gcc clang-22; do
        $compiler -I"$BUILD" -DKBUNDLE_LOADER_ZSTD -O2 -c "$program" -o load.o
        [ "$(size -A load.o | awk '/^.text/ { sum += $2 } END { print sum }')" -lt 8000 ]
    done
}

# PowerPC has 32 bits and the other byte order.
test_it_runs_statically_on_other_machines() {
    need {aarch64,powerpc}-linux-gnu-gcc qemu-{aarch64,ppc}
    local pair
    "$BUILD/kbundle" bundle --spec "$SAMPLES/saxpy.json" --name saxpy -o x.kb
    for pair in aarch64:aarch64 powerpc:ppc; do
        "${pair%:*}-linux-gnu-gcc" -std=c99 "${strict[@]}" -O2 -static "$program" -o load
        "qemu-${pair#*:}" load x.kb saxpy gfx1100 | cmp - "$SAMPLES/gfx1100.hsaco"
        "qemu-${pair#*:}" load x.kb - spir64_gen | cmp - "$SAMPLES/saxpy.spv"
        exits 2 "qemu-${pair#*:}" load x.kb - sm_80
    done
}

test_cmake_has_a_target_for_it() {
    need cmake
    install_here
    cat >CMakeLists.txt <<CMAKE
cmake_minimum_required(VERSION 3.21)
project(x C)
find_package(kbundle REQUIRED)
add_executable(load "$program")
target_link_libraries(load PRIVATE kbundle::loader)
CMAKE
    cmake -B build >out
    cmake --build build >out
    kbundle bundle "$SAMPLES"/*.hsaco -o x.kb
    build/load x.kb - gfx90a | cmp - "$SAMPLES/gfx90a.hsaco"
    ldd build/load >libraries
    lacks libraries kbundle
}

test_the_vulkan_sample_runs_its_shaders() {
    export VK_ICD_FILENAMES=/usr/share/vulkan/icd.d/lvp_icd.x86_64.json XDG_CACHE_HOME=$PWD XDG_RUNTIME_DIR=$PWD
    need glslangValidator /usr/include/vulkan/vulkan.h "$VK_ICD_FILENAMES"
    install_here
    cp -r "$SAMPLES/vulkan" .
    cd vulkan || return
    make CFLAGS='-std=c99 -Wall -Wextra -Wpedantic -Werror' >out
    same "$(./compute square)" "$(seq 0 63 | awk '{ print $1 * $1 }' | xargs)"
    same "$(./compute triple)" "$(seq 0 3 189 | xargs)"
    exits 1 ./compute cube
    has err "cube: no image has that name"
    same "$(query '[.images[].name]' list compute)" '["square","triple"]'
    finds 0 "" compute
    ldd compute >libraries
    lacks libraries kbundle
}
