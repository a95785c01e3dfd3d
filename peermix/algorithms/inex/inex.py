from typing import Literal, Self

import torch
from pydantic import model_validator
from torch import Tensor

from peermix.algorithms.base import Agents, Algorithm, Exchange, Mail
from peermix.algorithms.inex.batches import Blur
from peermix.algorithms.inex.penalties import Distill, Penalty
from peermix.algorithms.inex.showing import BySender, Shown
from peermix.algorithms.inex.students import Students
from peermix.algorithms.inex.surcharges import Fetches, OneWayReplies
from peermix.algorithms.surcharge import Surcharge
from peermix.arrays import Memory, Tensors
from peermix.kinds import Count
from peermix.letters import Letter, Outputs, outputs_like
from peermix.placement import Block
from peermix.primitives import square_norms
from peermix.tasks.base import Learner, Task
from peermix.tasks.supervised import Supervised


class Inex(Algorithm):
    """Inex-SGD: agents compare their outputs on shared inputs, so their models may differ.

    With h_i agent i's network, ξ_i the batch that it shows and P the penalty, the agents jointly descend

        Σ_i loss_i + c Σ_i Σ_{j that hears i} P(h_j(ξ_i), h_i(ξ_i))

    So an agent has a term for each batch that it is shown, and under a mutual penalty one for each reply to its own.
    With `send: probe`, every ξ_i is the same public batch.
    """

    uses_weights = needs_comparable_models = aggregates = batches_trials = False
    exchanges_outputs = takes_local_steps = True

    kind: str = "inex"
    send: Literal["probe", "index", "batch"] = "probe"
    penalty: Penalty = Distill()
    blur: Blur | None = None
    safeguard: bool = True
    cache: Count = 1024  # batches that an agent keeps under `send: index`

    @model_validator(mode="after")
    def _blurs_what_is_sent(self) -> Self:
        if self.blur and self.send == "probe":
            raise ValueError("`blur` is for inputs that are sent, and `send: probe` sends none")
        return self

    @property
    def disclosure(self) -> str:
        if self.send == "probe":
            return "its outputs on public inputs to its neighbours, who get no private input, label or parameter"
        inputs = "blurred copies of its PRIVATE INPUTS" if self.blur else "its PRIVATE INPUTS"
        return f"{inputs} to its neighbours, with its outputs on them, which give the labels away"

    def check(self, task: Task) -> None:
        if not isinstance(task, Supervised):
            raise ValueError(f"algorithm: `inex` compares the outputs of networks, which `{task.kind}` does not have")
        if task.numeric_labels and self.penalty.takes_softmax:
            raise ValueError(
                f"algorithm.penalty: `{self.penalty.kind}` compares the probabilities of classes, "
                f"which `{task.kind}` does not have; choose `logits`"
            )

    def learner(self, task: Task, block: Block) -> Learner:
        assert isinstance(task, Supervised)
        return Students(task, block, probe=self.send == "probe", blur=self.blur)

    def start(self, agents: Agents, exchange: Exchange) -> Memory:
        return {"shown": Shown(agents.block.agents, capacity=self.cache if self.send == "index" else 0)}

    def step(self, agents: Agents, exchange: Exchange, state: Memory) -> None:
        students, x, probe = _students(agents), agents.x, self.send == "probe"
        shown = {} if probe else state["shown"].swap(exchange, students.batches(agents.round))  # [i][j] is ξ_j

        loss, own = students.own_passes(x, agents.round, agents.tick)  # [i] is h_i(ξ_i)
        exchange.send(Letter(i, exchange.neighbours[i], Outputs(own[i].detach())) for i in own)
        guesses = {} if probe else students.passes_on(x, shown, agents.tick)  # [i][j] is h_i(ξ_j)
        heard = _outputs(exchange.receive(), own)  # [i][j] is h_j(ξ_j)
        if probe:
            guesses = {i: dict.fromkeys(heard[i], own[i]) for i in own}
        replies = self._replies(exchange, own, heard, guesses)  # [i][j] is h_j(ξ_i)

        def objective(i: int) -> Tensor:
            pairs = [(guess, heard[i][j]) for j, guess in guesses[i].items() if j in heard[i]]
            pairs += [(own[i], reply) for reply in replies[i].values()]
            return loss[i] + self.penalty.weighted_sum(pairs) if pairs else loss[i]

        objectives = {i: objective(i) for i in own}
        gradient = students.differentiate(x, objectives)
        if self.safeguard:
            _shorten(gradient, [each.item() for each in objectives.values()], agents.step_size)
        agents.descend(gradient)

    def evaluate(self, agents: Agents, state: Memory) -> Tensors:
        holdings = _students(agents).holdings
        own, others = [len(shard) for shard in holdings.shards], list(state["shown"].samples.values())
        return {"visibility": (torch.tensor(own) + torch.tensor(others)).double() / holdings.dealt}

    def disagreement(self, outputs: Tensor, others: Tensor) -> Tensor:
        return self.penalty.between(outputs, others)

    def surcharge(self, agents: Agents) -> Surcharge | None:
        students = _students(agents)
        if self.send == "probe" and self.penalty.mutual:
            outputs = students.holdings.shards[0].batch_size * students.holdings.outputs
            return OneWayReplies(len(agents.x), size=outputs * agents.x.element_size())
        return Fetches(students.fixed, self.cache) if self.send == "index" else None

    def _replies(self, exchange: Exchange, own: dict[int, Tensor], heard: BySender, guesses: BySender) -> BySender:
        """What each agent's neighbours make of its batch, where the penalty needs that."""
        if not self.penalty.mutual:
            return {i: {} for i in heard}
        # Outputs on the probe are their own reply, wherever an edge leads back.
        answered = exchange.neighbours if self.send == "probe" else dict.fromkeys(heard, ())
        exchange.send(
            Letter(i, (j,), Outputs(guess.detach()))
            for i in guesses
            for j, guess in guesses[i].items()
            if j not in answered[i]
        )
        replies = _outputs(exchange.receive(), own)
        return {i: replies[i] | {j: heard[i][j] for j in answered[i] if j in heard[i]} for i in heard}


def _shorten(gradient: Tensor, objectives: list[float], step_size: float) -> None:
    """η ← min(η, f / ‖g‖²), Polyak's step: f ≥ 0, so it cannot fall by more than f.

    Each penalty term adds curvature, so without this a step size that suits the loss alone can diverge.
    """
    for g, f, square_norm in zip(gradient, objectives, square_norms(gradient).tolist(), strict=True):
        if step_size * square_norm > max(f, 0):
            g *= max(f, 0) / (step_size * square_norm)


def _students(agents: Agents) -> Students:
    assert isinstance(agents.learner, Students)
    return agents.learner


def _outputs(mail: Mail, own: dict[int, Tensor]) -> BySender:
    return {i: outputs_like(own[i], each) for i, each in mail.items()}
