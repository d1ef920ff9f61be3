# shellcheck shell=bash
# The drop-in tools by themselves. tests/interop/compat*.sh puts them beside the originals.

PATH=$BUILD/compat:$PATH
HOST=host-x86_64-unknown-linux-gnu AMD=amdgcn-amd-amdhsa SPIR=sycl-spir64-unknown-unknown

bundler() {
    clang-offload-bundler "$@"
}

# A tool must exit with 1, and say so in one line that has the given text.
rejects() {
    exits 1 "${@:2}"
    has err "$1"
    same "$(wc -l <err)" 1
}

# Bundles the given IDs as x, each with its own text for content.
bundle_of() {
    local inputs=() id
    for id in ${1//,/ }; do
        echo "$id" >"in${#inputs[@]}"
        inputs+=("-input=in${#inputs[@]}")
    done
    bundler -type=bc -targets="$1" "${inputs[@]}" -output=x "${@:2}"
}

# Prints what x has for a target.
entry_for() {
    bundler -type=bc -unbundle -input=x -output=- -targets="$1" "${@:2}"
}

host_object() {
    echo "int $1(void) { return 42; }" | cc -xc -c - -o "$1.o"
}

test_choosing_a_tool() {
    exits 0 kbundle compat
    cp out listing
    for tool in "$BUILD"/compat/*; do
        has listing "  ${tool##*/} "
        same "$("$tool" --version)" "${tool##*/} (kbundle) $(kbundle --version | cut -d' ' -f2)"
        kbundle compat "${tool##*/}" -help | cmp - <("$tool" --help-hidden)
    done
    same "$(grep -c -- '^  [a-z]*-offload' listing)" "$(find "$BUILD/compat" -type l | wc -l)"
    kbundle help compat | cmp - listing
    kbundle compat --help | cmp - listing
    refuses "the tools are clang-offload-bundler," compat bundler
    ln -s "$BUILD/kbundle" clang-offload-bundler-22
    same "$(./clang-offload-bundler-22 -type=o -list -input="$FIXTURES/hip22-rdc.o" | wc -l)" 3
}

test_spellings_of_options() {
    bundle_of "$HOST,hip-$AMD--gfx906" -bundle-align=16
    cp in1 "in 1"
    printf -- '\xef\xbb\xbf--targets %s\r\n-targets=%s\r\n--input in0 "-input=in 1"\r\n' $HOST hip-$AMD--gfx906 >words
    bundler --type ll -type=bc @words --bundle-align 0x10 -compress=false -### -output - | cmp - x
    exits 0 bundler -type=bc -targets=$HOST,hip-$AMD--gfx906 -inputs=in0,- -outputs=y -bundle-align=16 <in1
    has err "-inputs is deprecated"
    cmp x y
}

