# shellcheck shell=bash
# The fatbins that kbundle writes, beside fatbinary's, and before NVIDIA's other tools.
# shellcheck source=tests/support/interop.sh
. "$ROOT/tests/support/interop.sh"

cuda() {
    need "$CUDA/bin/$1"
    "$CUDA/bin/$1" "${@:2}"
}

write_kernel() {
    echo 'extern "C" __global__ void twice(int *p) { *p *= 2; }' >k.cu
}

test_cubins_get_fatbinarys_bytes() {
    write_kernel
    cuda nvcc -ptx -arch=sm_75 k.cu
    local images=()
    for sm in 75 80 90 90a 100 100a 100f 120 121f; do
        cuda ptxas -arch "sm_$sm" k.ptx -o "$sm.cubin"
        images+=("--image3=kind=elf,sm=$sm,file=$sm.cubin")
    done
    cuda fatbinary -64 --create theirs.fatbin "${images[@]}"
    kbundle bundle "${images[@]##*=}" -o ours.fatbin
    cmp ours.fatbin theirs.fatbin

    kbundle bundle "${images[@]##*=}" --compress=19 -o packed.fatbin
    need "$CUOBJDUMP"
    mkdir taken
    (cd taken && "$CUOBJDUMP" -xelf all ../packed.fatbin)
    same "$(sorted_digests taken/*)" "$(sorted_digests ./*.cubin)"
}

# nvcc passes fatbinary the source's name, the options for ptxas, and whether to mark the code.
test_payloads_rebuild_nvccs_fatbins() {
    write_kernel
    for flag in -O3 -G -lineinfo -rdc=true; do
        cuda nvcc -fatbin $flag --no-compress -gencode 'arch=compute_100f,code=[sm_100f,compute_100f]' \
            -gencode 'arch=compute_90a,code=[sm_90a,compute_90a]' k.cu -o theirs.fatbin
        rm -rf parts
        kbundle unbundle theirs.fatbin -o parts
        exits 0 kbundle bundle --spec parts/bundle.json -o ours.fatbin
        is_empty err
        cmp ours.fatbin theirs.fatbin
    done
}

test_nvlink_takes_relocatable_code() {
    echo '__device__ int seven(); extern "C" __global__ void call(int *p) { *p = seven(); }' >a.cu
    echo '__device__ int seven() { return 7; }' >b.cu
    for unit in a b; do
        cuda nvcc -rdc=true -ptx -arch=sm_75 $unit.cu
        for sm in 80 100; do cuda ptxas -c -arch sm_$sm $unit.ptx -o $unit.$sm.cubin; done
        kbundle bundle $unit.{80,100}.cubin --image $unit.ptx --compile-options=--compile-only -o $unit.fatbin
        kbundle link $unit.fatbin --allow-undefined --compress -o $unit.packed.fatbin
        cuda fatbinary -64 --create $unit.theirs.fatbin --cmdline=--compile-only \
            --image3=kind=elf,sm=80,file=$unit.80.cubin --image3=kind=elf,sm=100,file=$unit.100.cubin \
            --image3=kind=ptx,sm=75,file=$unit.ptx
    done
    for sm in 80 90 100; do # sm_90 takes the PTX
        cuda nvlink -arch sm_$sm {a,b}.theirs.fatbin -o theirs.cubin
        for ending in fatbin packed.fatbin; do
            cuda nvlink -arch sm_$sm {a,b}.$ending -o ours.cubin
            same "$(query '[.kernels[].name]' kernels ours.cubin)" '["call"]'
            exits 0 kbundle diff ours.cubin theirs.cubin
        done
    done
}

test_link_carries_code_for_link_time_optimization() {
    write_kernel
    cuda nvcc -dc -fatbin -gencode arch=compute_80,code=lto_80 k.cu -o lto.fatbin
    kbundle link lto.fatbin --compress -o ours.fatbin
    cmp ours.fatbin lto.fatbin
}

test_cuobjdump_finds_an_embedded_fatbin() {
    need "$CUOBJDUMP"
    kbundle bundle "$FIXTURES"/{sm_80.cubin,reduce.ptx} --emit cuda-fatbin --compress --embed code -o code.o
    "$CUOBJDUMP" -xelf all -xptx all code.o
    cmp ./*.sm_80.cubin "$FIXTURES/sm_80.cubin"
    cmp ./*.sm_75.ptx "$FIXTURES/reduce.ptx"
}
