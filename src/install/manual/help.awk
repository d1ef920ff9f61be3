# Reads `kbundle --help`, followed by the help of each command, and prints the file `template`.
# The generator that is loaded beside this one defines generate(), for the line with @GENERATED@.
#
# Commands count from 1 to `commands`, and the options of command c from 1 to options[c]:
#   name[c], summary[c], usage[c], description[c], examples[c]
#   heading[c, o], letter[c, o], long[c, o], value[c, o], help[c, o]
# The first operand of a command may be one of tools[c] names: tool[c, t], tool_help[c, t].

{ lines[NR] = $0 }

function read_help(    i, line, words, section, c) {
    for (i = 1; i <= NR; i++) {
        split(line = lines[i], words)
        if (line ~ /^Usage: kbundle /) {
            c = number[words[3]]
            usage[c] = after_word(after_word(after_word(line)))
            section = "description"
        } else if (line ~ /^(Commands|Tools|Examples):$/ ||
                   (line ~ /^[A-Z].*:$/ && lines[i + 1] ~ /^  -/)) {
            section = substr(line, 1, length(line) - 1)
        } else if (section == "Commands" && line != "") {
            name[++commands] = words[1]
            number[words[1]] = commands
            summary[commands] = after_word(line)
        } else if (section == "Tools" && line != "") {
            tool[c, ++tools[c]] = words[1]
            tool_help[c, tools[c]] = after_word(line)
        } else if (section == "description") {
            description[c] = description[c] line "\n"
        } else if (section == "Examples") {
            examples[c] = examples[c] substr(line, 3) "\n"
        } else if (c && line != "") {
            read_option(c SUBSEP (++options[c]), section, line)
        }
    }
}

function after_word(text) {
    sub(/^ *[^ ]+ */, "", text)
    return text
}

# "  -o, --output OUT  the file to write", or "  --compress[=LEVEL]  with zstd"
function read_option(key, section, line) {
    heading[key] = section
    if (line ~ /^  -., /) {
        letter[key] = substr(line, 4, 1)
        line = substr(line, 5)
    }
    if (!match(line, /^[ ,] --[a-z0-9-]+/))
        fail("not an option: " line)
    long[key] = substr(line, 5, RLENGTH - 4)
    line = substr(line, RLENGTH + 1)
    if (!match(line, /  +/))
        fail("--" long[key] " has no help")
    help[key] = substr(line, RSTART + RLENGTH)
    value[key] = substr(line, 1, RSTART - 1)
    sub(/^ /, "", value[key])
}

function fail(message) {
    print "help.awk: " message >"/dev/stderr"
    exit 2
}

function takes_value(key) {
    return value[key] != "" && value[key] !~ /^\[/
}

function takes_list(key) {
    return value[key] ~ /,\.\.\.$/
}

# What can be offered for a value: "FILE", "DIR", words with spaces between, or "".
function candidates(key,    words) {
    if (value[key] ~ /^(FILE|OUT|PATH|PROGRAM)$/)
        return "FILE"
    if (value[key] == "DIR")
        return "DIR"
    words = value[key] ~ /^[^A-Z]*\|[^A-Z]*$/ ? value[key] : help[key]
    sub(/ \(default\)/, "", words)
    gsub(/, | or /, "|", words)
    return words ~ /^[A-Za-z0-9-]+(\|[A-Za-z0-9-]+)+$/ ? replace(words, "|", " ") : ""
}

function tool_names(c,    t, names) {
    for (t = 1; t <= tools[c]; t++)
        names = names (t > 1 ? " " : "") tool[c, t]
    return names
}

# Like gsub(), but for plain text, which awks do not agree how to escape.
function replace(text, old, new,    done, at) {
    for (done = ""; (at = index(text, old)); text = substr(text, at + length(old)))
        done = done substr(text, 1, at - 1) new
    return done text
}

END {
    read_help()
    if (!commands)
        fail("the help names no commands")
    while ((status = getline line <template) > 0) {
        if (line ~ /@GENERATED@/)
            generate()
        else
            print replace(line, "@VERSION@", version)
    }
    if (status < 0)
        fail("cannot read " template)
}
