# shellcheck shell=bash
# CUDA programs of our own on a real GPU, which is the last judge of what runs.
# shellcheck source=tests/support/interop.sh
. "$ROOT/tests/support/interop.sh"

# Sets SM to the number of the first GPU, and OLDER and NEWER to those of other major versions.
need_gpu() {
    SM=$(nvidia-smi -i 0 --query-gpu=compute_cap --format=csv,noheader 2>/dev/null | tr -d .) ||
        skip_anywhere "needs an NVIDIA GPU"
    OLDER=75 NEWER=120
    ((SM >= 80 && SM < NEWER)) || skip_anywhere "needs a GPU from sm_80 to sm_110"
    need "$CUDA/bin/nvcc"
}

nvcc() {
    "$CUDA/bin/nvcc" -Wno-deprecated-gpu-targets "$@"
}

# Prints nvcc's options for a cubin or PTX of each target.
code_for() {
    for target; do
        echo "-gencode=arch=compute_${target#*_},code=$target"
    done
}

# The program exits with 0 only if the kernel gave the right number.
write_program() {
    cat >twice.cu <<'SOURCE'
extern "C" __global__ void twice(int *p) { *p *= 2; }
void launch(int *p) { twice<<<1, 1>>>(p); }
SOURCE
    cat >main.cpp <<'SOURCE'
#include <cuda_runtime.h>
void launch(int *p);
int main()
{
    int number = 21, *p;
    cudaMalloc(&p, sizeof number);
    cudaMemcpy(p, &number, sizeof number, cudaMemcpyHostToDevice);
    launch(p);
    cudaMemcpy(&number, p, sizeof number, cudaMemcpyDeviceToHost);
    return number != 42;
}
SOURCE
    nvcc -c main.cpp
}

# Builds `load`, which does the same with a file that it hands to the driver.
make_loader() {
    cat >load.cpp <<'SOURCE'
#include <cuda.h>
int main(int, char **argv)
{
    CUcontext context;
    CUmodule module;
    CUfunction kernel;
    CUdeviceptr p;
    int number = 21;
    void *arguments[] = {&p};
    return cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context) ||
           cuModuleLoad(&module, argv[1]) || cuModuleGetFunction(&kernel, module, "twice") ||
           cuMemAlloc(&p, sizeof number) || cuMemcpyHtoD(p, &number, sizeof number) ||
           cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, 0, arguments, 0) ||
           cuMemcpyDtoH(&number, p, sizeof number) || number != 42;
}
SOURCE
    nvcc load.cpp -lcuda -o load
}

runs() {
    CUDA_MODULE_LOADING=LAZY "$@"
    CUDA_MODULE_LOADING=EAGER "$@"
}

# The program must run, and verify must pass it; or neither. The first argument says which.
judged_alike() { # status, the object's targets, the link's targets, further flags
    local objects link
    # shellcheck disable=SC2086 # each is a list
    mapfile -t objects < <(code_for $2) && mapfile -t link < <(code_for $3)
    nvcc "${@:4}" "${objects[@]}" -c twice.cu
    nvcc "${@:4}" "${link[@]}" main.o twice.o -o program 2>warnings
    echo "$*"
    exits "$1" ./program
    exits "$1" kbundle verify program --require "sm_$SM"
}

test_verify_agrees_with_the_gpu() {
    need_gpu
    write_program
    judged_alike 0 "sm_$SM" "sm_$OLDER"
    judged_alike 0 "compute_$OLDER" "sm_$NEWER"
    judged_alike 1 "sm_$OLDER sm_$NEWER" "sm_$SM"
    judged_alike 1 "compute_$NEWER" "sm_$SM"
    if [ "$SM" -ge 90 ]; then
        judged_alike 0 "sm_${SM}a" "sm_$SM"
        judged_alike 0 "compute_${SM}a" "sm_$SM"
    fi
}

