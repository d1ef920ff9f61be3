# shellcheck shell=bash
# Where the reference tools and real inputs are. Each variable can be set from outside.

: "${KBUNDLE_TOOLS:=${XDG_CACHE_HOME:-$HOME/.cache}/kbundle-tools}"
: "${AMD_TOOLS:=$KBUNDLE_TOOLS/amd}"
: "${CUOBJDUMP:=$KBUNDLE_TOOLS/amd/bin/cuobjdump}"
: "${NVDISASM:=$KBUNDLE_TOOLS/amd/bin/nvdisasm}"
: "${NEWEST_CLANG:=$KBUNDLE_TOOLS/clang23/bin/clang-23}"
: "${OPENMP_RUNTIMES:=$KBUNDLE_TOOLS/openmp/usr/lib}"
: "${ROCM_LIBRARIES:=$KBUNDLE_TOOLS/rocm/usr/lib/x86_64-linux-gnu}"
: "${ROCRAND_DEB:=$KBUNDLE_TOOLS/librocrand1.deb}"
: "${KBUNDLE_CORPUS:=${XDG_CACHE_HOME:-$HOME/.cache}/kbundle-corpus}"

if [ -z "${DPCPP:-}" ]; then
    DPCPP=$KBUNDLE_TOOLS/dpcpp
    if [ ! -d "$DPCPP" ] && command -v icpx >/dev/null; then
        DPCPP=$(dirname "$(dirname "$(command -v icpx)")")
    fi
fi
if [ -z "${CUDA:-}" ]; then
    CUDA=$KBUNDLE_TOOLS/cuda
    if [ -x /usr/local/cuda/bin/nvcc ]; then
        CUDA=/usr/local/cuda
    fi
fi
