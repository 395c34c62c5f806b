"""Fuzzes the reader: `python tests/formats/fuzz_reader.py CORPUS_FOLDER -max_total_time=240`.

Needs `pip install atheris`. Half of the mutations are to bytes, and half to the JSON's values.
"""

import json
import random
import struct
import sys
import warnings
from pathlib import Path

import atheris
import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))

with atheris.instrument_imports(include=["followrig.formats"]):
    from support.gltf_samples import ODD_VALUES, places, put, sample

    from followrig.base.errors import FollowRigError
    from followrig.formats.container import unpack
    from followrig.formats.reader import parse_gltf

CORPUS = Path(sys.argv[1]).resolve()


def mutate(data, max_size, seed):
    rng = random.Random(seed)
    try:
        root, binary = unpack(data)
    except FollowRigError:
        return atheris.Mutate(data, max_size)
    root, binary = root.data, binary or b""
    kind = rng.random()
    if kind < 0.25:
        return atheris.Mutate(data, max_size)
    if kind < 0.5 and binary:
        binary = atheris.Mutate(binary, len(binary)).ljust(len(binary), b"\xff")
    else:
        put(root, rng.choice(list(places(root))), rng.choice(ODD_VALUES))
    text = json.dumps(root).encode()
    body = struct.pack("<I4s", len(text), b"JSON") + text
    body += struct.pack("<I4s", len(binary), b"BIN\0") + binary
    return (struct.pack("<4sII", b"glTF", 2, 12 + len(body)) + body)[:max_size]


def read(data):
    try:
        document = parse_gltf(data, CORPUS / "model.glb")
        assert np.allclose(np.linalg.norm(document.rotations, axis=1), 1)
        for clip in document.clips:
            for channel in clip.channels:
                assert (channel.times[1:] > channel.times[:-1]).all()
                assert np.isfinite(channel.values).all()
        for index in range(len(document.accessors)):
            assert document.accessors.read(index).shape == document.accessors.shape(index)
        for index in range(len(document.json.get("images") or ())):
            document.image_bytes(index)
    except FollowRigError as error:
        str(error).encode()


if __name__ == "__main__":
    warnings.simplefilter("error")
    CORPUS.mkdir(exist_ok=True)
    sample().save(CORPUS / "sample.glb")
    atheris.Setup(sys.argv, read, custom_mutator=mutate)
    atheris.Fuzz()
