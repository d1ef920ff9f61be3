# shellcheck shell=bash
# Small releases for the tests of pruning, and manifests for them as their own tools write them.

# shellcheck disable=SC2034 # the tests use it
KEEP=(--keep gfx1100 --remove-files)

# Under those options, lib/both.hipfb changes, gpu/k_gfx90a.co goes, and the rest stays.
make_tree() { # directory
    mkdir -p "$1"/{lib,gpu}
    kbundle bundle "$SAMPLES"/gfx{90a,1100}.hsaco -o "$1/lib/both.hipfb"
    cp "$SAMPLES/gfx90a.hsaco" "$1/gpu/k_gfx90a.co"
    cp "$SAMPLES/gfx1100.hsaco" "$1/gpu/k_gfx1100.co"
    echo text >"$1/README"
}

# Prints all that is to stay the same about what a directory holds.
attributes() {
    find "$1" -printf '%P|%y|%m|%U|%T@|%l\n' | sort
}

sha256() {
    sha256sum <"$1" | cut -c 1-64
}

files_in() {
    find "$1" ! -type d -printf '%P\n' | sort
}

record_row() { # directory, path
    echo "$2,sha256=$(sha256 "$1/$2" | tr a-f A-F | basenc -d --base16 | basenc --base64url | tr -d =),$(size_of "$1/$2")"
}

record_of() { # directory
    files_in "$1" | while read -r path; do
        if [[ $path == *.dist-info/RECORD ]]; then echo "$path,,"; else record_row "$1" "$path"; fi
    done
}

add_wheel_files() { # directory
    mkdir -p "$1/k-1.dist-info"
    printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: py3-none-any\n' >"$1/k-1.dist-info/WHEEL"
    printf 'Metadata-Version: 2.1\nName: k\nVersion: 1\n' >"$1/k-1.dist-info/METADATA"
    touch "$1/k-1.dist-info/RECORD"
    record_of "$1" >record
    mv record "$1/k-1.dist-info/RECORD"
}

# conda-build gives a link the size of its file, and rattler-build its own.
paths_of() { # directory, [-L for the former]
    files_in "$1" | sed '/^info\//d; /^conda-meta\//d' | while read -r path; do
        jq -n --arg path "$path" --arg type "$([ -L "$1/$path" ] && echo soft || echo hard)link" \
            --arg hash "$(sha256 "$1/$path")" --argjson size "$(stat "${@:2}" -c %s "$1/$path")" \
            '{_path: $path, path_type: $type, sha256: $hash, size_in_bytes: $size}'
    done | jq -s '{paths: ., paths_version: 1}'
}

add_conda_files() { # directory, [-L]
    mkdir -p "$1/info"
    echo '{"name": "k", "version": "1", "build": "0", "build_number": 0, "depends": []}' >"$1/info/index.json"
    paths_of "$@" >"$1/info/paths.json"
    jq -r '.paths[]._path' "$1/info/paths.json" >"$1/info/files"
}

pack_conda() { # directory, a name that ends in k-1-0.conda
    echo '{"conda_pkg_format_version": 2}' >metadata.json
    files_in "$1" >all
    grep ^info/ all | tar -C "$1" -caf info-k-1-0.tar.zst -T -
    grep -v ^info/ all | tar -C "$1" -caf pkg-k-1-0.tar.zst -T -
    zip -qm0 "$2" metadata.json {pkg,info}-k-1-0.tar.zst
}
