"""Command lines that this process starts or suggests. They need the plugins that it has."""

import shlex
from pathlib import Path

from peermix.plugin_files import loaded_files


def plugin_options() -> list[str]:
    return [f"--plugin={path}" for path in loaded_files()]


def resume_command(folder: Path) -> str:
    return shlex.join(["peermix", "resume", str(folder), *plugin_options()])
