# shellcheck shell=bash
# The coverage table, and verify --supports, which gates on it.
# shellcheck source=tests/support/fatbin.sh
. "$ROOT/tests/support/fatbin.sh"
# shellcheck source=tests/support/kpack.sh
. "$ROOT/tests/support/kpack.sh"

# Prints the release's cell for each device. verify must agree with each of them.
cells() { # devices, paths and options
    local device cell severity
    for device in ${1//,/ }; do
        cell=$(query '.release[]' coverage --device "$device" "${@:2}" | tr -d '"')
        severity=$({ kbundle verify --json --supports "$device" "${@:2}" || :; } |
            jq -r '[.findings[] | select(.rule == "missing-target") | .severity] | min')
        case $cell/$severity in
        none/error | partial/warning | native/null | jit/null) echo "$cell" ;;
        native/warning | jit/warning) echo "$cell?" ;;
        *) fail "$device is $cell, and verify says $severity" ;;
        esac
    done | xargs
}

# Makes a compute shader that does nothing, in SPIR-V 1.MINOR.
shader() { # output, minor
    assemble "$1" <<WORDS
.long 0x07230203, 0x10${2}00, 0, 5, 0
.long 0x20011, 1, 0x3000e, 0, 1, 0x5000f, 5, 1, 0x6e69616d, 0, 0x60010, 1, 17, 1, 1, 1
.long 0x20013, 2, 0x30021, 3, 2, 0x50036, 2, 1, 0, 3, 0x200f8, 4, 0x100fd, 0x10038
WORDS
}

# A file for each of two GPUs, as Tensile ships them.
per_gpu_files() { # path with @ for the GPU
    local gpu
    for gpu in gfx90a gfx1100; do install -D -m 644 "$SAMPLES/$gpu.hsaco" "${1//@/$gpu}"; done
}

test_the_four_cells() {
    fatbin x.fatbin sm_80 compute_80
    same "$(cells sm_75,sm_80,sm_86,sm_90,gfx90a x.fatbin)" "none native native jit none"
    cuda_host "source sm_80 sm_90" "source sm_80 compute_86" "source sm_75 sm_80"
    same "$(cells sm_70,sm_75,sm_80,sm_90 x.so)" "none partial native partial"
    cuda_host "source sm_90" "source compute_86"
    same "$(cells sm_90 x.so)" jit
}

test_the_table() {
    mkdir dist
    fatbin dist/cuda.fatbin sm_80 compute_90 sm_100
    per_gpu_files dist/library/fill_@.co
    echo "no code" >dist/README
    exits 0 kbundle coverage dist
    diff - out <<'TABLE'
FILE                     sm_80   sm_90  sm_100  gfx90a  gfx1100
dist/cuda.fatbin         native  jit    native
dist/library/ (2 files)                         native  native
release                  native  jit    native  native  native
jit: the driver has to compile some of the code
TABLE
    same "$(query . coverage dist --device sm_75,gfx90a --device sm_75)" "$(jq -c . <<'JSON'
{"schema": 1,
 "rows": [{"name": "dist/cuda.fatbin", "files": 1, "coverage": {"sm_75": "none", "gfx90a": null}},
          {"name": "dist/library/", "files": 2, "coverage": {"sm_75": null, "gfx90a": "native"}}],
 "release": {"sm_75": "none", "gfx90a": "native"}}
JSON
    )"
    same "$(query '[.rows[].name]' coverage dist --file '*.fatbin')" '["dist/cuda.fatbin"]'
    tar -cf x.tar dist
    same "$(query '[.rows[] | .name, .files]' coverage x.tar | jq -c sort)" \
        '[1,2,"x.tar:dist/cuda.fatbin","x.tar:dist/library/"]'
}

test_a_wide_table_loses_no_device() {
    devices=$(echo gfx10{10,11,12,13,30,31,32,33,34,35,36} gfx110{0,1,2,3} gfx90{0,2,6,8,a})
    exits 0 kbundle coverage "$SAMPLES/gfx90a.hsaco" --device "${devices// /,}"
    same "$(sed -n 's/^FILE//p' out | xargs)" "$devices"
}

