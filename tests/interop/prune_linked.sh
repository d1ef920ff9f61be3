# shellcheck shell=bash
# Pruned libraries and programs, from every linker.
# shellcheck source=tests/support/interop.sh
. "$ROOT/tests/support/interop.sh"
# shellcheck source=tests/support/linked.sh
. "$ROOT/tests/support/linked.sh"

hip() {
    clang-22 -x hip -nogpulib -nogpuinc --offload-arch=gfx906 --offload-arch=gfx1030 -O2 -fPIC "$@"
}

# Makes first.o and second.o with the given flags, and what they are linked with.
compile() {
    need clang-22 clang++-22 ld.gold ld.lld-22 mold eu-elflint llvm-strip-22 patchelf
    for name in first second; do
        hip -DNAME=$name -cuid=$name "$@" -c "$HERE/prune_kernel.hip" -o $name.o
    done
    clang++-22 -O1 -fPIC -c "$HERE/prune_host.cpp" -o host.o
    # glibc loads RELR only in files that ask for this version, and Debian 12's mold forgets to.
    echo 'GLIBC_ABI_DT_RELR { global: *; };' >versions
    cc -shared -fPIC "$ROOT/tests/support/hip_stub.c" -Wl,--version-script=versions -o stub.so
    cc -fPIC -c -x c - -o main.o <<<'int run(void); int main(void) { return run(); }'
    cc -x c - -o load -ldl <<'C'
#include <dlfcn.h>
int main(int count, char **words) { return ((int (*)(void))dlsym(dlopen(words[1], RTLD_NOW), "run"))(); }
C
    objects=(first.o second.o)
}

link_as() { # linker, flags
    # shellcheck disable=SC2086 # a list of flags
    clang++-22 --ld-path="$(command -v "ld.$1")" $2 main.o "${objects[@]}" host.o ./stub.so -o linked
}

# The host code must run, and each kernel must be registered with code for just the given targets.
works() { # file, targets
    rm -f first.hipfb second.hipfb
    if [[ $flags = *-shared* ]]; then ./load "./$1"; else "./$1"; fi >out
    same "$(cat out)" "thrown and caught"
    for name in first second; do
        same "$(kbundle kernels $name.hipfb --kernel $name | grep -o 'gfx[0-9]*' | sort | xargs)" "$2"
    done
}

survives() { # file, targets
    echo "$linker $flags"
    is_as_sound "$1" linked
    before_and_after_tools works "$@"
}

shrinks() {
    exits 0 kbundle prune linked --keep gfx1030 -o pruned
    cp err warnings
    [ "$(size_of pruned)" -le $(($(size_of linked) - 70000)) ] || fail "$linker $flags: no smaller"
    survives pruned gfx1030
    kbundle prune pruned --keep gfx1030 -o again >out
    cmp pruned again
}

each_linker_and_mode() {
    for linker in bfd gold lld-22 mold; do
        for flags in -shared -pie -no-pie {-shared,-pie}" -Wl,-z,pack-relative-relocs"; do
            [[ $linker = gold && $flags = *relative* ]] && continue
            link_as $linker "$flags"
            [[ $flags != *rel* ]] || has <(readelf -SW linked) .relr.dyn
            "$@"
        done
    done
}

# With the linkers' defaults, no page gets a right that it did not have.
shrinks_silently() {
    shrinks
    is_empty warnings
}

# An unused entry among the program headers makes a join needless.
free_an_entry() {
    local line
    line=$(readelf -lW linked | grep -E '^  [A-Z_]+ +0x' | grep -n NOTE | tail -n 1)
    poke linked $((64 + 56 * (${line%%:*} - 1))) '\0'
}

test_every_linker_and_mode() {
    compile
    each_linker_and_mode shrinks_silently
}

test_relocatable_device_code() {
    compile -fgpu-rdc
    clang++-22 --hip-link -fgpu-rdc --offload-arch=gfx906 --offload-arch=gfx1030 -no-hip-rt \
        -r first.o second.o -o device_linked.o
    objects=(device_linked.o)
    each_linker_and_mode shrinks_silently
    same "$(nm pruned | grep -c "^$(readelf -SW pruned | grep -oP '\.hip_fatbin +PROGBITS +\K\w+') . __hip_fatbin")" \
        "$(nm linked | grep -c '[rR] __hip_fatbin')"
}

