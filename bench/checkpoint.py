"""Read and write PyTorch checkpoints with NumPy alone."""

import io
import pickle
import zipfile
from collections import OrderedDict
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

STORAGES = {
    "float64": "DoubleStorage",
    "float32": "FloatStorage",
    "int64": "LongStorage",
    "int32": "IntStorage",
    "bool": "BoolStorage",
}


def rebuild(storage: NDArray[Any], offset: int, shape: Any, strides: Any, *_: Any) -> NDArray[Any]:
    steps = [stride * storage.itemsize for stride in strides]
    return np.lib.stride_tricks.as_strided(storage[offset:], shape, steps).copy()


def read(path: Path) -> Any:
    """The saved object, with arrays for tensors."""
    with zipfile.ZipFile(path) as archive:
        folder = archive.namelist()[0].split("/")[0]
        known = {"OrderedDict": OrderedDict, "_rebuild_tensor_v2": rebuild}

        class Reader(pickle.Unpickler):
            def find_class(self, module: str, name: str) -> Any:
                return (known | {storage: dtype for dtype, storage in STORAGES.items()})[name]

            def persistent_load(self, pid: Any) -> Any:
                return np.frombuffer(archive.read(f"{folder}/data/{pid[2]}"), pid[1])

        return Reader(io.BytesIO(archive.read(f"{folder}/data.pkl"))).load()


def encode(value: Any, storages: dict[int, tuple[str, NDArray[Any]]]) -> bytes:
    """Pickle opcodes. An array that occurs twice is stored once."""
    if isinstance(value, dict):
        items = (encode(part, storages) for pair in value.items() for part in pair)
        return b"}(" + b"".join(items) + b"u"
    if isinstance(value, list | tuple):
        body = b"".join(encode(item, storages) for item in value)
        return b"](" + body + b"e" if isinstance(value, list) else b"(" + body + b"t"
    if isinstance(value, np.ndarray):
        key, _ = storages.setdefault(id(value), (str(len(storages)), value))
        strides = tuple(int(np.prod(value.shape[axis + 1 :])) for axis in range(value.ndim))
        kind = f"ctorch\n{STORAGES[value.dtype.name]}\n".encode()
        storage = [encode(part, storages) for part in ("storage", key, "cpu", value.size)]
        view = b"".join(encode(part, storages) for part in (0, value.shape, strides, False))
        return (
            b"ctorch._utils\n_rebuild_tensor_v2\n(("
            + b"".join([storage[0], kind, *storage[1:]])
            + b"tQ"
            + view
            + b"ccollections\nOrderedDict\n)RtR"
        )
    if isinstance(value, str):
        return b"X" + len(value.encode()).to_bytes(4, "little") + value.encode()
    return pickle.dumps(value, protocol=2)[2:-1]


def write(path: Path, value: Any) -> None:
    storages: dict[int, tuple[str, NDArray[Any]]] = {}
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("model/data.pkl", b"\x80\x02" + encode(value, storages) + b".")
        for key, array in storages.values():
            archive.writestr(f"model/data/{key}", array.tobytes())
        archive.writestr("model/version", "3\n")
