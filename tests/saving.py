"""Files in each format, written by other libraries or from the formats' descriptions."""

import io
import json
import struct
import tarfile
import zipfile
from pathlib import Path

import h5py
import numpy as np
import scipy.io
import scipy.io.wavfile

RATE, FREQUENCY = 2e6, 433.92e6


def floats_of(pairs):
    return (pairs / 32768).astype(np.float32).view(np.complex64)[:, 0]


def chunk(name, content, size=None):
    return name + struct.pack("<I", len(content) if size is None else size) + content + bytes(len(content) % 2)


def fmt(bits=16, channels=2, tag=1, extensible=False):
    frame = channels * bits // 8
    fields = struct.pack("<HHIIHH", 0xFFFE if extensible else tag, channels, int(RATE), int(RATE) * frame, frame, bits)
    more = struct.pack("<HHIH", 22, bits, 3, tag) + bytes.fromhex("000000001000800000aa00389b71")
    return chunk(b"fmt ", fields + more * extensible)


def auxi():
    return chunk(b"auxi", struct.pack("<32xI128x", int(FREQUENCY)))


def wav(path, *chunks, kind=b"RIFF", size=None):
    Path(path).write_bytes(chunk(kind, b"WAVE" + b"".join(chunks), size))


def rf64(path, pairs):
    sizes = chunk(b"ds64", struct.pack("<QQQI", pairs.nbytes + 300, pairs.nbytes, len(pairs), 0))
    data = chunk(b"data", pairs.tobytes(), 2**32 - 1)
    wav(path, sizes, fmt(), data, auxi(), kind=b"RF64", size=2**32 - 1)


def kiwi(path, pairs):
    blocks = (pairs[start : start + 512].tobytes() for start in range(0, len(pairs), 512))
    wav(path, fmt(), *(chunk(b"kiwi", bytes(10)) + chunk(b"data", each) for each in blocks))


def wav24(path, pairs):
    triples = (pairs.astype("<i4") << 8).reshape(-1, 1).view(np.uint8)[:, :3]
    wav(path, fmt(24, extensible=True), auxi(), chunk(b"data", triples.tobytes()))


def blue(path, values, code=b"CI", order="<", kind=1000, adjunct=(0, 1 / RATE, 1, 0, 0, 0, 0), **more):
    """The centre frequency is an extended keyword, after the samples."""
    data, header = values.astype(values.dtype.newbyteorder(order)).tobytes(), bytearray(512)
    detached = more.get("detached", False)
    body = b"" if detached else data + bytes(-len(data) % 512)
    keywords = struct.pack(f"{order}ihbc4s7s5x", 24, 20, 7, b"A", b"text", b"COMMENT")
    keywords += struct.pack(f"{order}ihbcd7sx", 24, 16, 7, b"D", FREQUENCY, b"RF_FREQ")
    header[:12] = b"BLUE" + 2 * (b"EEEI" if order == "<" else b"IEEE")
    places = 1 + len(body) // 512, len(keywords), 0 if detached else 512, len(data)
    struct.pack_into(f"{order}i8xiiddi2s2xd", header, 12, detached, *places, kind, code, more.get("timecode", 0))
    struct.pack_into(f"{order}ddiiddi", header, 256, *adjunct)
    Path(path).write_bytes(header + body + keywords)
    if detached:
        Path(path).with_suffix(".det").write_bytes(data)


def metadata(datatype="ci16_le", captures=({"core:sample_start": 0, "core:frequency": FREQUENCY},), **more):
    header = {"datatype": datatype, "sample_rate": RATE, "version": "1.2.0", **more}
    return json.dumps({"global": {f"core:{key}": value for key, value in header.items()}, "captures": captures})


def pair(path, data, *how, **more):
    Path(path).write_text(metadata(*how, **more))
    Path(more.get("dataset", Path(path).with_suffix(".sigmf-data"))).write_bytes(data)