test_unusual_layouts() {
    compile
    while IFS='|' read -r linker flags; do
        link_as "$linker" "$flags"
        shrinks_silently
    done <<'CASES'
bfd|-pie -Wl,-z,noseparate-code
bfd|-shared -Wl,-z,now,--emit-relocs
bfd|-pie -Wl,-z,norelro
bfd|-no-pie -Wl,-z,norelro
bfd|-shared -Wl,-z,noseparate-code,-z,max-page-size=0x200000
bfd|-no-pie -Wl,-z,max-page-size=0x200000
gold|-pie -Wl,-z,norelro
gold|-no-pie -Wl,-z,norelro
lld-22|-shared -Wl,--no-rosegment
lld-22|-shared -Wl,-z,norelro
lld-22|-pie -Wl,--no-rosegment,-z,norelro
lld-22|-pie -Wl,-z,separate-loadable-segments
lld-22|-pie -Wl,--apply-dynamic-relocs,--emit-relocs
lld-15|-pie
mold|-pie -Wl,-z,norelro
CASES
}

# Uninitialized data cannot have a segment to itself, so this section cannot be cut off from it.
test_zeros_and_holes_where_no_page_can_be_cut() {
    compile
    echo 'SECTIONS { .hip_fatbin : { *(.hip_fatbin) } } INSERT BEFORE .bss;' >last.lds
    linker=bfd flags="-shared -Wl,-T,last.lds"
    link_as $linker "$flags"
    exits 0 kbundle prune linked --keep gfx1030 -o pruned
    has err "no page of .hip_fatbin can be cut"
    same "$(size_of pruned)" "$(size_of linked)"
    same "$(readelf -lrW pruned)" "$(readelf -lrW linked)"
    survives pruned gfx1030
    [ "$(stat -c %b pruned)" -lt "$(stat -c %b linked)" ]
    kbundle prune linked --keep gfx1030 -o - 2>err | cmp - pruned
}

# Wheels are shipped so: patchelf has moved tables into a segment at the end.
test_files_that_were_edited_before() {
    compile
    for linker in bfd gold lld-22 mold; do
        for flags in -shared -no-pie; do
            [ "$linker $flags" != "mold -no-pie" ] || continue # which patchelf and strip break by themselves
            link_as $linker "$flags -s"
            patchelf --set-rpath /a/path linked
            shrinks
        done
    done
}

# patchelf lets a long table run on into the next segment. GNU strip breaks that, pruned or not.
test_a_section_that_lies_in_two_segments() {
    compile
    seq -f 'int exported_%g;' 500 | cc -c -x c - -o names.o
    flags="-no-pie -rdynamic names.o"
    for linker in bfd gold lld-22; do
        link_as $linker "$flags"
        patchelf --set-rpath /a/path linked
        exits 0 kbundle prune linked --keep gfx1030 -o pruned
        [ "$(size_of pruned)" -le $(($(size_of linked) - 70000)) ] || fail "$linker: no smaller"
        works pruned gfx1030
    done
}

test_each_step_after_the_other() {
    compile -g
    flags=-shared
    for linker in bfd gold lld-22 mold; do
        link_as $linker $flags
        cp linked pruned
        for step in --strip-debug --compress "--drop gfx906"; do
            # shellcheck disable=SC2086 # an option and its value
            same "$(query '.new_size <= .old_size and .changed' prune pruned --in-place $step)" true
        done
        survives pruned gfx1030
        kbundle prune pruned --in-place --decompress >out
        survives pruned gfx1030
    done
}

test_decompressing_needs_a_new_segment() {
    compile --offload-compress
    for linker in bfd gold lld-22 mold; do
        for flags in -shared -pie -no-pie; do
            link_as $linker $flags
            kbundle prune linked --decompress -o pruned >out
            same "$(query '[.images[].compression] | unique' list pruned)" '["none"]'
            survives pruned "gfx1030 gfx906"
            kbundle prune pruned --keep gfx906 -o again >out
            survives again gfx906
        done
    done
}

# Prints what the program registers, and the constants on both sides of its payloads.
prints_what_is_wanted() {
    "./$1" | cmp - wanted
}

# The section is split, so that payloads can leave it or free pages in its middle.
test_sycl_payloads_among_other_constants() {
    need clang-22 ld.gold ld.lld-22 mold eu-elflint llvm-strip-22 patchelf
    echo saxpy >entries
    for target in x86_64 fpga; do
        seq -f "$target %g" 5000 >$target.bin
        kbundle bundle $target.bin --target spir64_$target --format native --entries entries -o $target.kb
    done
    kbundle link x86_64.kb fpga.kb -o both.o
    kbundle link fpga.kb -o one.o
    objcopy --rename-section .lrodata=.rodata,alloc,load,readonly,data,contents both.o
    for side in before after; do
        cc -fPIC -c -x c - -o $side.o <<<"int puts(const char *); const char ${side}[] = \"$side\";
            __attribute__((constructor(101))) static void say(void) { puts($side); }"
    done
    cc -fPIC -c "$ROOT/tests/support/sycl_stub.c"
    for linker in bfd gold lld-22 mold; do
        for flags in -pie -no-pie; do
            echo "$linker $flags"
            for name in one both; do
                clang-22 --ld-path="$(command -v ld.$linker)" $flags -rdynamic sycl_stub.o before.o $name.o after.o -o $name
            done
            exits 0 kbundle prune both --drop spir64_x86_64 -o pruned
            is_empty err
            [ "$(size_of pruned)" -le $(($(size_of both) - 45000)) ] || fail "no smaller"
            is_as_sound pruned both
            ./one >wanted
            before_and_after_tools prints_what_is_wanted pruned

            kbundle prune both --compress -o small >out
            kbundle prune small --decompress -o grown >out
            is_as_sound grown both
            ./both >wanted
            before_and_after_tools prints_what_is_wanted grown
        done
    done
}

