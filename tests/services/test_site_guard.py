"""A site's worker, given orders by a coordinator that checks nothing."""

import json
from pathlib import Path

import pytest
from safetensors.torch import save_file

from peermix import InputError
from peermix.algorithms.base import Algorithm
from peermix.algorithms.dpsgd import Dpsgd
from peermix.checkpoints import FORMAT
from peermix.sites.agreement import agree
from peermix.sites.permissions import needs
from peermix.sites.survey import Survey
from peermix.spec import Spec, parse
from peermix_coordinator.casting import Understaffed, cast
from peermix_coordinator.membership import Member
from peermix_proto import peermix_pb2 as wire
from peermix_proto.mailbox import Mailbox
from peermix_proto.parcels import Assembler
from peermix_worker.job import Job
from peermix_worker.site import Site
from tests import sites, specs

PUBLIC = {"test_data": {"kind": "csv", "path": "south.csv"}}
ATTACK = {"agents": [1], "attack": "sign-flip"}


class Orders:
    """To the site of agent 0. It rejoins, and so learns at once that the others are absent."""

    def __init__(self, folder, document, allowed=(), data="north.csv", blocks=None, **more):
        self.document, self.reports, self.heard = document, Mailbox(1000), []
        more = {"blocks": blocks or document["agents"], "rejoining": True} | more
        assignment = wire.Assignment(spec=json.dumps(document), **more)
        site = Site(data and folder / data, allowed, folder / "models")
        order = wire.Order(run="r", job="j", prepare=assignment)
        self.job = Job(order, folder / "checkpoints", lambda path: (folder / path).resolve(), site)
        self.job.attach(self.reports)

    def until(self, *bodies):
        while (report := self.reports.take(60)).WhichOneof("body") not in bodies:
            self.heard.append(report)
        return report

    def prepared(self, change=lambda agreement: agreement):
        """The site's refusal, if any."""
        report = self.until("survey", "ready", "failure")
        if report.survey:
            data = parse(Spec, self.document).task.data
            agreement = change(agree({"north": Survey.model_validate_json(report.survey)}, data))
            self.job.obey(wire.Order(agreement=agreement.model_dump_json()))
            report = self.until("ready", "failure")
        self.facts = report.ready.facts
        return report.failure.message

    def parcels_when_left_alone(self):
        members = [wire.Member(absent=rank > 0) for rank in range(self.document["agents"])]
        self.job.views.introduce(0, members, doorway=None)
        self.job.obey(wire.Order(commit=wire.Commit(round=1, members=members, give_up=True)))
        assert not self.until("done", "failure").failure.message
        assembler = Assembler()
        return [parcel for report in self.heard if report.chunk and (parcel := assembler.feed(report.chunk))]


@pytest.fixture
def order(tmp_path):
    sites.write_sites(tmp_path, sites.hospitals())
    started = []
    yield lambda *arguments, **options: started.append(Orders(tmp_path, *arguments, **options)) or started[-1]
    for each in started:
        each.job.release()


@pytest.mark.parametrize(
    ("document", "permissions"),
    [
        (sites.spec(task=PUBLIC), ["paths"]),
        (sites.spec(task=PUBLIC, algorithm={"kind": "inex", "send": "batch"}), ["paths", "inputs"]),
        (sites.spec(task=PUBLIC, algorithm={"kind": "inex", "send": "index"}), ["paths", "inputs"]),
        (sites.spec(task=PUBLIC, algorithm="kernel"), ["paths", "inputs"]),
        (sites.spec(task={"batch_size": 1}), ["inputs"]),
        (sites.spec({"export_state": True}), ["state"]),
        (sites.spec(agents=1), ["state"]),
        (sites.spec(agents=2, adversary=ATTACK), ["attackers", "state"]),
        (sites.spec(adversary=ATTACK), ["attackers"]),
        (sites.spec(adversary={"added": 1, "attack": "alie"}), ["attackers", "corruption"]),
        (sites.spec(amendments=[{"round": 9, "adversary": ATTACK | {"agents": [0]}}]), ["attackers", "corruption"]),
        (sites.spec({"ignore": []}), ["categories"]),
    ],
)
def test_each_permission_is_needed_and_together_they_suffice(order, document, permissions):
    for withheld in permissions:
        refusal = order(document, [each for each in permissions if each != withheld]).prepared()
        assert refusal.endswith(f"`peermix worker --allow {withheld}`")
    assert not order(document, permissions).prepared()


@pytest.mark.parametrize(
    "document",
    [
        sites.spec(topology={"kind": "file", "path": "graph.txt"}),
        sites.spec(
            amendments=[
                {"round": 3, "topology": {"kind": "lossy", "drop": 0.1, "graph": {"kind": "file", "path": "g"}}}
            ]
        ),
        sites.spec({"rehearse": ["south.csv"] * 3}),
        specs.digits({"data": {"kind": "csv", "path": "north.csv", "label": "target"}}),
        specs.digits({"data": "mnist"}),
    ],
)
def test_a_site_reads_and_downloads_nothing_else(order, document):
    assert "--allow paths" in order(document).prepared()


def test_no_path_leads_to_the_own_data(order, tmp_path):
    (tmp_path / "link.csv").symlink_to("north.csv")
    for path in ("north.csv", "link.csv"):
        document = specs.digits({"data": {"kind": "csv", "path": path, "label": "target"}})
        assert "the site's own data" in order(document, ["paths"]).prepared()


