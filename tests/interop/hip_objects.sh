# shellcheck shell=bash
# HIP programs that kbundle finishes, beside those that clang links itself.
# shellcheck source=tests/support/interop.sh
. "$ROOT/tests/support/interop.sh"
# shellcheck source=tests/support/recipes.sh
. "$ROOT/tests/support/recipes.sh"
# shellcheck source=tests/support/hip.sh
. "$ROOT/tests/support/hip.sh"

COMGR=$AMD_TOOLS/lib/libamd_comgr.so

write_sources() {
    write_hip_sources
    cc -c "$ROOT/tests/support/hip_stub.c" -o runtime.o
}

# Runs a program in a directory of that name, which gets its log and its bundles.
record() {
    mkdir "$1.ran"
    (cd "$1.ran" && NUMBERED=1 LOGGED=1 "../$1" >log)
}

# Prints the kernels that comgr finds for a GPU in all the bundles of a run.
kernels_for() { # program, GPU
    for bundle in "$1".ran/*.hipfb; do
        "$PYTHON" "$HERE/comgr.py" "$COMGR" lookup "$bundle" "$2" >found.hsaco
        "$PYTHON" "$HERE/comgr.py" "$COMGR" kernels found.hsaco "$2" | xargs -n 1
    done | sed 's/\.kd$//' | sort -u
}

registers_like_clang() { # clang's version, -fgpu-rdc or -fno-gpu-rdc, options of link
    need_x86_64
    need "clang++-$1" "ld.lld-$1" "$PYTHON" "$COMGR"
    local VERSION=$1 flags=(-O2 -fPIC "$2" -c) gpus=(gfx90a:xnack+ gfx1030)
    write_sources
    device_jobs() {
        for unit in a b; do
            hip "${flags[@]}" -cuid=$unit --offload-arch="$1" --offload-device-only $unit.hip -o "$unit.$1.code"
        done
    }
    for unit in a b; do
        hip "${flags[@]}" -cuid=$unit "${gpus[@]/#/--offload-arch=}" $unit.hip -o $unit.fat.o
        hip "${flags[@]}" -cuid=$unit -Xclang -cuid=$unit --offload-host-only $unit.hip -o $unit.o
    done
    hip "$2" --hip-link -no-hip-rt -O2 "${gpus[@]/#/--offload-arch=}" {a,b}.fat.o runtime.o -o theirs
    record theirs
    has theirs.ran/log "function 0 _Z4stepILi1EEvPi"
    has theirs.ran/log "variable 0 table 12"

    agrees() { # program, GPUs
        c++ a.o b.o device.o runtime.o -o "$1"
        record "$1"
        diff theirs.ran/log "$1.ran/log"
        for gpu in "${@:2}"; do
            same "$(kernels_for "$1" "$gpu")" "$(awk '$1 == "function" { print $3 }' theirs.ran/log | sort -u)"
        done
        finds 0 "" "$1" device.o --strict --same-kernels --require "$(IFS=, && echo "${*:2}")"
    }
    for gpu in "${gpus[@]}"; do
        device_jobs "$gpu"
    done
    exits 0 kbundle link ./*.code "${@:3}" --emit hip-object -o device.o
    is_empty err
    agrees ours "${gpus[@]}"
    local code='[.images[] | [.bundle, .target, (.kernels | map([.name, .code_size]) | sort), (.payload.exports | sort)]] | sort'
    same "$(query "$code" show ours)" "$(query "$code" show theirs)"
    kbundle link ./*.code "${@:3}" --emit hip-object -o again.o --anchor kbundle_anchor_device -j 1
    cmp device.o again.o

    device_jobs gfx942
    kbundle link ./*.code "${@:3}" --emit hip-object -o device.o
    agrees three "${gpus[@]}" gfx942
    kbundle prune three --keep gfx942 -o pruned >out
    record pruned
    diff theirs.ran/log pruned.ran/log
    same "$(kernels_for pruned gfx942)" "$(kernels_for three gfx942)"
    kbundle prune device.o --keep gfx1030 -o device.o >out
    agrees one gfx1030
}

test_clang_19() { registers_like_clang 19 -fno-gpu-rdc; }
test_clang_22() { registers_like_clang 22 -fno-gpu-rdc; }
test_clang_19_with_a_device_link() { registers_like_clang 19 -fgpu-rdc --device-link; }
test_clang_22_with_a_device_link() { registers_like_clang 22 -fgpu-rdc --device-link; }

# No device import leads to b.o, but its host code needs its kernels.
test_fat_objects_from_an_archive_compressed() {
    need_x86_64
    need clang++-22 ld.lld-22 "$PYTHON" "$COMGR"
    local VERSION=22
    write_sources
    hip -O2 -fPIC -fgpu-rdc --offload-arch=gfx906,gfx1030 -c a.hip b.hip
    ar rc libb.a b.o
    kbundle link a.o libb.a --device-link --compress --emit hip-object -o device.o
    c++ -fuse-ld=lld -B/usr/lib/llvm-22/bin -Wl,--gc-sections a.o libb.a device.o runtime.o -o app
    record app
    same "$(echo app.ran/*.hipfb)" app.ran/000.hipfb
    "$PYTHON" "$HERE/comgr.py" "$COMGR" unbundle app.ran/000.hipfb gfx1030 >found.hsaco
    same "$(query '.kernels | length' kernels found.hsaco)" 5
    same "$(query '[.images[].compression] | unique' list app)" '["zstd"]'
    finds 0 "" app --strict --require gfx906,gfx1030
}

test_only_an_import_that_is_used_fails_the_device_link() {
    need clang++-22 ld.lld-22
    local VERSION=22
    cat >k.hip <<'SOURCE'
#include <hip/hip_runtime.h>
__device__ int missing();
__device__ int unused() { return missing(); }
__global__ void k(int *p) { *p = VALUE; }
SOURCE
    hip -O2 -fgpu-rdc --offload-arch=gfx906 -DVALUE=1 -c k.hip
    kbundle link k.o --device-link -o k.hipfb
    finds 0 "" k.hipfb --strict
    hip -O2 -fgpu-rdc --offload-arch=gfx906 '-DVALUE=unused()' -c k.hip
    exits 1 kbundle link k.o --device-link -o k.hipfb
    has err "no input defines '_Z7missingv' for gfx906, which k.o image 0 needs"
}

test_mistakes_with_cuid() {
    need_x86_64
    need clang++-22 ld.lld-22
    local VERSION=22
    write_sources
    job() { hip -O2 --offload-device-only --offload-arch="$2" -c "$1.hip" -o "$1.$2" "${@:3}"; }
    for mode in -fno-gpu-rdc -fgpu-rdc; do
        local link=(link --emit hip-object -o device.o)
        [ $mode = -fno-gpu-rdc ] || link+=(--device-link)
        job b gfx906 $mode
        job b gfx1030 $mode
        refuses "the same -cuid=NAME" "${link[@]}" b.gfx906 b.gfx1030
        job a gfx906 $mode -cuid=x
        job b gfx906 $mode -cuid=x
        exits $((${#link[@]} > 5 ? 1 : 2)) kbundle "${link[@]}" a.gfx906 b.gfx906
        has err "-cuid=NAME of its own"
    done
    job a gfx906 -fgpu-rdc -cuid=a
    job a gfx1030 -fgpu-rdc -cuid=a
    exits 0 kbundle "${link[@]}" a.gfx906 a.gfx1030 b.gfx906
    has err "gfx1030 lacks a source file"

    job b gfx906 -cuid=b
    kbundle link b.gfx906 --emit hip-object -o device.o
    hip -fPIC --offload-host-only -c b.hip
    cc -shared b.o device.o -o libb.so
    finds 1 unlinked libb.so
    has out -cuid
}

test_the_new_driver() {
    need_x86_64
    need clang++-22 ld.lld-22
    local VERSION=22 flags=(--offload-new-driver --offload-arch=gfx906 -O2 -fPIC -cuid=b -c b.hip)
    write_sources
    hip "${flags[@]}" --offload-host-only -o b.o
    hip "${flags[@]}" --offload-device-only -o b.code
    kbundle link b.code --emit hip-object -o device.o
    cc -shared b.o device.o -o libb.so
    finds 0 "" libb.so --strict --require gfx906

    hip "${flags[@]}" -fgpu-rdc -o fat.o
    refuses "--no-offload-new-driver" link fat.o --device-link --emit hip-object -o device.o
    kbundle link fat.o --device-link --emit hip-object -o device.o --force 2>err
    cc -shared fat.o device.o -o libb.so
    finds 1 registration libb.so
}

# Makes a runtime that finds no GPU.
prepare_sample() {
    need_x86_64
    need clang++-19 clang++-22 ld.lld-19 ld.lld-22
    cp "$SAMPLES"/hip/{Makefile,*.hip,*.h} .
    cc -shared -fPIC "$ROOT/tests/support/hip_stub.c" -o libamdhip64.so
    export LIBRARY_PATH=$PWD LD_RUN_PATH=$PWD
}

registers_the_samples_kernels() { # program, GPUs
    LOGGED=1 NUMBERED=1 exits 1 "./$1"
    has err "saxpy: no GPU"
    has out _ZL8count_upPf
    has out _Z4axpyIfEvT_PKS0_PS0_
    finds 0 "" "$1" --strict --same-kernels --require "$2"
}

test_the_sample() {
    prepare_sample
    local make=(make -j2 "HIPCXX=clang++-22 ${WITHOUT_ROCM[*]}")
    "${make[@]}" >log
    registers_the_samples_kernels saxpy gfx90a,gfx1100
    "${make[@]}" GPUS='gfx90a gfx1100 gfx942' >log
    same "$(grep -o -- '-o .*' log | sort | xargs)" "-o device.o -o main.gfx942.hipfb -o saxpy -o saxpy.gfx942.hipfb"
    registers_the_samples_kernels saxpy gfx90a,gfx1100,gfx942
    "${make[@]}" GPUS=gfx942 >log
    same "$(query '[.images[].target]' list saxpy)" '["gfx942","gfx942"]'
}

test_the_recipes() {
    prepare_sample
    # shellcheck disable=SC2317 # the recipes call it
    clang++() { hip "$@"; }
    local VERSION=19
    follow_recipe "## HIP"
    registers_the_samples_kernels app gfx90a,gfx1100
    VERSION=22
    follow_recipe "## HIP with -fgpu-rdc"
    registers_the_samples_kernels app gfx90a,gfx1100
}
