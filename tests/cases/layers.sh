# shellcheck shell=bash
# Each layer of the source may use itself and those below it. Includes do not tell all, since any
# file can call what kbundle.h declares, so the objects' symbols are checked as well.

LAYERS=(portable base bytes text object unpack model payload format open coverage link bundle verify prune patch report disassembly compat cli)

# Reads lines of "USER USED [SYMBOL]", with paths under src, and fails on those that break the rule.
# The command may use only base and what is public.
only_downward() {
    awk -v layers="${LAYERS[*]}" '
        BEGIN { for (i = split(layers, names); i; i--) rank[names[i]] = i }
        { split($1, user, "/"); split($2, used, "/") }
        !(used[1] in rank) || rank[used[1]] > rank[user[1]] { print; next }
        user[1] == "cli" && used[1] !~ /^(base|cli)$/ && $NF != "public" { print }
    ' >forbidden
    [ ! -s forbidden ] || fail "a layer uses what it may not:"$'\n'"$(cat forbidden)"
}

# Prints the layers' files that match a pattern, at any depth, by their paths under src.
files_named() (
    cd "$ROOT/src" && find "${LAYERS[@]}" -type f -name "$1" | sort
)

test_every_directory_is_a_known_layer() {
    same "$(find "$ROOT/src" -mindepth 1 -maxdepth 1 \( -xtype d -o -name '*.[ch]' \) -printf '%f\n' | sort | xargs)" \
        "$(printf '%s\n' "${LAYERS[@]}" install loader | sort | xargs)"
}

test_includes_point_down_only() {
    local file header path
    files_named '*' >files
    while read -r file; do
        sed -nE 's/^\s*#\s*include\s*["<]([^">]*)[">].*/\1/p' "$ROOT/src/$file" >headers
        while read -r header; do
            # A header that is in neither place is kbundle.h or the system's.
            for path in "$ROOT/src/${file%/*}/$header" "$ROOT/src/$header"; do
                [ ! -f "$path" ] || echo "$file $(realpath --relative-to="$ROOT/src" "$path")"
            done
        done <headers
    done <files >includes
    has includes "cli/main.c compat/compat.h"
    sed 's| compat/compat\.h$|& public|' includes | only_downward
}

test_symbols_point_down_only() {
    local objects
    # The sources name the objects, since a build directory keeps those of files that are gone.
    mapfile -t objects < <(files_named '*.c' | sed 's/c$/o/')
    (cd "$BUILD/src" && nm --extern-only --print-file-name --portability "${objects[@]}") | tr -d : >symbols
    grep -ohE '\b(kbundle|compat)_\w+[[(]' "$ROOT"/{include/kbundle.h,src/compat/compat.h} | tr -d '[(' >public
    awk '
        FILENAME == "public" { is_public[$1] = 1; next }
        $3 ~ /^[Uvw]$/ { uses[$1, $2] = 1; next }
        { home[$2] = $1 }
        END {
            for (use in uses) {
                split(use, part, SUBSEP)
                if (part[2] in home) print part[1], home[part[2]], part[2], part[2] in is_public ? "public" : ""
            }
        }
    ' public symbols | sort >uses
    has uses " kbundle_prune public"
    only_downward <uses
}
