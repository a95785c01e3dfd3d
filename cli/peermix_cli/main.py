"""The commands and their options. Each imports what it needs when it runs, so that `--help` never waits for torch."""

import logging
import os
import shlex
import signal
import sys
from datetime import timedelta
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from peermix.errors import InputError, describe
from peermix_cli import process
from peermix_cli.process import PLUGINS_VARIABLE
lazy import peermix
lazy from peermix.comparison.boards import export
lazy from peermix.comparison.reports import write_report
lazy from peermix.plugin_files import load_once
lazy from peermix.results.folder import SPEC
lazy from peermix_cli.check import check_spec
lazy from peermix_cli.listings import show_kinds, show_schema, show_studies
lazy from peermix_cli.run import resume_run, run_spec
lazy from peermix_cli.services import Https, check_health, serve_coordinator, serve_worker
lazy from peermix_cli.sweep import resume_sweep, start_sweep
lazy from peermix_client import Client
lazy from peermix_coordinator import tokens

app = typer.Typer(
    help="Decentralized machine learning: agents keep their data and train with their graph neighbours.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

SpecSource = Annotated[
    str, Argument(metavar="SPEC", help="A YAML or JSON file, or a built-in name such as quickstart.")
]
Settings = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Override a key, as in optimizer.lr=0.05.")
]
ResultFolders = Annotated[list[Path], Argument(metavar="DIR...", help="Result folders, or a folder of them.")]
Jobs = Annotated[int | None, Option(min=1, help="Processes that run trials.", show_default="one a core")]
Port = Annotated[int | None, Option(min=0, max=65535, help="The dashboard's port.", show_default="any")]
State = Annotated[Path, Option(envvar="PEERMIX_STATE", help="The folder with the coordinator's runs and tokens.")]
KnownState = Annotated[Path | None, Option(envvar="PEERMIX_STATE", help="The coordinator's, to take its token from.")]
JoinTokenFile = Annotated[
    Path | None,
    Option(envvar="PEERMIX_JOIN_TOKEN_FILE", help="Where the coordinator writes the join token, and workers read it."),
]


def load_plugins(files: list[Path] | None) -> None:
    named = [Path(each) for each in os.environ.get(PLUGINS_VARIABLE, "").split(os.pathsep) if each.strip()]
    if wanted := [*named, *(files or ())]:
        load_once(wanted)


# Declaring this option is all that a command has to do: the files are loaded before its body runs.
Plugins = Annotated[
    list[Path] | None,
    Option(
        "--plugin",
        metavar="FILE",
        callback=load_plugins,
        help=f"A Python file with kinds of your own. May be repeated, and adds to those in {PLUGINS_VARIABLE}.",
    ),
]


def show_version(asked: bool) -> None:
    if asked:
        print(peermix.__version__)
        raise typer.Exit


@app.callback()
def options(
    version: Annotated[bool, Option("--version", callback=show_version, is_eager=True, help="Print it.")] = False,
    verbose: Annotated[bool, Option("--verbose", envvar="PEERMIX_VERBOSE", help="Log details and tracebacks.")] = False,
) -> None:
    process.set_up(verbose)


@app.command()
def run(
    source: SpecSource,
    out: Annotated[Path | None, Option(help="The result folder.", show_default="a new one under runs/")] = None,
    settings: Settings = None,
    workers: Annotated[int | None, Option(min=1, help="Worker processes.", show_default="one a core")] = None,
    simulate: Annotated[bool, Option("--simulate", help="Use one process and no network.")] = False,
    on: Annotated[str | None, Option(metavar="URL", help="Submit to a coordinator, with PEERMIX_TOKEN.")] = None,
    port: Port = None,
    plugins: Plugins = None,
) -> None:
    """Train, on local worker processes unless told otherwise, and write a result folder."""
    if [simulate, on is not None, workers is not None or port is not None].count(True) > 1:
        raise InputError("choose one of --simulate, --on, and a local cluster (--workers, --port)")
    process.import_library()
    raise typer.Exit(run_spec(source, settings or [], out, workers, simulate, on, port or 0))