def archive(path, pairs, names=("a/a",)):
    members = {f"{name}.sigmf-data": pairs[number:].tobytes() for number, name in enumerate(names)}
    members |= {f"{name}.sigmf-meta": metadata().encode() for name in names}
    if path.endswith(".zip"):
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as file:
            for name, content in members.items():
                file.writestr(name, content)
        return
    with tarfile.open(path, "w:" + path.partition(".sigmf")[2][1:]) as file:
        for name, content in members.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            file.addfile(entry, io.BytesIO(content))


def mat73(path, fill):
    with h5py.File(path, "w", userblock_size=512) as file:
        fill(file)
    with Path(path).open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


def matlab_dataset(group, name, values, kind, **more):
    dataset = group.create_dataset(name, data=np.atleast_2d(values).T, **more)
    dataset.attrs["MATLAB_class"] = np.bytes_(kind)
    return dataset


def iq73(path, pairs):
    def fill(file):
        matlab_dataset(file, "iq", pairs.view([("real", "<i2"), ("imag", "<i2")]), "int16", compression="gzip")
        matlab_dataset(file, "Fs", RATE, "double")
        matlab_dataset(file, "fc", FREQUENCY, "double")

    mat73(path, fill)


def hdf5(path, pairs):
    with h5py.File(path, "w") as file:
        file.create_dataset("capture/samples", data=floats_of(pairs)).attrs["sample_rate"] = RATE
        file.attrs.update(center_frequency=FREQUENCY, operator="me")


def mat5(path, pairs, **how):
    samples = floats_of(pairs).astype(complex)
    scipy.io.savemat(path, {"t": np.arange(len(pairs)) / RATE, "iq": samples, "fs": RATE, "fc": FREQUENCY}, **how)


# Each takes a path and int16 pairs of I and Q, and loses nothing of them.
WRITERS = {
    "pair.sigmf-meta": lambda path, pairs: pair(path, pairs.tobytes()),
    "big.sigmf-meta": lambda path, pairs: pair(path, (pairs / 32768).astype(">f8").tobytes(), "cf64_be"),
    "plain.sigmf": archive,
    "packed.sigmf.gz": archive,
    "packed.sigmf.zip": archive,
    "g001_433.92M_2000k.cs16": lambda path, pairs: pairs.tofile(path),
    "gqrx_20240305_140930_433920000_2000000_fc.raw": lambda path, pairs: floats_of(pairs).tofile(path),
    "baseband_433920000Hz_14-09-30_05-03-2024.wav": lambda path, pairs: scipy.io.wavfile.write(path, int(RATE), pairs),
    "20200813T065220Z_433920000_kiwi_iq.wav": kiwi,
    "crashed.wav": lambda path, pairs: wav(path, fmt(), auxi(), chunk(b"data", pairs.tobytes(), 0), size=0),
    "long.wav": rf64,
    "24.wav": wav24,
    "little.tmp": blue,
    "big.blue": lambda path, pairs: blue(path, (pairs / 32768).astype(np.float32), b"CF", ">"),
    "v6.mat": mat5,
    "v7.mat": lambda path, pairs: mat5(path, pairs, do_compression=True),
    "struct.mat": lambda path, pairs: scipy.io.savemat(
        path, {"rx": {"data": pairs, "SampleRate": RATE, "CenterFrequency": FREQUENCY}}, do_compression=True
    ),
    "v73.mat": iq73,
    "capture.h5": hdf5,
    "rows_433.92MHz_2Msps.npy": lambda path, pairs: np.save(path, pairs.T.copy()),
    "parts.npz": lambda path, pairs: np.savez(path, I=pairs[:, 0], Q=pairs[:, 1], fs=RATE, fc=FREQUENCY),
    "packed.npz": lambda path, pairs: np.savez_compressed(path, x=floats_of(pairs), rate=RATE, center_freq=FREQUENCY),
}


def some_pairs(count=1500, seed=0):
    return np.random.default_rng(seed).integers(-32768, 32768, (count, 2)).astype("<i2")


def samples_of(recording):
    return recording.format.to_float(recording.read(0, recording.sample_count))
