"""What a run leaves in memory."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from torch import nn

from peermix.arrays import Tensors
from peermix.engine.readings import Row
from peermix.errors import InputError
from peermix.kinds import suggestion
from peermix.results.recorder import Summary
from peermix.spec import Spec
from peermix.tasks.fast_linear import decelerate


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """What a result folder holds. A run that diverged or failed has no models."""

    spec: Spec  # with every default filled in, if the run began
    summary: Summary
    metrics: list[Row]
    events: list[dict[str, Any]]
    states: dict[int, Tensors]  # each honest agent's `state_dict`
    average_state: Tensors | None
    folder: Path | None
    _modules: Sequence[nn.Module]  # one for each architecture, holding anyone's weights

    @property
    def status(self) -> str:
        """`finished`, `stopped`, `diverged` or `failed`."""
        return str(self.summary["status"])

    @property
    def finished(self) -> bool:
        return self.status == "finished"

    def curve(self, metric: str, against: str = "round") -> tuple[list[float], list[float]]:
        """The x and y of the rows that measured both, ready for `plt.plot(*curve)`."""
        measured = {name for row in self.metrics for name in row}
        for name in {metric, against} - measured:
            raise InputError(f"this run did not measure `{name}`; {suggestion(name, measured)}")
        points = [
            (x, y) for row in self.metrics if (x := row.get(against)) is not None and (y := row.get(metric)) is not None
        ]
        return [x for x, _ in points], [y for _, y in points]

    def model(self, agent: int | None = None) -> nn.Module:
        """A new module in eval mode, with an agent's weights or else the average's."""
        if not self.states:
            raise InputError(f"a run that has {self.status} leaves no models")
        if not self._modules:
            raise InputError("this run trained no `nn.Module`; its parameters are in `states`")
        state = self.average_state if agent is None else self.states.get(agent)
        if state is None and agent is None:
            raise InputError("these agents' parameters have no average; name one, as in `model(0)`")
        if state is None:
            raise InputError(f"there is no honest agent {agent}")
        module = copy.deepcopy(self._modules[(agent or 0) % len(self._modules)])
        decelerate(module)
        module.load_state_dict(state)
        return module.eval()

    def __repr__(self) -> str:
        last = self.metrics[-1] if self.metrics else {}
        figures = "".join(
            f", {key} {last[key]:.4g}" for key in ("loss", "accuracy", "rms") if last.get(key) is not None
        )
        return f"<Result: {self.status} after {last.get('round', 0):,} of {self.spec.rounds or 0:,} rounds{figures}>"
