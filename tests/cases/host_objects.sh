# shellcheck shell=bash
# hip-object, openmp-object and the device link.

# The IDs that the -cuid of three fixtures gave them.
FILL=$(printf hip22-compressed.hipfb | md5sum | cut -c 1-16 | fold -w 2 | tac | tr -d '\n' | sed 's/^0*//')
SECOND=$(printf hip19-compressed.o | md5sum | cut -c 1-16 | fold -w 2 | tac | tr -d '\n' | sed 's/^0*//')

# Makes NAME.gfx906 and NAME.gfx1030.
take_apart() { # fixture, name
    for gpu in gfx906 gfx1030; do
        kbundle unbundle "$FIXTURES/$1" --target $gpu --stdout >"$2.$gpu"
    done
}

# Does what clang's host code does for each of the given suffixes, and writes 000.hipfb and so on.
register_hip() {
    {
        echo 'void *__hipRegisterFatBinary(void *); struct record { unsigned magic, version; char *bundle; };'
        echo 'int main(void) {'
        for suffix; do
            echo "{ extern char __hip_fatbin${suffix}[]; extern void *__hip_gpubin_handle$suffix;"
            echo "static struct record record = {0x48495046, 1, __hip_fatbin$suffix};"
            echo "if (!__hip_gpubin_handle$suffix) __hip_gpubin_handle$suffix = __hipRegisterFatBinary(&record); }"
        done
        echo '}'
    } >host.c
    rm -f ./*.hipfb
    cc host.c x.o "$ROOT/tests/support/hip_stub.c" -o app
    NUMBERED=1 ./app
}

test_hip_code_is_bundled_by_its_source_file() {
    take_apart hip22-compressed.hipfb fill
    take_apart hip19-compressed.o second
    for command in link bundle "link --compress"; do
        # shellcheck disable=SC2086 # a list of words
        exits 0 kbundle $command {fill,second}.gfx906 {second,fill}.gfx1030 --emit hip-object -o x.o
        is_empty err
        register_hip "_$SECOND" "_$FILL"
        holds 000.hipfb second.{gfx906,gfx1030}
        holds 001.hipfb fill.{gfx906,gfx1030}
        finds 0 "" x.o app --strict --require gfx906,gfx1030 --same-kernels
    done
    same "$(query '[.images[].compression] | unique' list x.o)" '["zstd"]'
    kbundle prune x.o --keep gfx1030 -o x.o >out
    register_hip "_$SECOND" "_$FILL"
    holds 000.hipfb second.gfx1030
    holds 001.hipfb fill.gfx1030
}

test_hip_code_without_an_id_has_one_bundle_and_one_handle() {
    kbundle link "$FIXTURES/hip15.o" --emit hip-object -o x.o
    register_hip "" _
    same "$(echo ./*.hipfb)" ./000.hipfb
    exits 0 kbundle diff 000.hipfb "$FIXTURES/hip15.o"
}

test_every_member_of_an_archive_completes_its_host_code() {
    take_apart hip19-compressed.o second
    ar rc lib.a second.*
    kbundle link "$FIXTURES/hip22-compressed.hipfb" lib.a --emit hip-object -o x.o
    register_hip "_$SECOND" "_$FILL"
    holds 000.hipfb second.{gfx1030,gfx906}
}

test_what_the_hip_object_refuses() {
    take_apart hip22-compressed.hipfb fill
    take_apart hip19-compressed.o second
    take_apart hip22.obj other
    local emit=(--emit hip-object -o x.o)
    refuses "other.gfx1030: this has the kernels of fill.gfx906 but another source ID" link fill.gfx906 other.gfx1030 "${emit[@]}"
    has err "the same -cuid=NAME"
    refuses "a -cuid=NAME of its own" link "$SAMPLES/gfx90a.hsaco" "$FIXTURES"/{v5,spills}.hsaco "${emit[@]}"
    refuses "use 'kbundle link --device-link'" link "$FIXTURES/hip22-rdc.o" "${emit[@]}"
    refuses "use 'kbundle link --device-link'" bundle "$FIXTURES/exporter.amdgpu" "${emit[@]}"
    refuses "--no-offload-new-driver" link "$FIXTURES/hip22-new-driver.o" "${emit[@]}"
    refuses "--embed does not go" link fill.* "${emit[@]}" --embed x
    [ ! -e x.o ]
    # Two source files may have the same kernels.
    exits 0 kbundle link fill.* other.* "${emit[@]}"
    is_empty err
    exits 0 kbundle link fill.gfx906 second.gfx1030 "${emit[@]}"
    has err "no source file has code for more than one GPU"
    exits 0 kbundle link fill.* "$SAMPLES/gfx90a.hsaco" "${emit[@]}"
    has err "gfx90a has no source ID"
}

# Makes a linker that states the version, logs its call, and gives a code object for the GPU.
fake_linker() { # name, version
    mkdir -p bin
    cat >"bin/$1" <<SCRIPT
#!/bin/sh
[ "\$1" != --version ] || { echo "Some LLD $2.0.1"; exit; }
echo "$1 \$*" >>calls
case "\$*" in *gfx906*) exec /bin/cat fill.gfx906 ;; *) exec /bin/cat fill.gfx1030 ;; esac
SCRIPT
    chmod +x "bin/$1"
}

test_the_device_link_finds_a_linker_that_reads_the_bitcode() {
    take_apart hip22-compressed.hipfb fill
    links_with() {
        rm -f calls
        env PATH=bin "$BUILD/kbundle" link "$FIXTURES/hip22-rdc.o" --device-link --emit hip-object -o x.o
        same "$(cut -d ' ' -f 1 calls | xargs)" "$1 $1"
    }
    exits 2 env PATH=bin "$BUILD/kbundle" link "$FIXTURES/hip22-rdc.o" --device-link -o x.hipfb
    has err "--device-link needs ld.lld"
    for step in "ld.lld 14" "ld.lld-19 19" "ld.lld-24 24" "ld.lld-22 22" "ld.lld 23"; do
        # shellcheck disable=SC2086 # two words
        fake_linker $step
        links_with "${step% *}"
    done
    has calls "-shared --no-undefined -plugin-opt=-amdgpu-internalize-symbols -plugin-opt=mcpu=gfx906 -o -"
    register_hip "_$FILL"
    holds 000.hipfb fill.{gfx1030,gfx906}

    kbundle link "$FIXTURES/amdgcn.bc" --device-link --lld bin/ld.lld --allow-undefined --force -o x.kb 2>err
    has calls "-shared -plugin-opt=-amdgpu-internalize-symbols -plugin-opt=mcpu=gfx90a -plugin-opt=-mattr=+xnack -o -"
    has err "the output of bin/ld.lld for gfx90a:xnack+"
}

# Makes an image for the CPU with the given kernels and a variable.
openmp_image() { # file, the ends of the kernels' names
    { echo 'int variable = 1;' && printf 'void __omp_offloading_%s(void) {}\n' "${@:2}"; } |
        cc -shared -fPIC -x c - -o "$1"
}

# Makes host.o, which has an entry of 32 bytes for each name, in a section of its own.
openmp_host() { # table, names
    for name in "${@:2}"; do
        printf '.section %s,"aw",%%progbits,unique,%d\n' "$1" $((++sections))
        printf '.weak .offloading.entry.%s\n.offloading.entry.%s: .zero 32\n' "$name" "$name"
    done | as --noexecstack -o host.o
    echo 'int main(void) { return 0; }' >main.c
}

test_the_openmp_object_registers_the_table_that_has_entries() {
    local sections=0 link=(cc "-Wl,--gc-sections" main.c host.o x.o "$ROOT/tests/support/openmp_stub.c" -o app)
    openmp_image cpu.so 1_2_f_l3
    exits 0 kbundle link cpu.so "$SAMPLES/gfx90a.hsaco" --emit openmp-object -o x.o
    is_empty err
    for table in omp_offloading_entries llvm_offload_entries; do
        openmp_host $table __omp_offloading_1_2_f_l3 variable
        "${link[@]}"
        same "$(./app)" "register 2 images, 64 bytes of entries
unregister 2 images"
        cmp 0.image cpu.so
        cmp 1.image "$SAMPLES/gfx90a.hsaco"
    done
    holds x.o cpu.so "$SAMPLES/gfx90a.hsaco"
    finds 0 "" x.o app --strict --require gfx90a
    same "$(query '[.images[] | .container + " " + .kind] | unique' list app)" '["offload-binary openmp"]'

    openmp_host llvm_offload_entries __omp_offloading_1_9_f_l3
    exits 1 "${link[@]}"
    has err .offloading.entry.__omp_offloading_1_2_f_l3
}

test_an_openmp_object_with_spooled_relocations_registers_every_image() {
    local sections=0
    openmp_image cpu.so 1_2_f_l3
    seq 1500 | sed "s|.*|$SAMPLES/saxpy.spv|" >inputs
    exits 0 kbundle bundle @inputs cpu.so --force --emit openmp-object -o x.o
    for table in omp_offloading_entries llvm_offload_entries; do
        openmp_host $table __omp_offloading_1_2_f_l3
        cc main.c host.o x.o "$ROOT/tests/support/openmp_stub.c" -o app
        same "$(./app | head -n 1)" "register 1501 images, 32 bytes of entries"
        same "$(sha256sum {0..1499}.image | cut -c 1-64 | uniq)" \
            "$(sha256sum <"$SAMPLES/saxpy.spv" | cut -c 1-64)"
        cmp 1500.image cpu.so
        rm ./*.image
    done
}

test_a_pruned_openmp_object_is_the_one_that_link_would_write() {
    local sections=0 emit=(--emit openmp-object --anchor anchor)
    openmp_image cpu.so 1_2_f_l3
    kbundle link "$SAMPLES"/gfx{90a,1100}.hsaco cpu.so "${emit[@]}" -o all.o
    kbundle link "$SAMPLES/gfx1100.hsaco" cpu.so "${emit[@]}" -o expected.o
    kbundle prune all.o --drop gfx90a -o x.o >out
    cmp x.o expected.o
    ar rcs lib.a all.o
    kbundle prune lib.a --drop gfx90a -o lib.a >out
    ar p lib.a all.o | cmp - expected.o
    # Host code that was merged into it would be lost.
    openmp_host llvm_offload_entries variable
    ld -r all.o host.o -o merged.o
    refuses "a relocation points" prune merged.o --drop gfx90a -o x.o
}

test_what_the_openmp_object_refuses() {
    local emit=(--emit openmp-object -o x.o)
    openmp_image cpu.so 1_2_f_l3
    openmp_image copy.so 1_9_f_l3
    refuses "copy.so: '__omp_offloading_1_9_f_l3' has another name in cpu.so" \
        bundle --image cpu.so --target one --image copy.so --target two "${emit[@]}"
    refuses "libomptarget loads only one" bundle "$FIXTURES"/{v5,spills}.hsaco "${emit[@]}"
    refuses "libomptarget loads only one" link cpu.so copy.so "${emit[@]}"
    refuses "is relocatable" link "$FIXTURES/exporter.amdgpu" "${emit[@]}"
    refuses "--compress does not go" link cpu.so "${emit[@]}" --compress
    [ ! -e x.o ]
}

test_code_does_not_go_to_another_runtime_in_silence() {
    take_apart hip22-compressed.hipfb fill
    openmp_image cpu.so 1_2_f_l3
    for input in "$FIXTURES/hip15.o" fill.gfx906; do
        exits 0 kbundle link "$input" -o x.o
        has err "is hip code, which its runtime will not find in the sycl-object; was --emit hip-object meant?"
    done
    kbundle bundle cpu.so --target cpu -o cpu.kb
    exits 0 kbundle link cpu.kb -o x.o
    has err "--emit openmp-object"
    exits 0 kbundle link fill.gfx906 --emit openmp-object -o x.o
    has err "--emit hip-object"
    exits 0 kbundle link "$SAMPLES"/{gfx90a.hsaco,saxpy.spv} -o x.o
    is_empty err
}
