#!/bin/bash
# How the golden files of version 2 were made. They are never made again, so this is only a record,
# and a model for the next version. It works in the current directory, which must be empty.
ROOT=$(realpath "$(dirname "$0")/../..")
export BUILD=${BUILD:-$ROOT/build} LC_ALL=C
# shellcheck source=tests/support/lib.sh
. "$ROOT/tests/support/lib.sh"
# shellcheck source=tests/support/golden.sh
. "$ROOT/tests/support/golden.sh"
# shellcheck source=tests/support/fatbin.sh
. "$ROOT/tests/support/fatbin.sh"
# shellcheck source=tests/support/kpack.sh
. "$ROOT/tests/support/kpack.sh"
golden=$ROOT/tests/golden
[ ! -e "$golden/v2-files.tar.xz" ] || fail "version 2 is frozen"

ptx() { # registers, hash, further kernel
    echo ".version 8.0"$'\n'".target sm_80"
    echo ".entry _ZN4blas5scaleIfEEvPT_() .maxnreg $1 { .shared .b8 tile[$1]; ret; }"
    echo ".entry _ZL1kv__intern__$2$2() { mov.u32 %r1, $1; ret; }"
    echo ".entry $3() { ret; }"
}

# A SPIR-V 1.1 kernel with a subgroup size, a largest workgroup, and a constant of 16 bits.
spirv() {
    assemble "$1" <<'ASM'
        .long 0x07230203, 0x10100, 0, 7, 0
        .long 0x20011, 4, 0x20011, 6, 0x20011, 9, 0x20011, 58, 0x20011, 5892, 0x3000e, 2, 2
        .long 0x4000f, 6, 1, 'k', 0x40010, 1, 35, 16, 0x60010, 1, 5893, 8, 1, 1, 0x40047, 5, 1, 1
        .long 0x20013, 2, 0x30016, 3, 16, 0x30021, 4, 2, 0x40032, 3, 5, 0x3c00
        .long 0x50036, 2, 1, 0, 4, 0x200f8, 6, 0x100fd, 0x10038
ASM
}

two_releases() {
    spirv old/k.spv
    ptx 16 0a1b2c3d gone >old/k.ptx
    ptx 32 f9e8d7c6 come >new/k.ptx
    cp "$SAMPLES/gfx90a.hsaco" old/k-gfx90a.hsaco
    cp "$SAMPLES/gfx90a.hsaco" new/k-gfx90a.hsaco
    cp "$SAMPLES/gfx1100.hsaco" new/k-gfx1100.hsaco
    ln -s k-gfx1100.hsaco new/link.hsaco
    kbundle bundle --image "$SAMPLES/gfx90a.hsaco" --name saxpy -o old/lib.kb
    kbundle bundle --name saxpy "$SAMPLES"/gfx{90a,1100}.hsaco -o new/lib.kb
    kbundle bundle old/k.spv --named -o new/shader.kb
    fatbin new/cuda.fatbin sm_80
    cp "$FIXTURES/zstd.kpack" new
    cp "$FIXTURES/hip19-compressed.o" new/hip.o
    echo notes >new/README
}

hosts() {
    as --noexecstack -o embedded.o <<<'.section .rodata; .balign 4; .type shader, @object; shader: .incbin "old/k.spv"; .size shader, . - shader'
    ld -r embedded.o "$FIXTURES/hip15.o" -o with-embedded.o
    cuda_host "input sm_80"
    mv x.o unlinked.o
}

faults() {
    objcopy --dump-section .hip_fatbin=other "$FIXTURES/hip19-compressed.o" unused.o
    objcopy --update-section .hip_fatbin=other "$FIXTURES/hip15.o" mixed.o
    ar qcsD faulty/mixed.a mixed.o
    cc -shared -nostdlib -x c /dev/null -Wl,-soname,libamdhip64.so.5 -o runtime.so
    cc -shared -nostdlib "$FIXTURES/hip19-compressed.o" -Wl,--no-as-needed runtime.so -o faulty/old-runtime.so
    cp runtime.so faulty/unloadable.so
    poke faulty/unloadable.so 56 '\0\0'
    kpack faulty/unlisted.kpack none '.gfx_arches = []' a gfx90a "$SAMPLES/gfx90a.hsaco"
    cp old/lib.kb faulty/damaged.kb
    flip faulty/damaged.kb $(($(size_of old/lib.kb) - 100))
    head -c 100 new/cuda.fatbin >faulty/damaged.fatbin
}

# Of the many alike objects in a list, this keeps those that bring a new key.
thin() {
    jq 'def names: [paths | map(strings)];
        walk(if type == "array" and all(type == "object")
             then . as $all | [keys[] as $i | if (.[$i] | names) - ($all[:$i] | names) == [] then {} else .[$i] end]
             else . end)'
}

mkdir old new share payloads faulty written
two_releases
hosts
faults
cp old/k.spv "$FIXTURES"/{debug_props.amdgpu,nvptx.bc,v2.hsaco,{exporter,spec_constant}.spv} payloads
cp "$FIXTURES"/{several.intel,blank.cubin,v5.hsaco,hip22-compressed.hipfb} old/k.ptx payloads
cp "$FIXTURES/spills.hsaco" .
head -c 8192 /dev/zero >share/data
cat old/k-gfx90a.hsaco share/data >tuned.hsaco
write_kinds_of_v2 written
kbundle bundle --spec "$golden/v2-spec.json" --host x86_64-unknown-linux-gnu -o written/spec.o
tar --sort=name --owner=0 --group=0 --numeric-owner --mtime=@0 -cJf "$golden/v2-files.tar.xz" \
    old new share payloads faulty written embedded.o with-embedded.o unlinked.o {spills,tuned}.hsaco

cp "$golden/v2-policy.json" .
while read -ra words; do
    json_of "${words[@]:1}" | if [ "${words[0]}" = show ]; then thin; else cat; fi |
        jq -c . | sed 's/},{"/},\n{"/g' >"$golden/v2-${words[0]}.json"
done <"$golden/v2-calls.txt"
names_of_today | sort | comm -23 - "$golden/v1-names.txt" >"$golden/v2-names.txt"