test_bundler_refuses_misuse() {
    local one=(bundler -type=bc -input=/dev/null -output=x) two=(bundler -type=bc -input=/dev/null{,} -output=x)
    rejects "for the --type option: must be specified" bundler -list -input=x
    rejects "invalid file type" "${one[@]}" -targets=$HOST -type=exe
    rejects "unknown option '-typ=o'" "${one[@]}" -typ=o
    rejects "unexpected operand" "${one[@]}" -targets=$HOST extra
    rejects "needs a value" "${one[@]}" -targets
    rejects "true or false" "${one[@]}" -compress=yes
    rejects "takes a number" "${one[@]}" -bundle-align=4294967296
    rejects "at least 1" "${one[@]}" -targets=$HOST -bundle-align=0
    rejects "for the --targets option: must be specified" "${one[@]}"
    rejects "no output file specified! Give -output" bundler -type=bc -input=x
    rejects "-inputs and -input cannot be used together, use only -input" "${one[@]}" -targets=$HOST -inputs=a
    rejects "should match in bundling mode; -input names 2, not 1" "${two[@]}" -targets=$HOST
    rejects "one output file supported in bundling mode; -output names 2, not 1" "${two[@]}" -targets=$HOST -output=y
    rejects "should match in unbundling mode; -output names 1, not 2" "${one[@]}" -unbundle -targets=$HOST,$SPIR
    rejects "one input file supported in unbundling mode; -input names 2, not 1" "${two[@]}" -unbundle -targets=$HOST
    rejects "-outputs option is invalid for -list" "${one[@]}" -list
    rejects "-targets option is invalid for -list" bundler -type=o -list -input=x -targets=$HOST
    rejects "for -list; -input names 0, not 1" bundler -type=o -list
    rejects "-outputs option is invalid for -check-section" "${one[@]}" -check-section -targets=$HOST
    rejects "for -check-section; -targets names 2, not 1" "${one[@]}" -check-section -targets=$HOST,$SPIR
    rejects "-unbundle and -list cannot be used together" "${one[@]}" -list -unbundle
    rejects "-check-section and -list cannot" "${one[@]}" -list -check-section
    rejects "only with -unbundle" "${one[@]}" -targets=$HOST -excluded-targets=$SPIR
    rejects "only supported for unbundling; -type=a needs -unbundle" "${one[@]}" -targets=$HOST -type=a
    rejects "unknown offloading kind 'cuda' in -targets; the offload kinds are" "${one[@]}" -targets=cuda-nvptx64-nvidia-cuda--sm_80
    rejects "unknown target triple" "${one[@]}" -targets=host
    rejects "kind 'x', unknown target triple 'powerpcx-ibm-linux' in -targets" "${one[@]}" -targets=x-powerpcx-ibm-linux
    rejects "one word" "${one[@]}" -targets=$'hip-amdgcn-amd-amdhsa--gfx906\nmore'
    rejects "one host target but got 0" "${one[@]}" -targets=$SPIR
    rejects "one host target but got 2" "${two[@]}" -targets=$HOST,host-aarch64-unknown-linux-gnu
    rejects "Duplicate" "${two[@]}" -targets=hip-$AMD--gfx906,hip-$AMD-unknown-gfx906
    rejects "conflicting" "${two[@]}" -targets=hip-$AMD--gfx906,hip-$AMD--gfx906:xnack+
    rejects "absent: cannot open" bundler -type=bc -targets=$HOST -input=absent -output=x
    printf '\xcf\xfa\xed\xfe' >mach.o
    rejects "a Mach-O object" bundler -type=o -targets=$HOST -input=mach.o -output=x
    [ ! -e x ]
    "${one[@]}" -targets=host-powerpcspe-unknown-linux-gnu
}

test_every_type_gives_back_its_inputs() {
    printf 'no end of line' >a
    : >b
    local targets=-targets=hip-$AMD--gfx906,$HOST,hipv4-$AMD--gfx90a:xnack-
    for type in i ii cui hipi d s ll bc gch ast o; do
        for compress in 0 1; do
            bundler -type=$type $targets -input={a,b,"$FIXTURES/v5.hsaco"} -output=x -compress=$compress
            bundler -type=$type $targets -unbundle -input=x -output={1,2,3}
            cmp a 1
            cmp b 2
            cmp "$FIXTURES/v5.hsaco" 3
            holds x a "$FIXTURES/v5.hsaco"
        done
    done
}

test_bundles_equal_the_compilers() {
    local targets=-targets=hip-$AMD-unknown-gfx1030,hip-$AMD-unknown-gfx906
    bundler -type=hipi $targets -unbundle -input="$FIXTURES/hip22-text.i" -output={a,b}
    bundler -type=hipi $targets -input={a,b} -output=- | cmp - "$FIXTURES/hip22-text.i"
    { echo "// a line in front" && cat "$FIXTURES/hip22-text.i"; } >edited.i
    bundler -type=hipi -targets=hip-$AMD--gfx906 -unbundle -input=edited.i -output=- | cmp - b
}

