# shellcheck shell=bash
# The objects that kbundle writes for Windows, linked in each way and run under Wine.
# shellcheck source=tests/support/interop.sh
. "$ROOT/tests/support/interop.sh"
# shellcheck source=tests/support/hip.sh
. "$ROOT/tests/support/hip.sh"

MINGW=x86_64-w64-mingw32 MSVC=x86_64-pc-windows-msvc

# Setting Wine up takes most of a test's time. Its server must be gone before its directory is.
start_wine() {
    need_x86_64
    need wine wineserver $MINGW-gcc clang-22 ld.lld-22 lld-link-22 llvm-dlltool-22 llvm-lib-22
    export WINEPREFIX=$PWD/wine WINEDEBUG=-all WINEDLLOVERRIDES='mscoree=;mshtml='
    trap 'wineserver -k || true; wineserver -w' EXIT
}

# Wine's server would keep a pipe open, so the output goes through a file.
run() {
    wine "$@" >wine.out 2>wine.err || fail "$* fails: $(cat wine.err)"
    tr -d '\r' <wine.out
}

# Makes runtime.dll and runtime.lib. Without Microsoft's start-up code, start.obj stands in for it.
make_runtime() {
    $MINGW-gcc -shared -D__USE_MINGW_ANSI_STDIO "$@" -o runtime.dll -Wl,--output-def,runtime.def
    llvm-dlltool-22 -m i386:x86-64 -D runtime.dll -d runtime.def -l runtime.lib
    llvm-dlltool-22 -m i386:x86-64 -D msvcrt.dll -d <(echo EXPORTS exit) -l msvcrt.lib
    clang-22 --target=$MSVC -c "$ROOT/tests/support/windows_start.c" -o start.obj
}

by_gnu() { # output, inputs
    $MINGW-gcc -Wl,--gc-sections,--fatal-warnings -o "$@" runtime.lib
}

by_lld() {
    clang-22 --target=$MINGW -fuse-ld=lld "-L$(dirname "$($MINGW-gcc -print-libgcc-file-name)")" \
        -Wl,--gc-sections -o "$@" runtime.lib
}

by_lld_link() {
    lld-link-22 /entry:start /subsystem:console /opt:ref,icf /nodefaultlib /wx "/out:$1" "${@:2}" \
        start.obj runtime.lib msvcrt.lib
}

test_sycl_and_embedded_objects_run() {
    need "$DPCPP/bin/compiler/clang-offload-wrapper"
    start_wine
    make_runtime "$ROOT/tests/support/sycl_stub.c" -Dmain=say_main
    cat >main.c <<'SOURCE'
int say_main(void);
__attribute__((constructor(101))) static void first(void) { say_main(); }
int main(void) { return say_main(); }
SOURCE
    clang-22 --target=$MSVC -c main.c -o by_lld_link.obj
    $MINGW-gcc -c main.c -o by_gnu.obj
    cp by_gnu.obj by_lld.obj

    # So many entries need more relocations than a section's header can count.
    seq -f 'k%g' 70000 >many.sym
    local sources=$FIXTURES/sources
    local images=(-kind=sycl -target=spir64 -entries=many.sym "$FIXTURES/kernels.spv" -compile-opts=-O2
        "-entries=$sources/wrapped.sym" "-properties=$sources/wrapped.prop" "$SAMPLES"/saxpy.{spv,manifest})
    "$DPCPP/bin/compiler/clang-offload-wrapper" -host=$MSVC -o=intels.bc "${images[@]}"
    "$DPCPP/bin/compiler/clang" --target=$MSVC -w -c intels.bc -o intels.obj
    by_lld_link intels.exe by_lld_link.obj intels.obj
    run intels.exe | sed /^unregister/d >registered
    same "$(grep -c ^entry registered) $(tail -n 2 registered | xargs)" "70002 main main"
    kbundle bundle --host $MSVC -o ours.obj --image "$FIXTURES/kernels.spv" --entries many.sym \
        --image "$SAMPLES/saxpy.spv" --compile-options=-O2 --manifest "$SAMPLES/saxpy.manifest" \
        --entries "$sources/wrapped.sym" --properties "$sources/wrapped.prop" 2>warnings
    kbundle compat clang-offload-wrapper -host=$MSVC -o=drop-in.ll "${images[@]}" 2>warnings
    clang-22 --target=$MSVC -w -c drop-in.ll -o drop-in.obj
    by_lld_link drop-in.exe by_lld_link.obj drop-in.obj
    run drop-in.exe | sed /^unregister/d | diff - registered
    for link in by_gnu by_lld by_lld_link; do
        $link ours.exe $link.obj ours.obj
        run ours.exe | grep -v '^property kbundle/' | diff - <(cat registered - <<<"unregister 2")
        exits 0 kbundle diff ours.exe intels.exe
    done

    anchors_work
    a_library_registers_while_it_is_loaded
    embedded_bytes_arrive
}

