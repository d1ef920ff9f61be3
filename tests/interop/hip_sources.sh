# shellcheck shell=bash
# Source files that a split HIP build must take beside the usual ones.
# shellcheck source=tests/support/interop.sh
. "$ROOT/tests/support/interop.sh"

hip() {
    clang++-22 -nogpulib -nogpuinc -fhip-new-launch-api "-I$HERE" -include hip/hip_runtime.h -O2 -c "$@"
}

# Makes UNIT.o, and UNIT.GPU for two GPUs.
compile() { # unit, options
    hip "$1.hip" -cuid="$1" "${@:2}" -fPIC --offload-host-only
    for gpu in gfx906 gfx1030; do
        hip "$1.hip" -cuid="$1" "${@:2}" --offload-arch=$gpu --offload-device-only -o "$1.$gpu"
    done
}

write_sources() {
    need_x86_64
    need clang++-22 ld.lld-22
    echo 'extern __device__ int table[]; __global__ void k(int *p) { *p = *table; } int main() {}' >main.hip
    echo '__device__ int table[2] = {FIRST};' >table.hip
}

# Prints what the program registers, with the number of each one's bundle.
registered() { # host objects
    cc "$@" device.o "$ROOT/tests/support/hip_stub.c" -o app
    LOGGED=1 NUMBERED=1 ./app | awk '$1 == "function" || $1 == "variable" { print $2, $3 }' | xargs
}

test_bitcode_without_functions_serves_every_gpu() {
    write_sources
    local link=(link --device-link --emit hip-object -o device.o)
    compile main -fgpu-rdc
    compile table -fgpu-rdc -DFIRST=1
    exits 0 kbundle "${link[@]}" {main,table}.gfx*
    is_empty err
    same "$(registered main.o table.o)" "0 _Z1kPi 0 table"
    same "$(query '[.images[] | select(.payload.exports | index("table")).target]' show app)" '["gfx1030","gfx906"]'
    exits 0 kbundle "${link[@]}" {main,table}.gfx906
    is_empty err
    refuses "names no GPU" "${link[@]}" table.gfx*

    echo '#ifdef __gfx906__' $'\n#define FIRST 2\n#else\n#define FIRST 3\n#endif' >first.h
    compile table -fgpu-rdc -include first.h
    exits 1 kbundle "${link[@]}" {main,table}.gfx*
    has err --gpu-bundle-output
    compile table -fgpu-rdc -include first.h --gpu-bundle-output
    exits 0 kbundle "${link[@]}" {main,table}.gfx*
    is_empty err
}

test_variables_alone_show_a_forgotten_cuid() {
    write_sources
    compile table -DFIRST=1
    hip table.hip -DFIRST=1 --offload-arch=gfx942 --offload-device-only -o table.gfx942
    refuses "table.gfx942: this has the variables of table.gfx1030" link table.gfx* --emit hip-object -o device.o
}

test_one_call_takes_code_with_and_without_a_device_link() {
    write_sources
    compile main -fgpu-rdc
    compile table -fgpu-rdc -DFIRST=1
    for unit in a b; do
        echo "static __global__ void own(int *) {} void $unit() { own<<<1, 1>>>(0); }" >$unit.hip
        compile $unit
    done
    exits 0 kbundle link {a,main,b,table,a}.gfx* --device-link --emit hip-object -o device.o
    is_empty err
    same "$(registered main.o table.o a.o b.o)" "0 _Z1kPi 0 table 1 _ZL3ownPi 2 _ZL3ownPi"
    exits 0 kbundle link b.gfx* -o b.hipfb
    exits 0 kbundle diff b.hipfb 002.hipfb
    finds 0 "" app --strict --same-kernels --require gfx906,gfx1030
}
