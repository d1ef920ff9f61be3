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
CASES
}
