"""Types lines into a real shell, presses Tab after each, and prints what the line has become.

usage: completion.py bash|zsh SETUP LINE...
"""

import os
import pty
import re
import select
import sys

SHELLS = {"bash": ["bash", "--norc", "--noprofile"], "zsh": ["zsh", "-f"]}
# Control-T prints the line and clears it.
BINDINGS = {
    "bash": r"""bind -x '"\C-t": printf "<%s>\n" "LINE:$READLINE_LINE"; READLINE_LINE='""",
    "zsh": 'tell() { print -r -- "<LINE:$BUFFER>"; BUFFER= }; zle -N tell; bindkey -e "^T" tell',
}


def read_until(terminal: int, pattern: bytes) -> re.Match[bytes]:
    seen = b""
    while not (match := re.search(pattern, seen)):
        if not select.select([terminal], [], [], 60)[0]:
            sys.exit(f"the shell does not answer: {seen!r}")
        seen += os.read(terminal, 4096)
    return match


def main(shell: str, setup: str, *lines: str) -> None:
    child, terminal = pty.fork()
    if child == 0:
        settings = {"TERM": "dumb", "HOME": os.getcwd(), "INPUTRC": os.devnull}
        os.execvpe(shell, SHELLS[shell], os.environ | settings)
    os.write(terminal, f"{setup}; {BINDINGS[shell]}; PS1=ready$((6 * 7))\n".encode())
    read_until(terminal, b"ready42")
    for line in lines:
        os.write(terminal, f"{line}\t\x14".encode())
        print(read_until(terminal, rb"<LINE:(kbundle.*?) ?>").group(1).decode())
    os.close(terminal)
    os.waitpid(child, 0)


main(*sys.argv[1:])
