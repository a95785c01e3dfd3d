"""The files in deploy/ are tried on their engines by hand. This keeps them in step with the commands."""

import re

import pytest
from ruamel.yaml import YAML
from typer.main import get_command

from peermix_cli.main import app
from tests.manual import CHECKOUT

DEPLOY = CHECKOUT / "deploy"
COMMANDS = get_command(app).commands


def command_lines():
    for service in YAML().load(DEPLOY / "swarm.yaml")["services"].values():
        yield service["command"]
    for name in ("coordinator", "workers"):
        *_, stateful_set = YAML().load_all(DEPLOY / "kubernetes" / f"{name}.yaml")
        yield stateful_set["spec"]["template"]["spec"]["containers"][0]["args"]
    script = (DEPLOY / "slurm.sh").read_text().replace("\\\n", "")
    yield from (line.split() for line in re.findall(r"\bpeermix (\w+ .*)", script))


@pytest.mark.parametrize("line", list(command_lines()), ids=lambda line: line[0])
def test_only_real_options_are_used(line):
    used = {word.partition("=")[0] for word in line if word.startswith("--")}
    assert used
    assert used <= {name for parameter in COMMANDS[line[0]].params for name in parameter.opts}
