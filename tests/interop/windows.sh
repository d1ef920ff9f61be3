# shellcheck shell=bash
# PE and COFF hosts from real compilers and linkers, beside the tools that read and write them.
# shellcheck source=tests/support/interop.sh
. "$ROOT/tests/support/interop.sh"

MINGW=x86_64-w64-mingw32 WINDOWS=host-x86_64-pc-windows-msvc GPU=hip-amdgcn-amd-amdhsa--gfx906

# Compiles kernels of each sort, and a variable.
windows_hip() { # clang's version, triple, output, further flags
    need "clang-$1"
    cat "$FIXTURES/sources/fill.hip" - >k.hip <<'HIP'
extern "C" __attribute__((global)) void plain(int *p) { *p = 1; }
namespace n { template <class T> __attribute__((global)) void twice(T *p) { *p *= 2; } }
__attribute__((device)) int counter;
#ifndef STALE
template __attribute__((global)) void n::twice<float>(float *);
#endif
int host_function(int x) { return x; }
HIP
    "clang-$1" -x hip --target="$2" -nogpulib -nogpuinc --offload-arch=gfx906 -O2 -cuid=k -c k.hip -o "$3" "${@:4}"
}

# Makes runtime.lib, an import library with all that the objects leave undefined.
runtime_for() {
    need llvm-nm-22 llvm-dlltool-22
    { echo LIBRARY runtime.dll && echo EXPORTS && llvm-nm-22 -uj "$@" | sed '/:$/d'; } >runtime.def
    llvm-dlltool-22 -m i386:x86-64 -d runtime.def -l runtime.lib
}

link_with_lld() { # output, objects and options
    need lld-link-22
    lld-link-22 /dll /noentry /noimplib "/out:$1" runtime.lib "${@:2}"
}

link_with_gnu() { # output, objects and options
    need $MINGW-ld
    $MINGW-ld -shared -e 0 -o "$@" runtime.lib
}

digests() {
    query '[.images[] | [.target, .sha256]]' list --digests "$1"
}

# Each file must have the images of the first, and no finding.
are_alike() {
    for file; do
        same "$(digests "$file")" "$(digests "$1")"
        finds 0 "" "$file"
    done
}

test_hip_through_windows_linkers() {
    for version in 19 22; do
        windows_hip $version x86_64-pc-windows-msvc msvc.obj
        windows_hip $version $MINGW gnu.obj -g
        runtime_for msvc.obj gnu.obj
        link_with_lld lld.dll msvc.obj /opt:ref,icf
        link_with_lld merged.dll msvc.obj /merge:.hip_fatbin=.rdata /merge:.rdata=.text
        lld-link-19 /entry:plain /subsystem:console /out:lld.exe msvc.obj runtime.lib
        llvm-lib-22 /out:k.lib msvc.obj runtime.lib
        are_alike msvc.obj lld.dll merged.dll lld.exe k.lib
        # These export every function, under names that look like those of kernels.
        link_with_gnu gnu.dll gnu.obj
        link_with_gnu cut.dll gnu.obj -s
        ld.lld-22 -m i386pep -shared -e plain gnu.obj runtime.lib -o mingw.dll
        $MINGW-strip gnu.dll -o stripped.dll
        are_alike gnu.obj gnu.dll cut.dll mingw.dll stripped.dll
    done
    llvm-objcopy-22 --dump-section .hip_fatbin=bundle msvc.obj unused.obj
    clang-offload-bundler-22 -type=o -unbundle -targets=$GPU -input=bundle -output=theirs
    holds lld.dll theirs
    $MINGW-objcopy --only-keep-debug gnu.dll gnu.debug
    finds 0 "" gnu.debug --allow-empty
}

test_hip_for_windows_on_arm() {
    windows_hip 22 aarch64-pc-windows-msvc k.obj
    lld-link-22 /dll /noentry /force:unresolved k.obj 2>err
    are_alike k.obj k.dll
}

test_stale_device_code_on_windows() {
    windows_hip 22 x86_64-pc-windows-msvc stale.hipfb -DSTALE --offload-device-only
    for triple in x86_64-pc-windows-msvc $MINGW; do
        windows_hip 22 "$triple" k.obj --offload-host-only -Xclang -fcuda-include-gpubinary -Xclang stale.hipfb
        finds 1 kernel-missing k.obj
        has out "registers the kernel '_ZN1n5twiceIfEEvPT_'"
    done
    runtime_for k.obj
    link_with_gnu k.dll k.obj -s --exclude-all-symbols
    finds 0 kernel-missing k.dll
    link_with_lld merged.dll k.obj /merge:.hip_fatbin=.rdata /lldmingw /exclude-all-symbols
    finds 0 kernel-missing merged.dll
}

test_delayed_imports_name_the_runtime() {
    windows_hip 22 x86_64-pc-windows-msvc k.obj --offload-compress
    runtime_for k.obj
    sed -i s/runtime.dll/amdhip64_5.dll/ runtime.def
    llvm-dlltool-22 -m i386:x86-64 -d runtime.def -l runtime.lib
    link_with_lld k.dll k.obj /delayload:amdhip64_5.dll /alternatename:__delayLoadHelper2=plain
    llvm-readobj-22 --coff-imports k.dll >out
    has out DelayImport
    finds 1 runtime k.dll
}

