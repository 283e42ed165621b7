"""Passes weights between Tare and PyTorch, and compares their outputs. ./run test --full runs it."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import timm
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file, save_file
from torch import Tensor, nn


class Text(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embedding = nn.Embedding(20, 8)
        self.gru = nn.GRU(8, 5, num_layers=2, bidirectional=True, batch_first=True)
        self.lstm = nn.LSTM(10, 4, bidirectional=True, batch_first=True)
        self.own = nn.MultiheadAttention(8, 2, batch_first=True)
        self.cross = nn.MultiheadAttention(8, 4, kdim=10, vdim=10, batch_first=True)
        self.norm = nn.LayerNorm(8)
        self.head = nn.Linear(8, 20)
        self.head.weight = self.embedding.weight

    def forward(self, ids: Tensor) -> Tensor:
        memory = self.gru(self.embedding(ids))[0]
        x = self.lstm(memory)[0]
        x = x + self.own(x, x, x)[0]
        return self.head(self.norm(x + self.cross(x, memory, memory)[0]))


def small_models() -> dict[str, tuple[nn.Module, Tensor]]:
    """Those of exchange.cpp, each with a batch of inputs."""
    cnn = nn.Sequential(
        nn.Conv2d(3, 6, 3),
        nn.BatchNorm2d(6),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Conv2d(6, 4, (2, 3), groups=2),
        nn.Flatten(),
        nn.Dropout(0.5),
        nn.Linear(24, 5),
    )
    signal = nn.Sequential(
        nn.Conv1d(2, 4, 3),
        nn.ReLU(),
        nn.ConvTranspose1d(4, 6, 3, stride=2, groups=2),
        nn.Flatten(),
        nn.BatchNorm1d(66),
        nn.Linear(66, 5),
    )
    return {
        "cnn": (cnn, torch.randn(4, 3, 10, 10)),
        "signal": (signal, torch.randn(4, 2, 7)),
        "text": (Text(), torch.randint(20, (4, 7))),
    }


class Exchange:
    def __init__(self, program: Path, folder: Path) -> None:
        self.program = program
        self.folder = folder
        self.passed = True

    def run_tare(self, action: str, name: str, weights: Path, inputs: Tensor) -> Tensor:
        given, results = self.folder / "inputs", self.folder / "outputs"
        save_file({"x": inputs.movedim(1, -1).contiguous()}, given)
        subprocess.run([self.program, action, name, weights, given, results], check=True)
        return load_file(results)["x"]

    def compare(self, title: str, ours: Tensor, theirs: Tensor, tolerance: float) -> None:
        difference = float((ours - theirs).abs().max())
        agrees = ours.shape == theirs.shape and difference <= tolerance
        self.passed &= agrees
        print(
            f"{'ok  ' if agrees else 'FAIL'} {title}: outputs up to {float(theirs.abs().max()):.1f} "
            f"differ by {difference:.1e}; {tolerance:.0e} is allowed"
        )

    def both_ways(self, name: str, model: nn.Module, inputs: Tensor) -> None:
        weights = self.folder / "weights"
        model.train()(inputs)  # Moves the statistics of batch norms.
        model.eval()
        save_file({key: value.clone() for key, value in model.state_dict().items()}, weights)
        self.compare(
            f"{name}, from PyTorch", self.run_tare("load", name, weights, inputs), model(inputs), 1e-4
        )

        ours = self.run_tare("save", name, weights, inputs)
        state = load_file(weights)
        # Even strict loading makes up a missing num_batches_tracked.
        assert state.keys() == model.state_dict().keys(), state.keys() ^ model.state_dict().keys()
        model.load_state_dict(state, strict=True)
        self.compare(f"{name}, to PyTorch", ours, model(inputs), 1e-4)

    def published_resnet(self) -> None:
        name = "timm/resnet18.a1_in1k"
        weights = Path(hf_hub_download(name, "model.safetensors"))
        model = timm.create_model("resnet18").eval()
        model.load_state_dict(load_file(weights))
        images = nn.functional.interpolate(torch.randn(4, 3, 14, 14), size=224, mode="bicubic")
        self.compare(name, self.run_tare("load", "resnet18", weights, images), model(images), 1e-3)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="the built pytorch_exchange")
    program = parser.parse_args().program
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as folder, torch.no_grad():
        exchange = Exchange(program, Path(folder))
        for name, (model, inputs) in small_models().items():
            exchange.both_ways(name, model, inputs)
        exchange.published_resnet()
    return 0 if exchange.passed else 1


if __name__ == "__main__":
    sys.exit(main())
