import codecs
import json
from pathlib import Path

import numpy as np
import pytest

from small_models import echo, save

NAMES = ["[tench]", "crème brûlée, burnt cream", "tabby cat"]
LINES = "\n".join(NAMES) + "\n"
PROBABILITIES = np.array([0.1, 0.7, 0.2])
RANKING = [
    "Top classes of y",
    "  70.0%  1  crème brûlée, burnt cream",
    "  20.0%  2  tabby cat",
    "  10.0%  0  [tench]",
]
BY_NUMBER = {"2": NAMES[2], "0": NAMES[0], "1": NAMES[1]}

FILES = {
    "plain.txt": LINES.encode(),
    "no_last_newline.txt": LINES.strip().encode(),
    "notepad.txt": LINES.replace("\n", "\r\n").encode("utf-8-sig"),
    "classic_mac.txt": LINES.replace("\n", "\r").encode(),
    "powershell.txt": LINES.replace("\n", "\r\n").encode("utf-16"),
    "big_endian.txt": codecs.BOM_UTF16_BE + LINES.encode("utf-16-be"),
    "unmarked_utf16.txt": LINES.encode("utf-16-le"),
    "windows_1252.txt": LINES.encode("cp1252"),
    "pasted_from_a_page.txt": LINES.replace(" ", "\xa0").encode(),
    "trailing_blanks.txt": (LINES + "\n \n\n").encode(),
    "spaced_out.txt": ("\n" + LINES.replace("\n", " \n\n")).encode(),
    "list.json": json.dumps(NAMES).encode("utf-8-sig"),
    "table.json": json.dumps(BY_NUMBER).encode("utf-16"),
    "config.json": json.dumps({"hidden_size": 8, "id2label": BY_NUMBER}).encode(),
    "label2id.json": json.dumps({name: int(n) for n, name in BY_NUMBER.items()}).encode(),
    "keras.json": json.dumps({n: [f"n0{n}", name] for n, name in BY_NUMBER.items()}).encode(),
    "printed_dict.txt": repr(dict(enumerate(NAMES))).encode(),
}


@pytest.fixture
def classify(command):
    def run(scores, *options, status=0):
        np.save("scores.npy", scores)
        model = save(echo(f"float[{','.join(map(str, np.shape(scores)))}]"))
        return command("run", model, "-i", "scores.npy", *options, status=status)

    return run


@pytest.mark.parametrize("file", FILES)
def test_labels_however_they_are_saved(classify, file):
    Path(file).write_bytes(FILES[file])
    assert classify([np.log(PROBABILITIES)], "--labels", file).out.splitlines() == RANKING


@pytest.mark.parametrize("shape", [(3,), (1, 3), (1, 3, 1, 1)])
def test_probabilities_get_no_second_softmax(classify, shape):
    Path("labels.txt").write_bytes(FILES["plain.txt"])
    finished = classify(PROBABILITIES.reshape(shape), "--labels", "labels.txt")
    assert finished.out.splitlines() == RANKING


def test_a_blank_line_can_be_an_unnamed_class(classify):
    Path("labels.txt").write_text("\ncat\ndog\n")
    assert classify([PROBABILITIES], "--labels", "labels.txt", "--top", "1").out.endswith(
        "1  cat\n"
    )


def test_top_without_labels_ranks_each_item_of_a_batch(classify):
    assert classify([PROBABILITIES, np.roll(PROBABILITIES, 1)], "--top", "1").out.splitlines() == [
        "Top classes of y[0]",
        "  70.0%  1",
        "Top classes of y[1]",
        "  70.0%  2",
    ]


def test_top_needs_scores(classify):
    assert "y: float32[1,3,3]" in classify(np.zeros((1, 3, 3)), "--top", "1", status=1).err


@pytest.mark.parametrize(
    ("file", "contents", "words"),
    [
        ("short.txt", b"cat\ndog\n", "has 2 labels, but no output has as many classes"),
        ("titled.txt", b"label\na\nb\nc\n", "without a title line"),
        ("empty.txt", b"\n\n", "holds no labels"),
        ("binary.txt", bytes(range(255)), "is not a text file"),
        ("stray_zero.txt", b"cat\0\ndog\ncows\n", "is not a text file"),
        ("cut.json", b'{\n"0": "cat",\n"1": ', "is not valid JSON: Expecting value: line 3"),
        pytest.param("deep.json", b"[" + b"-" * 100_000 + b"1]", "is not valid JSON", id="deep"),
        pytest.param("long.json", b"[0x" + b"f" * 10_000 + b"]", "is not valid JSON", id="long"),
        ("config.json", b'{"model_type": "vit"}', '"id2label"'),
        ("from_one.json", b'{"1": "a", "2": "b", "3": "c"}', "class 0 has no label"),
    ],
)
def test_refused_labels(classify, file, contents, words):
    Path(file).write_bytes(contents)
    message = classify([PROBABILITIES], "--labels", file, status=1).err
    assert message.startswith(f"error: {file}: ")
    assert words in message
