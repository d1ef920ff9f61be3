# shellcheck shell=bash
# Each allocation fails in turn. These stand apart from tests/cases because sanitizers have an
# allocator of their own.
# shellcheck source=tests/support/trees.sh
. "$ROOT/tests/support/trees.sh"

# The command must either give up with status 2, or do just what it does with enough memory.
# The drop-in tools have neither that status nor threads.
each_allocation() {
    [ -e failing.so ] || cc -D_GNU_SOURCE -shared -fPIC "$ROOT/tests/support/failing_malloc.c" -o failing.so
    local expected=0 status n=0 trouble=1
    if [ "$1" != compat ]; then
        trouble=2
        set -- "$@" -j1
    fi
    rm -rf made && mkdir made
    kbundle "$@" >made/stdout 2>err || expected=$?
    [ $expected -lt $trouble ] || fail "$*: $(cat err)"
    rm -rf expected && mv made expected
    touch failed
    while [ -e failed ]; do
        n=$((n + 1)) status=0
        rm -rf failed made && mkdir made
        FAIL_AT=$n LD_PRELOAD=./failing.so kbundle "$@" >made/stdout 2>err || status=$?
        [ $status != $trouble ] || ! grep -qi memory err || continue
        [ $status = $expected ] || fail "allocation $n: status $status: $*: $(cat err)"
        diff -r expected made || fail "allocation $n: another result: $*"
    done
    [ $n -gt 5 ]
}

test_writing() {
    for output in x.kb x.o; do
        each_allocation bundle --spec "$SAMPLES/saxpy.json" --compress -o made/$output --depfile made/x.d
    done
    each_allocation bundle "$FIXTURES"/v[24].hsaco --compress --emit offload-bundle --embed code -o made/x.o
    each_allocation bundle "$FIXTURES"/{reduce.ptx,nvptx.bc} --properties "$FIXTURES/sources/wrapped.prop" -o made/x.offload
}

test_reading() {
    ar qcS all.a "$FIXTURES"/{hip19-compressed.o,hip22-embedded.bc,intel-wrapped.o,lz4.fatbin,several.intel}
    each_allocation list all.a --digests
    mkdir directory
    cp "$ROOT"/tests/golden/v1-*.{kb,o} directory
    each_allocation verify all.a directory
    each_allocation verify "$FIXTURES"/by_hand.hsaco{,} "$FIXTURES/faulty"
    each_allocation report "$FIXTURES"/{lz4.fatbin,spills.hsaco} --supports gfx1100 -o made/x.html
    each_allocation unbundle "$ROOT/tests/golden/v1-zstd.kb" -o made/parts
}

test_analysis() {
    each_allocation show "$ROOT/tests/golden/v1-sycl.o"
    each_allocation show "$FIXTURES/plain.fatbin" --json
    each_allocation kernels "$FIXTURES/hip15.o" --sort vgpr --device gfx906
    each_allocation size "$FIXTURES/hip15.o" --by kernel
}

test_comparing() {
    mkdir old new
    cp "$FIXTURES/v5.hsaco" old/k.so.1
    cp "$FIXTURES/spills.hsaco" new/k.so.2
    cp "$FIXTURES/hip15.o" old
    each_allocation diff old new --summary
    each_allocation diff old new --demangle
    each_allocation diff "$ROOT/tests/golden/v1-zstd.kb" "$FIXTURES/intel-wrapped.o"
    each_allocation diff "$FIXTURES"/{v5,spills}.hsaco --json
    each_allocation diff "$FIXTURES"/{v5,spills}.hsaco --kernel blur
}

test_linking() {
    ar qcS exporters.a "$FIXTURES"/exporter.{amdgpu,spv}
    each_allocation link "$FIXTURES"/importer.{amdgpu,spv} exporters.a -o made/x.kb --depfile made/x.d --map made/x.map
    each_allocation link "$FIXTURES"/{hip19-compressed.o,intel-wrapped.o} --compress -o made/x.kb
    each_allocation link "$FIXTURES"/{hip19-compressed.o,hip22-compressed.hipfb} --emit hip-object -o made/x.o
    each_allocation link "$SAMPLES"/gfx{90a,1100}.hsaco --emit openmp-object -o made/x.o
}

test_patching() {
    ar qcs all.a "$FIXTURES"/{hip15.o,hip19-compressed.o,zstd.fatbin}
    kbundle prune all.a --drop gfx906,sm_90a -o some.a >out
    cat "$FIXTURES/reduce.ptx" <(echo "// tuned") >new.ptx
    each_allocation patch some.a --add all.a --replace 3=new.ptx -o made/all.a --json
}

test_pruning() {
    ar qcs all.a "$FIXTURES"/{hip15.o,hip22-rdc.o,hip22-new-driver.o,lz4.fatbin}
    each_allocation prune all.a --drop gfx1030,sm_80 --strip-debug -o made/all.a
    each_allocation prune "$FIXTURES/hip22-compressed.hipfb" --keep gfx906 -o made/x.hipfb --json
    each_allocation prune "$ROOT/tests/golden/v1-zstd.kb" --keep gfx90a -o made/x.kb
}

test_drop_in_tools() {
    local targets=-targets=host-x86_64-pc-linux-gnu,hip-amdgcn-amd-amdhsa--gfx906
    each_allocation compat clang-offload-bundler -type=o -unbundle $targets -input="$FIXTURES/hip22-rdc.o" -output=made/{a,b}
    each_allocation compat clang-offload-bundler -type=bc -compress $targets -input="$SAMPLES"/saxpy.{bc,spv} -output=made/x
    each_allocation compat clang-offload-packager "$FIXTURES/llvm22.offload" --archive --image=file=made/x.a,kind=hip
    each_allocation compat clang-offload-wrapper -kind=sycl -target=spir64 "$SAMPLES/saxpy.spv" -o made/x
    each_allocation compat clang-offload-extract --stem=made/image "$FIXTURES/intel-wrapped.o"
}

test_policies() {
    cp "$FIXTURES"/{hip15.o,spills.hsaco,intel-wrapped.o} .
    kbundle list --json --digests hip15.o "$FIXTURES/v2.hsaco" >listing
    cat >policy <<'JSON'
{"require": ["gfx906", "gfx90a"], "forbid": "gfx10*", "same_kernels": true, "max_spills": 0, "against": "listing",
 "min_optimization": "O3", "min_hit_rate": 0.5, "waive": [{"rule": "register-budget", "path": "x*"}], "all": true}
JSON
    each_allocation verify hip15.o spills.hsaco intel-wrapped.o --policy policy
    each_allocation verify hip15.o "$FIXTURES"/faulty/* --require gfx1100 --sarif
}

test_pruning_a_directory() {
    make_tree dist
    ln -s gpu/k_gfx90a.co dist/link
    add_wheel_files dist
    add_conda_files dist
    each_allocation prune dist "${KEEP[@]}" -o made/small
}

# libarchive 3.6 crashes or exits when one of its own allocations fails.
test_packages() {
    need zip xz
    export SPARE_LIBRARIES=1
    gzip <"$SAMPLES/saxpy.spv" >a.spv.gz
    tar -caf data.tar.xz a.spv.gz
    echo 2.0 >debian-binary
    ar qcS x.deb debian-binary data.tar.xz
    zip -qj x.whl "$SAMPLES/gfx90a.hsaco"
    each_allocation verify x.deb --json
    each_allocation list x.whl
    make_tree dist
    tar -C dist -czf lib.tgz lib
    zip -q x.whl lib.tgz
    each_allocation prune x.whl "${KEEP[@]}" -o made/x.whl --json
}
