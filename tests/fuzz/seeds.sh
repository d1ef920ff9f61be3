# shellcheck shell=bash
# A function seed_NAME makes a target: it fills the directory NAME with inputs to start from.

# For their makers of the forms that no fixture has.
# shellcheck source=tests/cases/offload_bundles.sh
. "$ROOT/tests/cases/offload_bundles.sh"
# shellcheck source=tests/cases/other_containers.sh
. "$ROOT/tests/cases/other_containers.sh"
# shellcheck source=tests/cases/hosts.sh
. "$ROOT/tests/cases/hosts.sh"
# shellcheck source=tests/support/fatbin.sh
. "$ROOT/tests/support/fatbin.sh"
# shellcheck source=tests/support/kpack.sh
. "$ROOT/tests/support/kpack.sh"
# shellcheck source=tests/support/trees.sh
. "$ROOT/tests/support/trees.sh"

small_spirv=$FIXTURES/importer.spv
small_amdgpu=$FIXTURES/debug_props.amdgpu
small_library=-Wl,-z,noseparate-code,-z,norelro,--build-id=none

# Payloads

seed_spirv() {
    cp "$SAMPLES"/*.spv "$FIXTURES"/*.spv spirv
}

seed_bitcode() {
    cp "$SAMPLES"/*.bc "$FIXTURES"/*.bc bitcode
}

seed_amdgpu() {
    cp "$FIXTURES"/*.{hsaco,amdgpu} amdgpu
}

seed_cubin() {
    cp "$FIXTURES"/*.cubin cubin
}

seed_ptx() {
    cp "$FIXTURES"/{,sources/}*.ptx ptx
    cat >ptx/declarations <<'PTX'
/* a comment */ .version 8.0
.target sm_90a, debug
.address_size 64
.file 1 "a\"b.cu"
.extern .func (.param .b32 r) vprintf(.param .b64 a, .param .b64 b);
.weak .global .align 4 .b8 table[4] = {1, 2, 3, 4};
.global .attribute(.managed) .u32 a = 1, b[0x2];
# 1 "marker"
.func helper()
.visible .func helper() .noreturn { ret; }
.visible .entry k(.param .align 8 .b8 p[16], .param .u64 .ptr .global .align 4 q)
.maxntid 256, 1, 1 .reqntid 8 .minnctapersm 2 .maxnreg 32 { .shared .u32 s[8]; { ret; } }
.section .debug_info { .b8 1 }
PTX
}