test_windows_links_without_a_device_link() {
    for version in 19 22; do
        windows_hip $version x86_64-pc-windows-msvc new.obj -fgpu-rdc --offload-new-driver
        finds 0 "" new.obj
        llvm-offload-binary-22 new.obj --image=file=theirs.bc,arch=gfx906
        kbundle compat llvm-offload-binary new.obj --image=file=ours.bc,arch=gfx906
        cmp ours.bc theirs.bc
        runtime_for new.obj
        link_with_lld new.dll new.obj
        finds 1 unlinked new.dll
    done
    windows_hip 22 x86_64-pc-windows-msvc old.obj -fgpu-rdc
    finds 0 "" old.obj
    lld-link-22 /dll /noentry /force:unresolved old.obj 2>err
    finds 1 registration old.dll
}

# lld puts the binaries and the names of the entries into one section, .llvm.
test_offload_binaries_among_names() {
    need llvm-mc-22
    kbundle bundle "$SAMPLES/gfx90a.hsaco" --emit offload-binary -o code
    llvm-mc-22 -triple x86_64-pc-windows-msvc -filetype=obj -o k.obj <<'ASM'
        .macro entry name, group
        .section .llvm.rodata.offloading, "dr"; 1: .asciz "\name"
        .section llvm_offload_entries$\group, "dr"; .p2align 3
        .quad 0; .short 1, 1; .long 0; .quad 1b, 1b, 0, 0, 0
        .endm
        .section .llvm.first, "dr"; .asciz "text"
        .section .llvm.offloading, "dr"; .p2align 3; .incbin "code"
        entry saxpy, OE
        .section llvm_offload_entries$OF, "dr"; .fill 24
        entry gone, OG
ASM
    runtime_for k.obj
    link_with_lld lld.dll k.obj
    link_with_gnu gnu.dll k.obj
    link_with_gnu cut.dll k.obj -s
    for file in k.obj lld.dll gnu.dll cut.dll; do
        holds $file "$SAMPLES/gfx90a.hsaco"
        finds 1 kernel-missing $file
        same "$(jq -r '.findings[].message' out)" "the host registers the kernel 'gone', which no image has"
    done
    same "$(query '.images[].location' list lld.dll)" '".llvm"'
    poke lld.dll $(($(offset_of lld.dll $'\x10\xff\x10\xad') + 12)) X
    finds 1 structure lld.dll
}

wrap_for() { # host, output, arguments of Intel's wrapper
    need "$DPCPP/bin/compiler/clang-offload-wrapper"
    "$DPCPP/bin/compiler/clang-offload-wrapper" -host="$1" -o=wrapper.bc "${@:3}"
    "$DPCPP/bin/compiler/clang" --target="$1" -w -c wrapper.bc -o "$2"
}

test_intels_wrapper_for_windows() {
    # So many entries need more relocations than a section's header can count.
    seq -f 'k%g' 66000 >many.sym
    local images=(-kind=sycl -target=spir64 -compile-opts=-O2 "-entries=$FIXTURES/sources/wrapped.sym"
        "-properties=$FIXTURES/sources/wrapped.prop" "$SAMPLES/saxpy.spv"
        -target=spir64_gen -entries=many.sym "$FIXTURES/zebin.intel")
    wrap_for x86_64-pc-linux-gnu elf.o "${images[@]}"
    wrap_for x86_64-pc-windows-msvc k.obj "${images[@]}"
    llvm-readobj-22 -S k.obj >out
    has out NRELOC_OVFL
    runtime_for k.obj
    link_with_lld lld.dll k.obj
    link_with_lld merged.dll k.obj /merge:.rdata=.text
    link_with_gnu gnu.dll k.obj --gc-sections
    local records='[.images[] | del(.file, .location, .offset)]'
    query "$records" show elf.o >expected
    for file in k.obj lld.dll merged.dll gnu.dll; do
        query "$records" show $file | cmp - expected
    done
    "$DPCPP/bin/compiler/clang-offload-extract" -q --stem=theirs lld.dll
    kbundle compat clang-offload-extract -q --stem=ours lld.dll
    same "$(sorted_digests ours.*)" "$(sorted_digests theirs.*)"

    wrap_for x86_64-pc-windows-msvc openmp.obj -kind=openmp -target=spir64 "$SAMPLES/saxpy.spv"
    runtime_for openmp.obj
    link_with_lld openmp.dll openmp.obj
    are_alike openmp.obj openmp.dll
    holds openmp.dll "$SAMPLES/saxpy.spv"
}

test_clang_bundles_coff_with_the_drop_in() {
    windows_hip 22 x86_64-pc-windows-msvc theirs.obj -fgpu-rdc
    windows_hip 22 x86_64-pc-windows-msvc ours.obj -fgpu-rdc -B "$BUILD/compat" -v 2>log
    has log "$BUILD/compat/clang-offload-bundler"
    are_alike theirs.obj ours.obj
    same "$(sections_of ours.obj)" "$(sections_of theirs.obj)"
}

