"""Runs SavedModels through TensorFlow's C loader with XLA off, as TF Serving does.

Usage: c_loader.py LIBRARIES < jobs > results, both pickled. A job is a folder, arrays by tensor
name, and the tensor names to fetch; its result is their arrays, or an error's text. The first
result is the names of the core ops. No TensorFlow is imported.
"""

import ctypes
import functools
import pickle
import sys
from ctypes import byref, c_char_p, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path

import numpy as np

LIBRARIES = Path(sys.argv[1])
TYPES = {1: np.dtype("float32"), 3: np.dtype("int32"), 7: np.dtype(object)}
STRING_SIZE = 24  # of a TF_TString

ctypes.CDLL(LIBRARIES / "tensorflow/libtensorflow_framework.so.2", ctypes.RTLD_GLOBAL)
library = ctypes.CDLL(LIBRARIES / "tensorflow/libtensorflow_cc.so.2", ctypes.RTLD_GLOBAL)


class Output(ctypes.Structure):
    _fields_ = [("operation", c_void_p), ("index", c_int)]


class Buffer(ctypes.Structure):
    _fields_ = [("data", c_void_p), ("length", c_size_t)]


def call(name, *arguments, returns=c_void_p):
    function = getattr(library, name)
    function.restype = returns
    result = function(*arguments)
    return c_void_p(result) if returns is c_void_p else result


def checked(name, *arguments):
    status = call("TF_NewStatus")
    result = call(name, *arguments, status)
    if call("TF_GetCode", status, returns=c_int):
        raise RuntimeError(call("TF_Message", status, returns=c_char_p).decode())
    return result


def to_tensor(array):
    kind = next(number for number, dtype in TYPES.items() if dtype == array.dtype)
    size = array.size * (STRING_SIZE if kind == 7 else array.itemsize)
    shape = (c_int64 * array.ndim)(*array.shape)
    tensor = call("TF_AllocateTensor", kind, shape, array.ndim, c_size_t(size))
    data = call("TF_TensorData", tensor)
    if kind != 7:
        ctypes.memmove(data, array.tobytes(), size)
    for i, text in enumerate(array.flat if kind == 7 else ()):
        place = c_void_p(data.value + i * STRING_SIZE)
        call("TF_StringInit", place)
        call("TF_StringCopy", place, text, c_size_t(len(text)))
    return tensor


def to_array(tensor):
    dtype, data = TYPES[call("TF_TensorType", tensor, returns=c_int)], call("TF_TensorData", tensor)
    rank = call("TF_NumDims", tensor, returns=c_int)
    shape = [call("TF_Dim", tensor, axis, returns=c_int64) for axis in range(rank)]
    size = int(np.prod(shape))
    if not dtype.hasobject:
        return np.frombuffer(ctypes.string_at(data, size * dtype.itemsize), dtype).reshape(shape)
    texts = [
        ctypes.string_at(
            call("TF_StringGetDataPointer", place),
            call("TF_StringGetSize", place, returns=c_size_t),
        )
        for place in (c_void_p(data.value + i * STRING_SIZE) for i in range(size))
    ]
    return np.array(texts, object).reshape(shape)


@functools.cache
def load(folder):
    graph, options, tags = call("TF_NewGraph"), call("TF_NewSessionOptions"), c_char_p(b"serve")
    arguments = options, None, folder.encode(), byref(tags), 1, graph, None
    return checked("TF_LoadSessionFromSavedModel", *arguments), graph


def run(folder, feeds, fetches):
    session, graph = load(folder)

    def outputs(names):
        parts = [name.split(":") for name in names]
        found = (
            Output(call("TF_GraphOperationByName", graph, op.encode()), int(i)) for op, i in parts
        )
        return (Output * len(parts))(*found)

    given = (c_void_p * len(feeds))(*map(to_tensor, feeds.values()))
    results = (c_void_p * len(fetches))()
    inputs, wanted = (outputs(feeds), given, len(feeds)), (outputs(fetches), results, len(fetches))
    checked("TF_SessionRun", session, None, *inputs, *wanted, None, 0, None)
    return [to_array(c_void_p(tensor)) for tensor in results]


if __name__ == "__main__":
    ops = call("TF_GetAllOpList", returns=ctypes.POINTER(Buffer)).contents
    answers = [ctypes.string_at(ops.data, ops.length)]
    for path in sorted(LIBRARIES.glob("tensorflow_text/python/ops/_*.so")):
        checked("TF_LoadLibrary", bytes(path))
    call("_ZN10tensorflow21DisableXlaCompilationEv")
    for job in pickle.load(sys.stdin.buffer):
        try:
            answers.append(run(*job))
        except RuntimeError as error:
            answers.append(str(error))
    pickle.dump(answers, sys.stdout.buffer)