test_verify_agrees_with_the_gpu_on_device_links() {
    need_gpu
    write_program
    judged_alike 0 "sm_$SM" "sm_$SM" -rdc=true
    judged_alike 0 "compute_$OLDER" "sm_$SM" -rdc=true
    judged_alike 0 "sm_$OLDER compute_$OLDER" "sm_$OLDER" -rdc=true
    judged_alike 1 "sm_$OLDER" "sm_$OLDER" -rdc=true
    judged_alike 1 "sm_$OLDER sm_$SM" "sm_$OLDER" -rdc=true
    judged_alike 1 "sm_$SM" "sm_$OLDER" -rdc=true
}

test_pruned_objects_run_on_the_gpu() {
    need_gpu
    write_program
    local targets
    mapfile -t targets < <(code_for "sm_$OLDER" "sm_$SM" "sm_$NEWER" "compute_$OLDER")
    for mode in -rdc=false -rdc=true; do
        nvcc $mode "${targets[@]}" -c twice.cu
        ar rcs twice.a twice.o
        for edit in "--keep=sm_$SM" "--drop=sm_$SM" --compress=19 --decompress; do
            for input in twice.o twice.a; do
                kbundle prune $input "$edit" -o "pruned.${input#*.}"
                nvcc $mode "-arch=sm_$SM" main.o "pruned.${input#*.}" -o program
                runs ./program
            done
        done
    done
}

test_an_emptied_fatbin_harms_no_other_on_the_gpu() {
    need_gpu
    write_program
    echo '__global__ void other(int *p) { *p = 0; }' >other.cu
    nvcc "$(code_for "sm_$OLDER")" -c other.cu
    nvcc "-arch=sm_$SM" -c twice.cu
    kbundle prune other.o --keep "sm_$SM" --allow-missing -o emptied.o
    exits 1 kbundle list emptied.o
    nvcc main.o emptied.o twice.o -o program
    runs ./program
}

# The table makes the code for each target fill pages, so that some are cut.
add_ballast() {
    echo '__device__ char table[100000] = {1}; __global__ void look(char *p) { *p = table[*p]; }' >>twice.cu
}

test_pruned_programs_run_on_the_gpu() {
    need_gpu
    write_program
    add_ballast
    sed 's/twice/unused/g; s/launch/skip/; s/table/other_table/g; s/look/other_look/' twice.cu >first.cu
    local targets
    mapfile -t targets < <(code_for "sm_$OLDER" "sm_$SM" "sm_$NEWER" "compute_$OLDER")
    for mode in -rdc=false -rdc=true; do
        nvcc $mode "${targets[@]}" --no-compress -Xcompiler -fPIC -c first.cu twice.cu
        nvcc $mode "${targets[@]}" --no-compress main.o first.o twice.o -o program
        nvcc $mode "${targets[@]}" --no-compress -shared -cudart shared first.o twice.o -o whole.so
        cp whole.so library.so
        nvcc -cudart shared main.o -Xlinker ./library.so -o user
        for edit in "--keep=sm_$SM --best" "--drop=sm_$SM" --compress; do
            echo "$mode $edit"
            read -ra options <<<"$edit"
            kbundle prune program "${options[@]}" -o pruned
            kbundle prune whole.so "${options[@]}" -o library.so
            [ "$(size_of pruned)" -lt "$(size_of program)" ]
            runs ./pruned
            LD_LIBRARY_PATH=$(dirname "$(cuda_library cudart)") runs ./user
        done
        kbundle prune pruned --decompress -o grown
        strip grown
        runs ./grown
    done
}

