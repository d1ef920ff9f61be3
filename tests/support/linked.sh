# shellcheck shell=bash
# What the tests of rewritten libraries and programs share.

# Prints the address and size of a section, in hexadecimal.
section_place() { # file, name
    readelf -SW "$1" | sed 's/.*\]//' | awk -v name="$2" '$1 == name { print $3, $5 }'
}

# Sections and segments get other numbers, so those are left out.
complaints() {
    { eu-elflint "$1" || true; eu-elflint --gnu-ld "$1" || true; } | grep -v '^No errors' |
        sed 's/\[ *[0-9]*\]//g; s/entry [0-9]*$//' | sort -u || true
}

# The new file must earn no complaint that the old one does not, and no page may get all rights.
is_as_sound() { # new, old
    comm -13 <(complaints "$2") <(complaints "$1") >new
    is_empty new
    readelf -lW "$1" >segments
    lacks segments RWE
}

# Runs a check on the file, and on a copy after each of the tools that packagers use.
before_and_after_tools() { # check, file, further arguments of the check
    local tool
    "$@"
    for tool in "${STRIP:-strip}" llvm-strip-22 "patchelf --set-rpath /some/long/path/that/needs/new/room"; do
        cp "$2" edited
        $tool edited
        "$1" edited "${@:3}"
    done
}

# Prints the targets and digests of a file's images, with the options of `list`.
payloads_of() {
    kbundle list --json --digests "$@" | jq -r '.images[] | "\(.target) \(.sha256)"' | sort
}

# Lets a library load with no others than the C library and the given ones. Every other one becomes
# an empty file in stand_ins. stand_ins/all.so, which is to be preloaded, has what those would
# define: zeros, and functions that return 0.
make_stand_ins() { # compiler, library, other libraries
    local name
    mkdir stand_ins
    ln -s "${@:2}" stand_ins
    for name in $(readelf -dW "${@:2}" | sed -n 's/.*(NEEDED).*\[\(.*\)\]/\1/p' |
        grep -Ev '^(lib(c|m|dl|rt|pthread|gcc_s)\.|ld-)'); do
        [ -e "stand_ins/$name" ] || "$1" -shared -nostdlib -x c /dev/null -o "stand_ins/$name"
    done
    readelf -W --dyn-syms "${@:2}" | awk '
        $8 ~ /@(GLIBC|GCC)_/ { next }
        { sub(/@.*/, "", $8) }
        $7 != "UND" { defined[$8] }
        $7 == "UND" && $5 == "GLOBAL" { type[$8] = $4 }
        END {
            print "long nothing(void) { return 0; }"
            for (name in type) {
                if (name in defined) continue
                if (type[name] == "TLS") print "__thread long " name "[32];"
                else if (type[name] == "OBJECT") print "long " name "[32];"
                else print "long " name "(void) __attribute__((alias(\"nothing\")));"
            }
        }' | "$1" -shared -nostdlib -fPIC -x c - -o stand_ins/all.so
}
