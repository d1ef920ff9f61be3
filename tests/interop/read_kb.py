"""A reader of .kb files that follows docs/kb-format.md and shares no code with kbundle.

Usage: read_kb.py FILE. Prints each image's bundle, target, payload digest and entries as JSON.
"""
import hashlib
import json
import struct
import subprocess
import sys
import tempfile


def unzstd(frame, prefix=b""):
    with tempfile.NamedTemporaryFile() as stream:
        stream.write(prefix)
        stream.flush()
        command = ["zstd", "-dqc"] + ([f"--patch-from={stream.name}"] if prefix else [])
        return subprocess.run(command, input=frame, check=True, capture_output=True).stdout


def records(data):
    while data:
        tag, size = struct.unpack_from("<IQ", data)
        yield tag, data[12 : 12 + size]
        data = data[12 + size :]


def blob(number, depth=0):
    record = blobs[number - 1]
    offset, stored_size, size, encoding, prefix = struct.unpack_from("<QQQII", record)
    data = file[data_offset + offset :][:stored_size]
    if encoding == 1:
        assert depth <= 2 and hashlib.sha256(data).digest() == record[64:96]
        data = unzstd(data, blob(prefix, depth + 1) if prefix else b"")
    else:
        assert (data_offset + offset) % 256 == 0
    assert len(data) == size and hashlib.sha256(data).digest() == record[32:64]
    return data


with open(sys.argv[1], "rb") as source:
    file = source.read()
magic, major, _, encoding, size, data_offset, stored_size, index_size = struct.unpack_from("<8sHHIQQQQ", file)
assert (magic, major, size) == (b"\x89KBF\r\n\x1a\n", 1, len(file))
index = file[80 : 80 + stored_size]
assert hashlib.sha256(file[:48] + index).digest() == file[48:80]
index = unzstd(index) if encoding else index
assert len(index) == index_size

blobs = [value for tag, value in records(index) if tag == 1]
names = [value.decode().split("\0")[:-1] for tag, value in records(index) if tag == 2]
for image in (value for tag, value in records(index) if tag == 3):
    bundle, _, _, _, _, payload, _, entries = struct.unpack_from("<IHBBIIII", image)
    target = dict(records(image[24:]))[16][:-1].decode()
    row = [bundle, target, hashlib.sha256(blob(payload)).hexdigest(), names[entries - 1] if entries else []]
    print(json.dumps(row, separators=(",", ":")))