@app.command()
def sweep(
    source: Annotated[str, Argument(metavar="STUDY", help="A YAML or JSON file, or a built-in name such as topology.")],
    out: Annotated[Path, Option(help="The result folder.")],
    settings: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="Override a key, as in seeds=3 or base.rounds=100.")
    ] = None,
    short: Annotated[bool, Option("--short", help="Apply the study's `short` overrides, before any --set.")] = False,
    jobs: Jobs = None,
    plugins: Plugins = None,
) -> None:
    """Run a grid of specs over several seeds, on all cores, and write a table and figures."""
    process.import_library()
    raise typer.Exit(start_sweep(source, settings or [], short, out, jobs))


@app.command()
def resume(
    folder: Annotated[Path, Argument(metavar="DIR", help="Its result folder.")],
    jobs: Jobs = None,
    on: Annotated[str | None, Option(metavar="URL", help="The coordinator that ran it, with PEERMIX_TOKEN.")] = None,
    port: Port = None,
    plugins: Plugins = None,
) -> None:
    """Continue an interrupted run or sweep, or redraw a finished sweep's figures."""
    process.import_library()
    is_run = (folder / SPEC).exists()
    if is_run and jobs is not None:
        raise InputError(f"--jobs is for sweeps, and {folder} holds a run, which keeps its number of workers")
    if not is_run and (on is not None or port is not None):
        raise InputError(f"--on and --port are for runs, and {folder} has no {SPEC}")
    raise typer.Exit(resume_run(folder, on, port or 0) if is_run else resume_sweep(folder, jobs))


@app.command()
def check(source: SpecSource, settings: Settings = None, plugins: Plugins = None) -> None:
    """Validate a spec and its data, and show what running it would cost and reveal."""
    process.import_library()
    check_spec(source, settings or [])


@app.command()
def report(
    folders: ResultFolders,
    out: Annotated[Path, Option(metavar="FILE", help="Ends in .html, .pdf, .png, .csv or .tex.")],
    against: Annotated[str, Option("--x", metavar="rounds|seconds|bytes", help="What curves run along.")] = "rounds",
    metrics: Annotated[
        list[str] | None, Option("--metric", metavar="NAME", help="Show only this; repeat for more.")
    ] = None,
    labels: Annotated[
        list[str] | None, Option("--label", metavar="TEXT", help="Name the lines, one each, in their order.")
    ] = None,
    plugins: Plugins = None,
) -> None:
    """Compare runs: curves, final metrics and the specs' differences. Seeds of one spec are averaged."""
    comparison = write_report(folders, out, against, metrics or [], labels or [])
    print(f"{out}: {comparison.extent}")


@app.command()
def tensorboard(
    folders: ResultFolders,
    out: Annotated[Path, Option(metavar="LOGDIR", help="Gets a folder of events for each run.")],
    plugins: Plugins = None,
) -> None:
    """Export runs' metrics, specs and events for TensorBoard."""
    export(folders, out)
    print(f"Exported. See it with `tensorboard --logdir {shlex.quote(str(out))}`.")


@app.command()
def kinds(
    name: Annotated[str | None, Argument(metavar="[SLOT or KIND]", help="Such as topology, or choco.")] = None,
    plugins: Plugins = None,
) -> None:
    """List the kinds that a spec may name, with their keys and defaults."""
    show_kinds(name)


@app.command()
def studies(
    name: Annotated[str | None, Argument(metavar="[NAME]", help="Print this one's YAML, to copy and edit.")] = None,
    plugins: Plugins = None,
) -> None:
    """List the built-in specs and studies."""
    show_studies(name)


@app.command()
def schema(plugins: Plugins = None) -> None:
    """Print a JSON Schema for specs, with which an editor completes and checks them."""
    show_schema()


