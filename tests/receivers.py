"""Receivers that stand in for real ones, written from the wire formats and apart from edgeosr's own code."""

import contextlib
import socket
import struct
from fractions import Fraction

import numpy as np

START_S = 1_800_000_000
CI16_BE, CI8, RI16_BE, CF32_BE = 0xA00003CF, 0xA00001C7, 0x800003CF, 0xAE0007DF


def difi_packet(kind, count, seconds, body, stream=0, padding=0):
    """`seconds` are since START_S; None leaves the timestamps out."""
    stamp = (
        b"" if seconds is None else struct.pack(">IQ", *divmod(round((START_S + Fraction(seconds)) * 10**12), 10**12))
    )
    header = kind << 28 | 1 << 27 | (0b1110 << 20) * bool(stamp) | count % 16 << 16 | (16 + len(stamp + body)) // 4
    return struct.pack(">IIII", header, stream, padding << 27 | 0x6A621E, kind == 4) + stamp + body


def difi_context(rate=1e6, frequency=0, payload=CI16_BE, state=0, stream=0, middle=0):
    rate, frequency, middle = (round(each * 2**20) for each in (rate, frequency, middle))
    body = struct.pack(
        ">IIQqqqIIQqIIII", 0xFBB98000, 100, rate, middle, frequency, 0, 0, 0, rate, 0, 0, state, payload, 0
    )
    return difi_packet(4, 0, 0, body, stream)


def difi_data(data, size, samples, rate=1e6, first=0, seconds=0, stream=0):
    """Packets of `size` bytes, which is that many samples. With no rate they have no timestamps."""
    return [
        difi_packet(1, first + index, rate and seconds + index * samples / Fraction(rate), data[at : at + size], stream)
        for index, at in enumerate(range(0, len(data), size))
    ]


def packed(values, bits):
    """Two's complement, top bit first, with nothing between values."""
    digits = np.asarray(values, np.int64)[:, None] >> np.arange(bits)[::-1] & 1
    return np.packbits(digits.ravel()).tobytes()


def numbered(data, size, header=8, first=1):
    """As GNU Radio's UDP sink cuts a stream."""
    pieces = enumerate((data[at : at + size] for at in range(0, len(data), size)), first)
    return [struct.pack("<Qh6x", number, header + len(piece))[:header] + piece for number, piece in pieces]


def tagged(first_item, data, *tags):
    """A ZeroMQ sink's message. A tag is an item, a key, and a number or a time."""
    message = struct.pack("<HBQQ", 0x5FF0, 1, first_item, len(tags))
    for item, key, value in tags:
        serialised = (
            struct.pack(">BIBQBd", 12, 2, 11, value[0], 4, value[1])
            if key == "rx_time"
            else b"\4" + struct.pack(">d", value)
        )
        message += struct.pack("<Q", item) + struct.pack(">BH", 2, len(key)) + key.encode() + serialised + b"\1"
    return message + data


class RtlServer:
    """Its port is taken at once, and refuses callers until the first `accept`."""

    def __init__(self):
        self.listener = socket.socket()
        self.listener.bind(("127.0.0.1", 0))
        self.listener.settimeout(60)
        self.url = f"rtl_tcp://127.0.0.1:{self.listener.getsockname()[1]}"

    def accept(self, greeting=b"RTL0\0\0\0\5\0\0\0\x1d"):
        self.listener.listen()
        self.client, _ = self.listener.accept()
        self.client.settimeout(60)
        self.client.sendall(greeting)

    def commands(self, count):
        data = b""
        while len(data) < 5 * count:
            data += self.client.recv(5 * count - len(data))
        return list(struct.iter_unpack(">BI", data))

    def close(self):
        self.listener.close()
        with contextlib.suppress(AttributeError):
            self.client.close()
