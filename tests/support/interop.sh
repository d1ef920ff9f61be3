# shellcheck shell=bash
# What the tests against other tools share.
# shellcheck source=tests/support/tools.sh
. "$ROOT/tests/support/tools.sh"

export HERE=$ROOT/tests/interop ROCRAND=$ROCM_LIBRARIES/librocrand.so.1 ROCSPARSE=$ROCM_LIBRARIES/librocsparse.so.0
# Debian's, which has the YAML module.
export PYTHON=/usr/bin/python3

# Runs a command in DPC++'s environment, whose libraries must not reach other programs.
with_dpcpp() {
    PATH=$DPCPP/bin:$PATH OCL_ICD_VENDORS=$DPCPP/etc/OpenCL/vendors LD_LIBRARY_PATH=$DPCPP/lib "$@"
}

icpx() {
    with_dpcpp "$DPCPP/bin/icpx" "$@"
}

# Prints the library's path; or, if it is not there, a path for `need` to miss.
cuda_library() {
    local directory=$CUDA/lib64
    [ -d "$directory" ] || directory=$CUDA/lib
    local versions=("$directory/lib$1.so".[0-9]*)
    echo "${versions[0]}"
}

# Runs a command, which must stay under the given number of megabytes.
within_memory() {
    need /usr/bin/time
    /usr/bin/time -f %M -o memory "${@:2}"
    [ "$(cat memory)" -lt $(($1 * 1000)) ] || fail "$(cat memory) KB: ${*:2}"
}

sorted_digests() {
    sha256sum "$@" | cut -c 1-64 | sort
}

# The payloads of a file must be the given files, in any order.
holds_all() {
    same "$(kbundle list --json --digests "$1" | jq -r '.images[].sha256' | sort)" "$(sorted_digests "${@:2}")"
    finds 0 "" "$1"
}

# Installs a conda package from its file alone, with a cache of its own in root/. micromamba
# compares the size and the hash of each file with paths.json.
install_conda_package() { # package, prefix
    printf '@EXPLICIT\nfile://%s#%s\n' "$PWD/$1" "$(md5sum <"$1" | cut -c 1-32)" >explicit.txt
    HOME=$PWD CONDA_PKGS_DIRS=$PWD/root/pkgs micromamba create --no-rc --yes --offline --root-prefix "$PWD/root" \
        --safety-checks enabled --extra-safety-checks --prefix "$PWD/$2" --file explicit.txt >out 2>&1 || fail "$(cat out)"
}

# Prints the address and first word of each instruction that nvdisasm or cuobjdump wrote.
sass_operations() {
    awk '$1 ~ /^\/\*[0-9a-f]+\*\/$/ { print $1, $2 }'
}