test_stored_spellings() {
    while read -r given stored; do
        bundle_of "$given"
        same "$(bundler -type=bc -list -input=x | paste -sd,)" "$stored"
        for spelling in "$given" "$stored"; do
            same "$(entry_for "${spelling##*,}")" "${given##*,}"
        done
    done <<TABLE
$HOST $HOST-
host-x86_64-unknown-linux host-x86_64-unknown-linux--
host-x86_64-unknown-linux-- host-x86_64-unknown-linux-unknown-
host-x86_64-linux-gnu $HOST-
hip-$AMD-unknown-gfx906 hip-$AMD--gfx906
hip-$AMD-gfx906:xnack- hip-$AMD--gfx906:xnack-
hip-$AMD--gfx9999 hip-$AMD--gfx9999
hip-$AMD-gfx11-generic hip-$AMD--gfx11-generic
hip-spirv64----generic hip-spirv64-unknown-unknown-unknown-generic
$HOST,openmp-nvptx64-nvidia-cuda-sm_70 $HOST-,openmp-nvptx64-nvidia-cuda--sm_70
$HOST,sycl-spir64_gen-unknown-unknown-pvc $HOST,sycl-spir64_gen-unknown-unknown-pvc
$HOST,openmp-spir64 $HOST,openmp-spir64
TABLE
}

test_which_entry_serves_a_request() {
    while read -r answer stored request flag; do
        bundle_of "$HOST,$stored"
        if [ "$answer" = yes ]; then
            same "$(entry_for "$request" ${flag:+"$flag"})" "$stored"
        else
            rejects "Can't find bundles for $request; x has host-" entry_for "$request"
        fi
    done <<TABLE
yes hip-$AMD--gfx906 hipv4-$AMD--gfx906
yes hip-$AMD--gfx906 hip-$AMD-gfx906:xnack+
yes hip-$AMD--gfx906:sramecc+:xnack- hip-$AMD--gfx906:xnack-:sramecc+
yes openmp-$AMD--gfx906 hip-$AMD--gfx906 -hip-openmp-compatible
yes sycl-spir64 $SPIR
yes $SPIR-sycldevice $SPIR
no openmp-$AMD--gfx906 hip-$AMD--gfx906
no hip-$AMD--gfx906:xnack+ hip-$AMD--gfx906
no hip-$AMD--gfx906:xnack+ hip-$AMD--gfx906:xnack-
no hip-$AMD-gfx906 hip-$AMD-gfx908
no hip-$AMD--gfx9999 hip-$AMD--gfx8888
no hip-$AMD--gfx11-generic hip-$AMD--gfx1100
no sycl-spir64_gen-unknown-unknown-pvc sycl-spir64_gen-unknown-unknown
no openmp-x86_64-pc-linux-gnu openmp-x86_64-unknown-linux-gnu
TABLE
    bundle_of hip-$AMD--gfx906,hipv4-$AMD--gfx906:xnack+,hip-$AMD--gfx908,hipv4-$AMD--gfx908
    same "$(entry_for hip-$AMD--gfx906:xnack+)" hipv4-$AMD--gfx906:xnack+
    same "$(entry_for hipv4-$AMD--gfx908)" hipv4-$AMD--gfx908
    exits 0 bundler -type=bc -check-section -input=x -targets=hip-$AMD-gfx906
    exits 1 bundler -type=bc -check-section -input=x -targets=hip-$AMD--gfx906:xnack-
    is_empty err
    exits 1 bundler -type=bc -check-section -input=x -targets=hip-$AMD--gfx906-
    rejects "for hip-$AMD--gfx1030 and hip-$AMD--gfx900; x has" \
        entry_for hip-$AMD--gfx900,hip-$AMD--gfx1030 -output=y
    rejects "for hip-$AMD--gfx1030, hip-$AMD--gfx803, and hip-$AMD--gfx900; x has" \
        entry_for hip-$AMD--gfx900,hip-$AMD--gfx1030,hip-$AMD--gfx803 -output={y,z}

    cat x x >twice && mv twice x
    exits 0 entry_for hip-$AMD--gfx908
    has err "2 entries for 'hip-$AMD--gfx908'"
}

test_missing_bundles() {
    host_object plain
    echo old >device
    local call=(bundler -type=o -unbundle "-targets=$HOST,hip-$AMD--gfx906" -output={host,device})
    rejects "plain.o has none" "${call[@]}" -input=plain.o
    same "$(cat device)" old
    "${call[@]}" -input=plain.o -allow-missing-bundles
    cmp host plain.o
    is_empty device
    exits 0 "${call[@]}" -input="$FIXTURES/hip22-rdc.o" -allow-missing-bundles
    has err "has code for 'host-x86_64-pc-linux-gnu-', so the output for '$HOST' is empty"
    exits 0 bundler -type=o -list -input=plain.o
    is_empty out
    # Wrapped images belong to the host's code.
    bundler -type=o -unbundle -targets=$HOST,$SPIR -input="$FIXTURES/intel-wrapped.o" -output={host,device} \
        -allow-missing-bundles
    cmp host "$FIXTURES/intel-wrapped.o"
    is_empty device
}

test_compression_and_the_environment() {
    version_with() {
        env "${@:3}" clang-offload-bundler -type=o -targets="$1" -input="$FIXTURES/kernels.bc" -output=x "$2"
        if [ "$(head -c 4 x)" = CCOB ]; then od -An -tu2 -j4 -N2 x | xargs; else echo plain; fi
    }
    same "$(version_with $HOST -compress)" 3
    same "$(version_with host-x86_64-unknown-linux -compress)" 2
    same "$(version_with $HOST -compress COMPRESSED_BUNDLE_FORMAT_VERSION=2)" 2
    same "$(version_with $HOST -compress OFFLOAD_BUNDLER_COMPRESS=0)" 3
    same "$(version_with $HOST -### OFFLOAD_BUNDLER_COMPRESS=1)" 3
    same "$(version_with $HOST -compress=0 OFFLOAD_BUNDLER_COMPRESS=1)" plain
    same "$(version_with $HOST -### OFFLOAD_BUNDLER_{COMPRESS,IGNORE_ENV_VAR}=1)" plain
    exits 0 version_with $HOST -compress COMPRESSED_BUNDLE_FORMAT_VERSION=7 OFFLOAD_BUNDLER_COMPRESSION_LEVEL=high
    same "$(cat out) $(grep -c 'is ignored' err)" "3 2"
    exits 0 version_with $HOST -compress OFFLOAD_BUNDLER_COMPRESSION_LEVEL=19 OFFLOAD_BUNDLER_VERBOSE=1
    has err "to $(size_of x) with zstd at level 19"
    local small
    small=$(size_of x)
    version_with $HOST -compression-level=1 OFFLOAD_BUNDLER_COMPRESS=1 OFFLOAD_BUNDLER_COMPRESSION_LEVEL=19 >out
    [ "$(size_of x)" -gt "$small" ]
    exits 0 bundler -type=o -list -verbose -input=x
    has err "bytes of zstd decode to"
}

test_a_dry_run_writes_no_object() {
    host_object host
    echo code >code
    exits 0 bundler -type=o -targets=hip-$AMD--gfx906,$HOST -input={code,host.o} -output=fat.o -###
    has err "\"--add-section=__CLANG_OFFLOAD_BUNDLE__hip-$AMD--gfx906=code\""
    has err "__$HOST-=readonly,exclude\" \"--\" \"host.o\" \"fat.o\""
    [ ! -e fat.o ]
}

test_objects() {
    host_object answer
    local targets=-targets=hip-$AMD--gfx90a:xnack+,$HOST
    bundler -type=o $targets -input={"$FIXTURES/amdgcn.bc",answer.o} -output=fat.o -compress
    holds fat.o "$FIXTURES/amdgcn.bc"
    bundler -type=o $targets -unbundle -input=fat.o -output={device,host.o}
    cmp device "$FIXTURES/amdgcn.bc"
    readelf -SW host.o >sections
    lacks sections __CLANG
    lacks sections .tgtsym
    for object in fat.o host.o; do
        echo 'int answer(void); int main(void) { return answer(); }' | cc -xc - -xnone $object -o program
        exits 42 ./program
        exits 1 kbundle list program
    done

    bundler -type=o $targets -input={"$FIXTURES/v4.hsaco",fat.o} -output=fat.o
    holds fat.o "$FIXTURES/v4.hsaco"

    bundler -type=o -targets=$SPIR,$HOST -input={"$FIXTURES/kernels.bc",answer.o} -output=fat.o
    objcopy --dump-section .tgtsym=names fat.o
    same "$(tr '\0' '\n' <names | sort)" \
        "$(kbundle show --json "$FIXTURES/kernels.bc" | jq -r ".images[0] | \"$SPIR.\" + (.kernels[].name, .payload.exports[])" | sort)"
    bundler -type=o -targets=$SPIR,$HOST -input={"$FIXTURES/kernels.bc",answer.o} -output=fat.o \
        -add-target-symbols-to-bundled-object=false
    readelf -SW fat.o >sections
    lacks sections .tgtsym

    # Without a host, objects are entries like any other.
    bundler -type=o -targets=hipv4-$AMD--gfx90a:xnack+ -input="$FIXTURES/v4.hsaco" -output=x
    same "$(head -c 24 x)" __CLANG_OFFLOAD_BUNDLE__
}

