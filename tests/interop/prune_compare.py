"""Has comgr find a target in each bundle, and compares what it finds with the original code objects.

Usage: prune_compare.py LIBRARY lookup|unbundle TARGET ORIGINALS BUNDLE...
Prints how many there are, and whether they are identical or only stripped of debug sections.
"""
import contextlib
import io
import pathlib
import runpy
import struct
import sys

library, way, target, originals, *bundles = sys.argv[1:]


def found_by_comgr(bundle):
    sys.argv = ["comgr.py", library, way, bundle, target]
    with contextlib.redirect_stdout(io.TextIOWrapper(io.BytesIO())) as output:
        runpy.run_path(str(pathlib.Path(__file__).with_name("comgr.py")))
    return output.buffer.getvalue()


def sections(code):
    (table,) = struct.unpack_from("<Q", code, 40)
    count, names = struct.unpack_from("<HH", code, 60)
    rows = [struct.unpack_from("<I20xQQ", code, table + 64 * i) for i in range(count)]
    start = rows[names][1]
    return {code[start + name : code.index(0, start + name)]: code[offset : offset + size] for name, offset, size in rows}


def without_debug(code):
    """The segments, but for the ELF header's fields about sections; and the sections that stay."""
    (table,), (count,) = struct.unpack_from("<Q", code, 32), struct.unpack_from("<H", code, 56)
    masked = code[:40] + bytes(8) + code[48:60] + bytes(4) + code[64:]
    rows = [struct.unpack_from("<8xQ16xQ", code, table + 56 * i) for i in range(count)]
    kept = [item for item in sections(code).items() if not item[0].startswith((b".debug_", b".shstrtab"))]
    return [masked[offset : offset + size] for offset, size in rows], kept


old = [path.read_bytes() for path in pathlib.Path(originals).glob("*.hsaco")]
new = [found_by_comgr(bundle) for bundle in bundles]
if sorted(old) == sorted(new):
    print(len(new), "identical")
else:
    assert sorted(map(without_debug, old)) == sorted(map(without_debug, new))
    assert not any(name.startswith(b".debug_") for code in new for name in sections(code))
    print(len(new), "stripped")
