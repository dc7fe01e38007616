"""Real signals, and a real limit on the size of files."""

import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from resumable import assert_same

import mcmcdsl
from mcmcdsl.cli.main import run
from mcmcdsl.storage.journal import journal_path

resource = pytest.importorskip("resource")
pytestmark = pytest.mark.filterwarnings("ignore::mcmcdsl.ConvergenceWarning")

MODEL = "prior x: [10] ~ Normal(0, 1)\n"
OPTIONS = {"sampler": "mala", "seed": 1, "chains": 1, "draws": 1000}
COMMAND = ["sample", "m.model", *(f"--{name}={value}" for name, value in OPTIONS.items())]


@pytest.fixture(scope="module")
def whole():
    """About two seconds long on any machine, so that it is still going on at its first checkpoint."""
    model = mcmcdsl.compile(MODEL)
    seconds = min(model.sample(**OPTIONS, thin=100).run.seconds["sampling"] for _ in range(3))
    return model.sample(**OPTIONS, thin=round(200 / seconds))


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    Path("m.model").write_text(MODEL)


def start(whole, **options):
    command = [sys.executable, "-m", "mcmcdsl", *COMMAND, f"--thin={whole.run.thin}"]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, **options)


def stop_after_a_checkpoint(whole, output, how):
    journal = journal_path(Path(output))
    with start(whole, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as process:
        while process.poll() is None and len(_after_recipe(journal)) < 5000:
            time.sleep(0.01)
        process.send_signal(how)
        return process.communicate()[1], process.returncode


def _after_recipe(journal):
    return journal.read_bytes().partition(b'"force"')[2] if journal.exists() else b""


def test_ctrl_c(whole):
    said, status = stop_after_a_checkpoint(whole, "m.nc", signal.SIGINT)
    assert status == 130 and "mcmcdsl resume m.nc" in said
    part = mcmcdsl.open_run("m.nc")["x"]
    assert 0 < part.shape[1] < 1000 and (part == whole["x"][:, : part.shape[1]]).all()
    assert run(["resume", "m.nc"]) == 3 * (not whole.converged)
    assert_same(mcmcdsl.open_run("m.nc"), whole)


def test_a_killed_run_keeps_its_name(whole):
    Path("m.nc").write_text("taken")
    assert stop_after_a_checkpoint(whole, "m-2.nc", signal.SIGKILL)[1] == -signal.SIGKILL
    run(COMMAND)
    Path("m.model").unlink()
    run(["resume", "m-2.nc"])
    assert_same(mcmcdsl.open_run("m-2.nc"), whole)
    assert sorted(path.name for path in Path().iterdir()) == ["m-2.nc", "m-3.nc", "m.nc"]


def test_a_full_disk(whole):
    with start(
        whole, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (90_000, 90_000))
    ) as process:
        said = process.communicate()[1]
    assert process.returncode == 2 and "cannot write m.nc" in said and "Traceback" not in said
    run(["resume", "m.nc"])
    assert_same(mcmcdsl.open_run("m.nc"), whole)
