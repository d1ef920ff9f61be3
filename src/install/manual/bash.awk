# The tables of the bash completion.

function print_options(c,    o, key, words, values, pattern) {
    for (o = 1; o <= options[c]; o++) {
        key = c SUBSEP o
        words = words (o > 1 ? " " : "") "--" long[key]
        if (value[key] == "")
            continue
        pattern = "--" long[key] (takes_value(key) ? "" : "=")
        values = values " [" pattern "]='" candidates(key) "'"
        if (letter[key] != "")
            values = values " [-" letter[key] "]='" candidates(key) "'"
    }
    print "    " name[c] ")\n        options='" words "' tools='" tool_names(c) "'"
    print "        values=(" values " ) ;;"
}

function generate(    c, words) {
    for (c = 1; c <= commands; c++)
        words = words (c > 1 ? " " : "") name[c]
    print "    commands='" words "'\n    case $1 in"
    for (c = 1; c <= commands; c++)
        print_options(c)
    print "    esac"
}
