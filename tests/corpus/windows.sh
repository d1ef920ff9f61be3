# shellcheck shell=bash
# A release for Windows, built by nvcc and link.exe.
# shellcheck source=tests/support/corpus.sh
. "$ROOT/tests/support/corpus.sh"

test_llama_cpp_for_windows() {
    counts llama.cpp-windows 1 143 1001
    is_sound llama.cpp-windows --strict --require sm_75,sm_86,sm_89,sm_90,sm_120
    package_agrees llama.cpp-windows tgz
    finds 0 "" "$KBUNDLE_CORPUS/llama.cpp-windows.tgz"
}

# cuobjdump for Linux reads no DLL, so it gets the section as part of an ELF object.
test_llama_cpp_for_windows_has_the_cubins_that_cuobjdump_finds() {
    need "$CUOBJDUMP"
    need_x86_64
    library=$(release_file llama.cpp-windows ggml-cuda.dll)
    objcopy -O binary -j .nv_fatb "$library" fatbins
    cc -c -x assembler - -o twin.o <<<'.section .nv_fatbin, "a"; .incbin "fatbins"'
    "$CUOBJDUMP" -xelf sm_86 twin.o >out
    kbundle unbundle "$library" --target sm_86 -o ours >out
    same "$(sorted_digests ours/*.cubin)" "$(sorted_digests ./*.cubin)"
}
