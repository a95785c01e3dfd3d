from typing import Literal, Self

import torch
from pydantic import model_validator
from torch import Tensor

from peermix.algorithms.base import Agents, Algorithm, Exchange, Mail
from peermix.algorithms.inex.batches import Blur, FixedBatches, Shown
from peermix.algorithms.inex.penalties import Distill, Penalty
from peermix.arrays import Memory, Tensors
from peermix.kinds import Count
from peermix.letters import Batch, BatchIndex, Letter, Outputs
from peermix.placement import Block
from peermix.tasks.base import Learner, Task
from peermix.tasks.classification import Classification
from peermix.tasks.classifier import Classifier
from peermix.tasks.holdings import Holdings

Inputs = dict[int, dict[int, Tensor]]  # for each agent, by sender


class Student(Classifier):
    """A classifier that also has its shard in fixed batches."""

    fixed: list[FixedBatches]


class Inex(Algorithm):
    """Inex-SGD. With h_i agent i's network, ξ_i its batch and P the penalty, the agents jointly descend

        Σ_i loss(h_i(ξ_i), y_i) + c Σ_i Σ_{j ∈ N(i)} P(h_j(ξ_i), h_i(ξ_i))

    Agent j has a term for each batch that it is shown. Under a mutual penalty i has one for each reply, too.
    With `send: probe`, every ξ_i in the penalty is the same public batch, so outputs serve as their own replies.
    """

    uses_weights = needs_comparable_models = aggregates = batches_trials = False
    exchanges_outputs = takes_local_steps = True

    kind: str = "inex"
    send: Literal["probe", "index", "batch"] = "probe"
    penalty: Penalty = Distill()
    blur: Blur | None = None
    cache: Count = 1024  # batches that an agent keeps under `send: index`

    @model_validator(mode="after")
    def _blurs_what_is_sent(self) -> Self:
        if self.blur and self.send == "probe":
            raise ValueError("`blur` is for inputs that are sent, and `send: probe` sends none")
        return self

    @property
    def disclosure(self) -> str:
        if self.send == "probe":
            return "its model's outputs on public inputs, to its neighbours; no private input, label or parameter"
        inputs = "blurred copies of its PRIVATE INPUTS" if self.blur else "its PRIVATE INPUTS"
        return f"{inputs} to its neighbours, with its model's outputs on them, which give the labels away"

    def check(self, task: Task) -> None:
        if not isinstance(task, Classification):
            raise ValueError(f"algorithm: `inex` compares the outputs of networks, which `{task.kind}` does not have")

    def learner(self, task: Task, block: Block) -> Learner:
        assert isinstance(task, Classification)
        student = Student(task, block, Holdings(task, block, probe=self.send == "probe"))
        rows = enumerate(block.agents) if self.send != "probe" else ()
        student.fixed = [FixedBatches(student.holdings, row, agent, self.blur) for row, agent in rows]
        return student

    def start(self, agents: Agents, exchange: Exchange) -> Memory:
        return {"shown": Shown(agents.block.agents, capacity=self.cache if self.send == "index" else 0)}

    def step(self, agents: Agents, exchange: Exchange, state: Memory) -> None:
        student, x, tick, c, penalty = (
            _student(agents),
            agents.x,
            agents.tick,
            self.penalty.weight,
            self.penalty.between,
        )
        rows = {agent: row for row, agent in enumerate(agents.block.agents)}
        probe = student.holdings.probe_batch(agents.round) if self.send == "probe" else None
        shown = self._swap_batches(agents, exchange, state["shown"]) if probe is None else {}

        objective, own = {}, {}
        for i, row in rows.items():
            objective[i], own[i] = self._own_pass(student, agents, row, probe)
        exchange.send(Letter(i, exchange.neighbours[i], Outputs(own[i].detach())) for i in rows)

        theirs: Inputs = {j: {} for j in rows}  # h_j(ξ_i), computed while the outputs travel
        for j, batches in shown.items():
            student.take_turn(x[rows[j]], rows[j])
            theirs[j] = {i: student.outputs(rows[j], student.holdings.scaled(ξ), tick) for i, ξ in batches.items()}
        heard = _outputs(exchange.receive())
        if probe is not None:
            theirs = {j: dict.fromkeys(heard[j], own[j]) for j in rows}
        replies = self._replies(exchange, heard, theirs)

        gradient = torch.empty_like(x)
        for i, row in rows.items():
            terms = [penalty(theirs[i][j], other) for j, other in heard[i].items() if j in theirs[i]]
            terms += [penalty(own[i], other) for other in replies.get(i, {}).values()]
            student.take_turn(x[row], row).differentiate(objective.pop(i) + c * sum(terms), gradient[row])
        agents.descend(gradient)

    def evaluate(self, agents: Agents, state: Memory) -> Tensors:
        holdings = _student(agents).holdings
        seen = [
            len(shard) + others for shard, others in zip(holdings.shards, state["shown"].samples.values(), strict=True)
        ]
        return {"visibility": torch.tensor(seen, dtype=torch.float64) / holdings.dealt}

    def disagreement(self, outputs: Tensor, others: Tensor) -> Tensor:
        return self.penalty.between(outputs, others)

    def _own_pass(self, student: Student, agents: Agents, row: int, probe: Tensor | None) -> tuple[Tensor, Tensor]:
        """An agent's loss, and its outputs on the batch that it shows."""
        student.take_turn(agents.x[row], row)
        scaled, tick = student.holdings.scaled, agents.tick
        if probe is not None:
            inputs, labels = student.holdings.batch(row, tick)
            return student.supervised(row, scaled(inputs), labels, tick)[0], student.outputs(row, probe, tick)
        batch = student.fixed[row].of_round(agents.round)
        loss, outputs = student.supervised(row, scaled(batch.inputs), batch.labels, tick)
        return loss, student.outputs(row, scaled(batch.shown.inputs), tick) if self.blur else outputs

    def _swap_batches(self, agents: Agents, exchange: Exchange, shown: Shown) -> Inputs:
        """The batch of each neighbour. Under `send: index` it travels only to those that ask for it."""
        fixed = zip(agents.block.agents, _student(agents).fixed, strict=True)
        batches = {i: each.of_round(agents.round).shown for i, each in fixed}
        found: Inputs = {j: {} for j in batches}
        wanted = exchange.neighbours
        if self.send == "index":
            exchange.send(Letter(i, wanted[i], BatchIndex(batch.index)) for i, batch in batches.items())
            misses = []
            for j, mail in exchange.receive().items():
                for i, said in mail.items():
                    if isinstance(said, BatchIndex) and (inputs := shown.find(j, i, said.index)) is not None:
                        found[j][i] = inputs
                    else:
                        misses.append(Letter(j, (i,), said))
            exchange.send(misses)
            wanted = {i: tuple(j for j in asking if j in wanted[i]) for i, asking in exchange.receive().items()}
        exchange.send(Letter(i, wanted[i], batch) for i, batch in batches.items())
        for j, mail in exchange.receive().items():
            for i, batch in mail.items():
                if isinstance(batch, Batch):
                    shown.keep(j, i, batch)
                    found[j][i] = batch.inputs
        return {j: dict(sorted(each.items())) for j, each in found.items()}

    def _replies(self, exchange: Exchange, heard: Inputs, theirs: Inputs) -> Inputs:
        """What each agent's neighbours make of its batch."""
        if not self.penalty.mutual:
            return {}
        if self.send == "probe":
            return heard
        exchange.send(Letter(j, (i,), Outputs(each.detach())) for j in theirs for i, each in theirs[j].items())
        return _outputs(exchange.receive())


def _student(agents: Agents) -> Student:
    assert isinstance(agents.learner, Student)
    return agents.learner


def _outputs(mail: Mail) -> Inputs:
    return {j: {i: said.values for i, said in each.items() if isinstance(said, Outputs)} for j, each in mail.items()}
