"""Every page is followed as a reader would, and the figures that it quotes are checked."""

import re
import shlex
from pathlib import Path

import numpy as np
import pytest

import mcmcdsl
from mcmcdsl.cli.main import run

ROOT = Path(__file__).parent.parent
PAGES = {path.stem: path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
BLOCK = re.compile(r"(?:this as `(\S+)`:\n\n)?^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)

# What a page takes its reader to have already.
GIVEN = {
    "discrete": """
Path("walk.model").write_text("param v: int(1, 4)\\nenergy U = v / 2")
Path("weather.csv").write_text("0.9,0.1\\n0.5,0.5")""",
    "report": """
run(["examples", "eight_schools"])
fit = mcmcdsl.load("eight_schools.model").sample(output="eight_schools.nc")""",
}
WITH_FIGURES = ("tutorial", "commands", "images")
SLOW = ("molecules",)


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def follow(page):
    names = {"__name__": __name__, "Path": Path, "run": run, "mcmcdsl": mcmcdsl}
    exec(GIVEN.get(page, ""), names)
    for file, language, text in BLOCK.findall(PAGES[page].read_text(encoding="utf-8")):
        if file:
            Path(file).write_text(text, encoding="utf-8")
        elif language == "model":
            assert mcmcdsl.compile(text).sample(seed=1).converged, text
        elif language == "python":
            exec(text, names)
        elif language == "sh":
            for command in re.findall(r"(?:^|&& )mcmcdsl ([^&\n]*)", text, re.MULTILINE):
                assert run(shlex.split(command, comments=True)) == 0, command
    return names


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, marks=[pytest.mark.slow] * (page in SLOW))
        for page, path in PAGES.items()
        if page not in WITH_FIGURES and re.search("```(model|python|sh)", path.read_text(encoding="utf-8"))
    ],
)
def test_the_examples_run(page):
    follow(page)


def test_links_lead_somewhere():
    for path in PAGES.values():
        prose = BLOCK.sub("", path.read_text(encoding="utf-8"))
        for file, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", re.sub("`.*?`", "", prose)):
            target = (path.parent / (file or path.name)).read_text(encoding="utf-8")
            headings = re.findall("^#+ (.*)", target.lower(), re.MULTILINE)
            anchors = ["", *(re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings)]
            assert anchor in anchors, (path.name, file)


def test_the_tutorial(capsys):
    pytest.importorskip("arviz")
    names = follow("tutorial")
    told = capsys.readouterr().err
    assert all(part in told for part in ("N = 16", "J = 4", "1 missing value", "New labels of J: Ridge"))
    assert "level[Brook]" in Path("orchards.html").read_text(encoding="utf-8")
    assert names["fit"].mean("gain") == pytest.approx(0.09, abs=0.01)
    forecast = mcmcdsl.load("orchards.model").predict()["tonnes"]
    assert ((forecast > 10) & (forecast < 50)).mean() > 0.8
    assert names["forecast"].mean("tonnes")[0] == pytest.approx(39, abs=0.7)
    known, new = names["forecast"].sd("tonnes")
    assert new > 3 * known and Path("forecast.csv").exists()


def test_the_commands():
    names = follow("commands")
    assert abs(names["value"] - 0.8529) < 5 * names["error"]  # Phi(2.1 / sqrt(4.01))


def test_the_images():
    follow("images")
    assert np.load("sd.npy") == pytest.approx(0.1, rel=0.2)  # over 7 standard errors
