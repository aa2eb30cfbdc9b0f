"""The shell that puts the participant on an endpoint, once for each version of its source, and starts it."""

import functools
import hashlib
import os
from importlib import resources

from ddsq.spec.endpoint import EndpointSettings
from ddsq.workloads.base import shell_path, shell_writing


@functools.cache
def _sources() -> dict[str, str]:
    package = resources.files("ddsq.workloads.dds.participant")
    return {
        file.name: file.read_text("utf-8")
        for file in sorted(package.iterdir(), key=str)
        if file.name.endswith((".py", ".cpp"))
    }


@functools.cache
def _folder() -> str:
    return f'"$cache"/dds-{hashlib.sha256(repr(_sources()).encode()).hexdigest()[:12]}'


def python_shell(settings: EndpointSettings, arguments: str) -> str:
    """The endpoint's Python, able to import `participant` and to keep its bytecode, which speeds up each start."""
    path = f'{_folder()}"${{PYTHONPATH:+:$PYTHONPATH}}"'
    return f"PYTHONDONTWRITEBYTECODE= PYTHONPATH={path} {shell_path(settings.python)} {arguments}"


def _libraries_shell(settings: EndpointSettings, vendor: str) -> str:
    """DDSQ_BINDINGS, where the worker has it, names another folder on the endpoints for what is compiled."""
    chosen = os.environ.get("DDSQ_BINDINGS")
    bindings = shell_path(chosen) if chosen else '"$cache"/bindings'
    return python_shell(settings, f"-m participant.libraries {vendor} {bindings}")


def inspection_shell(settings: EndpointSettings, vendor: str) -> str:
    return f"test -d {_folder()} && {_libraries_shell(settings, vendor)}"


def installation_shell(settings: EndpointSettings, vendor: str) -> str:
    """The folder appears whole. Of several installations at once, the first wins."""
    folder = _folder()
    return f"""if [ ! -d {folder} ]; then
  draft=$(mktemp -d "$cache"/draft.XXXXXX) && mkdir "$draft"/participant &&
  (cd "$draft"/participant && {shell_writing(_sources())} && sync ./*) && mv -T "$draft" {folder} || rm -rf "$draft"
fi
{_libraries_shell(settings, vendor)} --build"""
