import os
from dataclasses import dataclass

import pytest

from sprat._cli.app import main

os.environ["ORT_DISABLE_TELEMETRY"] = "1"


@dataclass
class Finished:
    status: int
    out: str
    err: str


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty working directory, so that tests name files as a user would."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def command(folder, capsys, monkeypatch):
    """Runs the `sprat` command in this process, where a traceback fails the test."""
    for name in ("FORCE_COLOR", "TTY_COMPATIBLE"):
        monkeypatch.delenv(name, raising=False)

    def run(*arguments, status=0):
        capsys.readouterr()
        with pytest.raises(SystemExit) as exited:
            main([str(argument) for argument in arguments])
        finished = Finished(exited.value.code, *capsys.readouterr())
        assert finished.status == status, finished
        return finished

    return run


@pytest.fixture
def hub(folder, monkeypatch):
    """Serves hf://owner/repo, and gives the client an empty cache."""
    import mock_hub

    with mock_hub.serving(folder / "hub-cache", monkeypatch) as served:
        yield served
