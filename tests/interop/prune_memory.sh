# shellcheck shell=bash
# Pruning while each allocation fails in turn.
# shellcheck source=tests/interop/out_of_memory.sh
. "$ROOT/tests/interop/out_of_memory.sh"

test_pruning() {
    cc -shared "$FIXTURES"/hip{15,19-compressed}.o -o library.so
    each_allocation prune library.so --keep gfx906 --compress --strip-debug -o made/x.so
    ar qcs all.a "$FIXTURES"/{hip22-rdc.o,hip22-new-driver.o,plain.fatbin} "$ROOT"/tests/golden/v1-{zstd.kb,sycl.o}
    each_allocation prune all.a --keep gfx906,sm_80,spir64 --compress --json -o made/x.a
}
