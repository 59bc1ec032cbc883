"""What is at each path."""

from http import HTTPStatus
from importlib.resources import files
from pathlib import PurePath

import msgspec

from edgeosr.field.state import State
from edgeosr.runtime.daemon import Daemon
from edgeosr.runtime.web import metrics
from edgeosr.runtime.web.groups import Groups
from edgeosr.runtime.web.overview import overview
from edgeosr.runtime.web.server import Reply, refusal
from edgeosr.runtime.web.watch import Watch
from edgeosr.runtime.web.waterfall import Waterfall

_KINDS = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


def _static_files() -> dict[str, Reply]:
    return {
        f"/{each.name}".removesuffix("index.html"): Reply(each.read_bytes(), f"{kind}; charset=utf-8")
        for each in files("edgeosr.runtime.web").joinpath("static").iterdir()
        if (kind := _KINDS.get(PurePath(each.name).suffix))
    }


def _json(value: object) -> Reply:
    return Reply(msgspec.json.encode(value), "application/json")


class Site:
    """The daemon's judging thread must show `watch` every batch."""

    def __init__(self, state: State, daemon: Daemon) -> None:
        self._daemon, self._files, self.watch = daemon, _static_files(), Watch()
        self._waterfall = Waterfall(self.watch, lambda: daemon.intake.newest)
        self._groups, self._metrics = Groups(state, daemon), metrics.Metrics(daemon, self.watch)

    def answer(self, path: str, query: dict[str, str]) -> Reply:
        match path:
            case "/metrics":
                return Reply(self._metrics.text(), metrics.KIND)
            case "/overview.json":
                return _json(overview(self._daemon, self.watch))
            case "/groups.json":
                return _json(self._groups.gallery())
            case "/waterfall.json":
                try:
                    after_s = float(query.get("after", 0))
                except ValueError:
                    return refusal(HTTPStatus.BAD_REQUEST, "after must be a number of seconds")
                return _json(self._waterfall.since(after_s))
        return self._files.get(path) or refusal(HTTPStatus.NOT_FOUND, "nothing is there; ask for / or /metrics")
