# shellcheck shell=bash
# What the tests on real releases share. tests/corpus/fetch has the list of releases.
# shellcheck source=tests/support/interop.sh
. "$ROOT/tests/support/interop.sh"

# Prints the path of the one file of a release whose name matches a glob.
release_file() { # release, glob
    local path
    path=$(find "$KBUNDLE_CORPUS/$1/" -type f -name "$2")
    [ -f "$path" ] || fail "$1 has no single file called $2"
    echo "$path"
}

# A release must have so many files with device code, so many bundles, and so many images.
counts() { # release, files, bundles, images
    same "$(query '.images | [(map(.file) | unique), (map([.file, .bundle]) | unique), .] | map(length)' \
        list "$KBUNDLE_CORPUS/$1")" "[$2,$3,$4]"
}

# What a vendor ships and its runtime loads may earn warnings, but no error.
is_sound() { # release, options of verify
    exits 0 kbundle verify "$KBUNDLE_CORPUS/$1" "${@:2}"
}

# The package itself must have the images of the files that were unpacked from it.
package_agrees() { # release, the ending of its package
    local rows='[.images[] | [(.file | sub(".*/"; "")), .index, .target, .size]] | sort'
    query "$rows" list "$KBUNDLE_CORPUS/$1" >unpacked
    query "$rows" list "$KBUNDLE_CORPUS/$1.$2" | cmp - unpacked
}
