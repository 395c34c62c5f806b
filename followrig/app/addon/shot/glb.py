"""A .glb file that Blender's exporter or `followrig bake` has just written."""

import json
import struct
from pathlib import Path
from typing import Any

import numpy as np

from followrig.app.addon.keys import FLOAT
from followrig.app.addon.shot.sampling import Numbers

_WIDTHS = {"SCALAR": 1, "VEC3": 3, "VEC4": 4}


class Glb:
    def __init__(self, path: Path) -> None:
        data = path.read_bytes()
        (length,) = struct.unpack_from("<I", data, 12)
        self.json: dict[str, Any] = json.loads(data[20 : 20 + length])
        self._binary = bytearray(data[28 + length :])

    def read(self, index: int) -> Numbers:
        accessor = self.json["accessors"][index]
        view, width = self.json["bufferViews"][accessor["bufferView"]], _WIDTHS[accessor["type"]]
        start = view.get("byteOffset", 0) + accessor.get("byteOffset", 0)
        values = np.frombuffer(self._binary, "<f4", accessor["count"] * width, start)
        return values.reshape(-1, width).astype(float)

    def add(self, values: Any) -> int:
        """An accessor of (count,) or (count, width) numbers."""
        rows = np.asarray(values, "<f4").reshape(len(values), -1)
        views, accessors = (self.json.setdefault(key, []) for key in ("bufferViews", "accessors"))
        views.append({"buffer": 0, "byteOffset": len(self._binary), "byteLength": rows.nbytes})
        self._binary += rows.tobytes()
        accessors.append(
            {
                "bufferView": len(views) - 1,
                "componentType": FLOAT,
                "count": len(rows),
                "type": next(kind for kind, width in _WIDTHS.items() if width == rows.shape[1]),
                "min": rows.min(0).tolist(),
                "max": rows.max(0).tolist(),
            }
        )
        return len(accessors) - 1

    def save(self, path: Path) -> None:
        text = json.dumps(self.json | {"buffers": [{"byteLength": len(self._binary)}]}).encode()
        chunks = (b"JSON", text + b" " * (-len(text) % 4)), (b"BIN\0", self._binary)
        body = b"".join(struct.pack("<I", len(data)) + kind + data for kind, data in chunks)
        path.write_bytes(b"glTF" + struct.pack("<II", 2, 12 + len(body)) + body)
