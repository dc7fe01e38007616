"""The command, and its page in a real browser."""

import base64
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import mcmcdsl
from mcmcdsl.cli.main import run

pytestmark = pytest.mark.filterwarnings("ignore::mcmcdsl.ConvergenceWarning")

MARKUP = '</script><img src=x onerror="document.title=1">'
LABELS = [MARKUP, r"$\bad{$ {{ 7 * 7 }}", "東京 & <b>"]
GROUPS = f"""\
# </pre>{MARKUP}
data site: category(J)[N]
data y: [N]
prior mu: [J] ~ Normal(0, 3)
likelihood y ~ Normal(mu[site], 1)
"""
QUIET = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]


def fitted(labels, **options):
    data = {"site": labels * 3, "y": [np.nan, *range(3 * len(labels) - 1)]}
    return mcmcdsl.compile(GROUPS, data).sample(seed=1, **options)


def sections(path):
    return re.findall(r'<section id="(\w+)"', Path(path).read_text(encoding="utf-8"))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        pytest.skip("Chromium is not on PATH, so the page is not tested in a browser")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def visit(browser):
    """Every visit must leave the console empty, and ask for nothing but the page."""
    page, complaints, requests = browser.new_page(offline=True), [], []
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(error))
    page.on("request", lambda request: requests.append(request.url))

    def visit(path):
        page.goto(path.resolve().as_uri())
        assert page.evaluate("[...document.images].every((image) => image.naturalWidth > 0)")
        return page

    yield visit
    assert not complaints
    assert [url for url in requests if not url.startswith("data:")] == [page.url]
    page.close()


def test_labels_stay_text(visit):
    page = visit(fitted(LABELS).report())
    assert page.title() == "MCMC run" and page.locator("img[onerror], td b, th b, script").count() == 0
    assert set(page.locator("tbody th").all_text_contents()) == {f"mu[{label}]" for label in LABELS}
    assert page.locator("pre").text_content() == GROUPS
    above, below = (page.locator("mfrac > *").nth(k).bounding_box() for k in range(2))
    assert above["y"] + above["height"] <= below["y"]
    drawing = base64.b64decode(page.locator("#intervals img").get_attribute("src").partition(",")[2])
    assert {f"mu[{label}]" for label in LABELS[1:]} <= set(ElementTree.fromstring(drawing).itertext())


def test_play_pause_and_step(visit):
    page = visit(fitted(LABELS[:2], sampler="rwmh").report())
    status = page.locator("#status")
    page.clock.install(time=0)
    page.clock.pause_at(1000)
    page.click("#step")
    page.click("#step")
    assert status.text_content().startswith("Proposal 2 of 300") and MARKUP in status.text_content()
    page.click("#play")
    page.clock.run_for(2300)
    assert page.locator("#play").text_content() == "Pause"
    page.click("#play")
    page.clock.run_for(2300)
    assert status.text_content().startswith("Proposal 12 of 300")
    page.fill("#position", "300")
    accepted, rejected = (page.locator(f"#marks .past.{each}").count() for each in ("accepted", "rejected"))
    assert accepted + rejected == 300 and min(accepted, rejected) > 30
    assert f"{accepted} accepted so far" in status.text_content()
    page.click("#restart")
    assert page.locator("#marks .past").count() == 0


def test_command_overwrites_nothing_unasked(capsys):
    fitted(["a"]).save("one.nc")
    assert run(["report", "one.nc"]) == 0
    assert sections("one.html") == [
        *("verdict", "model", "summary", "marginal", "predictive", "replay"),
        *("trace", "rank", "autocorrelation", "running"),
    ]
    assert "Left out" not in Path("one.html").read_text(encoding="utf-8")
    Path("one.html").write_text("mine")
    assert run(["report", "one.nc", "--output", "one.html"]) == 2
    assert run(["report", "one.nc", "--output", "one.nc", "--force"]) == 2
    assert run(["report", "one.nc"]) == 0 and sections("one-2.html")
    assert Path("one.html").read_text() == "mine"
    assert run(["report", "one.nc", "--force"]) == 0 and sections("one.html")
    assert "already exists" in capsys.readouterr().err


def test_short_run_from_csv():
    fitted(["a"], draws=10).save("short.csv")
    assert run(["report", "short.csv"]) == 3
    assert "trace" in sections("short.html") and "model" not in sections("short.html")
    assert "Do not trust" in Path("short.html").read_text(encoding="utf-8")


def test_run_interrupted_before_its_first_draw():
    fit = fitted(["a"], draws=10)
    draws = {"mu": fit["mu"][:, :0]}
    fit.run = replace(fit.run, draws=draws, stats={}, diagnostics={}, problems=[], interrupted=True)
    path = fit.report()
    assert sections(path) == ["verdict", "model", "summary"]
    assert "The run was interrupted." in path.read_text(encoding="utf-8")


def test_sampling_loads_no_plotting_library():
    script = "import sys, mcmcdsl; mcmcdsl.compile('prior x ~ Normal(0, 1)').sample().save('x.nc')"
    script += "; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert not {"matplotlib", "jinja2", "latex2mathml"} & set(loaded.stdout.split())