# Prints the steps of a run, without the details of the images.
steps_of() {
    run "$@" | grep -v '^image\|^entry\|^property' | xargs
}

anchors_work() {
    kbundle bundle "$SAMPLES/saxpy.spv" --host $MINGW -o small.obj
    kbundle bundle "$FIXTURES/kernels.spv" --host $MINGW --anchor kbundle_anchor_small -o twin.obj
    llvm-lib-22 /out:small.lib small.obj
    for way in "by_gnu:-Wl,-u," "by_lld:-Wl,-u," by_lld_link:/include:; do
        local link=${way%%:*}
        $link x.exe "$link.obj" small.lib
        exits 1 kbundle list x.exe
        $link x.exe "$link.obj" "${way#*:}kbundle_anchor_small" small.lib
        same "$(steps_of x.exe)" "register 1 main main unregister 1"
        $link x.exe "$link.obj" small.obj twin.obj
        same "$(steps_of x.exe)" "register 1 register 1 main main unregister 1 unregister 1"
        finds 0 "" x.exe
    done
}

a_library_registers_while_it_is_loaded() {
    cat >load.c <<'SOURCE'
#include <windows.h>
int say_main(void);
int main(void)
{
    HMODULE library = LoadLibraryA("small.dll");
    return say_main() || !FreeLibrary(library) || say_main();
}
SOURCE
    by_gnu load.exe load.c
    for link in by_gnu by_lld; do
        $link small.dll -shared small.obj
        same "$(steps_of load.exe)" "register 1 main unregister 1 main"
        holds small.dll "$SAMPLES/saxpy.spv"
    done
}

