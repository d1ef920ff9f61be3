# shellcheck shell=bash
# Pruned objects, archives and containers, in the hands of the tools that take them next.
# shellcheck source=tests/support/interop.sh
. "$ROOT/tests/support/interop.sh"

listed_by_cuobjdump() {
    "$CUOBJDUMP" -all -lelf -lptx "$1" 2>err | grep -o 'sm_[0-9a]*\.[a-z]*$' | xargs
}

# Where the wrappers point and where the symbols are must both be where the fatbins start.
wrappers_are_right() { # object, section
    objcopy -O binary -j "$2" "$1" section
    local starts
    starts=$(grep -aboP '\x50\xed\x55\xba\x01\x00\x10\x00' section | cut -d : -f 1 | xargs printf '%x\n')
    same "$(readelf -rW "$1" | sed -n "s/.* $2 + //p")" "$starts"
    same "$(nm -n "$1" | sed -n 's/^0*\(..*\) r fatbinData$/\1/p')" "$starts"
}

test_cuda_objects_link_with_nvcc() {
    need "$CUDA/bin/nvcc" "$CUOBJDUMP"
    local nvcc=("$CUDA/bin/nvcc" -cudart shared) mode section kernels='.kernels[] | [.name, .code_size]'
    local targets=(-gencode 'arch=compute_80,code=[sm_80,compute_80]' -gencode 'arch=compute_90,code=sm_90')
    cc -c -x c - -o main.o <<<'int main(void) { return 0; }'
    for pair in -c:.nv_fatbin -dc:__nv_relfatbin; do
        mode=${pair%:*} section=${pair#*:}
        for name in first second; do
            sed s/reduce/$name/ "$FIXTURES/sources/reduce.cu" >$name.cu
            "${nvcc[@]}" "${targets[@]}" "$mode" $name.cu
        done
        ld -r first.o second.o -o both.o
        kbundle prune both.o --keep sm_90 --drop 'compute_*' -o pruned.o >out
        same "$(listed_by_cuobjdump pruned.o)" "sm_90.cubin sm_90.cubin"
        wrappers_are_right pruned.o "$section"
        "${nvcc[@]}" -arch=sm_90 main.o pruned.o -o app
        LD_LIBRARY_PATH=$(dirname "$(cuda_library cudart)") ./app
        "${nvcc[@]}" -arch=sm_90 main.o both.o -o whole
        same "$(query "$kernels" kernels app --device sm_90)" "$(query "$kernels" kernels whole --device sm_90)"
    done

    # The device linker decodes what we compress, and takes what we decompress.
    ar rcs plain.a first.o second.o
    kbundle prune plain.a --in-place --keep sm_80 --decompress >out
    kbundle prune plain.a --compress=19 -o small.a >out
    for name in plain small; do
        same "$(listed_by_cuobjdump $name.a)" "sm_80.cubin sm_80.ptx sm_80.cubin sm_80.ptx"
        ar x $name.a
        "$CUDA/bin/nvlink" -arch=sm_80 first.o second.o -o $name.cubin
    done
    cmp plain.cubin small.cubin
}

test_cuobjdump_reads_recoded_fatbins() {
    need "$CUOBJDUMP"
    kbundle prune "$FIXTURES/plain.fatbin" --keep sm_80 --compress -o compressed.fatbin >out
    kbundle prune "$FIXTURES/lz4.fatbin" --keep sm_80 --decompress -o plain.fatbin >out
    for name in compressed plain; do
        "$CUOBJDUMP" -xelf all $name.fatbin >out
        cmp ./*.cubin "$FIXTURES/sm_80.cubin"
        rm ./*.cubin
        "$CUOBJDUMP" -ptx $name.fatbin >out
        has out ".entry reduce"
    done
    kbundle prune plain.fatbin --keep sm_50 --allow-missing -o empty.fatbin >out
    "$CUOBJDUMP" empty.fatbin >out
    lacks out sm_
}

test_bundles_equal_the_bundlers() {
    need clang-offload-bundler-22 clang-offload-bundler-19
    local id=hipv4-amdgcn-amd-amdhsa- host=host-x86_64-unknown-linux-gnu
    for flags in "-type=o -bundle-align=4096" -type=bc -type=ll; do
        # shellcheck disable=SC2206 # a list of flags
        local bundler=(clang-offload-bundler-22 $flags -input=/dev/null)
        "${bundler[@]}" -targets=$host,$id-gfx90a,$id-gfx1100 -input="$SAMPLES"/{gfx90a,gfx1100}.hsaco -output=both
        "${bundler[@]}" -targets=$host,$id-gfx1100 -input="$SAMPLES/gfx1100.hsaco" -output=theirs
        kbundle prune both --keep gfx1100 -o ours >out
        cmp ours theirs
    done
    kbundle prune "$FIXTURES/hip22-compressed.hipfb" --keep gfx906 --ccob-version 2 -o ours >out
    clang-offload-bundler-19 -type=o -unbundle -input=ours -targets=$id-gfx906 -output=code
    kbundle unbundle "$FIXTURES/hip22-compressed.hipfb" --target gfx906 --stdout | cmp - code
}

test_relocatable_hip_archives_link() {
    need clang-22 clang++-22
    cc -c "$ROOT/tests/support/hip_stub.c"
    cc -c -x c - -o main.o <<<'extern char first; int main(void) { return !&first; }'
    for driver in --no-offload-new-driver --offload-new-driver; do
        clang-22 -x hip -nogpulib -nogpuinc --offload-arch=gfx{906,1030} -O2 -fgpu-rdc $driver -DNAME=first \
            -c "$HERE/prune_kernel.hip" -o first.o
        rm -f kernels.a first.hipfb
        ar rcs kernels.a first.o
        kbundle prune kernels.a --in-place --keep gfx1030 >out
        same "$(query '[.images[].target]' list kernels.a)" '["gfx1030"]'
        clang++-22 --hip-link -fgpu-rdc $driver --offload-arch=gfx1030 -no-hip-rt -nogpulib -w \
            main.o -u first kernels.a hip_stub.o -o app
        ./app
        same "$(query '[.kernels[] | .name, .target]' kernels first.hipfb)" '["first","gfx1030"]'
    done
}

test_bsd_and_64_bit_indexes_are_carried_over() {
    need llvm-ar-22 llvm-nm-22
    llvm-ar-22 qcs --format=bsd bsd.a "$FIXTURES"/hip{15,19-compressed}.o
    SYM64_THRESHOLD=0 llvm-ar-22 qcs wide.a "$FIXTURES"/hip{15,19-compressed}.o
    has wide.a /SYM64/
    for name in bsd wide; do
        kbundle prune $name.a --keep gfx906 -o pruned.a >out
        same "$(llvm-nm-22 --print-armap pruned.a | grep ' in ')" "$(llvm-nm-22 --print-armap $name.a | grep ' in ')"
    done
}

# The object's device code puts its variables out of reach of its host code.
test_a_link_that_overflowed_2_gib_succeeds() {
    need clang-22 ld.lld-22
    local id=hipv4-amdgcn-amd-amdhsa--
    assemble start <<ASM
0: .ascii "__CLANG_OFFLOAD_BUNDLE__"; .quad 2
.quad 4096, 2f - 1f, 4f - 3f; 3: .ascii "${id}gfx1100"; 4:
.quad 65536, 2200 << 20, 6f - 5f; 5: .ascii "${id}gfx90a"; 6:
.org 4096; 1: .incbin "$SAMPLES/gfx1100.hsaco"; 2:
ASM
    clang-22 -x hip -nogpulib -nogpuinc --cuda-host-only -O2 -fPIC -DNAME=first -c "$HERE/prune_kernel.hip" \
        -Xclang -fcuda-include-gpubinary -Xclang start -o large.o
    # Moves the section to the end of the object, where it can grow as a hole in the file.
    local header size=$((65536 + (2200 << 20)))
    header=$(($(od -An -tu8 -j 40 -N 8 large.o) + 64 * $(readelf -SW large.o | grep -oP '\d+(?=\] \.hip_fatbin)')))
    assemble place <<<".quad 65536, $size"
    dd if=place of=large.o bs=1 seek=$((header + 24)) conv=notrunc status=none
    dd if=start of=large.o bs=65536 seek=1 status=none
    truncate -s $((65536 + size)) large.o

    local link=(clang-22 -fuse-ld=lld-22 -shared -fPIC "$ROOT/tests/support/hip_stub.c")
    exits 1 "${link[@]}" large.o -Wl,--no-mmap-output-file -o /dev/null
    has err "out of range"
    within_memory 16 kbundle prune large.o --keep gfx1100 -o small.o >out
    "${link[@]}" small.o -o library.so
    holds library.so "$SAMPLES/gfx1100.hsaco"
}

test_stripping_equals_llvm_objcopys() {
    need clang-22 ld.lld-22 llvm-objcopy-22 llvm-readelf-22
    clang-22 -target amdgcn-amd-amdhsa -mcpu=gfx90a -nogpulib -cl-std=CL2.0 -g -O2 -ffunction-sections \
        -c "$FIXTURES/sources/kernels.cl" -o unlinked
    ld.lld-22 -shared unlinked -o linked
    for file in linked unlinked; do
        same "$(query .stripped prune $file --strip-debug -o ours)" 1
        llvm-objcopy-22 --strip-debug --keep-file-symbols $file theirs
        for part in --symbols --notes --program-headers "-x .text -x .rodata"; do
            # shellcheck disable=SC2086 # a list of flags
            same "$(llvm-readelf-22 $part ours 2>&1 | sed s/ours//)" "$(llvm-readelf-22 $part theirs 2>&1 | sed s/theirs//)"
        done
    done
    ld.lld-22 -shared ours -o relinked
    exits 0 kbundle diff relinked linked --kernel '*'
}
