# shellcheck shell=bash
# What several commands read or write through one piece of code, and so must agree on.
# shellcheck source=tests/cases/offload_bundles.sh
. "$ROOT/tests/cases/offload_bundles.sh"
# shellcheck source=tests/cases/other_containers.sh
. "$ROOT/tests/cases/other_containers.sh"

test_entry_ids_in_each_spelling() {
    while read -r id label; do
        handmade x "$id" "$SAMPLES/saxpy.spv"
        same "$(query '.images[] | .triple + " " + .target' list x)" "\"$label\""
    done <<'IDS'
sycl-spir64-unknown-unknown-sycldevice spir64-unknown-unknown spir64
sycl-spir64_gen-unknown-unknown-pvc spir64_gen-unknown-unknown pvc
openmp-x86_64-linux-gnu-znver3 x86_64-linux-gnu znver3
hip-amdgcn-amd-amdhsa--gfx90a-:xnack+ amdgcn-amd-amdhsa gfx90a:xnack+
host-x86_64-unknown-linux-gnu-host-x86_64-unknown-linux-gnu x86_64-unknown-linux-gnu x86_64
IDS
}

test_a_value_of_an_offload_binary_keeps_its_nuls() {
    version_2 x "8 0 $SAMPLES/saxpy.spv triple=spir64 symbols=one\\0two" \
        "1 0 $SAMPLES/gfx90a.hsaco triple=amdgcn-amd-amdhsa arch=gfx90a"
    kbundle prune x --keep spir64 -o pruned >out
    tr '\0' @ <pruned >shown
    has shown symbols@one@two@
}

test_a_spec_under_dev_finds_its_files_beside_it() {
    [ -w /dev/shm ] || skip "needs /dev/shm"
    directory=$(mktemp -d -p /dev/shm)
    trap 'rm -r "$directory"' EXIT
    cp "$SAMPLES/gfx1100.hsaco" "$directory/code"
    cp "$SAMPLES/gfx90a.hsaco" code
    echo '{"images": [{"file": "code"}]}' >"$directory/spec.json"
    kbundle bundle --spec "$directory/spec.json" -o x.kb
    holds x.kb "$SAMPLES/gfx1100.hsaco"
}

test_each_kb_file_of_an_archive_keeps_its_level() {
    for level in 19 1; do
        kbundle bundle "$SAMPLES"/gfx{90a,1100}.hsaco --compress=$level -o $level.kb
    done
    ar rc both.a 19.kb 1.kb
    kbundle prune both.a --keep gfx90a -o pruned.a >out
    kbundle prune 19.kb --keep gfx90a -o alone.kb >out
    ar p pruned.a 19.kb | cmp - alone.kb
    kbundle unbundle both.a --index 0 -o parts >out
    same "$(jq .kb.compression_level parts/bundle.json)" 19
}

test_the_packager_hands_out_an_entry_that_is_damaged_inside() {
    head -c 100 "$FIXTURES/plain.fatbin" >cut.fatbin
    kbundle compat llvm-offload-binary -o x --image=file=cut.fatbin,triple=nvptx64-nvidia-cuda,kind=cuda
    kbundle compat llvm-offload-binary x --image=file=again,kind=cuda
    cmp cut.fatbin again
}
