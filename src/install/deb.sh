#!/bin/bash
# Writes a Debian package of what is in $BUILD/deb, without root and without a debian/ directory.
set -euo pipefail
umask 022
# shellcheck source=src/install/source_tree.sh
. src/install/source_tree.sh

if ! command -v dpkg-shlibdeps >/dev/null; then
    echo "make deb: dpkg-shlibdeps is missing; install the package dpkg-dev" >&2
    exit 2
fi
SOURCE_DATE_EPOCH=$(source_time)
export SOURCE_DATE_EPOCH
architecture=$(dpkg-architecture --query DEB_HOST_ARCH)
libdir=usr/lib/$(dpkg-architecture --query DEB_HOST_MULTIARCH)
package=$BUILD/kbundle_${VERSION}_$architecture.deb
work=$(mktemp -d)
trap 'rm -rf "$work" "$package.part"' EXIT
root=$work/debian/kbundle
binaries=("$root/usr/bin/kbundle" "$root/$libdir/libkbundle.so.$VERSION")

unset BINDIR LIBEXECDIR INCLUDEDIR DATADIR MANDIR
BUILD=$BUILD/deb DESTDIR=$root PREFIX=/usr LIBDIR=/$libdir ZSHDIR=share/zsh/vendor-completions \
    src/install/install.sh install >/dev/null

"${STRIP:-strip}" --strip-unneeded -R .comment "${binaries[@]}"
"${STRIP:-strip}" --strip-debug --enable-deterministic-archives "$root/$libdir/libkbundle.a"
chmod 644 "${binaries[1]}"
find "$root/usr/share" -name kbundle.1 -exec gzip -9n {} +
# Not du, whose answer depends on the file system.
kilobytes=$(find "$root" -printf '%y %s\n' |
    awk '{ sum += $1 == "f" ? int(($2 + 1023) / 1024) : 1 } END { print sum }')

mkdir "$root/DEBIAN"
touch "$work/debian/control" # dpkg-shlibdeps insists on one
depends=$(cd "$work" && dpkg-shlibdeps -O --warnings=0 "${binaries[@]}")
cat >"$root/DEBIAN/control" <<CONTROL
Package: kbundle
Version: $VERSION
Architecture: $architecture
Maintainer: ${DEB_MAINTAINER:-kbundle <kbundle@maintainer.invalid>}
Installed-Size: $kilobytes
Depends: ${depends#shlibs:Depends=}
Recommends: libarchive13, liblzma5, libstdc++6
Section: devel
Priority: optional
Description: write, read and check GPU fat binaries
 kbundle bundles, links, unbundles and verifies the device code of SYCL, HIP,
 OpenMP and CUDA programs. This package has the command, the drop-in tools,
 the C library with its header, and the single-file loader.
CONTROL
echo "libkbundle ${SONAME##*.} kbundle (>= $VERSION)" >"$root/DEBIAN/shlibs"
echo "activate-noawait ldconfig" >"$root/DEBIAN/triggers"
(cd "$root" && find usr -type f -print0 | sort -z | xargs -0 md5sum >DEBIAN/md5sums)

# dpkg-deb only lowers times to SOURCE_DATE_EPOCH, and directories inherit a set-group-ID bit.
find "$root" -exec touch -h -d "@$SOURCE_DATE_EPOCH" {} +
find "$root" -type d -exec chmod 00755 {} +
dpkg-deb --root-owner-group -Zxz --build "$root" "$package.part" >/dev/null
mv "$package.part" "$package"
echo "$package"
