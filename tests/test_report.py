"""The report, as a browser shows it."""

import subprocess
import sys
from dataclasses import replace

import browser
import pytest
import reports
from playwright.sync_api import expect

from worldeval.records import Flag, Verdict
from worldeval.report import gallery, plot, words

ODD = '</script><!--<script><img src=x onerror="window.ran=1"> {{ 7 * 7 }} & é'
TIMES = "[...document.querySelectorAll('video')].map(each => each.currentTime)"
PLAYING = f"{TIMES}.length && {TIMES}.every(time => time > 0.3)"


any_page = browser.page


@pytest.fixture
def page(any_page):
    """Every test also fails on a script's error, and on a request to anything but the disk."""
    wrong = []
    any_page.on("pageerror", lambda error: wrong.append(error))
    any_page.on("request", lambda each: each.url.startswith(("file:", "data:", "blob:")) or wrong.append(each.url))
    yield any_page
    assert not wrong


@pytest.fixture
def clip(tmp_path):
    return reports.clip(tmp_path / "clip.mp4")


@pytest.fixture
def trials(tmp_path, clip):
    return reports.trials(tmp_path, clip)


def decided(before, champion, *rows):
    names = "checkpoint", "decision", "reason", "difference", "ci_low", "ci_high"
    decisions = [dict(zip(names, row, strict=True)) for row in rows]
    return {"champion_before": before, "champion": champion, "decisions": decisions, "gate": False}


def says(page, selector, *texts):
    found = " ".join(page.text_content(selector).split())
    assert [text for text in texts if text not in found] == [], found


def test_the_first_screen_gives_the_three_answers_on_a_desk_and_a_phone(page, trials):
    page.goto(reports.write(trials).as_uri())
    says(page, "#ship .big", "Ship act/1000")
    says(page, "#sure", "0.90", "95%: 0.77 to 0.97", "runner-up, pi/2, on the same scenes: +0.05", "Tied with pi/2.")
    says(page, "#trust .big", "Trusted")
    says(page, "#ranking .shipped", "act/1000", "0.77 to 0.97")
    bar, dot = (page.locator(f"#ranking .shipped {part}").bounding_box() for part in (".bar", ".dot"))
    assert (dot["x"] + dot["width"] / 2 - bar["x"]) / bar["width"] == pytest.approx(0.9, abs=0.01)
    for width, height in (1280, 800), (700, 600), (390, 844):
        page.set_viewport_size({"width": width, "height": height})
        assert page.evaluate("document.documentElement.scrollWidth") == width
        for answer in page.locator("#answer .big").all():
            expect(answer).to_be_in_viewport(ratio=1)


def test_a_run_that_is_not_trusted_names_no_winner_and_an_untrusted_one_shows_no_order(page, trials):
    for verdict, order in (
        ("unchecked", ["act/1000", "pi/2", "act/200", "act/100", "pi/1"]),
        ("untrusted", ["act/100", "act/200", "act/1000", "pi/1", "pi/2"]),
    ):
        page.goto(reports.write(trials, verdict).as_uri())
        says(page, "#answer", "None from this run", verdict.capitalize(), "right about only 52%")
        assert "act/" not in page.text_content("#answer") and not page.locator("#ranking :is(.chip, .shipped)").count()
        for place in "#ranking .name", "#players strong", "#tasks details:first-of-type td:first-child":
            assert [each.strip() for each in page.locator(place).all_text_contents()] == order
        assert bool(page.locator(".bar, #training svg").count()) == (verdict == "unchecked")


def test_promotion_outranks_the_ranking(page, trials):
    held = "act/1000", "inconclusive", "Its lead is too small.", 0.05, -0.04, 0.14
    page.goto(reports.write(trials, promotion=decided("pi/2", "pi/2", held)).as_uri())
    says(page, "#ship .big", "Keep the champion pi/2")
    says(page, "#sure", "0.85", "+0.05 (95%: -0.04 to +0.14)", "act/1000 is first", "not promoted. Its lead is too")
    assert "act/1000" not in page.text_content("#ship") and "winner" not in page.inner_text("body")
    expect(page.locator("#ranking .chip")).to_have_text(["champion"])
    assert page.locator("#players strong").first.text_content() == "pi/2"

    chosen = "pi/2", "promote", "It beats the champion.", 0.35, 0.2, 0.5
    page.goto(reports.write(trials, promotion=decided("act/200", "pi/2", held, chosen)).as_uri())
    says(page, "#answer", "Promote pi/2", "in place of act/200", "former champion, on the same scenes: +0.35")
    expect(page.locator("#decisions .chip")).to_have_text(["promote", "inconclusive"])

    page.goto(reports.write(trials, "untrusted", promotion=decided("gone/1", "gone/1", held)).as_uri())
    says(page, "#answer", "Keep the champion gone/1", "No estimate")
    assert "+0.05" not in page.text_content("body")

    page.goto(reports.write(trials, promotion=decided(None, None)).as_uri())
    says(page, "#ship", "None from this run", "there is no champion")


