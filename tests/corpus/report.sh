# shellcheck shell=bash
# The HTML reports on the releases with the most kernels.
# shellcheck source=tests/support/corpus.sh
. "$ROOT/tests/support/corpus.sh"
# shellcheck source=tests/support/report.sh
. "$ROOT/tests/support/report.sh"

has_a_small_report() { # release, images, kernels
    exits 0 kbundle report "$KBUNDLE_CORPUS/$1" -o x.html
    is_small x.html
    same "$(in_page x.html '[.findings.images, .kernels.count, (.kernels.rows | length > 2000)]')" "[$2,$3,true]"
}

test_libtorch() {
    has_a_small_report libtorch 3835 174770
}

test_rocblas() {
    has_a_small_report rocblas 670 106624
}
