import logging
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from edgeosr.errors import InputError

log = logging.getLogger(__name__)


def _sentence(record: dict[str, Any]) -> str:
    try:
        name = record["label"] or f"UNKNOWN (nearest {record['nearest']})"
        if record["type"] == "emitter":
            return (
                f"emitter {record['name'] or record['id']}: {record['frequency_hz'] / 1e6:.4f} MHz, "
                f"{record['width_s'] * 1e6:.2f} us, every {record['interval_s'] * 1e6:.1f} us ({record['pattern']}), "
                f"{record['count']:,} pulses, {name}"
            )
        return (
            f"{record['time'] or record['sample']:>12}  {record['frequency_hz'] / 1e6:11.4f} MHz "
            f"{record['width_s'] * 1e6:10.2f} us {record['snr_db']:6.1f} dB  p={record['p_value']:.4f}  "
            f"{name} {' '.join(record['flags'])}"
        )
    except (KeyError, TypeError, ValueError):
        return " ".join(f"{name}={value}" for name, value in record.items())


def listen(
    source: Annotated[
        str,
        Argument(help="udp://HOST:PORT, serial:///dev/ttyX?baud=N, mqtt(s)://HOST, a .jsonl or .frames file, or -."),
    ],
    as_json: Annotated[bool, Option("--json", help="Print JSON lines, as it does when piped.")] = False,
    count: Annotated[int | None, Option(min=1, help="Stop after this many records.")] = None,
    seconds: Annotated[float | None, Option(min=0, help="Stop after this long.")] = None,
    config: Annotated[Path | None, Option(help="A config file, for its MQTT login and certificates.")] = None,
) -> None:
    """Decode and print a daemon's reports."""
    import msgspec

    from edgeosr.cli.display import plain
    from edgeosr.runtime.config import merged_config
    from edgeosr.runtime.listener import Listener
    from edgeosr.runtime.outputs.broker_address import parse_destination

    address = parse_destination(source, merged_config(config, {}).mqtt)
    encoder, printed, started = msgspec.json.Encoder(), 0, time.monotonic()
    with ExitStack() as stack, suppress(KeyboardInterrupt):
        listener = Listener(address, stack)
        for records in listener.batches():
            records = records[: count - printed] if count else records
            if as_json or not sys.stdout.isatty():
                sys.stdout.buffer.write(encoder.encode_lines(records))
            else:
                sys.stdout.writelines(f"{plain(_sentence(record))}\n" for record in records)
            sys.stdout.flush()
            printed += len(records)
            if printed == count or (seconds is not None and time.monotonic() - started > seconds):
                break
    if listener.skipped and not printed:
        raise InputError(
            f"{address.text} held no readable reports; check the baud rate, and that both ends use one encoding"
        )
    if listener.skipped:
        log.warning("skipped %d damaged records", listener.skipped)
