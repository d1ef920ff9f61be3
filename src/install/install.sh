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

# Sets a variable to an absolute path: its own value or the default, which may start from PREFIX.
directory() {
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

# From ${prefix} where it can be, so that `pkg-config --define-prefix` finds a tree that has moved.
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

# KBUNDLE_FOR_BUILD is a command, perhaps with an emulator before it.
all_help() {
    # shellcheck disable=SC2016 # for awk
    local command list='/^$/ { on = 0 } on { print $1 } /^Commands:/ { on = 1 }'
    # shellcheck disable=SC2086 # several words
    set -- $KBUNDLE_FOR_BUILD
    "$@" --help || return
    for command in $("$@" --help | awk "$list"); do
        "$@" help "$command" || return
    done
}

manual() { # the generator, the template
    awk -v version="$VERSION" -v template="$here/manual/$2" \
        -f $here/manual/help.awk -f "$here/manual/$1" <<<"$help"
}

# Installs, or removes, one path. After it stands the command that makes it, given that path.
entry() {
    local path=$DESTDIR$1
    rm -f -- "$path"
    [ "$action" = install ] || return 0
    printf '%s\n' "$path"
    mkdir -p -- "${path%/*}"
    "${@:2}" "$path"
}

output_of() {
    "${@:1:$#-1}" >"${!#}"
}

: "${KBUNDLE_FOR_BUILD=$BUILD/kbundle}"
if [[ $action == install && $KBUNDLE_FOR_BUILD ]]; then
    help=$(all_help) ||
        die "cannot run '$KBUNDLE_FOR_BUILD' for the man page and completions. In a cross build," \
            "set KBUNDLE_FOR_BUILD to a kbundle that runs here, or to nothing to leave them out"
fi

entry "$BINDIR/kbundle" install -m 755 -- "$BUILD/kbundle"
for name in $DROP_IN_NAMES; do
    entry "$compat_dir/$name" ln -s -- "$(relative "$BINDIR/kbundle" "$compat_dir")"
done

entry "$INCLUDEDIR/kbundle.h" install -m 644 -- include/kbundle.h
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
    entry "$DATADIR/doc/kbundle/${file##*/}" install -m 644 -- "$file"
done
if [[ $action == uninstall || $KBUNDLE_FOR_BUILD ]]; then
    entry "$MANDIR/man1/kbundle.1" output_of manual man.awk kbundle.1
    entry "$DATADIR/bash-completion/completions/kbundle" output_of manual bash.awk kbundle.bash
    entry "$ZSHDIR/_kbundle" output_of manual zsh.awk kbundle.zsh
fi

if [ "$action" = uninstall ]; then
    for own in "$compat_dir" "$cmake_dir" "$DATADIR/kbundle" "$DATADIR/doc/kbundle"; do
        [ ! -d "$DESTDIR$own" ] || rmdir --ignore-fail-on-non-empty -- "$DESTDIR$own"
    done
fi
