from edgeosr.cli.options import AsJson, StateFolder


def status(as_json: AsJson = False, folder: StateFolder = None) -> None:
    """The daemon's health and counters; or, if it is not running, those with which it last ended."""
    import msgspec

    from edgeosr.cli.display import console, print_json, table
    from edgeosr.runtime.control import ask
    from edgeosr.runtime.state import State

    state = State(folder)
    found = ask(state.folder, "status") or state.last_status()
    if as_json:
        print_json(found or {"running": False})
        return
    if not found:
        console.print(f"No daemon is running with {state.folder}.")
        return
    facts = msgspec.structs.asdict(found)
    del facts["running"], facts["outputs"]
    facts |= {name: f"{count:,}" for name, count in facts.pop("counters").items()}
    title = "Running" if found.running else "Not running. The last daemon to end in order left this:"
    console.print(table(title, (), ((name.replace("_", " "), value) for name, value in facts.items())))
    rows = ((output.name, f"{output.sent:,}", f"{output.dropped:,}") for output in found.outputs)
    console.print(table("Reports", ("Output", "Sent", "Dropped"), rows))
