"""The workloads in PyTorch."""

from itertools import pairwise
from typing import Any

import torch
from torch import nn
from torch.nn import functional as F

from harness import VOCAB
from torch_networks import Gpt, UNet, VisionTransformer, mobilenet_v2, normed

# Batch, words, length, width and depth.
GPT_SIZES = {
    "gpt": (8, VOCAB, 256, 256, 4),
    "long-gpt": (1, VOCAB, 2048, 256, 4),
    "transformer": (32, 32_000, 256, 512, 6),
}


def define(
    name: str, channels_last: bool = False, batch: int | None = None, width: int = 100
) -> tuple[Any, ...]:
    """Returns (model, inputs, target, loss function, optimizer class, optimizer arguments)."""
    adam = (torch.optim.Adam, {"lr": 1e-3})
    adamw = (torch.optim.AdamW, {"lr": 1e-3})

    def w(units: int) -> int:
        return max(units * width // 100, 1)

    def labels(classes: int, *shape: int) -> Any:
        return torch.randint(classes, shape)

    def token_loss(logits: Any, target: Any) -> Any:
        return F.cross_entropy(logits.flatten(0, 1), target.flatten())

    class Block(nn.Module):
        def __init__(self, cin: int, cout: int, stride: int) -> None:
            super().__init__()
            self.body = nn.Sequential(
                nn.Conv2d(cin, cout, 3, stride, 1, bias=False),
                nn.BatchNorm2d(cout),
                nn.ReLU(True),
                nn.Conv2d(cout, cout, 3, 1, 1, bias=False),
                nn.BatchNorm2d(cout),
            )
            self.skip = (
                nn.Identity()
                if stride == 1
                else nn.Sequential(nn.Conv2d(cin, cout, 1, stride, bias=False), nn.BatchNorm2d(cout))
            )

        def forward(self, x: Any) -> Any:
            return self.body(x).add_(self.skip(x)).relu_()

    class Bottleneck(nn.Module):
        def __init__(self, cin: int, c: int, stride: int) -> None:
            super().__init__()
            self.body = nn.Sequential(
                *normed(cin, c, 1),
                nn.ReLU(True),
                *normed(c, c, 3, stride),
                nn.ReLU(True),
                *normed(c, 4 * c, 1),
            )
            self.skip = nn.Identity() if cin == 4 * c else nn.Sequential(*normed(cin, 4 * c, 1, stride))

        def forward(self, x: Any) -> Any:
            return self.body(x).add_(self.skip(x)).relu_()

    class LstmLm(nn.Module):
        def __init__(self, features: int, units: int, layers: int, words: int = VOCAB) -> None:
            super().__init__()
            self.embed = nn.Embedding(words, features)
            self.lstm = nn.LSTM(features, units, layers, batch_first=True)
            self.out = nn.Linear(units, words)

        def forward(self, tokens: Any) -> Any:
            return self.out(self.lstm(self.embed(tokens))[0].contiguous())

    class Seq2Seq(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.source, self.target = nn.Embedding(VOCAB, w(128)), nn.Embedding(VOCAB, w(128))
            self.encoder = nn.GRU(w(128), w(128), batch_first=True, bidirectional=True)
            self.decoder = nn.GRU(w(128), w(128), batch_first=True)
            self.project, self.combine = nn.Linear(2 * w(128), w(128)), nn.Linear(2 * w(128), w(128))
            self.out = nn.Linear(w(128), VOCAB)

        def forward(self, source: Any, target: Any) -> Any:
            memory = self.project(self.encoder(self.source(source))[0])
            state = self.decoder(self.target(target))[0]
            context = (state @ memory.mT).softmax(-1) @ memory
            return self.out(self.combine(torch.cat([state, context], -1)).tanh())

    if name == "tiny-mlp":
        layers = [m for n in (100, w(16), w(16)) for m in (nn.Linear(n, w(16)), nn.PReLU(w(16)))]
        return (
            nn.Sequential(*layers, nn.Linear(w(16), 1)),
            [torch.randn(batch or 1000, 100)],
            labels(2, batch or 1000, 1).float(),
            F.binary_cross_entropy_with_logits,
            *adam,
        )
    if name == "deep-mlp":
        sizes = [100, w(64)] + [w(1024)] * 5
        layers = [m for a, b in pairwise(sizes) for m in (nn.Linear(a, b), nn.ReLU(True))]
        return (
            nn.Sequential(*layers, nn.Linear(w(1024), 10)),
            [torch.randn(batch or 32, 100)],
            labels(10, batch or 32),
            F.cross_entropy,
            torch.optim.SGD,
            {"lr": 1e-3},
        )
    if name == "mnist-cnn":
        model = nn.Sequential(
            nn.Conv2d(1, w(32), 3),
            nn.ReLU(True),
            nn.MaxPool2d(2),
            nn.Conv2d(w(32), w(64), 3),
            nn.ReLU(True),
            nn.MaxPool2d(2),
            nn.Flatten(),
            nn.Dropout(0.5),
            nn.Linear(25 * w(64), 10),
        )
        return model, [torch.randn(batch or 128, 1, 28, 28)], labels(10, batch or 128), F.cross_entropy, *adam
    if name == "audio-conv1d":
        if channels_last:  # PyTorch has that layout in 2-D only: the same sums at height 1
            x = torch.randn(batch or 32, 1, 1, 16000)
            body = [
                nn.Conv2d(1, w(32), (1, 40), (1, 4)),
                nn.ReLU(True),
                nn.MaxPool2d((1, 4)),
                nn.Conv2d(w(32), w(32), (1, 20)),
                nn.ReLU(True),
                nn.MaxPool2d((1, 4)),
            ]
        else:
            x = torch.randn(batch or 32, 1, 16000)
            body = [
                nn.Conv1d(1, w(32), 40, 4),
                nn.ReLU(True),
                nn.MaxPool1d(4),
                nn.Conv1d(w(32), w(32), 20),
                nn.ReLU(True),
                nn.MaxPool1d(4),
            ]
        model = nn.Sequential(
            *body, nn.Flatten(), nn.Linear(244 * w(32), w(28)), nn.ReLU(True), nn.Linear(w(28), 2)
        )
        return model, [x], labels(2, batch or 32), F.cross_entropy, *adam
    if name == "resnet18":
        c = w(64)
        stages = [(c, c, 1), (c, 2 * c, 2), (2 * c, 4 * c, 2), (4 * c, 8 * c, 2)]
        model = nn.Sequential(
            nn.Conv2d(3, c, 7, 2, 3, bias=False),
            nn.BatchNorm2d(c),
            nn.ReLU(True),
            nn.MaxPool2d(3, 2, 1),
            *[b for cin, cout, s in stages for b in (Block(cin, cout, s), Block(cout, cout, 1))],
            nn.AdaptiveAvgPool2d(1),
            nn.Flatten(),
            nn.Linear(8 * c, 10),
        )
        return (
            model,
            [torch.randn(batch or 16, 3, 64, 64)],
            labels(10, batch or 16),
            F.cross_entropy,
            torch.optim.SGD,
            {"lr": 1e-3, "momentum": 0.9},
        )
    if name == "resnet50":
        cin = w(64)
        layers = [*normed(3, cin, 7, 2), nn.ReLU(True), nn.MaxPool2d(3, 2, 1)]
        for stage, blocks in enumerate((3, 4, 6, 3)):
            for i in range(blocks):
                layers.append(Bottleneck(cin, w(64) << stage, 2 if i == 0 and stage > 0 else 1))
                cin = 4 * w(64) << stage
        return (
            nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(cin, 1000)),
            [torch.randn(batch or 64, 3, 224, 224)],
            labels(1000, batch or 64),
            F.cross_entropy,
            torch.optim.SGD,
            {"lr": 1e-3, "momentum": 0.9},
        )
    if name == "large-lstm":
        tokens = [labels(VOCAB, batch or 64, 100) for _ in range(2)]
        return LstmLm(w(1024), w(1024), 2), tokens[:1], tokens[1], token_loss, *adam
    if name in GPT_SIZES:
        samples, words, length, units, depth = GPT_SIZES[name]
        tokens = [labels(words, batch or samples, length) for _ in range(2)]
        return Gpt(words, length, w(units), depth), tokens[:1], tokens[1], token_loss, *adamw
    if name == "vit":
        images = torch.randn(batch or 16, 3, 112, 112)
        return VisionTransformer(w(192), 100), [images], labels(100, batch or 16), F.cross_entropy, *adamw
    if name == "mobilenet":
        images = torch.randn(batch or 16, 3, 128, 128)
        return mobilenet_v2(w, 100), [images], labels(100, batch or 16), F.cross_entropy, *adamw
    if name == "unet":
        model = nn.Sequential(UNet(3, w(32), 3), nn.Conv2d(w(32), 4, 1))
        images = torch.randn(batch or 4, 3, 128, 128)
        return model, [images], labels(4, batch or 4, 128, 128), F.cross_entropy, *adamw
    if name == "wide-mlp":
        layers = [m for n in (784, w(2048), w(2048)) for m in (nn.Linear(n, w(2048)), nn.ReLU(True))]
        model = nn.Sequential(*layers, nn.Linear(w(2048), 10))
        return model, [torch.randn(batch or 512, 784)], labels(10, batch or 512), F.cross_entropy, *adamw
    if name == "stacked-lstm":
        tokens = [labels(256, batch or 32, 64) for _ in range(2)]
        return LstmLm(w(256), w(512), 2, 256), tokens[:1], tokens[1], token_loss, *adamw
    if name == "lstm-lm":
        return (
            LstmLm(w(100), w(150), 1),
            [labels(VOCAB, batch or 20, 35)],
            labels(VOCAB, batch or 20, 35),
            token_loss,
            *adam,
        )
    assert name == "gru-seq2seq"
    return (
        Seq2Seq(),
        [labels(VOCAB, batch or 32, 50), labels(VOCAB, batch or 32, 50)],
        labels(VOCAB, batch or 32, 50),
        token_loss,
        *adam,
    )
