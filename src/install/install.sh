#!/bin/bash
# `install.sh install` or `install.sh uninstall`, run by make at the top of the source tree.
# Nothing is written into the build directory, so `sudo make install` leaves it the user's.
set -euo pipefail
umask 022
action=$1
here=src/install

die() {
    echo "make $action: $*" >&2
    exit 2
}

: "${PREFIX=/usr/local}" "${DESTDIR=}"
[[ $PREFIX == /* || -z $PREFIX ]] || die "PREFIX must be an absolute path, not '$PREFIX'"
PREFIX=$(realpath -ms "$PREFIX/")
PREFIX=${PREFIX%/}

# Gives a variable its default if it is empty, and makes a relative path start from PREFIX.
directory() { # the variable, its default
    local path=${!1:-$2}
    [[ $path == /* ]] || path=$PREFIX/$path
    printf -v "$1" %s "$(realpath -ms "$path")"
}
directory BINDIR bin
directory LIBDIR lib
directory LIBEXECDIR libexec
directory INCLUDEDIR include
directory DATADIR share
directory MANDIR "$DATADIR/man"
directory ZSHDIR "$DATADIR/zsh/site-functions"
cmake_dir=$LIBDIR/cmake/kbundle
compat_dir=$LIBEXECDIR/kbundle

relative() { # to, from
    realpath -ms --relative-to="$2" "$1"
}

# Prints a template with each @NAME@ replaced. The arguments after it are names and values.
fill() {
    local text
    text=$(<"$1")
    while (($# > 1)); do
        text=${text//"@$2@"/"$3"}
        shift 2
    done
    printf '%s\n' "$text"
}

# Writes a path relative to ${prefix} if it can, so that `pkg-config --define-prefix` finds an
# installation that has been moved.
pkg_config_path() {
    local path=$1
    if [[ $path == "$PREFIX"/* ]]; then
        path=${path#"$PREFIX"}
        printf %s "\${prefix}"
    fi
    printf %s "$path" | sed "s/[ #'\"\\]/\\\\&/g"
}

pkg_config_file() {
    fill $here/kbundle.pc.in VERSION "$VERSION" STATIC_LIBS "$STATIC_LIBS" \
        PREFIX "$(pkg_config_path "$PREFIX")" BINDIR "$(pkg_config_path "$BINDIR")" \
        LIBDIR "$(pkg_config_path "$LIBDIR")" INCLUDEDIR "$(pkg_config_path "$INCLUDEDIR")" \
        COMPATDIR "$(pkg_config_path "$compat_dir")"
}

cmake_file() {
    fill "$here/cmake/$1.in" VERSION "$VERSION" SONAME "$SONAME" POINTER_SIZE "$POINTER_SIZE" \
        STATIC_LIBS "$STATIC_LIBS" BINDIR "$(relative "$BINDIR" "$cmake_dir")" \
        INCLUDEDIR "$(relative "$INCLUDEDIR" "$cmake_dir")" \
        COMPATDIR "$(relative "$compat_dir" "$cmake_dir")"
}

# The generator is a command, perhaps with an emulator before it, so it is split into words.
manual() { # man, bash or zsh, and its template
    local generated
    generated=$($generator "$1")
    fill "$here/manual/$2" VERSION "$VERSION" GENERATED "$generated"
}

# Only the pages are installed, so a link that leads out of them becomes plain text.
page() {
    sed -E 's|\[([^][]*)\]\(\.\./[^)]*\)|\1 (in the source tree)|g' "$1"
}

# Installs or removes one path. The other arguments are the command that makes it, which gets the
# path as its last argument.
entry() {
    local path=$DESTDIR$1
    rm -f -- "$path"
    [ "$action" = install ] || return 0
    printf '%s\n' "$path"
    mkdir -p -- "${path%/*}"
    "${@:2}" "$path"
}

output_of() { # a command, and the file to write its output to
    "${@:1:$#-1}" >"${!#}"
}

# The generator is the neighbour of the kbundle that runs on this machine.
: "${KBUNDLE_FOR_BUILD=$BUILD/kbundle}"
generator=${KBUNDLE_FOR_BUILD:+${KBUNDLE_FOR_BUILD%/*}/generate-manual}
if [[ $action == install && $generator ]] && ! $generator man >/dev/null; then
    die "cannot run '$generator' for the man page and completions. In a cross build," \
        "set KBUNDLE_FOR_BUILD to a build/kbundle that runs here, or to nothing to leave them out"
fi

entry "$BINDIR/kbundle" install -m 755 -- "$BUILD/kbundle"
for name in $DROP_IN_NAMES; do
    entry "$compat_dir/$name" ln -s -- "$(relative "$BINDIR/kbundle" "$compat_dir")"
done

entry "$INCLUDEDIR/kbundle.h" install -m 644 -- include/kbundle.h
entry "$INCLUDEDIR/kbundle_loader.h" install -m 644 -- "$BUILD/kbundle_loader.h"
entry "$LIBDIR/libkbundle.a" install -m 644 -- "$BUILD/libkbundle.a"
entry "$LIBDIR/libkbundle.so.$VERSION" install -m 755 -- "$BUILD/$SONAME"
entry "$LIBDIR/$SONAME" ln -s -- "libkbundle.so.$VERSION"
entry "$LIBDIR/libkbundle.so" ln -s -- "$SONAME"

entry "$LIBDIR/pkgconfig/kbundle.pc" output_of pkg_config_file
for name in kbundleConfig.cmake kbundleConfigVersion.cmake; do
    entry "$cmake_dir/$name" output_of cmake_file $name
done
for file in "$here"/cmake/*.cmake; do
    entry "$cmake_dir/${file##*/}" install -m 644 -- "$file"
done

for file in "$here"/schemas/*.json; do
    entry "$DATADIR/kbundle/${file##*/}" install -m 644 -- "$file"
done
for file in docs/*.md; do
    entry "$DATADIR/doc/kbundle/${file##*/}" output_of page "$file"
done
if [[ $action == uninstall || $generator ]]; then
    entry "$MANDIR/man1/kbundle.1" output_of manual man kbundle.1
    entry "$DATADIR/bash-completion/completions/kbundle" output_of manual bash kbundle.bash
    entry "$ZSHDIR/_kbundle" output_of manual zsh kbundle.zsh
fi

if [ "$action" = uninstall ]; then
    for own in "$compat_dir" "$cmake_dir" "$DATADIR/kbundle" "$DATADIR/doc/kbundle"; do
        [ ! -d "$DESTDIR$own" ] || rmdir --ignore-fail-on-non-empty -- "$DESTDIR$own"
    done
fi