test_aarch64_with_pages_of_64_kib() {
    need clang-22 aarch64-linux-gnu-gcc qemu-aarch64 ld.lld-22
    for name in first second; do
        hip --target=aarch64-linux-gnu -DNAME=$name -c "$HERE/prune_kernel.hip" -o $name.o
    done
    echo 'int main(void) { return 0; }' >main.c
    aarch64-linux-gnu-gcc -c "$ROOT/tests/support/hip_stub.c" main.c
    for flags in -pie -static "-pie -fuse-ld=lld-22"; do
        # shellcheck disable=SC2086 # a list of flags
        clang-22 --target=aarch64-linux-gnu $flags first.o second.o hip_stub.o main.o -o linked
        same "$(query '.new_size < .old_size' prune linked --keep gfx906 --compress -o pruned)" true
        rm -f second.hipfb
        qemu-aarch64 -L /usr/aarch64-linux-gnu ./pruned
        same "$(query '[.kernels[] | .name, .target]' kernels second.hipfb)" '["second","gfx906"]'
    done
}

test_aarch64_code_that_takes_the_address_of_a_bundle() {
    need clang-22 aarch64-linux-gnu-gcc aarch64-linux-gnu-objcopy qemu-aarch64
    for name in first second; do
        hip --target=aarch64-linux-gnu -DNAME=$name -c "$HERE/prune_kernel.hip" -o $name.o
    done
    aarch64-linux-gnu-objcopy --add-symbol bundle=.hip_fatbin:0,global second.o
    echo 'extern const char bundle[] __attribute__((visibility("hidden")));
          int main(void) { return __builtin_strncmp(bundle, "__CLANG_OFFLOAD", 15) != 0; }' >main.c
    for model in small tiny; do
        aarch64-linux-gnu-gcc -O2 -mcmodel=$model "$ROOT/tests/support/hip_stub.c" main.c first.o second.o -o linked
        kbundle prune linked --keep gfx906 -o pruned >out 2>err
        qemu-aarch64 -L /usr/aarch64-linux-gnu ./pruned
        same "$(query '[.images[].target]' list second.hipfb)" '["gfx906"]'
    done
}

# The three sizes, each with the real runtime, a stand-in that saves what is registered, and comgr.
test_rocsparse() {
    local comgr=$AMD_TOOLS/lib/libamd_comgr.so
    need "$ROCSPARSE" "$comgr" "$PYTHON" eu-elflint patchelf
    cc -shared -fPIC "$ROOT/tests/support/hip_stub.c" -o stub.so
    kbundle unbundle "$ROCSPARSE" --target gfx1030 -o parts >out
    refuses "needs libamdhip64.so.5" prune "$ROCSPARSE" --keep gfx1030 --compress -o pruned.so
    local options=(--keep gfx1030 --force) load='import ctypes; ctypes.CDLL("./pruned.so")'
    while read -r megabytes way option; do
        options+=(${option:+"$option"})
        within_memory 256 kbundle prune "$ROCSPARSE" "${options[@]}" -o pruned.so >out 2>err
        is_empty err
        [ "$(size_of pruned.so)" -le $((megabytes * 1000000)) ]
        same "$(eu-elflint --gnu-ld pruned.so)" "No errors"
        "$PYTHON" -c "$load"
        NUMBERED=1 LD_PRELOAD=$PWD/stub.so "$PYTHON" -c "$load"
        "$PYTHON" "$HERE/prune_compare.py" "$comgr" "$way" gfx1030 parts ./*.hipfb >out
        same "$(cat out)" "111 $([ "$option" = --strip-debug ] && echo stripped || echo identical)"
        rm ./*.hipfb
        same "$(query .changed prune pruned.so "${options[@]}" --dry-run)" false
    done <<'SIZES'
205 lookup
46 unbundle --compress
21 unbundle --strip-debug
SIZES
    same "$(query .kernels kernels pruned.so | jq -c 'map(del(.image, .file))' | sha256sum)" \
        "$(query .kernels kernels "$ROCSPARSE" --target gfx1030 | jq -c 'map(del(.image, .file))' | sha256sum)"
    strip pruned.so
    patchelf --set-rpath /a/path pruned.so
    "$PYTHON" -c "$load"
}
