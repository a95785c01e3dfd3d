"""The networks of a block of agents, with the passes that `inex` asks of them."""

import torch
from torch import Tensor

from peermix.algorithms.inex.batches import Blur, FixedBatches
from peermix.algorithms.inex.showing import BySender
from peermix.letters import Batch
from peermix.placement import Block
from peermix.tasks.holdings import Holdings
from peermix.tasks.supervised import Supervised
from peermix.tasks.trainer import Trainer


class Students(Trainer):
    """With `probe` they all show one public batch a round, and otherwise each shows the batch that it trains on."""

    def __init__(self, task: Supervised, block: Block, probe: bool, blur: Blur | None) -> None:
        super().__init__(task, block, Holdings(task, block, probe))
        self._probe, self._blurred, self._rows = probe, blur is not None, dict(enumerate(block.agents))
        self.fixed = [] if probe else [FixedBatches(self.holdings, *each, blur) for each in self._rows.items()]

    def batches(self, round: int) -> dict[int, Batch]:
        return {agent: self.fixed[row].of_round(round).shown for row, agent in self._rows.items()}

    def own_passes(self, x: Tensor, round: int, tick: int) -> tuple[dict[int, Tensor], dict[int, Tensor]]:
        """Each agent's loss, and its outputs on the batch that it shows."""
        scaled, losses, outputs = self.holdings.scaled, {}, {}
        probe = self.holdings.probe_batch(round) if self._probe else None
        for row, agent in self._rows.items():
            self.take_turn(x[row], row)
            if probe is None:
                batch = self.fixed[row].of_round(round)
                inputs, labels = batch.inputs, batch.labels
                shown = scaled(batch.shown.inputs) if self._blurred else None
            else:
                (inputs, labels), shown = self.holdings.batch(row, tick), probe
            losses[agent], trained_on = self.supervised(row, scaled(inputs), labels, tick)
            outputs[agent] = trained_on if shown is None else self.outputs(row, shown, tick)
        return losses, outputs

    def passes_on(self, x: Tensor, inputs: BySender, tick: int) -> BySender:
        """Each agent's outputs on the batches that it is shown."""
        outputs = {}
        for row, agent in self._rows.items():
            self.take_turn(x[row], row)
            outputs[agent] = {
                sender: self.outputs(row, self.holdings.scaled(each), tick) for sender, each in inputs[agent].items()
            }
        return outputs

    def differentiate(self, x: Tensor, objectives: dict[int, Tensor]) -> Tensor:
        """The gradient of each agent's objective, which is made of its passes."""
        gradient = torch.empty_like(x)
        for row, agent in self._rows.items():
            self.take_turn(x[row], row).differentiate(objectives[agent], gradient[row])
        return gradient
