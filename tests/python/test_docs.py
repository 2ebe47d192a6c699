"""Runs the examples of the README and the docs, on small stand-ins for the files that they name.

Those of the scripts are run by .ci/run and scripts/test-models.
"""

import doctest
import os
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import sprat
from small_models import BLOCK, BLOCK_WEIGHTS, COLOUR_CLASSIFIER, random, save

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])

ENCODER = """(int64[batch,length] input_ids, int64[batch,length] attention_mask)
    => (float[batch,length,4] vectors) {
    both = Mul(input_ids, attention_mask)
    vectors = Gather(table, both)
}"""

DECODER = """(int64[batch,length] ids, float[batch,past,4] "past.0")
    => (float[batch,1,4] mean, float[batch,total,4] "present.0") {
    vectors = Gather(table, ids)
    "present.0" = Concat<axis=1>("past.0", vectors)
    mean = ReduceMean("present.0", axes)
}"""


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def shell_lines(program):
    lines = (
        shlex.split(line, comments=True)
        for page in PAGES
        for block in blocks(page, "sh")
        for line in block.replace("\\\n", " ").splitlines()
    )
    return [words for words in lines if words and re.fullmatch(program, words[0])]


@pytest.fixture
def samples(folder):
    save(COLOUR_CLASSIFIER, "model.onnx")
    save(ENCODER, "encoder.onnx", table=random(10, 4))
    save(DECODER, "decoder.onnx", table=random(10, 4), axes=np.array([1]))
    save(BLOCK, "block.onnx", **BLOCK_WEIGHTS)
    save(BLOCK.replace("Erf", "Relu"), "net.onnx", **BLOCK_WEIGHTS)
    Path("groups.json").write_text(blocks(ROOT / "docs/splitting.md", "json")[0])
    sprat.load("model.onnx").save("model.sprat")
    Image.new("RGB", (320, 240), "green").save("photo.jpg")
    Path("labels.txt").write_text("red\ngreen\nblue\n")
    for name in ("pictures", "samples"):
        Path(name).mkdir()
    Image.new("RGB", (320, 240), "red").save("pictures/red.jpg")
    np.save("samples/first.npy", random(8, 16))
    ids = np.arange(6).reshape(2, 3)
    np.save("ids.npy", ids)
    np.save("mask.npy", np.ones_like(ids))
    np.savez("tokens.npz", input_ids=ids, attention_mask=np.ones_like(ids))


@pytest.mark.parametrize("words", shell_lines("sprat"), ids=shlex.join)
def test_command_example(samples, command, words, request):
    for name in (word for word in words if word.startswith("hf://")):
        hub, (owner, repository, file) = request.getfixturevalue("hub"), name[5:].split("/", 2)
        hub.repository = f"{owner}/{repository}"
        hub.publish({file: Path("encoder.onnx").read_bytes()})
    makers = {line[line.index("-o") + 1]: line for line in shell_lines("sprat") if "-o" in line}

    def run(line):
        model = line[2] if len(line) > 2 else ""
        if model in makers and not Path(model).exists():
            run(makers[model])
        assert command(*line[1:]).out

    run(words)


@pytest.mark.parametrize("script", sorted({words[0] for words in shell_lines(r"scripts/.*")}))
def test_named_script_exists(script):
    assert os.access(ROOT / script, os.X_OK)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "pycon")], ids=lambda p: p.name)
def test_python_examples(samples, page):
    text = "\n".join(blocks(page, "pycon"))
    examples = doctest.DocTestParser().get_doctest(text, {}, page.name, str(page), 0)
    results = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(examples)
    assert results.attempted
    assert not results.failed


def anchors(page):
    """As GitHub makes them of the headings."""
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    def leads_somewhere(link):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        return target.exists() and (not anchor or anchor in anchors(target))

    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(), flags=re.DOTALL)
    links = re.findall(r"\]\((?!https?:)([^)]+)", prose)
    assert [link for link in links if not leads_somewhere(link)] == []


def test_the_table_for_onnx_runtime_names_real_functions():
    page = (ROOT / "docs/from-onnx-runtime.md").read_text()
    header = (ROOT / "include/sprat/sprat.h").read_text()
    named = set(re.findall(r"`(sprat_\w+)`", page))
    assert "sprat_run" in named
    assert named <= set(re.findall(r"\w+", header))
