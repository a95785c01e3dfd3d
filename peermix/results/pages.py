"""What the HTML pages share: templates that escape all text, and words for what went wrong in a run."""

from collections.abc import Mapping
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

MOST_AGENTS_NAMED = 8
_FAULTS = {
    "worker-lost": "{} was lost",
    "worker-joined": "{} joined",
    "link-lost": "a link to {} was lost",
    "straggler": "{} missed a deadline",
}


def render(template: str, **values: Any) -> str:
    environment = Environment(
        loader=PackageLoader("peermix.results", ""),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(template).render(values)


def describe_fault(fault: Mapping[str, Any]) -> str:
    """One of a summary's `faults`."""
    who = f"agent {fault['agent']}" if "agent" in fault else f"worker {fault.get('worker')}"
    if agents := fault.get("agents"):
        span = f"{agents[0]} to {agents[-1]}" if len(agents) > MOST_AGENTS_NAMED else ", ".join(map(str, agents))
        who += f" (agent{'s' * (len(agents) > 1)} {span})"
    what = _FAULTS[fault["kind"]].format(who) if fault["kind"] in _FAULTS else f"{fault['kind']}, {who}"
    return f"round {fault['round']:,}: {what}" + (f" ({fault['cause']})" if fault.get("cause") else "")
