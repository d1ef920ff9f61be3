# shellcheck shell=bash
# What disassemble does without the real tools. tests/interop/disassemble.sh has those.

two_kernels() {
    printf '// Compiled from /proc/self/fd/3\n.version 8.0\n.target sm_80\n.address_size 64\n'
    printf '.entry _Z5scaleIfLi4EEvPT_()\n{\n\tret; // \e[2J first\n}\n'
    printf '.entry other()\n{\n\texit;\n}\n'
}

test_ptx_needs_no_tool() {
    two_kernels >k.ptx
    kbundle bundle k.ptx --compress -o k.fatbin
    tar -cf k.tar k.fatbin
    PATH=$BUILD kbundle disassemble k.tar --kernel 'void scale<float, 4>(float*)' >out
    printf '%s\n' '// k.tar:k.fatbin: image 0 (ptx for sm_80): void scale<float, 4>(float*)' \
        '.entry _Z5scaleIfLi4EEvPT_()' '{' $'\tret; // \\x1b[2J first' '}' | diff - out
    kbundle disassemble k.fatbin | tail -n +2 | diff - <(sed 's/\x1b/\\x1b/' k.ptx)
    sed 's/$/\r/' k.ptx >crlf.ptx
    same "$(query '.images[] | [.kernel, .lines]' disassemble crlf.ptx --kernel other)" \
        '["other",[".entry other()","{","\texit;","}"]]'
    same "$(query '[.images[].demangled]' disassemble k.ptx --kernel '*')" \
        '["void scale<float, 4>(float*)","other"]'
    kbundle bundle k.ptx --name blas -o named.kb
    kbundle disassemble named.kb --kernel other >out
    has out '// named.kb: image 0 (blas, ptx for sm_80): other'
    exits 1 kbundle disassemble k.ptx --kernel scal
    has err "the kernels are"
}

test_a_missing_tool_is_named_once_with_its_package() {
    while read -r file tool package; do
        exits 2 env PATH="$BUILD" kbundle disassemble "$FIXTURES"/{"$file","$file",reduce.ptx}
        has err "needs $tool, which is not on PATH; install the package $package"
        same "$(wc -l <err)" 1
        has out ".entry reduce"
    done <<-END
		v5.hsaco llvm-objdump llvm
		kernels.bc llvm-dis llvm
		kernels.spv spirv-dis spirv-tools
		sm_80.cubin nvdisasm cuda-nvdisasm
	END
    refuses "there is no program './none'" disassemble "$FIXTURES"/v{4,5}.hsaco --tool ./none
    refuses "there is no program ''" disassemble "$FIXTURES/v4.hsaco" --tool ''
}

stand_in() { # name, script
    printf '#!/bin/sh\n%s\n' "$2" >"$1"
    chmod +x "$1"
}

test_the_newest_llvm_disassembles() {
    mkdir bin
    for version in 14 22 19; do
        stand_in bin/llvm-objdump-$version "echo by $version"
    done
    stand_in bin/llvm-objdump 'echo LLVM version 15.0.6'
    PATH=$BUILD:$PWD/bin kbundle disassemble "$FIXTURES/v5.hsaco" >out
    has out "by 22"
}

test_a_tool_that_fails_or_shows_nothing() {
    stand_in fails 'printf "bad \033[2J\n" >&2; exit 3'
    refuses 'v5.hsaco: image 0 (gfx90a:xnack-): ./fails: failed with status 3: bad \x1b[2J' \
        disassemble "$FIXTURES/v5.hsaco" --tool ./fails
    stand_in silent true
    for file in v5.hsaco kernels.bc kernels.spv sm_80.cubin; do
        refuses "./silent gives no text" disassemble "$FIXTURES/$file" --tool ./silent
        refuses "./silent shows no code for the kernel" disassemble "$FIXTURES/$file" --tool ./silent --kernel '*'
    done
}

test_what_cannot_be_disassembled() {
    refuses "ocloc disasm" disassemble "$FIXTURES/zebin.intel"
    kbundle bundle --format unknown --target spir64 "$SAMPLES/saxpy.cl" -o text.kb
    refuses "unknown format" disassemble text.kb
}
