#!/bin/sh
# Compiles saxpy.cl to the payloads in this directory. Needs clang-15, llvm-spirv-15 and lld-15.
set -eu
cd "$(dirname "$0")"

clang-15 -target spir64 -cl-std=CL2.0 -O2 -emit-llvm -c saxpy.cl -o saxpy.bc
llvm-spirv-15 saxpy.bc -o saxpy.spv
for gpu in gfx90a gfx1100; do
    clang-15 -target amdgcn-amd-amdhsa -mcpu=$gpu -nogpulib -cl-std=CL2.0 -O2 -c saxpy.cl -o $gpu.o
    ld.lld-15 -shared $gpu.o -o $gpu.hsaco
    chmod -x $gpu.hsaco
    rm $gpu.o
done
