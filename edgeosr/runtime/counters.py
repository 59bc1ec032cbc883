"""Everything that came in, and everything that was lost. docs/inputs.md and docs/running.md say what each counts."""

from msgspec import Struct


class Counters(Struct):
    """Each is written by one thread at a time."""

    samples_in: int = 0
    samples_processed: int = 0
    samples_lost: int = 0
    samples_shed: int = 0
    samples_invalid: int = 0
    pulses_in: int = 0
    pulses_incomplete: int = 0
    pulses_shed: int = 0
    annotations_skipped: int = 0
    datagrams_lost: int = 0
    frames_bad: int = 0
    packets_bad: int = 0
    packets_lost: int = 0
    packets_late: int = 0
    packets_repeated: int = 0
    packets_skipped: int = 0
    bytes_skipped: int = 0
    input_errors: int = 0
    known: int = 0
    unknown: int = 0
    pulses_muted: int = 0
    pulses_unkept: int = 0
    unknown_ungrouped: int = 0
    commands_accepted: int = 0
    commands_unsigned: int = 0
    commands_misaddressed: int = 0
    commands_replayed: int = 0
    commands_damaged: int = 0
    commands_shed: int = 0
