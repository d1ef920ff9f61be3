#!/bin/bash
# Writes the source tarball. Its bytes depend on the files' names, contents and execute bits alone.
set -euo pipefail
# shellcheck source=src/install/source_tree.sh
. src/install/source_tree.sh
unset TAR_OPTIONS GZIP

name=kbundle-$VERSION
tarball=$BUILD/$name.tar.gz
mkdir -p "$BUILD"
trap 'rm -f "$tarball.part"' EXIT
source_files |
    tar --create --format=gnu --owner=0 --group=0 --numeric-owner --mode=u=rwX,go=rX \
        --mtime="@$(source_time)" --hard-dereference --transform="s,^,$name/,S" \
        --no-recursion --null --files-from=- |
    gzip -9n >"$tarball.part"
mv "$tarball.part" "$tarball"
echo "$tarball"
