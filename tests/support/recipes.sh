# shellcheck shell=bash
# The recipes of docs/building.md are tested as they are printed there.

# Runs the first block of shell code under a heading, such as "## HIP".
follow_recipe() {
    local code
    code=$(awk -v heading="$1" '$0 == heading { found = 1 }
        copying && /^```/ { exit } copying { print } found && /^```sh$/ { copying = 1 }' "$ROOT/docs/building.md")
    [ -n "$code" ] || fail "no recipe under '$1'"
    eval "$code"
}
