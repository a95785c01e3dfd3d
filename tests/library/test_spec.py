import json

import pytest

from peermix.documents import as_yaml, decode, load_spec
from peermix.engine.engine import Engine
from peermix.errors import InputError
from peermix.spec import Spec, parse
from tests import specs
from tests.engines import run

CLEAN = "rounds: 5\ntask: {kind: quadratic}\noptimizer:\n  kind: sgd\n  lr: 0.001\n"


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("agnets=3", "unknown key `agnets`; did you mean `agents`?"),
        ("task.model.width=3", "task.model: unknown key `width`; did you mean `widths`?"),
        ("topology.kind=Ring", "topology: unknown kind `Ring`; did you mean `ring`?"),
        ("task.data={path: here}", "task.data: needs a `kind`"),
        ("task={kind: quadratic, dimension: 1e11, a: [1]}", "task.dimension"),
        ("rounds=!!bool x", "expected key=value"),
        ("roudns=null", "did you mean `rounds`"),
        ("topology.kind=random", "topology.p: is required"),
        ("agents=0", "agents: should be greater than or equal to 1; got 0"),
        ("agents=true", "agents: expected a number"),
        ("optimizer.lr=.nan", "optimizer.lr: should be a finite number"),
        ("optimizer.lr=0,1", "optimizer.lr: should be a valid number"),
        ("optimizer.nesterov=true", "optimizer: `nesterov` needs a `momentum`"),
        ("epochs=2", "give either `rounds` or `epochs`"),
        ("algorithm.compressor.k=5", "algorithm.compressor: give either `fraction` or `k`"),
        ("task.model=[linear, cnn]", "task.model: `choco` averages parameters"),
        ("task={kind: quadratic, a: [1, 2]}", "task.a: has 2 entries, but `agents` is 8"),
        ("task={kind: quadratic, dimension: 3, a: [[1, 2]]}", "must agree"),
        ("agents.count=2", "`agents` has no keys"),
        ("agents", "expected key=value"),
    ],
)
def test_a_mistake_is_named(setting, message):
    with pytest.raises(InputError) as refusal:
        load_spec("quickstart", [setting])
    assert message in str(refusal.value)


@pytest.mark.parametrize(
    "content",
    [
        b"\xef\xbb\xbf" + CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.encode("utf-16"),
        CLEAN.replace("0.001", "1e-3").replace("{kind: quadratic}", "quadratic").encode(),
    ],
)
def test_files_as_editors_save_them(tmp_path, content):
    (tmp_path / "spec.yaml").write_text(CLEAN)
    clean = load_spec(str(tmp_path / "spec.yaml"))
    (tmp_path / "spec.yaml").write_bytes(content)
    assert load_spec(str(tmp_path / "spec.yaml")) == clean


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.yaml", CLEAN + "rounds: 6\n", r"a.yaml, line 6: found duplicate key"),
        ("a.json", '{"rounds": 1, "rounds": 2}', "duplicate key"),
        ("a.yaml", "task:\n\tkind: quadratic", "a.yaml, line 2"),
        ("a.yaml", "", "a spec is a mapping"),
        ("a.json", "[" * 100_000, "a.json"),
    ],
    ids=range(5),
)
def test_unreadable_files_are_explained(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=message):
        load_spec(str(tmp_path / name))


def test_paths_start_beside_the_spec_unless_it_goes_elsewhere(tmp_path):
    document = specs.digits({"data": {"kind": "mnist", "path": "here"}}, topology={"kind": "file", "path": "g.txt"})
    (tmp_path / "spec.json").write_text(json.dumps(document, indent="\t"))
    (tmp_path / "g.txt").write_text("0 1\n1 2\n")
    local, remote = (load_spec(str(tmp_path / "spec.json"), remote=remote).as_document() for remote in (False, True))
    assert (local["task"]["data"]["path"], remote["task"]["data"]["path"]) == (str(tmp_path / "here"), "here")
    assert local["topology"]["edges"] == remote["topology"]["edges"] == [[0, 1], [1, 2]]


def test_changing_a_kind_keeps_the_keys_that_still_apply():
    spec = load_spec("quickstart", ["algorithm.kind=dpsgd", "optimizer.momentum=0.5", "optimizer.kind=adam"])
    assert (spec.algorithm.kind, spec.optimizer.kind, spec.optimizer.lr) == ("dpsgd", "adam", 0.2)


def test_a_default_slot_can_be_adjusted_and_a_key_taken_back():
    spec = load_spec("quickstart", ["optimizer=null", "optimizer.lr=0.05", "task.batch_size=7", "task.batch_size=null"])
    assert (spec.optimizer.lr, spec.optimizer.schedule.kind, spec.task.batch_size) == (0.05, "constant", 32)


def test_the_filled_in_spec_repeats_the_run(tmp_path):
    document = specs.digits(rounds=None, epochs=2, algorithm="choco")
    resolved = Engine.alone(parse(Spec, document)).spec.as_document()
    assert resolved["algorithm"]["gamma"] == pytest.approx(3.75 * 9 / 985, rel=0.01)
    (tmp_path / "spec.yaml").write_text(as_yaml(resolved))
    assert run(load_spec(str(tmp_path / "spec.yaml")).as_document()).rows == run(document).rows


@pytest.mark.parametrize(
    ("content", "is_json", "cause"),
    [
        ("name:\u00a0a\nagents: 8".encode(), False, "line 1 has a no-break space"),
        (b"task:\n\tkind: quadratic", False, "line 2 has a tab"),
        (b"```json\n{}\n```", True, "line 1 has a Markdown code fence"),
        (b"// mine\n{}", True, "JSON allows no comments"),
        (b"", True, "a spec is a mapping"),
        ("name: Zürich".encode("cp1252"), False, "save it as UTF-8"),
    ],
)
def test_a_file_that_cannot_be_parsed_gets_its_likely_cause(content, is_json, cause):
    with pytest.raises(InputError, match=cause):
        decode(content, "spec", is_json)
