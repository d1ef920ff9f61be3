# shellcheck shell=bash
# AMD's and NVIDIA's own libraries.
# shellcheck source=tests/support/interop.sh
. "$ROOT/tests/support/interop.sh"

counts='[(.images | map(.bundle) | unique | length), (.images | length), (.images | map(.target) | unique | length)]'

test_rocrand() {
    need "$ROCRAND" "$PYTHON" llvm-readobj-22 zstd
    same "$(query "$counts" list "$ROCRAND")" '[1,7,7]'
    kbundle unbundle "$ROCRAND" -o parts >out
    same "$("$PYTHON" "$HERE/compare_notes.py" parts/*.hsaco)" 560
    objcopy -O binary -j .hip_fatbin "$ROCRAND" fatbin
    for file in parts/*.hsaco; do
        clang-offload-bundler-15 -type=o -unbundle -input=fatbin -output=theirs \
            -targets="hipv4-amdgcn-amd-amdhsa--$(query '.images[0].target' list "$file" | tr -d '"')"
        cmp theirs "$file"
    done
    finds 0 "" "$ROCRAND"

    for options in --jobs=1 --compress; do
        kbundle bundle --spec parts/bundle.json $options -o x.kb
        exits 0 kbundle diff "$ROCRAND" x.kb
        same "$("$PYTHON" "$HERE/read_kb.py" x.kb)" "$(query '.images[] | [.bundle, .target, .sha256, .entries]' show x.kb)"
    done
    kbundle bundle --spec parts/bundle.json --compress -o x.hipfb
    [ "$(size_of x.kb)" -lt $(($(size_of x.hipfb) * 105 / 100)) ]
}

test_rocsparse() {
    need "$ROCSPARSE" "$PYTHON" llvm-objdump-22
    within_memory 16 kbundle list "$ROCSPARSE" --json >rows
    same "$(jq -c "$counts" rows)" '[111,777,7]'
    same "$(kbundle kernels "$ROCSPARSE" --json | grep -c '"image"')" 88137
    finds 0 "" "$ROCSPARSE"
    same "$(query '(100 * .rows[0].size / .total | round), .rows[0].name' size "$ROCSPARSE" --by content)" $'64\n"debug"'

    within_memory 64 kbundle unbundle "$ROCSPARSE" -o parts >out
    ln -s "$ROCSPARSE" theirs
    llvm-objdump-22 --offloading theirs >out
    same "$(sorted_digests parts/*.hsaco)" "$(sorted_digests theirs.*gfx*)"
    rm theirs.*
    # All of it takes minutes; one target has every kernel.
    local sample=gfx90a_xnack+
    [ -z "${EVERY_KERNEL:-}" ] || sample=gfx
    same "$("$PYTHON" "$HERE/compare_notes.py" parts/*"$sample"*)" "$([ $sample = gfx ] && echo 88137 || echo 12591)"

    # LLVM's compression of each whole bundle gives 129.3 MB.
    kbundle bundle --spec parts/bundle.json --compress -o x.kb
    [ "$(size_of x.kb)" -lt 135000000 ]
    exits 0 kbundle diff "$ROCSPARSE" x.kb
}

test_cuda_libraries_list_as_in_cuobjdump() {
    need "$CUOBJDUMP" "$(cuda_library curand)" "$(cuda_library cublas)"
    for name in curand cublas cublasLt; do
        library=$(cuda_library $name)
        "$CUOBJDUMP" -lelf -lptx "$library" >theirs
        same "$(query '.images[] | "\(.target | rtrimstr("f")).\(.format)"' list "$library" --no-scan | tr -d '"' | sort | uniq -c)" \
            "$(grep -o 'sm_[0-9a]*\.[a-z]*$' theirs | sort | uniq -c)"
        finds 0 "" "$library"
    done
}

test_cubins_equal_cuobjdumps() {
    need "$CUOBJDUMP" "$(cuda_library curand)" "$(cuda_library cublas)"
    for name in curand cublas; do
        mkdir $name
        (cd $name && "$CUOBJDUMP" -xelf all "$(cuda_library $name)" >/dev/null)
        kbundle unbundle "$(cuda_library $name)" --format cubin -o ours-$name >out
        same "$(sorted_digests ours-$name/*.cubin)" "$(sorted_digests $name/*.cubin)"
    done
}

test_resource_usage_equals_cuobjdumps() {
    need "$CUOBJDUMP" "$(cuda_library curand)"
    "$CUOBJDUMP" -res-usage "$(cuda_library curand)" |
        sed -n '/^ Function /{N; s/ Function \(.*\):\n *REG:\([0-9]*\) STACK:\([0-9]*\) SHARED:\([0-9]*\).*/\1 \2 \3 \4/p}' | sort >theirs
    kbundle kernels "$(cuda_library curand)" --format cubin --json |
        jq -r '.kernels[] | "\(.name) \(.vgpr_count) \(.private_segment_fixed_size) \(.group_segment_fixed_size)"' | sort >ours
    [ "$(wc -l <ours)" -gt 2000 ]
    diff ours theirs
}

test_what_nvcc_writes() {
    need "$CUDA/bin/nvcc" "$CUOBJDUMP"
    "$CUDA/bin/nvcc" -dc -gencode arch=compute_80,code=lto_80 -gencode arch=compute_100f,code=sm_100f \
        -gencode arch=compute_90,code=compute_90 "$FIXTURES/sources/reduce.cu" -o x.o
    same "$(query '[.images[] | [.location, .id, .compression]] | sort' list x.o)" \
        '[["__nv_relfatbin","compute_90","zstd"],["__nv_relfatbin","lto_80","opaque"],["__nv_relfatbin","sm_100f","zstd"]]'
    finds 0 "" x.o
    "$CUOBJDUMP" -xelf all x.o >out
    kbundle unbundle x.o --format cubin --stdout | cmp - ./*.cubin
}
