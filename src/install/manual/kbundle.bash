# shellcheck shell=bash
# Bash completion for kbundle @VERSION@. It works with or without the bash-completion package.

# Sets `commands`, and for the given command `options`, `tools` and `values`: what to offer after
# each option that takes a value. An option whose value may be left out is there with its "=".
_kbundle_tables() {
    @GENERATED@
}

# Sets `words` to those up to the cursor, undoing bash's cuts at "=", ":" and "@".
_kbundle_words() {
    local rest=${COMP_LINE:0:COMP_POINT} word
    for word in "${COMP_WORDS[@]:0:COMP_CWORD}"; do
        [[ $rest == [[:space:]]* ]] && words+=('')
        rest=${rest#*"$word"}
        words[-1]+=$word
    done
    [[ $rest == [[:space:]]* ]] && words+=('')
    words[-1]+=${rest#"${rest%%[![:space:]]*}"}
}

_kbundle_offer_words() { # the words, what has been typed, what stands before each
    mapfile -t COMPREPLY < <(compgen -P "${3-}" -W "$1" -- "$2")
}

# Readline is left to find files, since it knows how to quote their names.
_kbundle_offer_value() { # what to offer, what has been typed
    case $1 in
    FILE) compopt -o default ;;
    DIR) compopt -o dirnames ;;
    *) _kbundle_offer_words "$1" "${2##*,}" "${2%"${2##*,}"}" ;;
    esac
}

_kbundle() {
    local commands='' options='' tools='' words=('')
    local -A values=()
    _kbundle_words
    _kbundle_tables "${words[1]-}"
    local current=${words[-1]} previous=${words[-2]} option=${words[-1]%%=*}
    COMPREPLY=()
    if ((${#words[@]} == 2)); then
        _kbundle_offer_words "$commands help --help --version" "$current"
    elif [[ ${words[1]} == help ]]; then
        _kbundle_offer_words "$commands" "$current"
    elif ((${#words[@]} == 3)) && [[ $tools ]]; then
        _kbundle_offer_words "$tools" "$current"
    elif [[ " ${words[*]:0:${#words[@]}-1} " == *' -- '* ]]; then
        _kbundle_offer_value FILE
    elif [[ $previous == -*[^=] && ${values[$previous]+yes} ]]; then
        _kbundle_offer_value "${values[$previous]}" "$current"
    elif [[ $current == --*=* ]]; then
        _kbundle_offer_value "${values[$option]-${values[$option=]-}}" "${current#*=}"
    elif [[ $current == -* ]]; then
        _kbundle_offer_words "$options" "$current"
    else
        _kbundle_offer_value FILE
    fi
}

complete -F _kbundle kbundle