def test_every_algorithm_that_sends_inputs_needs_leave():
    for kind in Algorithm.kinds:
        spec = parse(Spec, specs.digits(algorithm=kind))
        assert ("inputs" in dict(needs(spec, 0, 1))) == ("PRIVATE INPUTS" in spec.algorithm.disclosure)


def test_a_plugin_needs_leave_and_its_errors_stay_on_the_site(order, own_kinds, caplog):
    class Careless(Dpsgd):
        kind: str = "careless"

        def start(self, agents, exchange):
            raise KeyError("Secret7")

    assert "--allow plugins" in order(sites.spec(algorithm="careless")).prepared()
    assert order(sites.spec(algorithm="careless"), ["plugins"]).prepared().startswith("KeyError; the site's own log")
    assert "Secret7" in caplog.text


def test_an_amendment_is_judged_as_it_would_run(order):
    """Were the rest of the new spec believed, the attacked run would not be about the site's data."""
    orders = order(sites.spec(agents=2), ["attackers"])
    assert not orders.prepared()
    disguised = specs.digits(amendments=[{"round": 9, "adversary": ATTACK}])
    orders.job.obey(wire.Order(commit=wire.Commit(round=9, spec=json.dumps(disguised))))
    assert "--allow state" in orders.until("failure").failure.message


@pytest.mark.parametrize("exported", [False, True])
def test_a_site_that_is_left_alone_hands_over_no_model(order, tmp_path, exported):
    orders = order(sites.spec({"export_state": exported}, algorithm="local"), ["state"])
    assert not orders.prepared()
    parcels = orders.parcels_when_left_alone()
    assert {each.label for each in parcels} == ({"reading", "agent", "average"} if exported else {"reading"})
    assert any("by_agent/sketch" in each.tensors for each in parcels) == exported
    assert json.loads(orders.facts)["data_checksum"] == 0
    assert "own_checksum" not in orders.facts
    assert sites.accuracy_in_plain_torch(tmp_path / "models/r.safetensors", sites.patients()) > 0.85


def test_errors_quote_cells_only_in_the_log(order, tmp_path, caplog):
    lines = (tmp_path / "north.csv").read_text().splitlines()
    (tmp_path / "cell.csv").write_text("\n".join([*lines, *["SecretCell" + lines[1][lines[1].index(",") :]] * 5]))
    (tmp_path / "row.csv").write_text("\n".join([*lines, "SecretRow,1"]))
    messages = [order(sites.spec(), data=name).prepared() for name in ("cell.csv", "row.csv")]
    assert "its column `mean radius` cannot be read" in messages[0]
    assert "cannot use its data" in messages[1]
    assert "Secret" not in "".join(messages)
    assert "SecretCell" in caplog.text
    assert "SecretRow" in caplog.text


def test_a_checkpoint_of_other_data_ends_a_resume_without_its_path_but_not_a_return(order, tmp_path):
    (tmp_path / "checkpoints").mkdir()
    save_file({}, tmp_path / "checkpoints/round-2.block-0.safetensors", {"format": str(FORMAT), "fingerprint": "old"})
    assert order(sites.spec(), checkpoint=2, rejoining=False).prepared().startswith("checkpoints/round-2")
    assert not order(sites.spec(), checkpoint=2).prepared()


def test_a_cell_does_not_pass_for_a_heading(order, tmp_path):
    """The answer is the same whether or not the cell is there."""
    there, absent = (order(sites.spec({"label": label})).prepared() for label in ("Secret7", "Nobody"))
    assert there == absent.replace("Nobody", "Secret7")
    assert "has no column" in there
    sites.hospitals()[0].to_csv(tmp_path / "bare.csv", index=False, header=False)
    assert "has no column" in order(sites.spec({"label": "SecretWard"}), data="bare.csv").prepared()


def test_a_site_checks_its_seat_and_the_agreement(order):
    def as_categories(agreement):
        first, *rest = agreement.features
        return agreement.replace(features=(first.replace(holds="texts", moments=None, categories=("1",)), *rest))

    assert "is not what the sites have agreed on" in order(sites.spec()).prepared(as_categories)
    assert "hosts one agent" in order(sites.spec(), blocks=1).prepared()
    assert "needs a worker with --data" in order(sites.spec(), data=None).prepared()


@pytest.mark.parametrize(
    ("data", "allowed", "message"),
    [(__file__, ["input"], "did you mean `inputs`"), (None, ["state"], "with --data"), ("nowhere", [], "no such file")],
)
def test_bad_options_are_refused(data, allowed, message, tmp_path):
    with pytest.raises(InputError, match=message):
        Site(data and Path(data), allowed, tmp_path)


def test_runs_go_to_the_workers_that_take_them():
    strict, lenient = (json.dumps({"allowed": allowed}) for allowed in ([], ["attackers", "corruption"]))
    a, b, plain = (
        Member(name=name, address="", jobs=(), site=site)
        for name, site in zip("abc", (strict, lenient, ""), strict=True)
    )

    def names(document, members, former=()):
        return [seat.name for seat in cast(parse(Spec, document), members, former)]

    assert names(specs.attacked("nan"), [a, b, plain]) == ["c"]
    assert names(specs.attacked("nan"), [a, b]) == ["b"]
    assert names(sites.spec({"sites": ["b", "a"]}, agents=2), [a, b, plain]) == ["b", "a"]
    with pytest.raises(Understaffed, match=r"site a refuses.*--allow attackers"):
        names(specs.attacked("nan"), [a])
    with pytest.raises(Understaffed, match="needs the site c"):
        names(sites.spec(agents=2), [a, b, plain], former=["a", "c"])
    with pytest.raises(InputError, match="name some under"):
        names(sites.spec(agents=1), [a, b])
