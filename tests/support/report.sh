# shellcheck shell=bash
# What the tests of the HTML report share.

export MARKUP='</script><img src=x onerror=alert(1)>'

# Makes a SPIR-V module with an empty kernel for each line of standard input.
make_kernels() { # file
    sed 's/[\\"]/\\&/g' | awk '
        { name[NR] = $0 }
        END {
            print ".long 0x07230203, 0x10000, 0, " 2 * NR + 3 ", 0"
            print ".long 0x20011, 4, 0x20011, 6, 0x3000e, 2, 2"
            for (i = 1; i <= NR; i++) {
                print "1: .short 15, (2f - 1b) / 4; .long 6, " 2 * i + 1
                print ".asciz \"" name[i] "\"; .balign 4, 0; 2:"
            }
            print ".long 0x20013, 1, 0x30021, 2, 1"
            for (i = 1; i <= NR; i++)
                print ".long 0x50036, 1, " 2 * i + 1 ", 0, 2, 0x200f8, " 2 * i + 2 ", 0x100fd, 0x10038"
        }' | assemble "$1"
}

# Prints what a jq filter makes of a page's data. In the filter, `text` looks a string up.
in_page() { # page, filter
    sed -n '/^<script id="data"/ { s/^[^>]*>//; s/<\/script>$//; p }' "$1" |
        jq -c ".texts as \$texts | def text: if . then \$texts[.] else . end; $2"
}

is_small() { # page
    [ "$(size_of "$1")" -lt 2000000 ] || fail "$1 has $(size_of "$1") bytes"
}
