"""Runs a graph on the samples, with inner tensors as further outputs."""

import tempfile
from collections.abc import Collection, Mapping
from pathlib import Path

import sprat
from sprat._element_types import Array
from sprat._errors import located
from sprat._quantize.files import write_graph
from sprat._quantize.graph import Graph
from sprat._quantize.sample import Sample


class Probe:
    def __init__(
        self, graph: Graph, names: Collection[str], threads: int | None, *, override: bool = False
    ) -> None:
        """With `override`, later nodes read what `run` is given in place of these tensors."""
        inner = sorted(set(names) & graph.producers().keys())
        self._overridden = inner if override else []
        with tempfile.TemporaryDirectory(prefix="sprat-") as folder:
            path = Path(folder, "model.onnx")
            write_graph(graph, path, external_data=True)
            self._model = sprat.load(path, threads=threads, expose=inner, override=self._overridden)

    def run(self, sample: Sample, given: Mapping[str, Array] | None = None) -> dict[str, Array]:
        """The inputs, the outputs and the named tensors."""
        overrides = {name: given[name] for name in self._overridden} if given else {}
        try:
            return sample.inputs | dict(self._model.run(sample.inputs | overrides))
        except sprat.Error as error:
            raise located(sample.path, error) from None
