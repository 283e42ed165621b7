"""Time of one training step in PyTorch."""

import argparse
from itertools import pairwise
from typing import Any

import harness
from harness import CHAIN_ELEMENTS, CHAIN_LENGTH, THREADS, VOCAB


def define(
    name: str, channels_last: bool = False, batch: int | None = None, width: int = 100
) -> tuple[Any, ...]:
    """Returns (model, inputs, target, loss function, optimizer class, optimizer arguments)."""
    import torch
    from torch import nn
    from torch.nn import functional as F

    adam = (torch.optim.Adam, {"lr": 1e-3})

    def w(units: int) -> int:
        return max(units * width // 100, 1)

    def labels(classes: int, *shape: int) -> Any:
        return torch.randint(classes, shape)

    def token_loss(logits: Any, target: Any) -> Any:
        return F.cross_entropy(logits.flatten(0, 1), target.flatten())

    def normed(cin: int, cout: int, size: int, stride: int = 1) -> list[Any]:
        return [nn.Conv2d(cin, cout, size, stride, size // 2, bias=False), nn.BatchNorm2d(cout)]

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
        def __init__(self, features: int, units: int, layers: int) -> None:
            super().__init__()
            self.embed = nn.Embedding(VOCAB, features)
            self.lstm = nn.LSTM(features, units, layers, batch_first=True)
            self.out = nn.Linear(units, VOCAB)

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

    class TransformerBlock(nn.Module):
        """A pre-norm block of GPT-2, with heads of 64 features."""

        def __init__(self, units: int) -> None:
            super().__init__()
            self.heads = max(units // 64, 1)
            self.norm = nn.LayerNorm(units, 1e-3)
            self.qkv, self.out = nn.Linear(units, 3 * 64 * self.heads), nn.Linear(64 * self.heads, units)
            self.mlp = nn.Sequential(
                nn.LayerNorm(units, 1e-3), nn.Linear(units, 4 * units), nn.GELU(), nn.Linear(4 * units, units)
            )

        def forward(self, x: Any) -> Any:
            parts = self.qkv(self.norm(x)).chunk(3, -1)
            q, k, v = (part.unflatten(-1, (self.heads, 64)).transpose(1, 2) for part in parts)
            attended = F.scaled_dot_product_attention(q, k, v, is_causal=True)
            x = x + self.out(attended.transpose(1, 2).flatten(2))
            return x + self.mlp(x)

    class Transformer(nn.Module):
        def __init__(self, words: int, length: int, units: int) -> None:
            super().__init__()
            self.tokens, self.positions = nn.Embedding(words, units), nn.Embedding(length, units)
            blocks = [TransformerBlock(units) for _ in range(6)]
            self.layers = nn.Sequential(*blocks, nn.LayerNorm(units, 1e-3), nn.Linear(units, words))

        def forward(self, ids: Any) -> Any:
            places = torch.arange(ids.shape[1], device=ids.device)
            return self.layers(self.tokens(ids) + self.positions(places))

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
    if name == "transformer":
        tokens = [labels(32_000, batch or 32, 256) for _ in range(2)]
        return Transformer(32_000, 256, w(512)), tokens[:1], tokens[1], token_loss, *adam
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


def build(name: str, args: argparse.Namespace) -> harness.Step:
    import torch

    torch.set_num_threads(THREADS)
    torch.manual_seed(0)
    torch.backends.cudnn.benchmark = True
    # PyTorch's own defaults are those of "automatic".
    torch.backends.cudnn.allow_tf32 = args.precision != "full"
    torch.backends.cuda.matmul.allow_tf32 = args.precision == "tf32"

    def maybe_compile(function: Any) -> Any:
        mode = "reduce-overhead" if args.device == "cuda" else None  # CUDA graphs
        return torch.compile(function, mode=mode) if args.compile else function

    if name == "add-chain":

        @maybe_compile
        def chain(z: Any, x: Any) -> Any:
            for _ in range(CHAIN_LENGTH):
                z = z + x
            return z.sum()

        z, x = torch.rand(2, args.batch or CHAIN_ELEMENTS, device=args.device)
        return lambda: chain(z, x)

    with torch.device(args.device):
        model, inputs, target, loss_fn, optimizer_class, options = define(
            name, args.channels_last, args.batch, args.width
        )
    if args.channels_last and inputs[0].dim() == 4:
        model = model.to(memory_format=torch.channels_last)
        inputs = [x.to(memory_format=torch.channels_last) for x in inputs]
    if args.optimizer != "default":
        options = {**options, args.optimizer: True}
    optimizer = optimizer_class(model.parameters(), **options)

    def plain() -> Any:
        return loss_fn(model(*inputs), target)

    def mixed() -> Any:
        with torch.autocast(args.device, torch.bfloat16):
            return plain()

    forward = maybe_compile(mixed if args.precision == "mixed_bfloat16" else plain)

    def step() -> Any:
        optimizer.zero_grad()
        loss = forward()
        loss.backward()
        optimizer.step()
        return loss.detach()

    return step


def parser() -> argparse.ArgumentParser:
    p = harness.parser(__doc__)
    p.add_argument("--optimizer", choices=["default", "foreach", "fused"], default="default")
    p.add_argument("--channels-last", action="store_true")
    p.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    p.add_argument("--compile", action="store_true", help="torch.compile the model and the loss")
    p.add_argument(
        "--precision", choices=["full", "automatic", "tf32", "mixed_bfloat16"], default="automatic"
    )
    p.add_argument("--batch", type=int)
    p.add_argument("--width", type=int, default=100, help="of the hidden layers, in percent")
    return p


if __name__ == "__main__":
    harness.main(parser(), build, harness.WORKLOADS + harness.LARGE_WORKLOADS)
