# shellcheck shell=bash
# The HTML report in headless Chromium.
# shellcheck source=tests/support/interop.sh
. "$ROOT/tests/support/interop.sh"
# shellcheck source=tests/support/report.sh
. "$ROOT/tests/support/report.sh"

# Runs a function of report.py on x.html.
in_browser() {
    need chromium "$PYTHON"
    "$PYTHON" -B "$HERE/report.py" "$1" x.html
}

test_with_mouse_and_keyboard() {
    mkdir dist
    kbundle bundle "$SAMPLES"/gfx{90a,1100}.hsaco -o dist/saxpy.hipfb
    cp "$FIXTURES"/{spills.hsaco,zstd.fatbin} dist
    seq -f 'kernel%g' 30 | make_kernels dist/many.spv
    exits 1 kbundle report dist --supports gfx1201 -o x.html
    in_browser explore
}

test_names_stay_text() {
    mkdir dist
    printf '%s\n' "$MARKUP" plain | make_kernels 'dist/<img src=y>.spv'
    exits 1 kbundle report dist --supports sm_90 --title "$MARKUP" -o x.html
    in_browser read_markup
}

test_a_release_without_device_code() {
    exits 1 kbundle report "$BUILD/libkbundle.a" -o x.html
    in_browser read_nothing
}
