"""Turns what single agents noticed into a run's events, each said once."""

from collections import defaultdict

from peermix.engine.readings import Event


class Incidents:
    def __init__(self) -> None:
        self._said: set[tuple[str, int, str]] = set()
        self._accusers: dict[int, set[int]] = defaultdict(set)
        self.expelled: list[int] = []

    def digest(self, noticed: list[Event]) -> list[Event]:
        events = []
        for each in sorted(noticed, key=lambda event: (event["round"], *_subject(event), event.get("by", 0))):
            event = {key: value for key, value in each.items() if key not in ("trial", "of")}
            if _subject(event) not in self._said:
                self._said.add(_subject(event))
                events.append(event)
            if event["kind"] == "equivocation":
                self._accusers[event["agent"]].add(event["by"])
                if len(self._accusers[event["agent"]]) == each["of"]:
                    self.expelled = [*self.expelled, event["agent"]]
                    events.append({"round": event["round"], "kind": "expelled", "agent": event["agent"]})
        return events


def _subject(event: Event) -> tuple[str, int, str]:
    return event["kind"], event["agent"], event.get("reason", "")