test_per_gpu_files_are_alternatives() {
    per_gpu_files by_name/fill_@.co
    per_gpu_files by_directory/@/fill.co
    for path in by_name by_directory; do
        same "$(cells gfx90a,gfx1100,gfx1030 $path)" "native native none"
        same "$(query '[.rows[].files]' coverage $path)" "[2]"
    done
    cp "$SAMPLES/gfx90a.hsaco" by_name/extra_gfx90a.co
    same "$(cells gfx90a,gfx1100 by_name)" "native partial"
    exits 1 kbundle verify by_name --supports gfx1100 --strict
    has out "1 of 2 sets of alternatives has nothing that gfx1100 can run: extra_*.co; it lacks the kernels saxpy"
    finds 1 missing-target by_name --require gfx90a
    finds 0 "" by_name --supports gfx1100 --strict --waive 'missing-target:by_name/*'

    # A file whose path names no GPU, or another one, stands for itself.
    cp "$SAMPLES/gfx90a.hsaco" by_directory/gfx1100/other.co
    same "$(cells gfx90a,gfx1100 by_directory)" "native none"
}

test_all_below_a_gpus_directory_is_one_row() {
    per_gpu_files hsa/@/moe/a.co
    install -D "$SAMPLES/gfx90a.hsaco" hsa/gfx90a/attention/b.co
    same "$(cells gfx90a,gfx1100,gfx1030 hsa)" "native partial none"
    same "$(query '[.rows[] | .name, .files]' coverage hsa)" '["hsa/*/",3]'
    per_gpu_files gfx90a/gemm/a_@.co
    install -D "$SAMPLES/gfx90a.hsaco" gfx90a/fft/b_gfx90a.co
    same "$(cells gfx90a,gfx1100 gfx90a)" "native none"
}

test_code_object_version_3_is_what_the_loader_takes_it_for() {
    same "$(cells gfx906,gfx906:sramecc+:xnack+ "$FIXTURES/v3.hsaco")" "none native"
}

test_kpack_archives_are_alternatives() {
    mkdir dist
    kpack dist/cdna.kpack none . lib/a.so gfx90a "$SAMPLES/gfx90a.hsaco"
    kpack dist/rdna.kpack none . lib/a.so gfx1100 "$SAMPLES/gfx1100.hsaco"
    same "$(cells gfx90a,gfx1100,gfx942 dist)" "native native none"
    kpack dist/more.kpack none . lib/b.so gfx90a "$SAMPLES/gfx90a.hsaco"
    same "$(cells gfx90a,gfx1100 dist)" "native partial"
}

test_only_the_vendors_code_counts() {
    mkdir dist
    fatbin dist/cuda.fatbin sm_80
    cp "$FIXTURES/hip22-compressed.hipfb" "$SAMPLES/saxpy.spv" dist
    shader dist/blur.spv 3
    same "$(cells sm_86,gfx1030,pvc,vulkan1.1 dist)" "native native jit jit"
    finds 0 "" dist --supports sm_86,gfx1030,pvc,vulkan1.1 --strict
    exits 1 kbundle verify dist/cuda.fatbin --supports sm_86,gfx90a
    has out "no AMD code was found, and so nothing that gfx90a can run"
}

test_a_partial_file_names_the_kernels_that_are_missing() {
    cuda_host "source sm_90" "source compute_80" "source compute_80 sm_75"
    exits 0 kbundle verify x.so --supports sm_75
    has out "2 of 3 bundles have nothing that sm_75 can run; it lacks the kernels"
    has out "$(query '.kernels[0].name' kernels compute_80 | tr -d '"')"
}

test_embedded_code_counts_as_one_bundle() {
    need_x86_64
    fatbin 80.fatbin sm_80
    fatbin 90.fatbin sm_90
    as -o x.o <<<'.section .rodata; .incbin "80.fatbin"; .incbin "90.fatbin"'
    same "$(cells sm_75,sm_80,sm_90 x.o)" "none native native"
    exits 0 kbundle coverage x.o --device sm_80 --no-scan
    has out "Embedded code was not searched for"
}