seed_native() {
    cp "$FIXTURES"/*.intel native
}

# Containers

seed_kb() {
    cp "$ROOT"/tests/golden/*.kb kb
    kbundle bundle "$small_spirv" "$small_amdgpu" --manifest "$SAMPLES/saxpy.manifest" \
        --properties "$FIXTURES/sources/wrapped.prop" --link-options=-lm -o kb/small.kb
    kbundle bundle "$FIXTURES"/v[45].hsaco --compress -o kb/prefixed.kb
}

seed_loader() {
    cp "$ROOT"/tests/golden/*.kb loader
    local target images=()
    for target in gfx90a:xnack+ gfx9-generic amdgcnspirv fiji sm_80 sm_100f spir64 spir64_gen; do
        echo "some code that is much like the others, but for $target" >"$target"
        images+=(--image "$target" --format native --target "$target")
    done
    kbundle bundle "${images[@]}" --force -o loader/plain.kb 2>err
    kbundle bundle "${images[@]}" --force --compress -o loader/zstd.kb 2>err
    kbundle bundle --name blur "${images[@]}" --name sharpen --force -o loader/named.kb 2>err
    kbundle bundle "$FIXTURES"/v[345].hsaco --compress -o loader/prefixed.kb
}

seed_offload_bundle() {
    : >empty
    cp "$FIXTURES"/hip22-{compressed.hipfb,text.i} offload_bundle
    handmade offload_bundle/plain host-x86_64-unknown-linux-gnu- empty \
        hipv4-amdgcn-amd-amdhsa--gfx803:xnack- "$small_amdgpu" sycl-spir64-unknown-unknown "$small_spirv"
    for version in 1 2 3; do
        for method in zlib zstd; do
            compress "offload_bundle/$version$method" $version $method offload_bundle/plain
        done
    done
    compress offload_bundle/text 2 zstd "$FIXTURES/hip22-text.i"
    handmade offload_bundle/nested sycl-amdgcn-amd-amdhsa-gfx803 offload_bundle/3zstd
}

seed_offload_binary() {
    : >empty
    cp "$FIXTURES"/*.offload offload_binary
    kbundle bundle "$small_spirv" "$small_amdgpu" --link-options=-lm -o offload_binary/two.offload
    version_2 offload_binary/version2 "1 0 $small_amdgpu triple=amdgcn-amd-amdhsa arch=gfx803" \
        "1 1 empty note=only" "2 0 $FIXTURES/zstd.fatbin triple=nvptx64-nvidia-cuda"
    test_syclbin
    cp one one.syclbin two.syclbin offload_binary
}

seed_fatbin() {
    cp "$FIXTURES"/*.fatbin fatbin
}

# ELF files and archives.
seed_kpack() {
    cp "$FIXTURES"/*.kpack kpack
    for scheme in none zstd-per-kernel; do
        kpack "kpack/$scheme" "$scheme" '.toc.b = .toc.a | .toc.a[].metadata = {x: [1]}' \
            a gfx90a "$small_amdgpu" a amdgcnspirv "$small_spirv" c gfx90a:xnack+ "$FIXTURES/llvm22.offload"
    done
    msgpack <<<'{"kpack_search_paths": ["a.kpack", "b.kpack"], "kernel_name": "a"}' | assemble reference
    as -o kpack/split.o <<<'.section .hipFatBinSegment, "a"; .ascii "HIPK"; .zero 20
        .section .rocm_kpack_ref, "a"; .incbin "reference"'
}

seed_host() {
    cp "$FIXTURES"/*.o host
    kbundle bundle "$small_spirv" "$small_amdgpu" --properties "$FIXTURES/sources/wrapped.prop" -o sycl.o
    kbundle bundle "$small_spirv" --compress --host aarch64-unknown-linux-gnu -o host/aarch64.o
    kbundle bundle "$small_spirv" --embed code -o host/embedded.o
    cc -shared -nostdlib "$small_library" sycl.o -o host/sycl.so
    cc -shared -nostdlib "$small_library" -s -Wl,-z,pack-relative-relocs sycl.o -o host/stripped.so
    [ "$(uname -m)" != x86_64 ] || cc -shared -nostdlib "$small_library" "$FIXTURES/hip19-compressed.o" -o host/hip.so
    mv sycl.o host
    cuda_object host/cuda.o zstd <<<'.asciz "_Z4stepILi64EEvPi"; _Z24__device_stub__Z5plainPiPi:'
    cc -shared -nostdlib "$small_library" -Wl,-soname,libcudart.so.11.0 -xc /dev/null -o runtime.so
    cc -shared -nostdlib "$small_library" host/cuda.o -Wl,--no-as-needed runtime.so -o host/cuda.so

    cp "$small_spirv" a_rather_long_member_name.spv
    echo 'int x;' | cc -xc -c - -o host.o
    ar qcs host/gnu.a host.o a_rather_long_member_name.spv "$FIXTURES/hip22-compressed.hipfb"
    ar qcS host/nested.a host/gnu.a "$SAMPLES/saxpy.manifest"
    ar qcT thin.a saxpy.spv gfx90a.hsaco && mv thin.a host
    printf '!<arch>\n%-48s%-10d`\nname.spv' '#1/8' $((8 + $(size_of "$small_spirv"))) |
        cat - "$small_spirv" >host/bsd.a
}

# PE and COFF files, and their archives.
seed_windows() {
    cp "$FIXTURES"/*.{obj,dll,lib} windows
    printf '\0\0\xff\xff\1\0\x64\x86%040d' 0 >windows/intermediate.obj
}

seed_package() {
    cp "$small_spirv" a.spv
    tar -cf data.tar -b 1 a.spv
    gzip -k data.tar
    echo 2.0 >debian-binary
    ar qcS package/x.deb debian-binary data.tar.gz
    gzip <a.spv | cat - data.tar.gz >package/two.gz
    "$PROGRAMS/encode" zstd data.tar >package/x.tar.zst
    tar -cf package/old.tar -b 1 --format=v7 a.spv
    xz --format=lzma --lzma1=dict=64KiB <data.tar >package/x.tar.lzma
    printf '\37\235\220a\304\0' >package/x.Z
    tar -cf package/nested.tar -b 1 data.tar.gz
    assemble package/x.rpm <<ASM
.long 0xdbeeabed; .fill 92; .rept 2; .long 0x01e8ad8e, 0, 1 << 24, 8 << 24; .fill 24; .endr
.incbin "data.tar.gz"
ASM
    assemble package/x.zip <<ASM
start: .ascii "PK\3\4"; .short 10, 0, 0, 0, 0; .long 0, 0, 0; .short 5, 0; .ascii "a.spv"
1: .ascii "PK\1\2"; .short 10, 10, 0, 0, 0, 0; .long 0, 0, 0; .short 5, 0, 0, 0, 0; .long 0, 0; .ascii "a.spv"
2: .ascii "PK\5\6"; .short 0, 0, 1, 1; .long 2b - 1b, 1b - start; .short 0
ASM
    zstd -q --long=31 <data.tar >package/long.tar.zst
    xz -0 -T1 --block-size=512 <data.tar >package/x.tar.xz
    mv data.tar data.tar.gz package
}

seed_prune() {
    cp "$FIXTURES"/{hip*.{o,hipfb,i},*.fatbin,llvm22.offload,intel-wrapped.o} "$ROOT"/tests/golden/*.{kb,o} prune
    ar qcs prune/all.a "$FIXTURES"/hip{19-compressed,22-rdc}.o
    ar qcS prune/symbols.a "$FIXTURES"/{im,ex}porter.{amdgpu,spv}
    [ "$(uname -m)" != x86_64 ] || cc -shared -nostdlib "$small_library" "$FIXTURES/hip15.o" -o prune/hip.so
    cuda_object cuda.o zstd </dev/null
    cc -shared -nostdlib "$small_library" cuda.o -o prune/cuda.so
}

# Files that lose whole pages, need further segments, split a section, or must grow.
seed_linked() {
    [ "$(uname -m)" = x86_64 ] || return 0
    local flags file count=0
    cuda_host "input sm_75 sm_80 sm_86 sm_90" "plain sm_80 sm_86 sm_90"
    head -c 6000 /dev/zero >native.bin
    echo saxpy >entries
    kbundle bundle native.bin --target spir64_fpga --format native --entries entries -o native.kb
    kbundle link native.kb "$FIXTURES/exporter.spv" -o sycl.o
    objcopy --rename-section .lrodata=.rodata,alloc,load,readonly,data,contents sycl.o
    as -o rest.o <<<'.globl __sycl_register_lib, __sycl_unregister_lib, _start
        __sycl_register_lib: __sycl_unregister_lib: _start: lea 1f(%rip), %rax
        .section .rodata; 1: .quad 1; .section .note.GNU-stack'
    for flags in -shared "-shared $small_library" -no-pie "-pie -Wl,-z,pack-relative-relocs,--emit-relocs"; do
        for file in x.o sycl.o; do
            # shellcheck disable=SC2086 # a list of flags
            cc -nostdlib -Wl,-z,noseparate-code $flags $file rest.o -o "linked/$((++count))"
            kbundle prune "linked/$count" --compress -o "linked/$count-compressed" &>log
        done
    done
    # The size of an input picks the options.
    for file in linked/*; do
        cp "$file" "$file-1" && truncate -s +1 "$file-1"
        cp "$file" "$file-2" && truncate -s +2 "$file-2"
    done
}

seed_repack() {
    mkdir -p dist/k-1.dist-info
    cp "$small_amdgpu" dist/gone.co
    kbundle bundle "$small_spirv" "$FIXTURES/importer.amdgpu" -o dist/both.kb
    ln -s gone.co dist/link
    ln dist/both.kb dist/same.kb
    record_of dist >record
    mv record dist/k-1.dist-info/RECORD
    add_conda_files dist
    pack_conda dist repack/k-1-0.conda
    (cd dist && zip -qry0 ../repack/x.whl . && zip -qy -fz ../repack/x.zip both.kb)
    tar -C dist -b 1 --format=posix -cf repack/x.tar .
    tar -C dist -caf repack/x.tgz .
    gzip -c dist/both.kb >repack/x.gz
}

seed_patch() {
    local file name
    pair() { cat "$2" <(printf '<other>') "$3" >"patch/$1"; }
    for file in "$FIXTURES"/{hip*.{o,hipfb,i},*.fatbin}; do
        name=${file##*/}
        kbundle prune "$file" --drop gfx906,sm_90a -o "part-$name" &>log
        pair "$name" "part-$name" "$file"
    done
    for name in kb offload o; do
        kbundle bundle gfx90a.hsaco -o "one.$name"
        pair "$name" "one.$name" gfx1100.hsaco
    done
    kbundle unbundle "$FIXTURES/hip15.o" --target gfx1030 --stdout >new.hsaco
    flip new.hsaco "$(offset_of new.hsaco clang)"
    pair ptx "$FIXTURES/zstd.fatbin" <(cat "$FIXTURES/reduce.ptx" <(echo //))
    ar qcs both.a part-hip{15,19-compressed}.o
    ar qcs other.a "$FIXTURES"/hip{19-compressed,15}.o
    pair archive both.a other.a
    [ "$(uname -m)" = x86_64 ] || return 0
    cc -shared -nostdlib "$small_library" part-hip15.o -o hip.so
    pair linked hip.so "$FIXTURES/hip15.o"
    pair replaced hip.so new.hsaco
    cc -shared -nostdlib "$small_library" one.o -o sycl.so
    pair sycl sycl.so gfx1100.hsaco
}

# Text

# The target puts its input into the manifests of listed/, beside links to the files of pristine/.
seed_manifest() {
    make_tree pristine
    mkdir -p listed/{lib,gpu,info,k.dist-info}
    ln -s lib/both.hipfb listed/link
    record_of pristine >manifest/record
    printf '\xef\xbb\xbf"lib/both.hipfb","a""b",1\r\ngpu\\k_gfx90a.co,,\r../link,x,2' >manifest/quoted
    paths_of pristine >manifest/paths
    jq -c '{files: [.paths[]._path], paths_data: .}' manifest/paths >manifest/meta
    printf '"/p" binary "gpu/k_gfx90a.co"\nlib/../link\n' >manifest/prefixes
}

seed_json() {
    cp "$SAMPLES/saxpy.json" json
    cat >json/inline <<'JSON'
{"kb": {"compression_level": 3}, "images": [{"file": "saxpy.spv", "bundle": 1, "version": 3,
 "kind": "sycl", "format": "spirv", "triple": "spir64-unknown-unknown", "target": "spir64",
 "link_options": "\u00e9\ud83d\ude00\udcff\n", "entries": ["saxpy"], "manifest": null,
 "properties": {"s": {"t": {"text": "x"}}}, "coherence": {"coherence_hits": 3}}]}
JSON
    cat >json/compilation <<'JSON'
{"CompilationTime": "2026-01-31T14:05:00.123+01:00", "OptimizationLevel": "Aggressive",
 "options": {"a": [true, false, null, -1, 1.5e3]}, "warnings": ["unused"]}
JSON
    cat >json/coherence <<'JSON'
{"TotalTrackedBuffers": 4, "coherent_buffers": 3, "incoherent_buffers": 1, "total_accesses": 9,
 "coherence_hits": 7, "coherence_misses": 2, "SynchronizationOperations": 2,
 "TotalSyncTime": "1.00:00:01.5000000", "coherence_efficiency": 0.5}
JSON
}

seed_lines() {
    cp "$FIXTURES"/sources/wrapped.{prop,sym} lines
    printf '\xef\xbb\xbf[Code|Manifest]\r\nsaxpy.spv|saxpy.manifest\r\ngfx90a.hsaco|\r\n' >lines/table
    printf 'a.cl:1:2: \e[1mwarning:\e[0m unused\na.cu(3): warning #177-D: never used\n' >lines/log
    echo '{"s": {"a": 1, "b": {"hex": "02", "bits": 2}}}' >lines/properties
    echo "--target 'gfx9*,sm_80' --device=gfx90a:xnack+ -j2 --index 1,2 \"a b\" c\\ d" >lines/selectors
    echo '--format spirv --kernel=s* --max-decoded-size 1GiB --max-depth=3 --json -- -x' >lines/limits
    echo '@saxpy.manifest --image a --compress=3 -ox.kb' >lines/nested
}

seed_name() {
    c++ -std=c++17 -c "$ROOT/tests/interop/names.cpp"
    { nm -j names.o && cut -f 1 "$ROOT/tests/cases/kernel_names.tsv"; } | tr '\n' '\0' | split -l 1 -t '\0' - name/
}

# The first byte of each seed is the position of its payload in disassembly.c.
seed_disassembly() {
    local number=0 payload
    printf '#!/bin/sh\nexec cat tool_text\n' >print_tool_text
    chmod +x print_tool_text
    for payload in v5.hsaco importer.amdgpu unusual.cubin kernels.spv kernels.bc; do
        cp "$FIXTURES/$payload" .
        # Without a real tool, the fuzzer starts from nothing for that format.
        kbundle disassemble $payload >tool_text 2>&1 || true
        { printf '%b' "\\0$((number++))" && cat tool_text; } >"disassembly/$payload"
    done
}

seed_policy() {
    kbundle list --json --digests gfx90a.hsaco saxpy.spv >policy/listing
    cat >policy/all <<'JSON'
{"schema": 1, "require": ["gfx90a:xnack+", "sm_90a,spir64"], "require_any": "gfx11-generic",
 "forbid": ["gfx9*", "sm_80"], "same_kernels": true, "no_debug_info": false, "strict": true,
 "max_code_object_version": 4, "max_file_size": "1K", "max_image_size": 9, "max_vgprs": 2,
 "max_sgprs": null, "min_optimization": "O2", "min_hit_rate": 0.5, "allow_empty": true,
 "waive": ["digest,payload:*.hsaco", {"rule": "stripped", "path": "lib/*", "reason": "why"}]}
JSON
}

seed_search() {
    local files=("$small_spirv" "$small_amdgpu" "$FIXTURES"/{reduce.ptx,blank.cubin,nvptx.bc,several.intel,lz4.fatbin})
    for file in "${files[@]}"; do
        { echo data && cat "$file" "$small_spirv"; } >"search/${file##*/}"
    done
    cat "$FIXTURES"/{reduce.ptx,reduce.ptx} | sed '1s/^/data/' >search/twice.ptx
    printf '.section .rodata\na: .incbin "%s"\n.size a, . - a\nb: .incbin "%s"\n.section .nv_fatbin, "a"\n.incbin "%s"\n' \
        "$small_spirv" "$FIXTURES/reduce.ptx" "$FIXTURES/lz4.fatbin" | as -o search/host.o
    rm -f search/hosts.a
    ar qcS search/hosts.a search/host.o search/host.o
}

seed_compat() {
    local fixtures=("$FIXTURES"/{hip22-{compressed.hipfb,rdc.o,text.i},llvm22.offload})
    cp "${fixtures[@]}" saxpy.spv "$FIXTURES"/{hip22-rdc.lib,cuda-big.obj} compat
    kbundle compat clang-offload-bundler -type=o -targets=host-x86_64-pc-linux-gnu,sycl-spir64 \
        -input="$FIXTURES/hip22.obj" -input="$small_spirv" -output=compat/fat.obj
    ar qcS compat/all.a "${fixtures[@]}"
    printf host-x86_64-linux-gnu,hipv4-amdgcn-amd-amdhsa--gfx90a:sramecc+:xnack- >compat/targets
}