embedded_bytes_arrive() {
    cat >dump.c <<'SOURCE'
#include <stdio.h>
#include "code.h"
int main(void)
{
    const char *volatile start = code;
    return (size_t)start % 4096 || fwrite(code, 1, code_size, fopen("dumped", "wb")) != code_size;
}
SOURCE
    kbundle bundle "$SAMPLES"/*.hsaco --host $MINGW -o expected.hipfb
    for output in code.obj code.c; do
        kbundle bundle "$SAMPLES"/*.hsaco --host $MINGW --emit offload-bundle --embed code --header code.h -o $output
        for link in by_gnu by_lld; do
            $link dump.exe -Wall -Wextra -Werror dump.c $output
            run dump.exe
            cmp dumped expected.hipfb
            rm dumped
            holds dump.exe "$SAMPLES"/*.hsaco
        done
    done
}

# Compiles each source for the host alone, for the GPUs alone, and for both as theirs.NAME.obj.
compile_hip() { # triple, -fgpu-rdc or -fno-gpu-rdc
    local flags=("--target=$1" "$2" "--offload-arch=gfx906,gfx1030")
    for unit in a b; do
        hip "${flags[@]}" -cuid=$unit -c $unit.hip -o theirs.$unit.obj
        hip "${flags[@]}" -cuid=$unit -Xclang -cuid=$unit --offload-host-only -c $unit.hip -o $unit.obj
        hip "${flags[@]}" -cuid=$unit --offload-device-only --gpu-bundle-output -c $unit.hip -o $unit.code
    done
}

registers_like_clang() { # linker, triple, options of link
    kbundle link {a,b}.code --emit hip-object --host "$2" "${@:3}" -o device.obj
    $1 ours.exe {a,b}.obj device.obj
    export LOGGED=1 NUMBERED=1
    run theirs.exe >theirs.log
    has theirs.log " _Z4stepILi1EEvPi"
    has theirs.log " counter 4 "
    rm ./*.hipfb
    run ours.exe | diff - theirs.log
    local code='[.images[] | [.target, (.kernels | map([.name, .code_size]) | sort)]] | sort'
    for file in ours.exe device.obj; do same "$(query "$code" show $file)" "$(query "$code" show theirs.exe)"; done
    same "$(query '[.images[].sha256] | sort' list --digests ./*.hipfb)" "$(query '[.images[].sha256] | sort' list --digests device.obj)"
    finds 0 "" ours.exe --strict --same-kernels --require gfx906,gfx1030
}

test_hip_objects_run() {
    start_wine
    need clang++-19 clang++-22
    make_runtime "$ROOT/tests/support/hip_stub.c"
    write_hip_sources
    local VERSION
    for way in 19:by_lld_link:$MSVC 22:by_lld_link:$MSVC 22:by_gnu:$MINGW; do
        IFS=: read -r VERSION link triple <<<"$way"
        compile_hip "$triple" -fno-gpu-rdc
        $link theirs.exe theirs.{a,b}.obj
        registers_like_clang "$link" "$triple"
    done
    for VERSION in 19 22; do
        compile_hip $MSVC -fgpu-rdc
        hip --target=$MSVC -fgpu-rdc --offload-arch=gfx906,gfx1030 --hip-link -no-hip-rt -nostdlib -fuse-ld=lld \
            theirs.{a,b}.obj -Wl,/entry:start,/subsystem:console,start.obj,runtime.lib,msvcrt.lib -o theirs.exe
        registers_like_clang by_lld_link $MSVC --device-link
    done
}

# No ARM64 program runs here, so LLVM's disassembler follows the code.
test_objects_for_windows_on_arm_link() {
    need lld-link-22 llvm-objdump-22 clang-22
    cp "$FIXTURES/spec_constant.spv" k
    seq 65536 | sed 's/.*/k/' >inputs # The second descriptor lies megabytes into its section.
    kbundle bundle @inputs --host aarch64-pc-windows-msvc -o k.obj
    printf 'void %s(void) { __asm__("brk %s"); }\n' __sycl_register_lib 1 __sycl_unregister_lib 2 atexit 3 >runtime.c
    clang-22 --target=aarch64-pc-windows-msvc -c runtime.c -o runtime.obj
    lld-link-22 /dll /noentry /wx /debug:symtab /base:0x10000 /filealign:4096 k.obj runtime.obj
    llvm-objdump-22 -d --no-show-raw-insn k.dll |
        awk '$2 == "adrp" { page = $4 } $2 == "add" { rest = substr($5, 2) } $2 == "b" { print page "+" rest, $4 }' >calls
    same "$(cut -d' ' -f2 calls | tr -d '<>' | xargs)" "$(echo {,}{__sycl_register_lib,__sycl_unregister_lib,atexit})"
    while read -r address _; do
        od -An -tu2 -j $((address - 0x10000)) -N4 k.dll
    done < <(grep sycl calls) >descriptors
    same "$(xargs <descriptors)" "1 65535 1 65535 1 1 1 1"
}

# Microsoft's start-up code could not call a function that this table lacks.
test_control_flow_guard_knows_the_functions() {
    need lld-link-22 llvm-readobj-22 llvm-mc-22
    kbundle bundle "$SAMPLES/saxpy.spv" --host $MSVC -o k.obj
    llvm-mc-22 -triple $MSVC -filetype=obj -o config.obj <<'ASM'
        .globl _load_config_used; .section .rdata, "dr"; .p2align 3
        _load_config_used: .long 256; .fill 124; .quad __guard_fids_table, __guard_fids_count
        .long __guard_flags; .fill 108
ASM
    lld-link-22 /dll /noentry /guard:cf /force:unresolved k.obj config.obj 2>err
    llvm-readobj-22 --coff-load-config k.dll >out
    has out "GuardCFFunctionCount: 3"
}
