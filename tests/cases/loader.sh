# shellcheck shell=bash
# kbundle_loader.h. tests/interop/loader.sh tries other compilers and machines.
# For its maker of files from later versions.
# shellcheck source=tests/cases/kb_file.sh
. "$ROOT/tests/cases/kb_file.sh"

build_loader() { # flags
    cc -std=c99 -I"$BUILD" "$ROOT/tests/support/load_image.c" "$@" -o load
}

# The AMD processors that kbundle knows, all of NVIDIA's numbers, and some names that are wrong.
write_devices() {
    local amd
    mapfile -t amd < <(grep -o '{"[^"]*"' "$ROOT/src/portable/amd_processors.c" | tr -d '{"')
    printf '%s\n' "${amd[@]}" {gfx906,gfx90a,gfx942,gfx999}{,:sramecc+,:sramecc-}{,:xnack+,:xnack-} gfx1159 gfx1100:xnack+ \
        sm_{20..130} sm_{90a,100f,103a,x} spir64{,_x86_64,_gen,_fpga} spirv{,64} amdgcn GFX90A mi300 \
        8.6 12.0 compute_{75,90a} vulkan1.{0,3,9} >devices
}

agrees() { # files
    write_devices
    same "$("$PROGRAMS/loader" devices "$@")" $(($(wc -l <devices) * $#))
}

test_it_chooses_as_the_library_for_every_fixture() {
    local file
    for file in "$FIXTURES"/*.* "$SAMPLES"/*.{spv,bc,hsaco}; do
        kbundle list "$file" >out 2>err || continue
        kbundle unbundle "$file" -o "${file##*/}.parts" >out
        kbundle bundle --spec "${file##*/}.parts/bundle.json" --force -o "${file##*/}.kb" 2>err
    done
    ls {gfx90a.hsaco,zstd.fatbin,intel-wrapped.o}.kb >out
    kbundle bundle "$FIXTURES"/*.{spv,bc,hsaco,amdgpu,cubin,ptx,intel} "$SAMPLES"/*.hsaco --force -o all.kb 2>err
    kbundle bundle --named "$FIXTURES"/*.{spv,bc,hsaco,amdgpu,cubin,ptx,intel} --force -o named.kb 2>err
    agrees ./*.kb "$ROOT"/tests/golden/*.kb
}

test_it_chooses_as_the_library_for_every_label() {
    local target format images=()
    for format in bitcode ptx cubin amdgpu; do
        for target in gfx90a{,:xnack+,:xnack-,:sramecc+:xnack-} gfx{9,9-4,11,14}-generic fiji amdgcn{,spirv} r600 \
            sm_{50,72,80,87,90,90a,100f,101,110,125} spir64{,_gen,_x86_64} pvc; do
            echo "$format $target" >"$format$target"
            images+=(--image "$format$target" --format "$format" --target "$target")
        done
        kbundle bundle "${images[@]}" --force -o "$format.kb" 2>err
    done
    kbundle bundle "${images[@]}" --force --compress -o zstd.kb 2>err
    agrees ./*.kb
}

test_relatives_decode_only_with_zstd() {
    local member images=()
    awk 'BEGIN { srand(1); for (i = 0; i < 12000; i++) printf "%08x\n", rand() * 2^31 }' >text
    # Each shares most with its neighbours, which makes chains of prefixes.
    for member in 0 1 2 3 4; do
        sed -n "$((member * 1000 + 1)),+7000p" text >$member
        images+=(--image "$member" --format native --target "gfx103$member")
    done
    kbundle bundle "${images[@]}" --force -o plain.kb 2>err
    kbundle bundle "${images[@]}" --force --compress -o zstd.kb 2>err
    kbundle bundle 0 --format native --compress -o one.kb
    [ "$(size_of zstd.kb)" -lt $((2 * $(size_of one.kb))) ]
    build_loader -DKBUNDLE_LOADER_ZSTD -lzstd
    for member in 0 1 2 3 4; do
        ./load zstd.kb - gfx103$member | cmp - $member
    done
    build_loader
    ./load plain.kb - gfx1033 | cmp - 3
    exits 6 ./load zstd.kb - gfx1033
    has err KBUNDLE_LOADER_ZSTD
}

test_it_finds_by_name_and_device() {
    build_loader
    kbundle bundle --name fast -o x.kb --image "$FIXTURES/kernels.spv" --name slow \
        --image "$SAMPLES/gfx90a.hsaco" --image "$SAMPLES/saxpy.spv" --image "$SAMPLES/gfx1100.hsaco" --bundle 1
    ./load x.kb - - | cmp - "$FIXTURES/kernels.spv"
    ./load x.kb fast - | cmp - "$SAMPLES/gfx90a.hsaco"
    ./load x.kb fast spir64 | cmp - "$SAMPLES/saxpy.spv"
    ./load x.kb fast gfx1100 | cmp - "$SAMPLES/gfx1100.hsaco"
    exits 2 ./load x.kb slow gfx90a
    exits 1 ./load x.kb fas -
}

test_each_failure_has_its_status() {
    build_loader -DKBUNDLE_LOADER_ZSTD -lzstd
    handmade x.kb <<<'.long 77; .quad 2; .ascii "hi"'
    ./load x.kb - - | cmp - "$FIXTURES/spec_constant.spv"
    exits 1 ./load x.kb blur -
    exits 2 ./load x.kb - gfx90a
    exits 3 ./load x.kb - mi300
    head -c -1 x.kb >short.kb
    handmade cycle.kb "1, 1" </dev/null
    handmade long.kb <<<'.long 2; .quad 0xffffffffffff'
    for file in short.kb cycle.kb long.kb /dev/null "$SAMPLES/saxpy.spv"; do
        exits 4 ./load "$file" - -
    done
    handmade required.kb <<<'.long 0x8000004d; .quad 0'
    handmade encoding.kb "2, 0" </dev/null
    poke x.kb 8 '\2'
    for file in required.kb encoding.kb x.kb; do
        exits 5 ./load $file - -
    done
}

test_an_image_from_a_later_version_is_passed_over() {
    build_loader
    local image='.long 3; .quad 2f - 1f; 1: .long 0; .short 2; .byte 2, 4; .long FLAGS, 1, 0, 0; .long 16; .quad 7; .asciz "gfx90a"'
    handmade known.kb <<<"${image/FLAGS/0}; 2:"
    exits 0 ./load known.kb - gfx90a
    handmade flag.kb <<<"${image/FLAGS/1}; 2:"
    handmade field.kb <<<"${image/FLAGS/0}; .long 0x80000063; .quad 0; 2:"
    handmade type.kb <<<"${image/FLAGS/0}; .long 21; .quad 2; .asciz \"s\"; .long 22; .quad 2; .byte 0, 4; 2:"
    for file in flag.kb field.kb type.kb; do
        exits 0 ./load $file - spir64
        exits 5 ./load $file - gfx90a
    done
}
