"""Writes valid SPIR-V modules with any number of empty functions."""

import struct
from collections.abc import Sequence

MAGIC, VERSION = 0x07230203, 0x00010000
MEMORY_MODEL, ENTRY_POINT, CAPABILITY, TYPE_VOID, TYPE_FUNCTION = 14, 15, 17, 19, 33
FUNCTION, FUNCTION_END, FUNCTION_CALL, DECORATE, LABEL, RETURN = 54, 56, 57, 71, 248, 253
ADDRESSES, LINKAGE, KERNEL = 4, 5, 6
PHYSICAL_64, OPENCL, LINKAGE_ATTRIBUTES, EXPORT, IMPORT = 2, 2, 41, 0, 1


def _instruction(opcode: int, *operands: int | str) -> bytes:
    body = b"".join(
        operand.encode().ljust(len(operand) // 4 * 4 + 4, b"\0")
        if isinstance(operand, str)
        else struct.pack("<I", operand)
        for operand in operands
    )
    return struct.pack("<HH", opcode, len(body) // 4 + 1) + body


def module(
    kernels: Sequence[str], exports: Sequence[str] = (), imports: Sequence[str] = ()
) -> bytes:
    """Every kernel calls every import."""
    void, signature = 1, 2
    ids = {name: 3 + i for i, name in enumerate([*imports, *exports, *kernels])}
    bound = 3 + len(ids)
    parts = [_instruction(CAPABILITY, each) for each in (ADDRESSES, LINKAGE, KERNEL)]
    parts.append(_instruction(MEMORY_MODEL, PHYSICAL_64, OPENCL))
    parts += [_instruction(ENTRY_POINT, KERNEL, ids[name], name) for name in kernels]
    for names, linkage in (exports, EXPORT), (imports, IMPORT):
        parts += [_instruction(DECORATE, ids[n], LINKAGE_ATTRIBUTES, n, linkage) for n in names]
    parts += [_instruction(TYPE_VOID, void), _instruction(TYPE_FUNCTION, signature, void)]

    for name in imports:
        parts += [_instruction(FUNCTION, void, ids[name], 0, signature), _instruction(FUNCTION_END)]
    for names, callees in (exports, ()), (kernels, imports):
        for name in names:
            parts.append(_instruction(FUNCTION, void, ids[name], 0, signature))
            parts.append(_instruction(LABEL, bound))
            for result, callee in enumerate(callees, bound + 1):
                parts.append(_instruction(FUNCTION_CALL, void, result, ids[callee]))
            parts += [_instruction(RETURN), _instruction(FUNCTION_END)]
            bound += 1 + len(callees)
    return struct.pack("<5I", MAGIC, VERSION, 0, bound, 0) + b"".join(parts)
