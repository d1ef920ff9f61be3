"""Has AMD's code object manager take one target out of an offload bundle.

Usage: comgr.py LIBRARY lookup|unbundle BUNDLE TARGET > CODE_OBJECT
       comgr.py LIBRARY kernels CODE_OBJECT TARGET    prints the kernels whose descriptors it finds
"""
import ctypes
import sys

EXECUTABLE, FATBIN, OBJECT_BUNDLE = 0x8, 0x10, 0x14
UNBUNDLE = 0x12


class Handle(ctypes.Structure):
    _fields_ = [("value", ctypes.c_uint64)]


class Query(ctypes.Structure):
    _fields_ = [("isa", ctypes.c_char_p), ("size", ctypes.c_size_t), ("offset", ctypes.c_uint64)]


def call(name, *arguments):
    status = getattr(library, "amd_comgr_" + name)(*arguments)
    assert status == 0, f"{name}: status {status}"


def create(name, *arguments):
    handle = Handle()
    call(name, *arguments, ctypes.byref(handle))
    return handle


def data_of(kind):
    data = create("create_data", kind)
    call("set_data", data, ctypes.c_size_t(len(bundle)), bundle)
    call("set_data_name", data, b"bundle.o")
    return data


def lookup():
    query = Query(isa)
    call("lookup_code_object", data_of(FATBIN), ctypes.byref(query), ctypes.c_size_t(1))
    return bundle[query.offset : query.offset + query.size]


def unbundle():
    inputs, outputs = create("create_data_set"), create("create_data_set")
    call("data_set_add", inputs, data_of(OBJECT_BUNDLE))
    action = create("create_action_info")
    call("action_info_set_bundle_entry_ids", action, (ctypes.c_char_p * 1)(b"hipv4-" + isa), ctypes.c_size_t(1))
    call("do_action", UNBUNDLE, action, inputs, outputs)
    code = create("action_data_get_data", outputs, EXECUTABLE, ctypes.c_size_t(0))
    size = ctypes.c_size_t()
    call("get_data", code, ctypes.byref(size), None)
    result = ctypes.create_string_buffer(size.value)
    call("get_data", code, ctypes.byref(size), result)
    return result.raw


def kernels():
    code = data_of(EXECUTABLE)
    name, size = ctypes.create_string_buffer(256), ctypes.c_size_t(256)
    call("get_data_isa_name", code, ctypes.byref(size), name)
    assert name.value == isa, name.value
    listed = create("metadata_lookup", create("get_data_metadata", code), b"amdhsa.kernels")
    count = ctypes.c_size_t()
    call("get_metadata_list_size", listed, ctypes.byref(count))
    names = []
    for index in range(count.value):
        symbol = create("metadata_lookup", create("index_list_metadata", listed, ctypes.c_size_t(index)), b".symbol")
        call("get_metadata_string", symbol, ctypes.byref(size), None)
        call("get_metadata_string", symbol, ctypes.byref(size), name)
        create("symbol_lookup", code, name.value)
        names.append(name.value)
    return b" ".join(names)


library = ctypes.CDLL(sys.argv[1])
with open(sys.argv[3], "rb") as stream:
    bundle = stream.read()
isa = b"amdgcn-amd-amdhsa--" + sys.argv[4].encode()
sys.stdout.buffer.write({"lookup": lookup, "unbundle": unbundle, "kernels": kernels}[sys.argv[2]]())
