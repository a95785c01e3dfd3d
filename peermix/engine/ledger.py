"""Which statements each agent of a block has seen, and whom they convict."""

from collections import defaultdict
from collections.abc import Iterable

from peermix.engine.signatures import Keys, Statement

Proof = tuple[Statement, Statement]


class Ledger:
    """Agents on one worker share the work of checking signatures, but each knows only what reached it."""

    def __init__(self, keys: Keys, memory: int) -> None:
        self._keys, self._memory = keys, memory
        # By round, then sender: each genuine statement, and its holders as bits.
        self._holders: dict[int, dict[int, dict[Statement, int]]] = defaultdict(lambda: defaultdict(dict))
        self._round = 0
        self._news: dict[int, set[Statement]] = defaultdict(set)
        self.convicted: dict[int, set[int]] = defaultdict(set)

    def begin(self, round: int) -> dict[int, set[Statement]]:
        """Returns what each agent learned in the last round, to pass on."""
        self._round = round
        self._holders.pop(round - self._memory, None)
        news, self._news = self._news, defaultdict(set)
        return news

    def accepts(self, statement: Statement) -> bool:
        if not self._round - self._memory < statement.round <= self._round:
            return False
        if statement not in self._holders[statement.round].get(statement.sender, ()):
            if not self._keys.is_genuine(statement):
                return False
            self._holders[statement.round][statement.sender][statement] = 0
        return True

    def learn(self, agent: int, statements: Iterable[Statement]) -> list[Proof]:
        """Take in accepted statements. Returns the proof against each sender that this agent newly convicts."""
        bit, convicted, news = 1 << agent, self.convicted[agent], self._news[agent]
        proofs: dict[int, Proof] = {}
        for statement in statements:
            rivals = self._holders[statement.round][statement.sender]
            if rivals[statement] & bit or statement.sender in convicted:
                continue
            rivals[statement] |= bit
            news.add(statement)
            for rival, holders in rivals.items():
                if holders & bit and rival.digest != statement.digest:
                    proofs[statement.sender] = rival, statement
                    convicted.add(statement.sender)
        if proofs:
            # Of a convict's statements, only the proof is worth passing on.
            news -= {statement for statement in news if statement.sender in proofs}
            news.update(*proofs.values())
        return list(proofs.values())
