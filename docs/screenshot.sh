#!/bin/bash
# Makes docs/report.png from the report on Debian's rocBLAS. It needs `make`, and Debian's chromium,
# fonts-inter and pngquant.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=tests/support/tools.sh
. tests/support/tools.sh
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

tests/corpus/fetch rocblas
"${BUILD:-build}/kbundle" report "$KBUNDLE_CORPUS/rocblas" --supports gfx90a,gfx1030,gfx1100 \
    --title 'rocBLAS 5.5' -o "$work/report.html"
PYTHONPATH=tests/interop python3 -B - "$work" <<'SCRIPT'
import sys
from browser import Browser

with Browser() as browser:
    browser.call("Emulation.setScrollbarsHidden", hidden=True)
    browser.set_window(1200)
    browser.open(f"{sys.argv[1]}/report.html")
    bottom = browser.evaluate("document.getElementById('size-body').getBoundingClientRect().bottom")
    browser.set_window(1200, round(bottom) + 8)
    browser.screenshot(f"{sys.argv[1]}/report.png")
SCRIPT
pngquant --nofs --strip --force --output docs/report.png "$work/report.png"
