#!/bin/bash
# run.sh FUZZER [libFuzzer's options]: fuzzes each target in turn, or those that match $ONLY.
# Corpora, logs and the inputs that fail stay in work/, beside the fuzzer.
ROOT=$(realpath "$(dirname "$0")/../..")
BUILD=$(realpath "${BUILD:-$ROOT/build}")
fuzzer=$(realpath "$1")
# shellcheck source=tests/support/lib.sh
. "$ROOT/tests/support/lib.sh"
# shellcheck source=tests/fuzz/seeds.sh
. "$ROOT/tests/fuzz/seeds.sh"

work=${fuzzer%/*}/work
rm -rf "$work/seeds"
mkdir -p "$work/seeds"
cd "$work/seeds"
cp "$SAMPLES"/{saxpy.*,*.hsaco} .

status=0
targets=$(compgen -A function seed_ | cut -c 6- | grep -E "${ONLY:-.}") || fail "no target matches $ONLY"
for target in $targets; do
    mkdir -p "$target" "$work/$target"
    "seed_$target"
    log=$work/$target.log
    if FUZZ_TARGET=$target "$fuzzer" -timeout=10 -malloc_limit_mb=512 \
        -artifact_prefix="$work/$target-" "${@:2}" "$work/$target" "$target" >"$log" 2>&1 </dev/null; then
        echo "ok    $target: $(sed -n 's/^#\([0-9]*\).DONE *cov: \([0-9]*\).*/\1 runs, \2 edges/p' "$log")"
    else
        printf 'FAIL  %s\n%s\n' "$target" "$(grep -av '^#[0-9]' "$log" | tail -n 80)"
        status=1
    fi
done
exit $status
