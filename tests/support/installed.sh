# shellcheck shell=bash
# What the tests of an installed kbundle share.
# shellcheck source=tests/support/interop.sh
. "$ROOT/tests/support/interop.sh"

VERSION=$(kbundle --version | cut -d ' ' -f 2)
export VERSION
# From here on, only an installed kbundle is to be found.
PATH=${PATH#"$BUILD:"}
# Other trees build in directories of their own.
export -n BUILD
unset PREFIX DESTDIR LIBDIR CC CFLAGS CPPFLAGS LDFLAGS

# Runs make in the source tree, on what has been built already.
make_here() {
    make -s -C "$ROOT" BUILD="$(realpath --relative-to="$ROOT" "$BUILD")" "$@"
}

use_prefix() {
    export PATH=$1/bin:$PATH CMAKE_PREFIX_PATH=$1
    PKG_CONFIG_PATH=$(dirname "$(find "$1/" -name kbundle.pc)")
    export PKG_CONFIG_PATH
}

# Sets $prefix, which has a space in it.
install_here() {
    prefix="$PWD/my prefix"
    make_here install PREFIX="$prefix" >installed
    use_prefix "$prefix"
}

# Through a shell, as in a makefile, which undoes pkg-config's escapes.
with_flags() { # pkg-config's options, a command
    eval '"${@:2}"' "$(eval pkg-config "$1" kbundle)"
}
