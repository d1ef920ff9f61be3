# shellcheck shell=bash
# What the tarball and the Debian package take from the source tree, with or without git.
export LC_ALL=C

# A tarball unpacked inside someone else's repository is no checkout.
is_checkout() {
    [ -e .git ] && git rev-parse --quiet --verify HEAD >/dev/null 2>&1
}

# Prints the names in byte order, each ended by a NUL.
source_files() {
    if is_checkout; then
        git ls-files -z
    else
        find Makefile README.md .ci .clang-* .gitignore docs include samples src tests \
            -name __pycache__ -prune -o ! -type d -print0
    fi | sort -z
}

# Every file of a tarball has the time of the commit, so an unpacked one gives the same answer.
source_time() {
    if [ -n "${SOURCE_DATE_EPOCH:-}" ]; then
        echo "$SOURCE_DATE_EPOCH"
    elif is_checkout; then
        git log -1 --no-show-signature --format=%ct
    else
        stat -c %Y Makefile
    fi
}
