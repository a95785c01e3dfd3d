"""Turns what single agents noticed into a run's events, each said once, and sums the events up."""

from typing import Any

from peermix.engine.readings import Event

FAULTS = ("worker-lost", "worker-joined", "link-lost", "straggler")
OF_TRAINING = ("rejected", "equivocation", "expelled", "straggler", "amended")  # a resumed run says these again
MOST_FAULTS = 100  # in the summary

Accusers = dict[str, dict[str, int]]  # for each accused agent, the round in which each accuser got its proof


class Incidents:
    def __init__(self, earlier: list[Event] | None = None, accusers: Accusers | None = None) -> None:
        self.accusers = accusers or {}
        self._said: set[tuple[str, int | None, str]] = set()
        self._expelled: list[int] = []
        self._faults: list[Event] = []
        for event in earlier or ():
            self.note(event)

    @property
    def summary(self) -> dict[str, Any]:
        return {"degraded": bool(self._faults), "faults": self._faults[:MOST_FAULTS], "expelled": list(self._expelled)}

    def digest(self, noticed: list[Event]) -> list[Event]:
        events = []
        for each in sorted(noticed, key=lambda event: (event["round"], *_subject(event), event.get("by", 0))):
            candidates = [{key: value for key, value in each.items() if key not in ("trial", "of")}]
            if each["kind"] == "equivocation":
                accusers = self.accusers.setdefault(str(each["agent"]), {})
                accusers[str(each["by"])] = each["round"]
                if len(accusers) >= each["of"]:
                    candidates.append({"round": each["round"], "kind": "expelled", "agent": each["agent"]})
            events += [self.note(event) for event in candidates if _subject(event) not in self._said]
        return events

    def note(self, event: Event) -> Event:
        self._said.add(_subject(event))
        if event["kind"] == "expelled":
            self._expelled.append(event["agent"])
        elif event["kind"] in FAULTS:
            self._faults.append(event)
        elif event["kind"] == "resumed":  # what went wrong after the checkpoint has been undone
            self._faults = [each for each in self._faults if each["round"] < event["round"]]
        return event


def _subject(event: Event) -> tuple[str, int | None, str]:
    return event["kind"], event.get("agent"), event.get("reason", "")
