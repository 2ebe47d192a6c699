"""The report page, in Chromium."""

import io
import math
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from small_models import BLOCK, BLOCK_WEIGHTS, parse, random, save
from sprat._cli.loading import load_model
from sprat._cli.report_page import write_report

SPLIT = ["--backends", "vulkan,cpu", "--keep-small-parts", "--exclude", "curved=vulkan"]
MARKUP = [
    "</script><img src=x onerror=\"document.title='ran'\">",
    "<!--<script>",
    "$data ${script} &amp; \"'\\",
    "__proto__",
    "שלום\u2028😀",
]


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium")
    assert path, "chromium is not installed; scripts/test installs it"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def opened(browser):
    """Opens report.html offline. An error in a script, or any request, fails the test."""
    context = browser.new_context(viewport={"width": 1400, "height": 900}, offline=True)
    page = context.new_page()
    problems, requests = [], []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda message: problems.append(message.text))
    page.on("request", lambda request: requests.append(request.url))

    def open_page():
        page.goto(Path("report.html").absolute().as_uri())
        return page

    yield open_page
    settle(page)
    context.close()
    assert problems == []
    assert len(requests) == 1


@pytest.fixture
def split(command, opened):
    model = save(BLOCK, **BLOCK_WEIGHTS)
    command("profile", model, *SPLIT, "--runs", "1", "--threads", "1", "--html", "report.html")
    return opened()


def settle(page):
    page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")


def pixels_of(page, selector):
    settle(page)
    return np.array(Image.open(io.BytesIO(page.locator(selector).screenshot())).convert("RGB"))


def has_colour(pixels, colour):
    return (pixels == colour).all(axis=-1).any()


def selected(page):
    return page.locator("#details h3")


def layer(node, own=1e-7, total=1e-6, is_suspect=False):
    names = {"node": node, "operator": "Softmax", "tensor": node}
    return names | {"own": own, "total": total, "is_suspect": is_suspect}


def test_a_split_model_shows_back_ends_edges_and_reasons(split):
    blue, orange = (0x00, 0x72, 0xB2), (0xE6, 0x9F, 0x00)
    for canvas in ("#graph", "#timeline"):
        pixels = pixels_of(split, canvas)
        assert has_colour(pixels, blue)
        assert has_colour(pixels, orange)
    edges = split.evaluate("boxes.flatMap((a) => a.readers.map((b) => `${a.name}>${b.name}`))")
    expected = "x>first first>active active>curved curved>second first>second second>y"
    assert sorted(edges) == sorted(expected.split())

    split.locator("#fallbacks").get_by_text("excluded by --exclude").click()
    expect(selected(split)).to_have_text("curved")
    expect(split.locator("#details")).to_contain_text("not on vulkan: excluded by --exclude")
    expect(split.locator("#memory")).to_contain_text("Use of the arena peaks at 128 B")
    expect(split.locator("#errors-section")).to_contain_text("sprat verify MODEL --html FILE")


def test_the_keyboard_is_enough_and_the_theme_follows_the_system(split):
    split.keyboard.press("/")
    split.keyboard.type("erf\n")
    expect(split.locator("#matches")).to_have_text("1 found")
    expect(selected(split)).to_have_text("curved")
    split.keyboard.press("Control+a")
    split.keyboard.press("Backspace")
    for _ in range(5):  # The theme's button, and the graph's three.
        split.keyboard.press("Tab")
    expect(split.locator("#graph")).to_be_focused()
    split.keyboard.press("ArrowDown")
    expect(selected(split)).to_have_text("second")
    split.locator("#details").get_by_role("button", name="first").press("Enter")
    expect(selected(split)).to_have_text("first")

    assert pixels_of(split, "#graph").mean() > 200
    split.emulate_media(color_scheme="dark")
    assert pixels_of(split, "#graph").mean() < 60


def test_names_stay_text(folder, opened):
    chain = " ".join(f"t{i + 1} = Softmax(t{i})" for i in range(len(MARKUP)))
    model = parse(f"(float[4] t0) => (float[4] t{len(MARKUP)}) {{ {chain} }}")
    for node, name in zip(model.graph.node, MARKUP, strict=True):
        node.name = name
    model.graph.input[0].name = model.graph.node[0].input[0] = MARKUP[0]
    title = "</title></h1>" + MARKUP[0]
    write_report(
        Path("report.html"),
        load_model(model.SerializeToString(), threads=1),
        {MARKUP[0]: random(4)},
        title=title,
        layers=[layer(name, own=None, is_suspect=True) for name in MARKUP],
        verdict=MARKUP,
    )
    page = opened()
    assert page.locator("h1").text_content() == title
    assert page.locator("#verdict").text_content() == "\n".join(MARKUP)
    assert sorted(page.locator("#nodes .name").all_text_contents()) == sorted(MARKUP)
    page.locator("#graph").focus()
    for name in [MARKUP[0], *MARKUP]:
        page.keyboard.press("ArrowDown")
        assert selected(page).text_content() == name
    assert page.locator("img").count() == 0
    assert page.title() == f"{title} - sprat"


def test_ten_thousand_nodes_can_be_searched_zoomed_and_scrolled(folder, opened):
    count = 10_000
    chain = " ".join(f"t{i + 1} = Softmax(t{i})" for i in range(count))
    loaded = load_model(
        Path(save(f"(float[4] t0) => (float[4] t{count}) {{ {chain} }}")), threads=1
    )
    layers = [layer(f"t{i + 1}") for i in range(count)]
    layers[7776] = layer("t7777", own=math.inf, total=math.nan, is_suspect=True)
    write_report(Path("report.html"), loaded, {"t0": random(4)}, title="long", layers=layers)
    page = opened()
    assert page.locator("*").count() < 1500
    expect(page.locator("#layers tr.link").first).to_contain_text("t7777not finitenot finite")

    page.locator("#layers .window").press("End")
    expect(selected(page)).to_have_text("t10000")
    expect(page.locator("#layers tr.active")).to_be_in_viewport()

    page.locator("#search").fill("t4321")
    expect(page.locator("#nodes tr.link")).to_have_count(1)
    page.keyboard.press("Enter")
    page.locator("#search").fill("")
    # It is now in the middle of the graph, at a size that can be read.
    graph = page.locator("#graph")
    graph.press("Escape")
    graph.click()
    expect(selected(page)).to_have_text("t4321")

    frame = graph.bounding_box()
    x, y = frame["x"] + frame["width"] / 2, frame["y"] + frame["height"] / 2
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x, y - 56)  # One row.
    page.mouse.up()
    graph.click()
    expect(selected(page)).to_have_text("t4322")
    graph.press("0")
    graph.click()
    expect(selected(page)).not_to_have_text("t4322")