test_device_links_and_blanks() {
    cuda_host "link blank_75" "source sm_80"
    same "$(cells sm_75,sm_80 x.so)" "none native"
    cuda_host "link sm_80" "input sm_80 compute_80" "input sm_80 sm_90"
    same "$(cells sm_75,sm_80,sm_90 x.so)" "none native jit"
    cuda_host source "source sm_80"
    same "$(cells sm_80 x.so)" partial
}

test_doubtful_code_is_marked() {
    fatbin x.fatbin sm_80
    same "$(cells sm_87 x.fatbin)" "native?"
    exits 0 kbundle coverage x.fatbin --device sm_87
    same "$(grep -c 'native?$' out)" 2
    same "$(query '.rows[0].doubts | keys' coverage x.fatbin --device sm_86,sm_87)" '["sm_87"]'
}

test_what_cannot_be_read_is_not_called_none() {
    mkdir dist
    cp "$SAMPLES/gfx90a.hsaco" dist
    head -c 100 "$FIXTURES/hip22-compressed.hipfb" >dist/cut.hipfb
    exits 2 kbundle coverage dist --json
    same "$(jq -c '[.rows[].coverage.gfx90a, .release.gfx90a]' out)" '["unknown","native","unknown"]'
    has err cut.hipfb
    exits 2 kbundle coverage dist/gfx90a.hsaco missing --json
    same "$(jq -c .release out)" '{"gfx90a":"unknown"}'
}

test_payloads_are_left_to_verify() {
    cp "$SAMPLES/gfx90a.hsaco" x.hsaco
    poke x.hsaco "$(offset_of x.hsaco amdhsa.kernels)" X
    same "$(query .release coverage x.hsaco)" '{"gfx90a":"native"}'
    exits 1 kbundle verify x.hsaco --supports gfx90a
    head -c 2000 "$SAMPLES/gfx90a.hsaco" >x.hsaco
    exits 2 kbundle coverage x.hsaco --device gfx90a
    has out unknown
}

test_a_release_without_device_code() {
    mkdir dist
    exits 1 kbundle coverage dist
    has err "no device code"
    exits 0 kbundle coverage dist --device sm_80 --json
    same "$(jq -c '[.rows, .release]' out)" '[[],{"sm_80":"none"}]'
    exits 1 kbundle verify dist --supports sm_80
    finds 0 "" dist --supports sm_80 --allow-empty
}

test_require_native() {
    fatbin x.fatbin sm_80 compute_80
    for option in --supports --require --require-any; do
        finds 0 "" x.fatbin $option sm_86 --require-native
        finds 0 "" x.fatbin $option sm_90
        finds 1 missing-target x.fatbin --require-native $option sm_90
        has out "sm_90 (with --require-native) can run"
    done
    finds 1 missing-target "$SAMPLES/saxpy.spv" --supports pvc --require-native
    exits 0 kbundle verify x.fatbin --require-native
    has err "check nothing without devices"
}

