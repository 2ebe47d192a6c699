"""Runs in the Python that has PyTorch, which gives the expected values. See test_from_torch.py."""

import pickle
import unittest

import torch

import sprat


class Gated(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.attention = torch.nn.TransformerEncoderLayer(16, 2, 32, batch_first=True)
        self.norm = torch.nn.BatchNorm1d(16)

    def forward(self, tokens, gate):
        mixed = self.norm(self.attention(tokens).transpose(1, 2))
        return mixed * gate, mixed.argmax(1)


class Doubling(torch.nn.Module):
    def forward(self, x):
        return x + x


class Branching(torch.nn.Module):
    def forward(self, x):
        return x if x.sum() > 0 else -x


class FromTorch(unittest.TestCase):
    def test_a_module_in_training_with_keywords_and_a_dynamic_length(self):
        module = Gated()
        module.norm.eval()
        example = {"tokens": torch.randn(2, 5, 16), "gate": torch.randn(16, 1)}
        lengths = {"tokens": {1: "length"}, "gate": None}
        model = sprat.from_torch(module, example, dynamic_shapes=lengths, threads=1)
        assert module.training
        assert not module.norm.training

        inputs = example | {"tokens": torch.randn(2, 9, 16, requires_grad=True)}
        expected = module.eval()(**inputs)
        for each in (model, pickle.loads(pickle.dumps(model))):
            actual = tuple(map(torch.from_dlpack, each.run(inputs)))
            torch.testing.assert_close(actual, expected, rtol=1e-4, atol=1e-4)

    def test_tensors_go_in_and_out(self):
        for dtype in (torch.float32, torch.bfloat16):
            x, y = torch.randn(3, 4).to(dtype), torch.empty(3, 4, dtype=dtype)
            model = sprat.from_torch(Doubling(), (x,))
            for given in (x, x.T.contiguous().T, torch._neg_view(x)):
                model.run({"x": given}, out={model.outputs[0].name: y})
                torch.testing.assert_close(y, given + given, rtol=0, atol=0)

    def test_what_cannot_be_exported_is_refused(self):
        for module, words in [(Branching(), "cannot export this Branching"), (len, "nn.Module")]:
            with self.assertRaisesRegex(sprat.Error, words):  # noqa: PT027
                sprat.from_torch(module, torch.ones(2))


if __name__ == "__main__":
    unittest.main()
