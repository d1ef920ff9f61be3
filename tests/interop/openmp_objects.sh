# shellcheck shell=bash
# OpenMP programs that kbundle finishes run on LLVM's runtime, with the CPU as their device.
# shellcheck source=tests/support/interop.sh
. "$ROOT/tests/support/interop.sh"
# shellcheck source=tests/support/recipes.sh
. "$ROOT/tests/support/recipes.sh"

export OMP_TARGET_OFFLOAD=MANDATORY

# The host changes only its own copies of the variables, so on the device they keep their values.
# The program prints "1 40 5" if it offloads, and "2 41 6" if not.
write_sources() {
    cat >main.c <<'SOURCE'
int printf(const char *, ...), sum(int);
#pragma omp declare target
int marker = 1;
extern int lonely;
#pragma omp end declare target
static int early;
__attribute__((constructor(101))) static void start(void)
{
    marker = 2;
#pragma omp target map(from : early)
    early = marker;
}
int main(void)
{
    lonely = 6;
#pragma omp target update from(lonely)
    printf("%d %d %d\n", early, sum(39), lonely);
}
SOURCE
    cat >sum.c <<'SOURCE'
#pragma omp declare target
extern int marker;
#pragma omp end declare target
int sum(int value)
{
#pragma omp target parallel for reduction(+ : value) map(tofrom : value)
    for (int i = 0; i < 1; i++)
        value += marker;
    return value;
}
SOURCE
    printf '#pragma omp declare target\nint lonely = 5;\n#pragma omp end declare target\n' >lonely.c
}

use_runtime() {
    need_x86_64
    need "clang-$1" "$OPENMP_RUNTIMES/llvm-$1/lib/libomptarget.so"
    export LIBRARY_PATH=$OPENMP_RUNTIMES/llvm-$1/lib
    export LD_LIBRARY_PATH=$LIBRARY_PATH
}

compile() { # clang's version, units, whose device objects become cpu.so
    local flags=(-O2 -fPIC -fdata-sections -fopenmp -fopenmp-targets=x86_64-pc-linux-gnu -c)
    for unit in "${@:2}"; do
        "clang-$1" "${flags[@]}" --offload-host-only "$unit.c" -o "$unit.o"
        "clang-$1" "${flags[@]}" --offload-device-only "$unit.c" -o "$unit.cpu.o"
    done
    cc -shared -Wl,-Bsymbolic ./*.cpu.o -lomp -o cpu.so
}

offloads_with() {
    use_runtime "$1"
    need ld.lld-22 ld.gold mold llvm-objdump-22
    write_sources
    compile "$1" main sum lonely
    exits 0 kbundle link cpu.so --emit openmp-object -o device.o
    is_empty err
    for linker in bfd gold mold lld; do
        local link=(cc "-fuse-ld=$linker" -B/usr/lib/llvm-22/bin "-Wl,--gc-sections")
        "${link[@]}" main.o sum.o lonely.o device.o -lomp -lomptarget -o app
        same "$(./app)" "1 40 5"
        finds 0 "" app device.o --strict
        holds app cpu.so
        # The link fails even for a library, which may have other undefined symbols.
        exits 1 "${link[@]}" -shared main.o lonely.o device.o -o lacking.so
        has err _sum_l6
    done
    "${link[@]}" -shared main.o sum.o lonely.o device.o -lomp -lomptarget -o libapp.so
    cc ./libapp.so -o shared
    same "$(./shared)" "1 40 5"
    llvm-objdump-22 --offloading app >out
    has out openmp

    # The runtime passes over the code for a GPU that it does not have.
    kbundle link "$FIXTURES/sm_80.cubin" cpu.so "$SAMPLES/gfx90a.hsaco" --emit openmp-object -o device.o
    cc main.o sum.o lonely.o device.o -lomp -lomptarget -o app
    same "$(./app)" "1 40 5"
    same "$(query '[.images[] | .kind + " " + .target]' list app)" '["openmp sm_80","openmp x86_64","openmp gfx90a"]'
    kbundle prune device.o --drop sm_80 -o device.o >out
    cc main.o sum.o lonely.o device.o -lomp -lomptarget -o app
    same "$(./app)" "1 40 5"
    holds app cpu.so "$SAMPLES/gfx90a.hsaco"
}

test_libomptarget_19() { offloads_with 19; }
test_libomptarget_22() { offloads_with 22; }

test_the_recipe_and_a_copy_of_the_source() {
    use_runtime 22
    write_sources
    cat lonely.c >>sum.c
    clang() { clang-22 "$@"; }
    follow_recipe "## OpenMP"
    same "$(./app)" "1 40 5"

    mkdir copy
    cp sum.c copy
    clang -fopenmp -fopenmp-targets=x86_64-pc-linux-gnu -fPIC --offload-host-only -c copy/sum.c -o copy/sum.o
    exits 1 cc main.o copy/sum.o device.o -lomp -lomptarget -o app
    has err .offloading.entry.__omp_offloading_
    refuses "is relocatable" link sum.cpu.o --emit openmp-object -o device.o
    cc -shared main.cpu.o -o cpu.so
    kbundle link cpu.so --emit openmp-object -o device.o
    cc main.o sum.o device.o -lomp -lomptarget -o app
    finds 1 kernel-missing app
}

test_a_device_link_for_an_amd_gpu() {
    use_runtime 19
    need ld.lld-19
    write_sources
    cat lonely.c >>sum.c
    for unit in main sum; do
        local compile=(clang-19 -O2 -fPIC -fopenmp --offload-arch=gfx90a -nogpulib -c "$unit.c")
        "${compile[@]}" --offload-host-only -o $unit.o
        "${compile[@]}" --offload-device-only -o $unit.bc
    done
    kbundle link {main,sum}.bc "$LIBRARY_PATH/libomptarget-amdgpu-gfx90a.bc" --device-link --emit openmp-object -o device.o
    cc main.o sum.o device.o -lomp -lomptarget -o app
    finds 0 "" app --strict --require gfx90a
    same "$(query '[.images[] | .format, (.kernels | length)]' show app)" '["amdgpu",2]'
}

test_aarch64() {
    need clang-19 clang-22 aarch64-linux-gnu-gcc qemu-aarch64 ld.lld-22
    printf 'void f(int *p) {\n#pragma omp target map(p[:1])\n*p = 1; }\n' >f.c
    echo 'int main(void) { return 0; } int __tgt_target_kernel(void) { return 0; }' >main.c
    for case in "19 32" "22 56"; do
        local compile=("clang-${case% *}" --target=aarch64-linux-gnu -O2 -fPIC -fopenmp -fopenmp-targets=aarch64-linux-gnu -c f.c)
        "${compile[@]}" --offload-host-only -o f.o
        "${compile[@]}" --offload-device-only -o f.cpu.o
        aarch64-linux-gnu-gcc -shared f.cpu.o -o cpu.so
        kbundle link cpu.so --emit openmp-object --host aarch64-linux-gnu -o device.o
        aarch64-linux-gnu-gcc -static -Wl,--gc-sections main.c f.o device.o "$ROOT/tests/support/openmp_stub.c" -o app
        same "$(qemu-aarch64 ./app)" "register 1 images, ${case#* } bytes of entries
unregister 1 images"
        cmp 0.image cpu.so
        finds 0 "" app --strict
    done
}
