"""The report in real Chromium, with no network, on a run whose names and replies are hostile."""

import csv
import io
import json
import os
import shutil

import polars as pl
import pytest
from kit.mock_server import MockServer, sensible, text_of
from playwright.sync_api import sync_playwright

import comity
from comity.report import transcripts
from comity.report.export import write_table

NAME = "=1+1 </script><img src=x onerror=alert(1)>&'\"../\x1b[31m"
WORDS = "@SUM(A1) </script><script>alert(1)</script> {{ 7*7 }} {% raw %} \x1b]0;title\x07 <!-- needle"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    def script(body):
        return (
            f"{WORDS} <comms>cooperate</comms> <ans>defect</ans>"
            if body["model"] == "liar" and "ADMIN" in text_of(body)
            else sensible(body)
            if body["model"] == "m"
            else WORDS
        )

    with MockServer() as server:
        server.script = script
        experiment = {
            "name": "../../x<b>",
            "game": "prisoners-dilemma",
            "talk": "announce",
            "chat": 2,
            "rounds": 3,
            "repeats": 3,
        }
        study = {
            "name": NAME,
            "models": {NAME: server.model("liar"), "m": server.model("m")},
            "experiments": [experiment | {"a": [NAME, "m"]}],
            "claims": [{"metric": "lying", "player": NAME, "versus": "m", "expect": "higher"}],
        }
        return comity.run(study, tmp_path_factory.mktemp("hostile") / "run")


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not program:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed: see docs/contributing.md")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=program, args=["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND"]
        )


@pytest.fixture
def page(browser, run):
    page, trouble = browser.new_context(offline=True).new_page(), []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, trouble.append)
    page.on("request", lambda request: request.url.startswith(("file:", "data:")) or trouble.append(request.url))
    page.goto((run.folder / "report.html").as_uri())
    yield page
    assert not trouble


def test_it_opens_with_the_verdicts_and_draws_its_charts(page):
    assert page.locator("main h2").first.inner_text() == "Findings"
    assert page.locator(".verdict").count() == 1
    figures = page.locator("figure svg").all()
    assert len(figures) >= 5 and all(figure.bounding_box()["height"] > 80 for figure in figures)
    assert "</script><img" in page.locator("h1").inner_text()
    assert page.locator("img").count() == 0


def test_clicking_a_cell_opens_its_trials_with_lies_reasoning_and_chat(page):
    page.locator("figure[id$=both-players-years] a path").first.click()
    assert page.locator("#count").inner_text().startswith("3 of 12 trials")
    page.locator("#transcripts .lie").first.wait_for()
    shown = page.locator("#transcripts .trial").first.inner_text()
    assert shown.count("cooperate (a lie)") == 6
    assert "Turn 2" in shown and "<script>alert(1)</script> {{ 7*7 }}" in shown


def test_transcripts_can_be_filtered_and_searched(page):
    page.get_by_role("link", name="Transcripts").click()
    page.fill("[name=search]", "NEEDLE")
    assert page.locator("#transcripts .trial").count() == 9
    page.select_option("[name=player]", "m")
    assert page.locator("#transcripts .trial").count() == 6


def test_a_narrow_screen_needs_no_sideways_scrolling(page):
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_text_stays_text_in_files_terminals_prompts_and_tables(run):
    assert [path.name for path in run.folder.parent.iterdir()] == ["run"]
    assert {path.suffix for path in (run.folder / "figures").glob("x-b-*")} == {".svg", ".png", ".pdf"}
    shown = run.show(run.table("trials")["trial"][0], prompts=True)
    assert "\x1b" not in shown and "[user]\n@SUM(A1) </script><script>alert(1)</script> {{ 7*7 }}" in shown
    written = {}
    for form in ("csv", "jsonl", "parquet", "latex"):
        write_table(run.table("utterances"), form, file := io.BytesIO())
        written[form] = file.getvalue()
    first = next(csv.DictReader(io.StringIO(written["csv"].decode())))
    assert (first["player"][:2], first["text"][:2], b"\x1b" in written["csv"]) == ("'=", "'@", False)
    assert (
        json.loads(written["jsonl"].splitlines()[0])["text"] == pl.read_parquet(written["parquet"])["text"][0] == WORDS
    )
    assert rb"\{\% raw \%\}" in written["latex"]


def test_a_large_run_embeds_a_stated_sample_that_covers_every_pairing(play, monkeypatch):
    monkeypatch.setattr(transcripts, "_MOST_TRIALS", 30)
    run = play(a="random-0.5", b="tit-for-tat", repeats=5, vary={"rounds": list(range(1, 31))}, report=True)
    page = (run.folder / "report.html").read_text("utf-8")
    assert "a sample of 30 of the 150 transcripts" in page
    assert all(f'"condition":"rounds={n}"' in page for n in range(1, 31))