test_archives() {
    host_object one
    host_object plain
    mkdir twin
    bundler -type=o -targets=$HOST,hip-$AMD--gfx90a:xnack+ -input={one.o,"$FIXTURES/amdgcn.bc"} -output=a.o
    bundle_of hip-$AMD--gfx90a,hipv4-$AMD--gfx90a:xnack+ -compress
    mv x twin/a.o
    local call=(bundler -type=a -unbundle -input=lib.a)
    for flags in qcS qcST; do
        rm -f lib.a && ar $flags lib.a a.o plain.o twin/a.o
        "${call[@]}" -targets=hip-$AMD--gfx90a:xnack+,$HOST -output={device.a,host.a} -check-input-archive
        same "$(ar t device.a | xargs)" \
            "a-hip-$AMD--gfx90a_xnack+a.bc a-hip-$AMD--gfx90aa.bc a-hipv4-$AMD--gfx90a_xnack+a.bc"
        ar p device.a | cmp - <(cat "$FIXTURES/amdgcn.bc" in0 in1)
        head -c 200 device.a | grep -qa use_helper
        echo 'int one(void); int main(void) { return one(); }' | cc -xc - -xnone host.a -o program
        exits 42 ./program
    done
    rejects "no compatible code object found for the target 'hip-$AMD--gfx906'" \
        "${call[@]}" -targets=hip-$AMD--gfx906 -output=none.a
    "${call[@]}" -targets=hip-$AMD--gfx906 -output=none.a -allow-missing-bundles
    same "$(cat none.a)" '!<arch>'
    rejects "needs an archive" bundler -type=a -list -input=a.o

    bundle_of hip-$AMD--gfx908,hip-$AMD--gfx90a:xnack+
    poke x $(($(offset_of x gfx908) + 5)) a
    rm lib.a && ar qcS lib.a x
    "${call[@]}" -targets=hip-$AMD--gfx90a -output=device.a
    rejects "conflicting targets" "${call[@]}" -targets=hip-$AMD--gfx90a -output=device.a -check-input-archive
}

