# shellcheck shell=bash
# The recipes of docs/building.md and docs/install.md are tested as they are printed there.

# Prints the first block of code under a heading, such as "## HIP".
recipe_under() {
    awk -v heading="$1" '$0 == heading { found = 1 }
        copying && /^```/ { exit } copying { print } found && /^```/ { copying = 1 }' "$ROOT"/docs/{building,install}.md
}

follow_recipe() {
    local code
    code=$(recipe_under "$1")
    [ -n "$code" ] || fail "no recipe under '$1'"
    eval "$code"
}
