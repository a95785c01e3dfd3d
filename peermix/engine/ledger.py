"""Which statements each agent of a block has seen, and whom they convict."""

from collections.abc import Iterable

from peermix.engine.signatures import Keys, Statement
from peermix.state import Stateful

Proof = tuple[Statement, Statement]


class Ledger(Stateful):
    """Agents on one worker share the work of checking signatures, but each knows only what reached it."""

    saved = ("convicted", "holdings", "_news")

    def __init__(self, keys: Keys, memory: int) -> None:
        self._keys, self._memory = keys, memory
        # By round, then sender: each genuine statement, and its holders as bits.
        self._holders: dict[int, dict[int, dict[Statement, int]]] = {}
        self._round = 0
        self._news: dict[int, set[Statement]] = {}
        self.convicted: dict[int, set[int]] = {}

    @property
    def holdings(self) -> list[tuple[Statement, int]]:
        return [each for past in self._holders.values() for rivals in past.values() for each in rivals.items()]

    @holdings.setter
    def holdings(self, holdings: list[tuple[Statement, int]]) -> None:
        for fields, holders in holdings:
            statement = Statement(*fields)
            self._holders.setdefault(statement.round, {}).setdefault(statement.sender, {})[statement] = holders

    def begin(self, round: int) -> dict[int, set[Statement]]:
        """Returns what each agent learned in the last round, to pass on."""
        self._round = round
        self._holders = {past: holders for past, holders in self._holders.items() if past > round - self._memory}
        news, self._news = self._news, {}
        return news

    def accepts(self, statement: Statement) -> bool:
        if not self._round - self._memory < statement.round <= self._round:
            return False
        of_round = self._holders.setdefault(statement.round, {})
        if statement not in of_round.get(statement.sender, ()):
            if not self._keys.is_genuine(statement):
                return False
            of_round.setdefault(statement.sender, {})[statement] = 0
        return True

    def learn(self, agent: int, statements: Iterable[Statement]) -> list[Proof]:
        """Take in accepted statements. Returns the proof against each sender that this agent newly convicts."""
        bit, convicted, news = 1 << agent, self.convicted.setdefault(agent, set()), self._news.setdefault(agent, set())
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