test_intels_archive_types() {
    host_object host
    mkdir temp
    bundler -type=o -targets=$HOST,$SPIR -input={host.o,"$FIXTURES/kernels.bc"} -output=a.o
    bundler -type=o -targets=$HOST,$SPIR,openmp-spir64 -input={host.o,"$SAMPLES"/saxpy.{bc,spv}} -output=b.o
    ar qcS lib.a a.o host.o b.o
    same "$(bundler -type=ao -list -input=lib.a | xargs)" "$HOST $SPIR openmp-spir64"
    exits 0 bundler -type=ao -check-section -input=lib.a -targets=openmp-spir64
    for id in "$SPIR-" "$SPIR-pvc" sycl-spir64 "$HOST-" "$HOST-more"; do
        exits 1 bundler -type=ao -check-section -input=lib.a -targets="$id"
        is_empty err
    done
    local call=(bundler -unbundle -input=lib.a -base-temp-dir=temp "-targets=$SPIR")
    rejects "cannot create" "${call[@]}" -type=aoo -output=absent/list
    same "$(ls -A temp)." .
    "${call[@]}" -type=aoo -output=list
    xargs cat <list | cmp - <(cat "$FIXTURES/kernels.bc" "$SAMPLES/saxpy.bc")
    same "$(ls temp/*)" "$(cat list)"
    rejects "use aoo" "${call[@]}" -type=ao -output=one
    "${call[@]}" -type=ao -output=- -excluded-targets=openmp-spir64 | cmp - "$FIXTURES/kernels.bc"
    "${call[@]}" -type=aoo -targets=sycl-spir64_gen -output={list,empty} -allow-missing-bundles
    is_empty empty
}

