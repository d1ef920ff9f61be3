#!/bin/bash
# Prints kbundle_loader.h, from the top of the source tree: loader.c with the files of src/portable
# that it uses. Every function becomes static and every private name gets a longer prefix, so that
# the header fits into any program, even beside kbundle.h.
set -euo pipefail
export LC_ALL=C

# Puts each of our headers in place of its first include, with its .c file after it.
inline_includes() {
    awk '
        function put(path,    line, words) {
            if (seen[path]++) return
            while ((getline line <path) > 0) {
                if (split(line, words, "\"") < 3 || words[1] != "#include ") {
                    print line
                } else if (words[2] != "kbundle.h") {
                    put("src/" words[2])
                    if (sub(/\.h$/, ".c", words[2])) put("src/" words[2])
                }
            }
        }
        BEGIN { put("src/loader/loader.c") }'
}

# The guard of loader.h has to enclose everything, so its #endif moves to the end.
# Private functions get KB_SMALL, which loader.c explains.
# The library's enum of formats gives way to the loader's, which has the same numbers.
inline_includes | sed -E '
    0,/^#endif$/ { /^#endif$/d }
    $ a \\n#endif
    /^static /! s/^[a-z].*\(/static inline\n&/
    /KB_APART/! s/^static ?(.*\<kb_\w+\()/static KB_SMALL \1/
    s/\<kb_/kbundle_private_/g
    s/\<KB_/KBUNDLE_PRIVATE_/g
    s/\<kbundle_format\>/kbundle_loaded_format/g
    s/\<KBUNDLE_FORMAT_/KBUNDLE_LOADED_/g' | cat -s