test_a_program_with_an_emptied_fatbin_runs_on_the_gpu() {
    need_gpu
    write_program
    echo '__device__ int seen; __global__ void other(int *p) { *p = seen; }' >other.cu
    nvcc "$(code_for "sm_$OLDER")" -c other.cu
    nvcc "$(code_for "sm_$SM")" -c twice.cu
    nvcc "$(code_for "sm_$SM")" main.o other.o twice.o -o program
    kbundle prune program --keep "sm_$SM" --allow-missing -o pruned
    same "$(query '[.images[].target] | unique' list pruned)" "[\"sm_$SM\"]"
    runs ./pruned
    # Where it is the launched kernel that is gone, the launch fails, and nothing crashes.
    kbundle prune program --drop "sm_$SM" --allow-missing -o useless
    runs exits 1 ./useless
}

test_patched_programs_run_on_the_gpu() {
    need_gpu
    write_program
    cp twice.cu right.cu
    sed 's/\*= 2/*= 3/' right.cu >wrong.cu
    nvcc "$(code_for "sm_$SM")" -cubin twice.cu -o small.cubin
    add_ballast
    nvcc "$(code_for "sm_$SM")" -cubin twice.cu -o large.cubin
    nvcc "$(code_for "sm_$SM")" main.o wrong.cu -o program
    runs exits 1 ./program
    local image
    image=$(query '.kernels[0].image' kernels program)
    for cubin in small.cubin large.cubin; do
        kbundle patch program --replace "$image=$cubin" -o patched
        runs ./patched
    done

    for mode in -rdc=false -rdc=true; do
        for sm in "$OLDER" "$SM"; do
            nvcc $mode "$(code_for "sm_$sm")" --no-compress main.o twice.cu -o "for_$sm"
        done
        runs exits 1 "./for_$OLDER"
        kbundle patch "for_$OLDER" --add "for_$SM" -o patched
        runs ./patched
    done
}

test_the_driver_loads_what_is_taken_out() {
    need_gpu
    write_program
    make_loader
    local targets
    mapfile -t targets < <(code_for "sm_$OLDER" "sm_$SM" "compute_$OLDER")
    nvcc "${targets[@]}" -fatbin twice.cu
    kbundle prune twice.fatbin --keep "sm_$SM" --compress -o pruned.fatbin
    kbundle unbundle pruned.fatbin --format cubin --stdout >twice.cubin
    kbundle unbundle pruned.fatbin --format ptx --stdout >twice.ptx
    for file in pruned.fatbin twice.cubin twice.ptx; do
        runs ./load $file
    done
}

test_the_driver_loads_the_fatbins_that_kbundle_writes() {
    need_gpu
    write_program
    make_loader
    for sm in "$OLDER" "$SM" "$NEWER"; do nvcc -cubin "-arch=sm_$sm" twice.cu -o "$sm.cubin"; done
    nvcc -ptx "-arch=sm_$OLDER" twice.cu
    nvcc -ptx -G "-arch=sm_$OLDER" twice.cu -o debug.ptx
    nvcc -cubin -G "-arch=sm_$SM" twice.cu -o debug.cubin
    local lists=("$OLDER.cubin $SM.cubin $NEWER.cubin" "$NEWER.cubin twice.ptx" debug.cubin debug.ptx)
    if [ "$SM" -ge 90 ]; then
        nvcc -cubin "$(code_for "sm_${SM}a")" twice.cu -o specific.cubin
        nvcc -ptx "$(code_for "compute_${SM}a")" twice.cu -o specific.ptx
        lists+=(specific.cubin specific.ptx)
    fi
    for list in "${lists[@]}"; do
        for form in --no-compress --compress; do
            echo "$list $form"
            # shellcheck disable=SC2086 # a list of files
            kbundle bundle $list $form -o x.fatbin
            runs ./load x.fatbin
        done
    done
    for sm in "$OLDER" "$SM"; do nvcc -fatbin "$(code_for "sm_$sm")" twice.cu -o "$sm.fatbin"; done
    kbundle link "$OLDER.fatbin" "$SM.fatbin" --compress -o joined.fatbin
    runs ./load joined.fatbin
    kbundle bundle "$OLDER.cubin" "$NEWER.cubin" -o unfit.fatbin
    exits 1 ./load unfit.fatbin
}