test_damage_is_an_error_and_leaves_old_outputs() {
    local call=(bundler -type=o -unbundle -allow-missing-bundles "-targets=hip-$AMD--gfx906" -output=code)
    echo old >code
    bundle_of hip-$AMD--gfx906
    for whole in x "$FIXTURES"/{hip22-compressed.hipfb,hip22-rdc.o,hip22-text.i}; do
        head -c -9 "$whole" >short
        rejects "short: " "${call[@]}" -input=short
    done
    cp "$FIXTURES/hip22-compressed.hipfb" flipped
    flip flipped 24
    rejects "flipped: " "${call[@]}" -input=flipped
    rejects "absent/host: cannot create" "${call[@]}" -input=x -targets=$HOST -output=absent/host
    rejects "No space left" "${call[@]}" -input="$FIXTURES/hip22-rdc.o" -targets=hip-$AMD--gfx1030 -output=/dev/full
    same "$(cat code)" old
}

test_wrong_labels_are_named() {
    exits 0 bundler -type=o -targets=hipv4-$AMD--gfx906 -input="$SAMPLES/gfx90a.hsaco" -output=x
    has err "labelled gfx906, but the payload is amdgpu for gfx90a"
    exits 0 llvm-offload-binary -o x --image=file="$SAMPLES/gfx90a.hsaco",triple=$AMD,arch=gfx906
    has err "labelled gfx906"
    exits 0 clang-offload-wrapper -o x -kind=sycl -target=spir64 -format=spirv "$SAMPLES/saxpy.bc"
    has err "labelled spirv, but the payload is bitcode"
}

test_packager() {
    cp "$FIXTURES/amdgcn.bc" lto.o
    cp "$FIXTURES/reduce.ptx" reduce.s
    exits 0 llvm-offload-binary -o x.out --image=file=lto.o,triple=$AMD,arch=gfx90a:xnack+,kind=hip,feature=+a,feature=-b \
        --image kind=cuda,file=reduce.s,file="$FIXTURES/plain.fatbin",triple=nvptx64-nvidia-cuda,note=../up
    is_empty err
    same "$(query '.images[0] | [.kind, .format, .target, .properties[]]' show x.out)" \
        '["hip","bitcode","gfx90a:xnack+",{"feature":"+a,-b"}]'
    mkdir all
    (cd all && clang-offload-packager ../x.out)
    cmp "all/x-$AMD-gfx90a:xnack+.0.bc" lto.o
    cmp all/x-nvptx64-nvidia-cuda-.1.s reduce.s
    cmp all/x-nvptx64-nvidia-cuda-.2.fatbin "$FIXTURES/plain.fatbin"

    exits 0 llvm-offload-binary x.out --image=file=last,note=../up --image=file=none,kind=sycl
    has err "2 images match"
    has err "no image matches"
    cmp last "$FIXTURES/plain.fatbin"
    [ ! -e none ]
    ar qcS lib.a "$FIXTURES"/{hip22-new-driver.o,hip22-embedded.bc,llvm19.offload}
    llvm-offload-binary lib.a --archive --image=file=hip.a,kind=hip
    same "$(ar t hip.a | wc -l)" 5
    llvm-offload-binary "$FIXTURES/llvm19.offload" --image=file=-,kind=hip | cmp - lto.o

    llvm-offload-binary -o y --image=file=reduce.s,triple=/../../evil
    (cd all && llvm-offload-binary ../y)
    cmp all/y-_.._.._evil-.0.s reduce.s
    head -c -9 x.out >short
    rejects "short: " llvm-offload-binary short
    rejects "needs a 'file'" llvm-offload-binary -o z --image=triple=$AMD
    rejects "needs a 'file'" llvm-offload-binary x.out --archive --image=kind=hip
    rejects "only one of them" llvm-offload-binary -o z x.out
    [ ! -e z ]
}

