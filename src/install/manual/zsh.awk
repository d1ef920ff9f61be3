# The tables of the zsh completion.

function quoted(text) {
    return "'" replace(text, "'", "'\\''") "'"
}

function escaped(text) {
    text = replace(replace(text, "\\", "\\\\"), ":", "\\:")
    return replace(replace(text, "[", "\\["), "]", "\\]")
}

function action(key,    offer) {
    offer = candidates(key)
    if (offer == "FILE" || offer == "DIR")
        return offer == "FILE" ? "_files" : "_files -/"
    if (offer == "")
        return " "
    return takes_list(key) ? "_sequence compadd - " offer : "(" offer ")"
}

# Every option has the star that lets it be repeated. After its name, "=" takes the value from
# this word or the next, "+" does so for a letter, and "=-" takes it from this word only.
function print_option(key,    rest, label) {
    rest = "[" escaped(help[key]) "]"
    label = value[key]
    gsub(/^\[=|\]$/, "", label)
    if (label != "")
        rest = rest (takes_value(key) ? ":" : "::") escaped(label) ":" action(key)
    print "        " quoted("*--" long[key] (takes_value(key) ? "=" : label != "" ? "=-" : "") rest)
    if (letter[key] != "")
        print "        " quoted("*-" letter[key] (takes_value(key) ? "+" : "") rest)
}

function generate(    c, o) {
    print "commands=("
    for (c = 1; c <= commands; c++)
        print "    " quoted(name[c] ":" summary[c])
    print ")\ncase $words[2] in"
    for (c = 1; c <= commands; c++) {
        print name[c] ")\n    specs=("
        for (o = 1; o <= options[c]; o++)
            print_option(c SUBSEP o)
        if (tools[c])
            print "        " quoted("1:tool:(" tool_names(c) ")")
        print "    ) ;;"
    }
    print "esac"
}
