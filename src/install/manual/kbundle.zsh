#compdef kbundle
# Zsh completion for kbundle @VERSION@.

local -a commands specs
@GENERATED@

if ((CURRENT == 2)); then
    commands+=('help:describe a command' '--help:list the commands' '--version:show the version')
    _describe command commands
elif [[ $words[2] == help ]]; then
    _describe command commands
else
    shift words
    ((CURRENT--))
    _arguments -S : $specs '*:file:_files'
fi