@app.command()
def coordinator(
    state: State,
    host: Annotated[str, Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="For the dashboard and the REST API.")] = 8000,
    grpc_port: Annotated[int, Option(min=0, max=65535, help="For workers.")] = 7070,
    allow_host: Annotated[list[str] | None, Option(metavar="NAME", help="A further name for this service.")] = None,
    public_url: Annotated[str | None, Option(help="Where browsers reach it, if behind a proxy or port map.")] = None,
    join_token_file: JoinTokenFile = None,
    certificate_life: Annotated[
        int, Option(min=3, max=10**9, metavar="SECONDS", help="Of workers' certificates.", show_default="30 days")
    ] = 30 * 24 * 3600,
    https: Annotated[bool, Option("--https", help="Serve the dashboard with a self-signed certificate.")] = False,
    https_certificate: Annotated[Path | None, Option(metavar="FILE", help="Serve it with this one, in PEM.")] = None,
    https_key: Annotated[Path | None, Option(metavar="FILE", help="Its key, if that is in another file.")] = None,
    plugins: Plugins = None,
) -> None:
    """Serve the run queue, the REST API and the dashboard."""
    life, secure = timedelta(seconds=certificate_life), Https(https, https_certificate, https_key)
    serve_coordinator(state, host, port, grpc_port, allow_host or [], public_url, join_token_file, life, secure)


@app.command()
def worker(
    coordinator: Annotated[str, Option(metavar="HOST:PORT", help="The coordinator's gRPC address.")],
    name: Annotated[str | None, Option(help="Unique among the workers.", show_default="host and a suffix")] = None,
    state: Annotated[Path | None, Option(help="A folder for the worker's name, key and checkpoints.")] = None,
    data_root: Annotated[Path, Option(help="Specs may read only below this folder.")] = Path(),
    data: Annotated[Path | None, Option(help="This site's own data, for specs with `data: site`.")] = None,
    allow: Annotated[
        list[str] | None,
        Option(
            metavar="WHAT",
            help="With --data: inputs, state, attackers, corruption, paths, plugins or categories.",
        ),
    ] = None,
    listen: Annotated[str | None, Option(metavar="HOST:PORT", help="Where to listen for other workers.")] = None,
    advertise: Annotated[str | None, Option(metavar="HOST:PORT", help="Where other workers reach this one.")] = None,
    join_token_file: JoinTokenFile = None,
    plugins: Plugins = None,
    checkpoints: Annotated[Path | None, Option(hidden=True)] = None,
    with_parent: Annotated[bool, Option(hidden=True)] = False,
) -> None:
    """Join a coordinator, with PEERMIX_JOIN_TOKEN, and host agents for it."""
    if with_parent:
        process.exit_with_parent()

    serve_worker(
        coordinator, name, state, data_root, data, allow or [], listen, advertise, join_token_file, checkpoints
    )


@app.command()
def token(state: State, join: Annotated[bool, Option("--join", help="Print the join token.")] = False) -> None:
    """Print a coordinator's API token."""
    print(tokens.read(tokens.JOIN if join else tokens.API, state))


@app.command()
def revoke(
    name: Annotated[str, Argument(help="The worker's.")],
    on: Annotated[str, Option(metavar="URL", help="The coordinator, with PEERMIX_TOKEN.")] = "http://127.0.0.1:8000",
    keep_token: Annotated[bool, Option("--keep-token", help="Leave the join token as it is.")] = False,
    state: KnownState = None,
) -> None:
    """Shut a worker out for good, free its name, and replace the join token that it knows."""
    with Client(on, tokens.read(tokens.API, state) if state else None) as client:
        client.revoke(name, keep_token)
    token = "It can join anew with the token." if keep_token else "`peermix token --join` prints the new join token."
    print(f"Revoked {name}. {token}")


@app.command()
def health(
    address: Annotated[str, Argument(metavar="HOST:PORT", help="Its gRPC address.")],
    join_token_file: JoinTokenFile = None,
    state: KnownState = None,
) -> None:
    """Exit with 0 if a coordinator is up, or if a worker is up and has joined. It needs the join token."""
    check_health(address, join_token_file, state)


def main() -> None:
    try:
        app(prog_name="peermix")
    except SystemExit as leaving:
        sys.exit(1 if leaving.code == 128 + signal.SIGINT else leaving.code)
    except Exception as error:
        logging.getLogger(__name__).debug("the command failed", exc_info=True)
        print(f"error: {describe(error)}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