test_cuda_driver() {
    for pair in 7.0=11.0 7.8=11.8 8.2=12.2 8.5=12.5 8.7=12.8 8.8=12.9 9.0=13.0; do
        sed "s/^.version .*/.version ${pair%=*}/" "$FIXTURES/reduce.ptx" >x.ptx
        kbundle bundle x.ptx -o x.fatbin
        driver=${pair#*=}
        older=${driver%.*}.$((${driver#*.} - 1))
        [ "${driver#*.}" != 0 ] || older=$((${driver%.*} - 1)).9
        for file in x.ptx x.fatbin; do
            same "$(cells sm_86 $file --cuda-driver "$driver") $(cells sm_86 $file --cuda-driver "$older")" "jit none"
        done
    done
    same "$(cells sm_80 "$FIXTURES/zstd.fatbin" --cuda-driver 12.4)" native
    same "$(cells sm_80 "$FIXTURES/zstd.fatbin" --cuda-driver 12.3)" none
    same "$(cells sm_80 "$FIXTURES/lz4.fatbin" --cuda-driver 12.3)" native
    finds 1 missing-target x.ptx --require sm_86 --cuda-driver 12.9
    refuses "the CUDA version that nvidia-smi shows" coverage x.ptx --cuda-driver 535.104
}

test_nvidias_other_names() {
    fatbin x.fatbin sm_80 compute_90
    same "$(cells 7.5,8.6,9.0,12.0,compute_80,compute_90 x.fatbin)" "none native jit jit none jit"
    same "$(query '[.images[].id]' list x.fatbin --device 8.6)" '["sm_80"]'
}

test_intels_names() {
    same "$(cells dg1,intel_gpu_tgllp,tgl,pvc "$FIXTURES/several.intel")" "native native native none"
    same "$(query '.release | keys' coverage "$FIXTURES/several.intel")" '["dg1","tgllp"]'
    kbundle bundle "$FIXTURES/several.intel" "$SAMPLES/saxpy.spv" -o x.kb
    same "$(cells dg1,bmg_g21 x.kb)" "native jit"
    same "$(query '[.images[].format]' list x.kb --device pvc)" '["spirv"]'
}

test_vulkans_names_and_the_version_of_spirv() {
    for minor in 0 3 4 6; do shader $minor.spv $minor; done
    versions=$(echo vulkan1.{0..4})
    same "$(cells "$versions" 0.spv)" "jit jit jit jit jit"
    same "$(cells "$versions" 3.spv)" "none jit jit jit jit"
    same "$(cells "$versions" 4.spv)" "none none jit jit jit"
    same "$(cells "$versions" 6.spv)" "none none none jit jit"
    kbundle bundle 0.spv 6.spv 3.spv -o x.kb
    same "$(query '[.images[].index]' list x.kb --device vulkan1.2)" "[2]"
    printf '%s\n' vulkan1.{0..4} >devices
    same "$("$PROGRAMS/loader" devices x.kb)" 5
    finds 0 "" 3.spv --max-spirv-version 1.3
    finds 1 spirv-version 4.spv --max-spirv-version 1.3
    refuses "such as 1.3" verify 4.spv --max-spirv-version 13
}

test_a_name_that_only_looks_like_a_gpu() {
    fatbin x.fatbin compute_75
    for device in gfx90 sm_68 intel_gpu_xyz vulkan1.9; do
        exits 0 kbundle coverage x.fatbin --device $device
        has err "$device is no GPU that kbundle knows"
    done
    for call in "list --device" "verify --supports" "verify --require" "prune --dry-run --keep"; do
        # shellcheck disable=SC2086 # a command and its option
        exits 0 kbundle $call sm_99 x.fatbin
        same "$(grep -c 'sm_99 is no GPU' err)" 1
    done
    exits 0 kbundle coverage x.fatbin --device sm_86,8.9,gfx90a:xnack+,gfx11-generic,pvc,vulkan1.4,spir64
    is_empty err
    refuses "'a100' is no device" coverage x.fatbin --device a100
}

test_sarif_puts_a_row_in_its_own_operand() {
    mkdir dist
    per_gpu_files dist2/fill_@.co
    exits 1 kbundle verify dist dist2 --supports gfx1030 --sarif
    same "$(jq -r '.runs[0].results[].locations[0].physicalLocation.artifactLocation.uri' out)" dist2
}

test_the_keys_of_a_policy() {
    fatbin x.fatbin sm_80 compute_80
    shader x.spv 5
    finds 0 "" x.fatbin x.spv --policy - <<<'{"supports": ["sm_90", "vulkan1.2"], "max_spirv_version": 1.5}'
    finds 1 missing-target x.fatbin --policy - <<<'{"supports": "sm_90", "require_native": true}'
    finds 1 missing-target "$FIXTURES/reduce.ptx" --policy - <<<'{"supports": "sm_90", "cuda_driver": "10.2"}'
    finds 1 spirv-version x.spv --policy - <<<'{"max_spirv_version": "1.4"}'
}

test_the_c_api() {
    per_gpu_files dist/fill_@.co
    exits 0 "$PROGRAMS/coverage" dist
    same "$(xargs <out)" "gfx90a native gfx1030 none"
}
