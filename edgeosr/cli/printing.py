"""JSON for other programs. It is apart from the tables, which are slow to import."""

import sys

import msgspec


def print_json(value: object) -> None:
    sys.stdout.buffer.write(msgspec.json.format(msgspec.json.encode(value)) + b"\n")
