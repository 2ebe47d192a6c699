"""Export benchmark models, with seeded weights, to FOLDER/NAME/model.onnx and inputs.npz."""

import argparse
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import torch
import torchvision
import transformers
from torch import nn

import catalogue

Inputs = dict[str, torch.Tensor]

_ARCHITECTURES = catalogue.ARCHITECTURES | catalogue.VARIANTS
_FEED_FORWARD_RATIO = 4
_CALIBRATION_BATCH = 8


class HiddenStates(nn.Module):
    """Gives one of Transformers' encoders a plain tensor as its result."""

    def __init__(self, encoder: nn.Module) -> None:
        super().__init__()
        self.encoder = encoder

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        return self.encoder(*inputs).last_hidden_state


def build(architecture: catalogue.Architecture) -> tuple[nn.Module, Inputs]:
    match architecture:
        case catalogue.PictureClassifier(builder, batch, side):
            pixels = torch.randn(batch, 3, side, side)
            return torchvision.models.get_model(builder), {"pixels": pixels}
        case catalogue.TinyChain(operators):
            steps = (
                lambda: nn.Linear(16, 16, bias=False),
                nn.Tanh,
                lambda: nn.Softmax(-1),
                nn.ReLU,
            )
            layers = (steps[index % len(steps)]() for index in range(operators))
            return nn.Sequential(*layers), {"x": torch.randn(1, 16)}
        case catalogue.TextEncoder():
            return build_text_encoder(architecture)
        case catalogue.SpeechEncoder():
            return build_speech_encoder(architecture)
        case catalogue.KeywordSpotter():
            return build_keyword_spotter(architecture)


def build_text_encoder(sizes: catalogue.TextEncoder) -> tuple[nn.Module, Inputs]:
    config = transformers.BertConfig(
        num_hidden_layers=sizes.layers,
        hidden_size=sizes.width,
        num_attention_heads=sizes.heads,
        intermediate_size=_FEED_FORWARD_RATIO * sizes.width,
        max_position_embeddings=max(sizes.tokens, 512),
    )
    ids = torch.randint(config.vocab_size, (sizes.batch, sizes.tokens))
    encoder = transformers.BertModel(config, add_pooling_layer=False)
    return HiddenStates(encoder), {"input_ids": ids, "attention_mask": torch.ones_like(ids)}


def build_speech_encoder(sizes: catalogue.SpeechEncoder) -> tuple[nn.Module, Inputs]:
    config = transformers.WhisperConfig(
        encoder_layers=sizes.layers,
        d_model=sizes.width,
        encoder_attention_heads=sizes.heads,
        encoder_ffn_dim=_FEED_FORWARD_RATIO * sizes.width,
        decoder_layers=0,
    )
    # The first convolutions halve the number of frames.
    spectrogram = torch.randn(1, config.num_mel_bins, 2 * config.max_source_positions)
    encoder = transformers.WhisperModel(config).get_encoder()
    return HiddenStates(encoder), {"spectrogram": spectrogram}


def build_keyword_spotter(sizes: catalogue.KeywordSpotter) -> tuple[nn.Module, Inputs]:
    def convolution(inputs: int, **options: object) -> nn.Module:
        return nn.Sequential(nn.Conv2d(inputs, sizes.width, **options), nn.ReLU())

    network = nn.Sequential(convolution(1, kernel_size=(10, 4), stride=2, padding=(5, 1)))
    for _ in range(sizes.blocks):
        network.append(convolution(sizes.width, kernel_size=3, padding=1, groups=sizes.width))
        network.append(convolution(sizes.width, kernel_size=1))
    network.extend([nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(sizes.width, sizes.keywords)])
    frames, coefficients = 49, 10
    return network, {"cepstrum": torch.randn(1, 1, frames, coefficients)}


def make_every_weight_matter(network: nn.Module) -> None:
    """Layers start with constant biases, scales and heads, which an engine could drop unnoticed."""
    for weight in network.parameters():
        if weight.min() == weight.max():
            weight.data += torch.randn_like(weight) * (0.1 if weight.dim() == 1 else 0.03)


def calibrate_batch_norms(network: nn.Module, inputs: Inputs) -> None:
    """With real statistics, activations neither vanish nor explode on the way down."""
    batches = [torch.randn(_CALIBRATION_BATCH, *tensor.shape[1:]) for tensor in inputs.values()]
    torch.optim.swa_utils.update_bn(batches, network)


def has_batch_norms(network: nn.Module) -> bool:
    return any(isinstance(layer, nn.BatchNorm2d) for layer in network.modules())


def prepare(network: nn.Module, inputs: Inputs) -> None:
    make_every_weight_matter(network)
    if has_batch_norms(network):
        calibrate_batch_norms(network, inputs)


def save(network: nn.Module, inputs: Inputs, folder: Path, **export_options: object) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as directory:
        staging = Path(directory)
        torch.onnx.export(
            network.eval(),
            tuple(inputs.values()),
            staging / catalogue.MODEL_FILE,
            input_names=list(inputs),
            output_names=["output"],
            opset_version=20,
            external_data=False,
            verbose=False,
            **export_options,
        )
        np.savez(staging / catalogue.INPUTS_FILE, **{k: v.numpy() for k, v in inputs.items()})
        for file in (catalogue.MODEL_FILE, catalogue.INPUTS_FILE):
            (staging / file).replace(folder / file)


def export(name: str, folder: Path) -> None:
    torch.manual_seed(0)
    network, inputs = build(_ARCHITECTURES[name])
    prepare(network, inputs)
    # Both exporters' files are in wide use, and classic networks mostly come from the older one.
    save(network, inputs, folder, dynamo=not has_batch_norms(network))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="+", choices=_ARCHITECTURES, metavar="name")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")  # The exporters warn of their own deprecations.
    for name in arguments.names:
        print(f"Exporting {name}", file=sys.stderr, flush=True)
        export(name, arguments.folder / name)


if __name__ == "__main__":
    main()
