"""`peermix kinds`, `peermix studies` and `peermix schema`."""

import json

import pytest
from jsonschema import Draft202012Validator
from typer.main import get_command

import peermix
from peermix import InputError
from peermix.catalogue import built_ins, slots, summary_of
from peermix.documents import BUILT_IN, load_spec, overridden, parse_setting, read_document
from peermix.schema import spec_schema
from peermix.spec import Spec, parse
from peermix.sweeps.plan import make_plan
from peermix.sweeps.reader import load_study
from peermix_cli import process
from peermix_cli.main import app
from tests import manual, specs


@pytest.fixture
def command(capfd, monkeypatch, own_kinds):
    """Gives what the command prints, without the seconds that a process takes to start."""
    monkeypatch.setattr(process, "set_up", lambda verbose: None)

    def call(*arguments):
        app(list(map(str, arguments)), standalone_mode=False)
        return capfd.readouterr().out

    return call


def flat(text):
    return " ".join(text.split())


@pytest.fixture(scope="module")
def validator():
    Draft202012Validator.check_schema(schema := spec_schema())
    return Draft202012Validator(schema)


def quickstart(*settings):
    return overridden(read_document("quickstart")[0], map(parse_setting, settings))


def test_every_command_that_reads_a_spec_takes_plugins():
    commands = get_command(app).commands
    without = {name for name, each in commands.items() if not any("--plugin" in key.opts for key in each.params)}
    assert without == {"token", "health", "revoke"}


def test_every_kind_is_listed_with_a_description_and_its_keys(command):
    for title, slot in slots().items():
        listing = flat(command("kinds", title))
        for name, kind in slot.kinds.items():
            assert summary_of(kind), f"the {title} `{name}` needs a docstring"
            assert f"{name} {flat(summary_of(kind))}" in listing
            assert all(key in listing for key in kind.model_fields)


def test_one_kind_shows_defaults_and_ranges(command):
    assert "compressor default {kind: top-k, fraction: 0.01} a kind of compressor" in flat(command("kinds", "choco"))
    assert "radius required number > 0" in flat(command("kinds", "clipped"))
    assert {"model: linear", "kernel: linear"} <= set(command("kinds", "linear").splitlines())
    with pytest.raises(InputError, match="did you mean `topology`"):
        command("kinds", "topologies")


def test_plugins_come_from_options_and_the_environment_alike(command, monkeypatch):
    hypercube, spirals, shift = (manual.EXAMPLES / f"{name}.py" for name in ("hypercube", "spirals", "shift_attack"))
    monkeypatch.setenv("PEERMIX_PLUGINS", f"{hypercube}:{spirals}:")
    listing = flat(command("kinds", "--plugin", shift, "--plugin", spirals))
    assert "hypercube Links the agents whose numbers differ in one bit. (from hypercube.py)" in listing
    assert "(from spirals.py) arms=3, samples=1200, noise=0.2" in listing
    assert "(from shift_attack.py) by=1.0" in listing


def test_built_in_studies_are_listed_and_can_be_copied(command, tmp_path):
    listing = flat(command("studies"))
    for path in BUILT_IN.glob("*.yaml"):
        assert path.read_text().startswith("# "), f"{path.name} must begin with a comment that says what it is"
        assert flat(built_ins()[path.stem].summary) in listing
    assert "quickstart run CHOCO-SGD" in listing
    assert "topology sweep How" in listing
    (tmp_path / "quickstart.yaml").write_text(command("studies", "quickstart"))
    assert load_spec(str(tmp_path / "quickstart.yaml")) == load_spec("quickstart")
    with pytest.raises(InputError, match="did you mean `quickstart`"):
        command("studies", "quick")


@pytest.mark.parametrize("name", built_ins())
def test_the_schema_accepts_every_built_in_spec(validator, name):
    if built_ins()[name].command == "run":
        documents = [read_document(name)[0], load_spec(name).as_document()]
    else:
        study = load_study(name)
        cells = make_plan(study).cells
        documents = [cell.spec.as_document() for cell in cells[:: 1 + len(cells) // 20]]
    for document in documents:
        validator.validate(document)


@pytest.mark.parametrize(
    ("setting", "is_valid"),
    [
        ("topology=ring", True),
        ("task=quadratic", True),
        ("optimizer={lr: 1e-3, momentum: 0.9}", True),
        ("task.model={widths: [3, 4]}", True),
        ("task.model=[linear, linear]", True),
        ("algorithm.compressor={k: 5}", True),
        ("adversary={added: 1, attack: equivocate}", True),
        ("amendments=[{round: 5, topology: star}, {round: 6, adversary: none}]", True),
        ("topology={kind: sequence, graphs: [ring, {kind: lossy, graph: star, drop: 0.1}]}", True),
        ("slow={3: 2.5}", True),
        ("name=2024", True),
        ("topology=rnig", False),
        ("topology=random", False),
        ("topology={kind: random, p: 1.5}", False),
        ("topology={kind: ring, p: 0.5}", False),
        ("topology={kind: sequence, graphs: [ring, rnig]}", False),
        ("optimizer={betas: [0.9, 0.9]}", False),
        ("optimizer.lr=-1", False),
        ("task.data={path: here}", False),
        ("task.model=[]", False),
        ("task.batch_size=0", False),
        ("agents=true", False),
        ("agents=2.5", False),
        ("agents=100001", False),
        ("agnets=3", False),
        ("epochs=3", False),
        ("rounds=null", False),
        ("task=null", False),
        ("weights=heavy", False),
        ("adversary={added: 1}", False),
    ],
)
def test_the_schema_agrees_with_the_parser(validator, setting, is_valid):
    document = quickstart(setting)
    assert validator.is_valid(json.loads(json.dumps(document))) == is_valid
    if is_valid:
        parse(Spec, document)
    else:
        with pytest.raises(InputError):
            parse(Spec, document)


def test_the_schema_knows_plugins_once_they_are_given(validator, command):
    document = read_document(str(manual.EXAMPLES / "all_slots.yaml"))[0]
    assert not validator.is_valid(document)
    printed = Draft202012Validator(json.loads(command("schema", *(f"--plugin={path}" for path in manual.PLUGINS))))
    printed.validate(document)
    printed.validate(peermix.Spec(**specs.SENSITIVE).as_document())
    assert not printed.is_valid(document | {"aggregator": "trust-radius"})
