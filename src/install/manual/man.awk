# The commands and options of the man page.

function roff(text) {
    text = replace(replace(text, "\\", "\\e"), "-", "\\-")
    text = replace(replace(text, "'", "\\(aq"), "\n.", "\n\\&.")
    return text ~ /^\./ ? "\\&" text : text
}

function trim(text) {
    gsub(/^\n+|\n+$/, "", text)
    return text
}

function print_option(key,    names) {
    names = "\\fB" roff("--" long[key]) "\\fR"
    if (letter[key] != "")
        names = "\\fB" roff("-" letter[key]) "\\fR, " names
    if (value[key] != "")
        names = names (takes_value(key) ? " " : "") "\\fI" roff(value[key]) "\\fR"
    print ".TP\n" names "\n" roff(help[key])
}

# A group of options that several commands print word for word gets one section of its own.
function find_groups(    c, o, key, text, id) {
    for (c = 1; c <= commands; c++) {
        for (o = 1; o <= options[c]; o++) {
            key = c SUBSEP o
            text[c, heading[key]] = text[c, heading[key]] long[key] value[key] help[key] "\n"
        }
        for (o = 1; o <= options[c]; o++) {
            id = group[c, o] = heading[c, o] SUBSEP text[c, heading[c, o]]
            if (heading[c, o] == heading[c, o - 1])
                continue
            if (!user_count[id]++)
                first_user[id] = c
            users[id] = users[id] (user_count[id] > 1 ? ", " : "") "\\fB" name[c] "\\fR"
        }
    }
}

function print_command(c,    o, t) {
    print ".SS " name[c]
    print "\\fBkbundle " name[c] "\\fR " roff(usage[c])
    print ".PP\n" replace(roff(trim(description[c])), "\n\n", "\n.PP\n")
    for (t = 1; t <= tools[c]; t++)
        print ".TP\n.B " roff(tool[c, t]) "\n" roff(tool_help[c, t])
    for (o = 1; o <= options[c]; o++) {
        if (user_count[group[c, o]] == 1)
            print_option(c SUBSEP o)
    }
    print ".PP\n.EX\n" roff(trim(examples[c])) "\n.EE"
}

function print_shared_options(c,    o, id) {
    for (o = 1; o <= options[c]; o++) {
        id = group[c, o]
        if (user_count[id] == 1 || first_user[id] != c)
            continue
        if (id != group[c, o - 1]) {
            print ".SS " roff(heading[c, o])
            print "For " users[id] "."
        }
        print_option(c SUBSEP o)
    }
}

function generate(    c) {
    find_groups()
    print ".SH COMMANDS"
    for (c = 1; c <= commands; c++)
        print ".TP 12\n.B " name[c] "\n" roff(summary[c])
    for (c = 1; c <= commands; c++)
        print_command(c)
    print ".SH SHARED OPTIONS"
    for (c = 1; c <= commands; c++)
        print_shared_options(c)
}
