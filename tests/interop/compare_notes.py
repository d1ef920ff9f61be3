"""Compares every field of every kernel with what llvm-readobj prints, and prints their number.

Usage: compare_notes.py CODE_OBJECT...
"""
import json
import re
import subprocess
import sys

import yaml

NAMES = {
    "SymbolName": "symbol",
    "NumSGPRs": "sgpr_count",
    "NumVGPRs": "vgpr_count",
    "NumSpilledSGPRs": "sgpr_spill_count",
    "NumSpilledVGPRs": "vgpr_spill_count",
    "IsDynamicCallStack": "dynamic_call_stack",
    ".uses_dynamic_stack": "dynamic_call_stack",
    "IsXNACKEnabled": "xnack_enabled",
    "RuntimeHandle": "device_enqueue_symbol",
    "AddrSpaceQual": "address_space",
    "AccQual": "access",
    "ActualAccQual": "actual_access",
}


def plain(name):
    return NAMES.get(name, name).replace("_", "").lstrip(".").lower()


def normalized(node, key=""):
    """Scalars as text, with neither groups nor differences of spelling."""
    if isinstance(node, list):
        return [normalized(element) for element in node]
    if not isinstance(node, dict):
        text = json.dumps(node) if isinstance(node, bool) else str(node)
        return plain(text) if key in ("valuekind", "addressspace", "access", "actualaccess") else text
    result = {}
    for name, value in node.items():
        if isinstance(value, dict):
            result.update(normalized(value))
        elif value != "Default":
            result[plain(name)] = normalized(value, plain(name))
    return result


def check(theirs, ours, where):
    for key, value in theirs.items():
        if key == "args":
            assert len(value) == len(ours[key]), f"{where}: the number of arguments differs"
            for their_argument, our_argument in zip(value, ours[key]):
                check(their_argument, our_argument, where)
        else:
            assert ours.get(key) == value, f"{where}: {key} is {ours.get(key)}, not {value}"


def output(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


count = 0
for path in sys.argv[1:]:
    theirs = []
    for note in re.findall(r"---\n(.*?)\n\.\.\.", output("llvm-readobj-22", "--notes", path), re.S):
        document = yaml.load(note, Loader=yaml.CBaseLoader)
        theirs += document.get("amdhsa.kernels") or document.get("Kernels") or []
    ours = json.loads(output("kbundle", "show", "--json", path))["images"][0]["kernels"]
    assert len(ours) == len(theirs), f"{path}: {len(ours)} kernels, not {len(theirs)}"
    for their_kernel, our_kernel in zip(theirs, ours):
        check(normalized(their_kernel), normalized(our_kernel), f"{path}: {our_kernel['name']}")
    count += len(ours)
print(count)
