"""The pages are followed as a reader would, and the figures that they quote are checked."""

import re
import shlex
from pathlib import Path

import pytest

import mcmcdsl
from mcmcdsl.cli.main import run

DOCS = Path(__file__).parent.parent / "docs"
BLOCK = re.compile(r"(?:this as `(\S+)`:\n\n)?```(\w+)\n(.*?)```", re.DOTALL)


def follow(page):
    names = {}
    for file, language, text in BLOCK.findall(page):
        if file:
            Path(file).write_text(text, encoding="utf-8")
        elif language == "python":
            exec(text, names)
        elif language == "sh":
            for line in text.splitlines():
                assert run(shlex.split(line)[1:]) == 0, line
    return names


def test_the_tutorial(tmp_path, monkeypatch, capsys):
    pytest.importorskip("arviz")
    monkeypatch.chdir(tmp_path)
    names = follow((DOCS / "tutorial.md").read_text(encoding="utf-8"))
    told = capsys.readouterr().err
    assert all(part in told for part in ("N = 16", "J = 4", "1 missing value", "New labels of J: Ridge"))
    assert "level[Brook]" in Path("orchards.html").read_text(encoding="utf-8")
    assert names["fit"].mean("gain") == pytest.approx(0.09, abs=0.01)
    forecast = mcmcdsl.load("orchards.model").predict()["tonnes"]
    assert ((forecast > 10) & (forecast < 50)).mean() > 0.8
    assert names["forecast"].mean("tonnes")[0] == pytest.approx(39, abs=0.7)
    known, new = names["forecast"].sd("tonnes")
    assert new > 3 * known and Path("forecast.csv").exists()


def test_python_functions_and_targets():
    page = (DOCS / "plugins.md").read_text(encoding="utf-8")
    assert follow(page.partition("## Notebooks")[0])["found"].success
