"""Proof of equivocation. Every message is signed, signatures flood the graph, and a sender caught twice is dropped."""

from collections import defaultdict
from functools import cache, partial
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from peermix.arrays import Indices, Tensors, all_alike, bytes_as_tensor
from peermix.edges import Edges
from peermix.engine.courier import Courier
from peermix.engine.ledger import Ledger
from peermix.engine.routes import Routes, grouped
from peermix.engine.screen import UNSIGNED, Screen, without
from peermix.engine.signatures import LAYOUT, Keys, Statement, digest
from peermix.placement import Block
from peermix.spec import MOST_AUDITED_ADDED, ResolvedSpec
from peermix.state import Stateful

Notes = dict[tuple[int, int], bytes]  # by sender and receiver: the sender's own statement, then those it passes on


class Audit(Stateful):
    """For one trial. Corrupt agents sign their lies, since unsigned ones are rejected, and pass nothing on."""

    saved = ("keys", "_ledger", "_last_heard")

    def __init__(self, spec: ResolvedSpec, block: Block, courier: Courier, screen: Screen) -> None:
        assert block.trials == 1
        self._courier, self._screen = courier, screen
        # An amendment may add agents later, so each of their numbers has a key from the start.
        spare = range(spec.agents, spec.agents + MOST_AUDITED_ADDED)[block.rank :: block.placement.workers]
        self.keys = Keys([*block.agents, *spare])
        # Two statements meet, and their proof then spreads, along paths of fewer than N edges each.
        self._ledger = Ledger(self.keys, memory=2 * spec.agents + 2)
        self._last_heard: dict[int, tuple[int, int, bytes, bytes]] = {}
        self.bytes_last_round = 0

    def follow(self, spec: ResolvedSpec, block: Block) -> None:
        self._block = block
        self._framing = spec.adversary is not None and spec.adversary.attack.forges_accusations

    def check(
        self, edges: Edges, routes: Routes, broadcasts: Tensors, table: Tensor, lies: Tensor | None
    ) -> tuple[Edges, Indices]:
        """The edges without those from convicts or with a message other than the signed one, and the latter's rows."""
        round, ledger, corrupt = self._courier.round, self._ledger, routes.stage.corrupt

        @cache
        def digest_of(row: int) -> bytes:
            return digest([table[row]] if row >= routes.broadcasts else (part[row] for part in broadcasts.values()))

        @cache
        def passed_on(note: bytes) -> frozenset[Statement]:
            return frozenset(filter(ledger.accepts, Statement.unpacked(note[LAYOUT.size :])))

        news = ledger.begin(round)
        own = {agent: digest_of(row) for row, agent in enumerate(self._block.agents) if not corrupt[agent]}
        notes = self._swap(self._honest_notes(routes, own, news) | self._corrupt_notes(routes, lies), routes)

        pairs = list(zip(routes.senders.tolist(), routes.receivers.tolist(), strict=True))
        unsigned, heard = np.zeros(len(pairs), dtype=np.bool_), defaultdict[int, set[Statement]](set)
        for edge in np.flatnonzero(edges.weights).tolist():
            (sender, receiver), note = pairs[edge], notes.get(pairs[edge], b"")
            claim = next(iter(Statement.unpacked(note[: LAYOUT.size])), None)
            if claim and claim[:3] == (sender, round, digest_of(int(edges.rows[edge]))) and ledger.accepts(claim):
                heard[receiver] |= passed_on(note) | {claim}
                self._last_heard[sender] = claim
            else:
                unsigned[edge] = True
        self._screen.report(unsigned, UNSIGNED, routes, round)
        for receiver, statements in heard.items():
            for proof in ledger.learn(receiver, statements):
                if self._block.placement.honest[receiver]:
                    details = {"agent": proof[0].sender, "by": receiver, "proof": self.keys.proof(proof)}
                    details["of"] = int(self._block.placement.honest.sum())
                    self._screen.events.append({"trial": 0, "round": round, "kind": "equivocation"} | details)
        convicted = np.array(
            [sender in ledger.convicted.get(receiver, ()) for sender, receiver in pairs], dtype=np.bool_
        )
        return without(edges, unsigned | convicted), edges.rows[unsigned].astype(np.int64)

    def _honest_notes(self, routes: Routes, digests: dict[int, bytes], news: dict[int, set[Statement]]) -> Notes:
        graph, sign = routes.stage.graphs[0], partial(self.keys.sign, round=self._courier.round)
        notes = {
            agent: b"".join(LAYOUT.pack(*said) for said in [sign(agent, digest=each), *news.get(agent, ())])
            for agent, each in digests.items()
        }
        out = np.isin(graph.senders, list(notes))
        senders, receivers = graph.senders[out].tolist(), graph.receivers[out].tolist()
        self.bytes_last_round = sum(len(notes[sender]) for sender in senders if self._block.placement.honest[sender])
        return {(sender, receiver): notes[sender] for sender, receiver in zip(senders, receivers, strict=True)}

    def _corrupt_notes(self, routes: Routes, lies: Tensor | None) -> Notes:
        if lies is None:
            return {}
        graph, corrupt, sign = routes.stage.graphs[0], routes.stage.corrupt, cache(self.keys.sign)
        lying = corrupt[graph.senders] & ~corrupt[graph.receivers]
        senders, receivers, notes = graph.senders[lying], graph.receivers[lying], {}
        for lie in np.flatnonzero(self._block.hosts(senders)).tolist():
            sender, receiver = int(senders[lie]), int(receivers[lie])
            statements = [sign(sender, self._courier.round, digest([lies[lie]]))]
            statements += self._forgeries(sender, receiver) if self._framing else []
            notes[sender, receiver] = b"".join(map(Statement.packed, statements))
        return notes

    def _forgeries(self, forger: int, victim: int) -> list[Statement]:
        """Conflicting statements in the victim's name: signed by the forger, altered, and moved from another round."""
        round = self._courier.round
        forged = [self.keys.sign(victim, round, bytes([n]) * 32, signer=forger) for n in (0, 1)]
        if victim in self._last_heard:
            genuine = Statement(*self._last_heard[victim])
            forged += [genuine._replace(digest=bytes(32)), genuine._replace(round=round)]
        return forged

    def _swap(self, notes: Notes, routes: Routes) -> Notes:
        """One parcel goes to each worker that hosts a neighbour, with the notes in the order of the graph's edges."""
        block, graph, phase = self._block, routes.stage.graphs[0], self._courier.phase("audit")
        pairs = np.column_stack([graph.senders, graph.receivers])[graph.receivers < block.placement.agents]
        origins, destinations = block.placement.ranks_of(pairs).T
        leaving = (origins == block.rank) & (destinations != block.rank)
        arriving = (origins != block.rank) & (destinations == block.rank)
        for rank, edges in grouped(pairs[leaving], destinations[leaving]).items():
            sent = [notes.get((sender, receiver), b"") for sender, receiver in edges.tolist()]
            parcel = {"lengths": torch.tensor(list(map(len, sent))), "notes": bytes_as_tensor(b"".join(sent))}
            phase.send([rank], parcel)
        for rank, edges in grouped(pairs[arriving], origins[arriving]).items():
            parcel, lengths = phase.tensors_from(rank, like=None), torch.empty(len(edges), dtype=torch.int64)
            like = {"lengths": lengths, "notes": parcel.get("notes", lengths).flatten().to(torch.uint8)}
            if not all_alike(parcel, like):
                continue
            content, ends = parcel["notes"].numpy(force=True).tobytes(), [0, *parcel["lengths"].cumsum(0).tolist()]
            for (sender, receiver), (start, end) in zip(edges.tolist(), pairwise(ends), strict=False):
                notes[sender, receiver] = content[start:end]
        return notes
