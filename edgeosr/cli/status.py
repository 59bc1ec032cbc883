from typing import TYPE_CHECKING

from edgeosr.cli.options import AsJson
from edgeosr.cli.sessions import with_session

if TYPE_CHECKING:
    from edgeosr.runtime.control.session import Session


@with_session
def status(session: "Session", as_json: AsJson = False) -> None:
    """The daemon's health and counters; or, if it is not running, those with which it last ended."""
    import msgspec

    from edgeosr.cli.printing import print_json
    from edgeosr.field.commands import GetStatus

    found = session.ask(GetStatus())
    if as_json:
        print_json(found or {"running": False})
        return
    if not found:
        print("No daemon is running with that state folder.")
        return
    from edgeosr.cli.display import console, plain, table

    facts = msgspec.structs.asdict(found)
    facts["control"] = ", ".join(found.control) or None
    del facts["running"], facts["outputs"], facts["warnings"], facts["health"]
    facts["input rate"] = f"{found.health.input_rate:,.0f} samples/s"
    facts["clipped"], facts["latency ms"] = f"{found.health.clipped_share:.3%}", found.health.latency_ms
    counts = facts.pop("counters") | {f"muted by version {name}": count for name, count in facts.pop("muted").items()}
    facts |= {name: f"{count:,}" for name, count in counts.items()}
    title = "Running" if found.running else "Not running. The last daemon to end in order left this:"
    console.print(table(title, (), ((name.replace("_", " "), value) for name, value in facts.items())))
    rows = ((output.name, f"{output.sent:,}", f"{output.dropped:,}", f"{output.held:,}") for output in found.outputs)
    console.print(table("Reports", ("Output", "Sent", "Left out", "Held"), rows))
    for warning in found.warnings:
        console.print(plain(f"Warning: {warning}."))
