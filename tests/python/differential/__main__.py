"""Compares sprat with ONNX Runtime on many random graphs, and prints each seed that differs."""

import argparse
import sys
from collections import Counter

import numpy as np
import onnx

from differential.compare import judge, random_graph

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("count", type=int)
parser.add_argument("--first", type=int, default=0, help="the first seed")
parser.add_argument("--backends", default="cpu")
parser.add_argument("--show", action="store_true", help="print each graph that differs")
arguments = parser.parse_args()

np.seterr(over="ignore")  # A near miss of the lowest float is infinite.
kinds = Counter()
for seed in range(arguments.first, arguments.first + arguments.count):
    proto, feeds = random_graph(seed)
    verdict = judge(proto, feeds, arguments.backends.split(","))
    kinds[verdict.kind] += 1
    if verdict.kind == "different":
        print(f"seed {seed}: {verdict.detail}", flush=True)
        if arguments.show:
            print(onnx.printer.to_text(proto))
print(dict(kinds))
sys.exit("different" in kinds)