test_wrapper() {
    local call=(clang-offload-wrapper -o x.ll -kind=sycl)
    printf 'one"\\\n' >one
    exits 0 "${call[@]}" -host aarch64-linux-gnu -target=$'a"\nb' one -target=c one one -desc-name='d"'
    has err "one becomes the manifest of one"
    has x.ll 'c"one\22\5C\0A", section "__CLANG_OFFLOAD_BUNDLE__sycl-a\22\0Ab"'
    has x.ll '@".sycl_offloading.d\22" = constant'
    has x.ll 'target triple = "aarch64-linux-gnu"'
    echo '[Code]' >table
    "${call[@]}" -batch table
    lacks x.ll __sycl_register_lib

    echo old >x.ll
    printf '[Code|Symbol]\none|one\n' >table
    rejects "unknown column 'Symbol'" "${call[@]}" -batch table
    printf '[a]\nb=1|4294967296\n' >large.prop
    rejects "large.prop" "${call[@]}" -properties=large.prop one
    exits 1 "${call[@]}" one one one
    has err "too many inputs"
    rejects "only -kind=sycl and -kind=openmp" "${call[@]}" -kind=hip one
    rejects "must come before" clang-offload-wrapper -o x.ll one -kind=sycl
    rejects "unknown format" "${call[@]}" -format=elf one
    rejects "for the host 'i386" "${call[@]}" -host=i386-pc-linux-gnu one
    rejects "Intel's own wrapper" "${call[@]}" -sym-prop-bc-files=list one
    rejects "an input is required" "${call[@]}"
    same "$(cat x.ll)" old
}

test_extractor() {
    need_x86_64
    kbundle bundle "$SAMPLES/saxpy.spv" --image "$FIXTURES/plain.fatbin" --target sm_80 --force --compress -o ours.o 2>err
    cc -shared "$FIXTURES/intel-wrapped.o" ours.o -o a.out
    exits 0 clang-offload-extract
    has out "Section 'sycl-spir64': Image 1'-> File 'target.bin.0'"
    local count
    count=$(wc -l <out)
    cmp "target.bin.$((count - 2))" "$SAMPLES/saxpy.spv"
    cmp "target.bin.$((count - 1))" "$FIXTURES/plain.fatbin"
    exits 0 clang-offload-extract -q --stem=image "$FIXTURES/intel-wrapped.o"
    is_empty out
    holds "$FIXTURES/intel-wrapped.o" image.*
    rejects "no wrapped images" clang-offload-extract "$FIXTURES/hip15.o"
    rejects "not a 64-bit" clang-offload-extract "$SAMPLES/saxpy.spv"
}

# Together, the members decode to more than the tool is given.
test_decoded_members_do_not_pile_up() {
    head -c 4000000 /dev/zero >zeros
    bundler -type=hipi -compress -targets=hip-$AMD--gfx906 -input=zeros -output=member
    for _ in {1..60}; do ar qc x.a member; done
    is_sanitized || ulimit -v 150000
    same "$(bundler -type=a -list -input=x.a)" hip-$AMD--gfx906
}