test_intels_fat_objects_for_windows() {
    need "$DPCPP/bin/compiler/clang++"
    echo '__attribute__((sycl_device)) int twice(int x) { return 2 * x; }' >k.cpp
    "$DPCPP/bin/compiler/clang++" -fsycl --target=x86_64-pc-windows-msvc -c k.cpp -o theirs.obj
    "$DPCPP/bin/compiler/clang++" -fsycl --target=x86_64-pc-windows-msvc -c k.cpp -o ours.obj -B "$BUILD/compat"
    are_alike theirs.obj ours.obj
    same "$(sections_of ours.obj)" "$(sections_of theirs.obj)"
    runtime_for ours.obj
    link_with_lld k.dll ours.obj /nodefaultlib
    finds 1 unlinked k.dll
}

# Prints all that LLVM sees of the sections, but where they are.
sections_of() {
    llvm-readobj-22 -S "$1" | sed '/File:\|Pointer\|Virtual/d; s/ (\(.. \)*..)$//'
}

# Prints the relocations and symbols too.
contents_of() {
    sections_of "$1"
    llvm-readobj-22 -r --symbols "$1" | sed /File:/d
}

# Each bundler must unbundle what the other made, and the host's object must come back as it was.
round_trip() {
    local options=(-type=o "-targets=$WINDOWS,$GPU") ours=(kbundle compat clang-offload-bundler)
    echo code >device
    "${ours[@]}" "${options[@]}" -input="$1" -input=device -output=ours.obj
    clang-offload-bundler-22 "${options[@]}" -unbundle -input=ours.obj -output=/dev/null -output=by-llvm
    cmp by-llvm device
    clang-offload-bundler-22 "${options[@]}" -input="$1" -input=device -output=theirs.obj
    for file in theirs.obj ours.obj; do
        "${ours[@]}" "${options[@]}" -unbundle -input=$file -output=host.obj -output=by-us
        cmp by-us device
        diff <(sections_of host.obj) <(sections_of "$1")
    done
    diff -a <(contents_of host.obj) <(contents_of "$1")
    link_with_lld fat.dll ours.obj /timestamp:0
    link_with_lld plain.dll "$1" /timestamp:0
    cmp fat.dll plain.dll
}

assemble_coff() {
    need llvm-mc-22 clang-offload-bundler-22
    llvm-mc-22 -triple x86_64-pc-windows-msvc -filetype=obj -o "$1"
}

test_bundling_coff_at_its_limits() {
    assemble_coff relocations.obj <<<'.data; here: .rept 70000; .quad here; .endr'
    runtime_for relocations.obj
    round_trip relocations.obj

    # The names of new sections now start beyond what seven digits can tell.
    printf '.data; %s: .byte 1\n' "$(head -c 10000000 /dev/zero | tr '\0' n)" | assemble_coff names.obj
    round_trip names.obj
    has ours.obj //AAmJ

    need $MINGW-as
    $MINGW-as -mbig-obj -o big.obj <<<'.file "a name that runs on through several records.s"; .data; 1: .quad 1b'
    round_trip big.obj
}

test_bundling_makes_a_bigobj_when_sections_run_out() {
    { echo '.file "a name that runs on through several records.s"' && seq -f '.section .data$%g, "dw"; .byte 1' 65275; } |
        assemble_coff many.obj
    same "$(od -An -tx1 -N4 many.obj)" " 64 86 fe fe"
    runtime_for many.obj
    round_trip many.obj
    same "$(od -An -tx1 -N4 ours.obj)" " 00 00 ff ff"
}

test_unbundling_renumbers_coff_sections() {
    cat >rest.s <<'ASM'
        .section .text$f, "xr", discard, f; .globl f; f: ret
        .section .data$f, "dw", associative, f; .quad f, weak
        .data; .weak weak; weak: .quad f
        .addrsig; .addrsig_sym f
ASM
    assemble_coff plain.obj <rest.s
    printf '.section "__CLANG_OFFLOAD_BUNDLE__%s", "yn"; inside: .byte 0\n' $WINDOWS | cat - rest.s >fat.s
    assemble_coff fat.obj <fat.s
    local unbundle=(kbundle compat clang-offload-bundler -type=o -unbundle "-targets=$WINDOWS" -output=host.obj)
    "${unbundle[@]}" -input=fat.obj
    same "$(sections_of host.obj | grep -v Number)" "$(sections_of plain.obj | grep -v Number)"
    runtime_for plain.obj
    for object in host plain; do
        link_with_lld k.dll $object.obj /timestamp:0 /include:f
        mv k.dll $object.dll
        link_with_gnu gnu.dll $object.obj
    done
    cmp host.dll plain.dll

    echo '.quad inside' | cat fat.s - | assemble_coff fat.obj
    exits 1 "${unbundle[@]}" -input=fat.obj
    has err "a relocation refers to __CLANG_OFFLOAD_BUNDLE__host"
}