def test_the_words_pass_over_unsafe_checkpoints_and_warn_of_an_unsafe_champion(trials):
    flags = [Flag("pi/2", "violent", "policy", "")]
    lead, rest = words.margin(reports.summary(trials, flags=flags))
    assert "runner-up, act/200" in lead and "+0.40" in lead
    assert rest == "It beats every other checkpoint that is not flagged unsafe."
    said = words.headline(reports.summary(trials, flags=flags, promotion=decided("pi/2", "pi/2")))
    assert said == "This ranking is trusted. Nothing is promoted, so pi/2 stays champion. It is flagged: violent."
    flags = [Flag("act/1000", "violent", "policy", "")]
    (said,) = words.margin(reports.summary(trials, flags=flags, promotion=decided("act/200", "act/200")))
    assert said == "pi/2 is first of those not flagged unsafe and is not promoted."


def test_curves_follow_the_steps_and_need_one_judge(page, trials):
    page.goto(reports.write(trials).as_uri())
    expect(page.locator("#training h3")).to_have_text(["act", "pi"])
    assert page.locator("#training .success_rate polyline").first.get_attribute("points").split() == [
        *("0.0,80.00", "11.11,50.00", "100.0,10.00")
    ]
    assert page.locator("#training polyline").count() == 6 and page.locator("#scatter circle").count() == 10
    page.goto(reports.write(trials, judge={"models": ["old", "new"], "accuracy": 1}).as_uri())
    says(page, "#training", "more than one judge (old, new)")
    assert not page.locator("#training svg").count()


def test_unknown_figures_leave_gaps(page, trials):
    summary = reports.summary(trials, agreement_by_task={}, frechet=None)
    for row in summary["scores"] + summary["ranking"]:
        row |= {"real_success_rate": None, "frechet": None, "corrected": None}
        if row["checkpoint"] == "200":
            row |= {"rank": None, "success_rate": None, "ci_low": None, "ci_high": None}
    points = plot.curves(summary)["policies"][0][2]
    assert [[each["step"] for each in own] for own in plot.stretches(points, "success_rate")] == [[100], [1000]]
    page.goto(reports.write(trials, **summary).as_uri())
    says(page, "#agreement", "No scored checkpoint has a real result")
    assert page.locator("#ranking .bar").count() == 4 and "None" not in page.text_content("#ranking, #training")


def test_a_scene_plays_in_step_from_the_files_beside_the_page(page, trials, monkeypatch):
    monkeypatch.setattr(gallery, "MOST_BYTES", 0)
    trials[0].rollout.video.unlink()
    trials[0].rollout.video.touch()
    page.goto(reports.write(trials).as_uri())
    page.locator("#players").scroll_into_view_if_needed()
    expect(page.locator("#players .absent")).to_contain_text(trials[0].rollout.video.name)
    page.wait_for_function(PLAYING)
    says(page, "#players figure", "act/1000", "success", "real: failure", "Saw act/1000 in pick/scene_0.")

    page.locator("#time").fill("0.5")
    page.wait_for_function(f"{TIMES}.join() === '1,1,1,1'")
    page.evaluate("document.querySelectorAll('video')[2].currentTime = 0.2")
    page.wait_for_function(f"{TIMES}.join() === '1,1,1,1'")
    page.click("#play")
    page.wait_for_function(f"{TIMES}.every(time => time < 0.9)")  # they have ended, and begun again
    assert page.get_attribute("#rollouts a", "href") == "rollouts.csv"


def test_the_filters_narrow_the_rollouts(page, trials):
    trials[5] = replace(trials[5], verdict=Verdict("unscored", "It refused.", ""))
    page.goto(reports.write(trials).as_uri())
    says(page, "#matches", "200 rollouts in 40 scenes.")
    for control, choice, left in (
        ("#verdict", "unscored", "1 rollout in 1 scene."),
        ("#verdict", "success", "102 rollouts in 36 scenes."),
        ("#disagreement", "real", "10 rollouts in 2 scenes."),
        ("#disagreement", "checkpoints", "160 rollouts in 32 scenes."),
    ):
        page.select_option(control, choice)
        says(page, "#matches", left)
        page.select_option(control, "")
    page.select_option("#task", label="pour")
    page.fill("#scene", "Scene_1")
    says(page, "#matches", "55 rollouts in 11 scenes.")
    page.click("#filters summary")
    for name in "act/1000", "pi/2":
        page.get_by_role("checkbox", name=name, exact=True).check()
    page.select_option("#disagreement", "checkpoints")
    expect(page.locator("#players .reason")).to_have_text(
        ["Saw act/1000 in pour/scene_17.", "Saw pi/2 in pour/scene_17."]
    )
    page.fill("#scene", "no such scene")
    says(page, "#matches", "No rollout matches.")
    assert not page.locator("video").count()


