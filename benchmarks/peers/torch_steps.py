"""Time of one training step in PyTorch."""

import argparse
from typing import Any

import harness
from harness import CHAIN_ELEMENTS, CHAIN_LENGTH, THREADS


def chain(z: Any, x: Any) -> Any:
    for _ in range(CHAIN_LENGTH):
        z = z + x
    return z.sum()


def build(name: str, args: argparse.Namespace) -> harness.Step:
    import torch

    from torch_models import define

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
        z, x = torch.rand(2, args.batch or CHAIN_ELEMENTS, device=args.device)
        compiled = maybe_compile(chain)
        return lambda: compiled(z, x)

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
    harness.main(parser(), build, harness.WORKLOADS + harness.MEDIUM_WORKLOADS + harness.LARGE_WORKLOADS)
