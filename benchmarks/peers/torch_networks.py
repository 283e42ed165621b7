"""The networks of ../transformers.h and ../convnets.h."""

from collections.abc import Callable
from typing import Any

import torch
from torch import nn
from torch.nn import functional as F


class Block(nn.Module):
    """Its heads have 64 features."""

    def __init__(self, units: int, is_causal: bool) -> None:
        super().__init__()
        self.heads, self.is_causal = max(units // 64, 1), is_causal
        self.norm = nn.LayerNorm(units, 1e-3)
        self.qkv, self.out = nn.Linear(units, 3 * 64 * self.heads), nn.Linear(64 * self.heads, units)
        self.mlp = nn.Sequential(
            nn.LayerNorm(units, 1e-3), nn.Linear(units, 4 * units), nn.GELU(), nn.Linear(4 * units, units)
        )

    def forward(self, x: Any) -> Any:
        parts = self.qkv(self.norm(x)).chunk(3, -1)
        q, k, v = (part.unflatten(-1, (self.heads, 64)).transpose(1, 2) for part in parts)
        attended = F.scaled_dot_product_attention(q, k, v, is_causal=self.is_causal)
        x = x + self.out(attended.transpose(1, 2).flatten(2))
        return x + self.mlp(x)


class Gpt(nn.Module):
    def __init__(self, words: int, length: int, units: int, depth: int) -> None:
        super().__init__()
        self.tokens, self.positions = nn.Embedding(words, units), nn.Embedding(length, units)
        blocks = [Block(units, True) for _ in range(depth)]
        self.layers = nn.Sequential(*blocks, nn.LayerNorm(units, 1e-3), nn.Linear(units, words))

    def forward(self, ids: Any) -> Any:
        places = torch.arange(ids.shape[1], device=ids.device)
        return self.layers(self.tokens(ids) + self.positions(places))


class VisionTransformer(nn.Module):
    def __init__(self, units: int, classes: int) -> None:
        super().__init__()
        self.patches, self.positions = nn.Conv2d(3, units, 8, 8), nn.Parameter(torch.randn(196, units))
        self.layers = nn.Sequential(*(Block(units, False) for _ in range(6)), nn.LayerNorm(units, 1e-3))
        self.out = nn.Linear(units, classes)

    def forward(self, images: Any) -> Any:
        return self.out(self.layers(self.patches(images).flatten(2).mT + self.positions).mean(1))


def normed(cin: int, cout: int, size: int, stride: int = 1, groups: int = 1) -> list[Any]:
    return [nn.Conv2d(cin, cout, size, stride, size // 2, groups=groups, bias=False), nn.BatchNorm2d(cout)]


class InvertedResidual(nn.Module):
    def __init__(self, cin: int, expansion: int, cout: int, stride: int) -> None:
        super().__init__()
        wide = cin * expansion
        self.has_shortcut = cin == cout and stride == 1
        self.body = nn.Sequential(
            *([*normed(cin, wide, 1), nn.ReLU6(True)] if expansion > 1 else []),
            *normed(wide, wide, 3, stride, wide),
            nn.ReLU6(True),
            *normed(wide, cout, 1),
        )

    def forward(self, x: Any) -> Any:
        return x + self.body(x) if self.has_shortcut else self.body(x)


def mobilenet_v2(scaled: Callable[[int], int], classes: int) -> Any:
    cin = scaled(32)
    layers = [*normed(3, cin, 3, 2), nn.ReLU6(True)]
    for expansion, filters, blocks, stride in (
        (1, 16, 1, 1),
        (6, 24, 2, 2),
        (6, 32, 3, 2),
        (6, 64, 4, 2),
        (6, 96, 3, 1),
        (6, 160, 3, 2),
        (6, 320, 1, 1),
    ):
        for i in range(blocks):
            layers.append(InvertedResidual(cin, expansion, scaled(filters), stride if i == 0 else 1))
            cin = scaled(filters)
    layers += [*normed(cin, scaled(1280), 1), nn.ReLU6(True), nn.AdaptiveAvgPool2d(1), nn.Flatten()]
    return nn.Sequential(*layers, nn.Linear(scaled(1280), classes))


def two_convolutions(cin: int, cout: int) -> Any:
    return nn.Sequential(*normed(cin, cout, 3), nn.ReLU(True), *normed(cout, cout, 3), nn.ReLU(True))


class UNet(nn.Module):
    """One level, around `depth` more of half the size and twice the filters."""

    def __init__(self, cin: int, c: int, depth: int) -> None:
        super().__init__()
        self.down, self.up = two_convolutions(cin, c), two_convolutions(2 * c, c)
        self.inner = nn.Sequential(
            nn.MaxPool2d(2),
            UNet(c, 2 * c, depth - 1) if depth > 1 else two_convolutions(c, 2 * c),
            nn.ConvTranspose2d(2 * c, c, 2, 2),
        )

    def forward(self, x: Any) -> Any:
        skipped = self.down(x)
        return self.up(torch.cat([skipped, self.inner(skipped)], 1))