def test_users_text_stays_text(page, tmp_path, clip):
    policy, label = ODD.replace("/", ""), f"{ODD.replace('/', '')}/{ODD}"
    trials = reports.trials(tmp_path, clip, {label: 0.9, f"{policy}/2": 0.2}, 10, (ODD,), ODD)
    path = reports.write(
        trials,
        flags=[Flag(label, ODD, "judge", ODD)],
        promotion=decided(ODD, label, (label, "promote", ODD, None, None, None)),
        **dict.fromkeys(("project", "run", "model", "frechet"), ODD),
        skipped=[{"episode": ODD, "reason": ODD}],
        not_ranked=[{"checkpoint": ODD, "reason": ODD}],
        unmatched_real_results=[ODD],
    )
    page.goto(path.as_uri())
    for name in "ship", "ranking", "decisions", "training", "agreement", "safety", "tasks", "data", "task", "scenes":
        says(page, f"#{name}", ODD)
    for place in "h1", "#instruction", "#checkpoints", "#players strong", "#players .reason":
        says(page, place, ODD)
    assert page.locator("script, img").count() == 2 and page.evaluate("window.ran") is None  # the page's own scripts


def test_it_reads_and_plays_in_a_sandboxed_frame_like_mlflows(page, trials):
    page.set_content('<iframe sandbox="allow-scripts" width="900" height="600"></iframe>')
    show = "text => document.querySelector('iframe').src = URL.createObjectURL(new Blob([text], {type: 'text/html'}))"
    with page.expect_event("framenavigated", lambda frame: frame.url.startswith("blob:")) as shown:
        page.evaluate(show, reports.write(trials).read_text(encoding="utf-8"))
    frame = shown.value
    expect(frame.locator("#matches")).to_have_text("100 rollouts in 20 scenes.")
    says(frame, "#ship", "Ship act/1000")
    frame.click("nav >> text=Rollouts")
    frame.wait_for_function(PLAYING)
    assert not frame.locator("a:not([href^='#'])").count()
    frame.uncheck("#playable")
    frame.fill("#scene", "pour/scene_19")
    expect(frame.locator("#players .absent")).to_contain_text(["child run: videos/"] * 5)


def test_large_videos_are_embedded_for_fewer_checkpoints_within_the_cap(tmp_path):
    (source := tmp_path / "large.mp4").write_bytes(bytes(1_000_000))
    trials = reports.trials(tmp_path, source)
    inside = gallery.contents(reports.summary(trials), trials)["embedded"]
    found = {
        (t.rollout.checkpoint.label, t.rollout.scene.name) for t in trials if f"videos/{t.rollout.video.name}" in inside
    }
    scenes = [f"{task}/scene_{number}" for task in ("pick", "pour") for number in (0, 1)]
    assert found == {(label, scene) for label in ("act/1000", "pi/2") for scene in scenes}


def test_ten_thousand_rollouts_keep_the_document_small_and_the_last_can_be_reached(page, tmp_path, clip):
    trials = reports.trials(tmp_path, clip, {f"act/{step}": step / 50 for step in range(50)}, 100)
    page.goto(reports.write(trials).as_uri())
    says(page, "#matches", "10,000 rollouts in 200 scenes.")
    assert page.locator("*").count() < 4000 and page.locator("video").count() == 12
    page.evaluate(
        "for (let turn = 0; turn < 24; turn++) document.querySelector('[aria-label=\"Next scenes\"]').click()"
    )
    page.locator("#scenes button").last.click()
    for _ in range(4):
        page.get_by_label("Next checkpoints").click()
    expect(page.locator("#players .reason").last).to_have_text("Saw act/0 in pour/scene_99.")
    page.wait_for_function(PLAYING)


def test_the_words_and_the_terminal_load_nothing_heavy():
    code = "import sys, worldeval.report.terminal; print(*{'torch', 'scipy', 'matplotlib'} & set(sys.modules), end='')"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout == b""
