# shellcheck shell=bash
# The rules for what runs on what, against the vendors' tools.
# shellcheck source=tests/support/interop.sh
. "$ROOT/tests/support/interop.sh"

# Prints "FILE yes", "FILE doubtful" or "FILE no" for each file.
verdicts() { # device, files
    { kbundle verify --json --require "$1" "${@:2}" || :; } | jq -r --args '
        .findings as $all | $ARGS.positional[] as $file | [$all[] | select(.file == $file)] |
        "\($file) \(if any(.rule != "missing-target") then "damaged"
                    elif any(.severity == "error") then "no" elif any then "doubtful" else "yes" end)"' "${@:2}"
}

nvidia_targets() {
    "$CUDA/bin/ptxas" --help | grep -oE "'sm_[0-9]+[af]?'" | tr -d "'" | sort -uV
}

# Each file is named after its target. A GPU takes what the tool takes for it with any suffix.
agrees_with() { # tool, ending of the tool's inputs, ending of kbundle's
    local gpu file verdict theirs spelling
    nvidia_targets >targets
    for gpu in $("$CUDA/bin/nvcc" --list-gpu-code); do
        verdicts "$gpu" sm_*."$3" >ours
        while read -r file verdict; do
            theirs=no
            for spelling in "$gpu"{,a,f}; do
                if grep -qx "$spelling" targets && "$CUDA/bin/$1" -arch "$spelling" "${file%.*}.$2" -o result 2>err; then
                    theirs=yes && break
                fi
            done
            # The toolkits disagree on these.
            [[ "$verdict $file $gpu" = doubtful*sm_8[78]* ]] || same "$file $gpu $verdict" "$file $gpu $theirs"
        done <ours
    done
}

write_ptx() { # target
    echo '__global__ void k() {}' >k.cu
    [ -e k.ptx ] || "$CUDA/bin/nvcc" -ptx k.cu
    sed "s/^.target .*/.target $1/" k.ptx >"$1.ptx"
}

test_cubins_run_where_nvlink_takes_them() {
    need "$CUDA/bin/nvlink"
    for target in $(nvidia_targets); do
        write_ptx "$target"
        "$CUDA/bin/ptxas" -c -arch "$target" "$target.ptx" -o "$target.cubin"
        "$CUDA/bin/fatbinary" --64 --create "$target.fatbin" "--image3=kind=elf,sm=${target#sm_},file=$target.cubin"
    done
    agrees_with nvlink cubin fatbin
}

test_ptx_runs_where_ptxas_compiles_it() {
    need "$CUDA/bin/ptxas"
    for target in $(nvidia_targets) sm_101{,a,f}; do write_ptx "$target"; done
    agrees_with ptxas ptx ptx
}

test_device_links_of_nvcc() {
    need "$CUDA/bin/nvcc"
    nvcc() { "$CUDA/bin/nvcc" -Xcompiler -fPIC "$@"; }
    nvcc -c -gencode arch=compute_80,code=sm_80 "$FIXTURES/sources/reduce.cu" -o whole.o
    nvcc -dc -arch=sm_80 "$FIXTURES/sources/reduce.cu" -o part.o
    kbundle prune part.o --drop 'compute_*' -o cubin.o >out
    nvcc -shared -arch=sm_120 whole.o -o whole.so
    nvcc -shared -arch=sm_80 part.o -o part.so
    nvcc -shared -arch=sm_75 cubin.o -o other.so 2>err
    same "$(verdicts sm_80 {whole,part}.so | xargs)" "whole.so yes part.so yes"
    same "$(verdicts sm_120 {whole,part}.so | xargs)" "whole.so no part.so yes"
    finds 1 missing-target whole.so --require-any sm_120
    finds 1 unlinked other.so
}

amdgpu_clang() {
    "$NEWEST_CLANG" -nogpulib -x cl /dev/null "$@"
}

test_amd_processors_are_those_of_the_newest_clang() {
    need "$NEWEST_CLANG"
    local name feature ours theirs
    amdgpu_clang -target amdgcn -print-supported-cpus 2>&1 | grep -oP '^\s+\K(?!generic)[a-z][-a-z0-9]+$' >names
    has names gfx1310
    while read -r name; do
        amdgpu_clang -target amdgcn-amd-amdhsa -mcpu="$name" -c -o code.o
        theirs=$(grep -aoP 'amdhsa-(unknown)?-\Kgfx[-a-z0-9]+' code.o)
        # Without the name in its metadata, only the table can tell the processor.
        sed -i s/-gfx/-xxx/ code.o
        ours=$(query '.images[0].target' list code.o --target "$name")
        same "$ours" "\"$theirs\""
        for feature in xnack sramecc; do
            theirs=yes ours=yes
            amdgpu_clang -target amdgcn-amd-amdhsa -mcpu="$name:$feature+" -### 2>err || theirs=no
            kbundle list code.o --device "$name:$feature+" >out 2>err || ours=no
            same "$name $feature $ours" "$name $feature $theirs"
        done
    done <names
}

# clang takes a processor under the triple of a generic target only if it is one of that family.
test_generic_targets_cover_what_the_newest_clang_says() {
    need "$NEWEST_CLANG"
    local generic version name theirs
    amdgpu_clang -target amdgcn -print-supported-cpus 2>&1 | grep -oP '^\s+\Kgfx.*' >names
    for generic in $(grep generic names | xargs); do
        version=${generic#gfx} version=${version%-generic}
        amdgpu_clang -target "amdgpu${version/-/.}-amd-amdhsa" -c -o code.o
        same "$(query '.images[0].target' list code.o)" "\"$generic\""
        for name in $(grep -E "^gfx${version%-*}[0-9a-f]{2}$" names | xargs); do
            theirs=yes
            amdgpu_clang -target "amdgpu${version/-/.}-amd-amdhsa" -mcpu="$name" -c -o other.o 2>err || theirs=no
            same "$name $generic $(verdicts "$name" code.o)" "$name $generic code.o $theirs"
        done
    done
}

# Every alias, which includes each GPU's IP version, must stand for its GPU and no other.
test_intels_gpus_have_the_names_of_dpcpp() {
    local table=$DPCPP/include/sycl/ext/oneapi/experimental/device_architecture.def alias gpu gpus
    need "$table"
    gpus=$(sed -n 's/^__SYCL_ARCHITECTURE(\(intel_gpu_[a-z0-9_]*\),.*/\1/p' "$table" | paste -sd ,)
    sed -n 's/^__SYCL_ARCHITECTURE_ALIAS(\(intel_gpu_[a-z0-9_]*\), \([a-z0-9_]*\)).*/\1 \2/p' "$table" >aliases
    [ "$(wc -l <aliases)" -gt 40 ]
    while read -r alias gpu; do
        kbundle bundle "$FIXTURES/zebin.intel" --target "$alias" -o x.kb
        exits 0 kbundle coverage x.kb --device "$gpus" --json
        is_empty err
        same "$(jq -r '.rows[0] | (.coverage | map_values(select(. == "native")) | keys) - (.doubts // {} | keys) | .[]' out)" "$gpu"
    done <aliases
}
