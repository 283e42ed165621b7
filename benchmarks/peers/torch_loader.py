"""Times PyTorch's DataLoader on the work of benchmarks/loading.cpp, and on the files that it generates."""

import argparse
import itertools
import json
import random
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import soundfile
import soxr
import torch
from PIL import Image
from torch.utils.data import BatchSampler, DataLoader, RandomSampler, TensorDataset
from torchvision.io import decode_image
from torchvision.transforms.v2 import functional

LISTINGS = 128
MEAN = 255 * torch.tensor([0.485, 0.456, 0.406]).view(3, 1, 1)
GAIN = 1 / (255 * torch.tensor([0.229, 0.224, 0.225]).view(3, 1, 1))


def flipped_and_normalized(image: torch.Tensor) -> torch.Tensor:
    """Channels are put first while they are still bytes, and the rest is done in place."""
    image = image.contiguous()
    if random.random() < 0.5:
        image = image.flip(-1)
    return image.float().sub_(MEAN).mul_(GAIN)


def with_pillow(path: str) -> torch.Tensor:
    image = Image.open(path).resize((224, 224), Image.Resampling.BILINEAR)
    return flipped_and_normalized(functional.pil_to_tensor(image))


def with_torchvision(path: str) -> torch.Tensor:
    return flipped_and_normalized(
        functional.resize(decode_image(path, mode="RGB"), [224, 224], antialias=True)
    )


def with_soundfile(path: str) -> torch.Tensor:
    samples, rate = soundfile.read(path, dtype="float32")
    if rate != 16000:
        samples = soxr.resample(samples, rate, 16000)
    return torch.nn.functional.pad(torch.from_numpy(samples), (0, 16000 - len(samples)))


LOADERS = {"pillow": with_pillow, "torchvision": with_torchvision, "soundfile": with_soundfile}


class Files:
    def __init__(self, folder: Path, load: Callable[[str], torch.Tensor]) -> None:
        self.entries = [(str(path), int(path.parent.name)) for path in sorted(folder.glob("*/*"))] * LISTINGS
        self.load = load

    def __len__(self) -> int:
        return len(self.entries)

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        path, label = self.entries[index]
        return self.load(path), label


def make_loader(way: str, folder: Path, workers: int) -> Any:
    options = {"num_workers": workers, "persistent_workers": workers > 0}
    if way in LOADERS:
        return DataLoader(Files(folder, LOADERS[way]), batch_size=32, shuffle=True, **options)
    arrays = TensorDataset(torch.rand(60000, 28, 28), torch.zeros(60000, dtype=torch.int64))
    if way == "by-sample":
        return DataLoader(arrays, batch_size=128, shuffle=True, **options)
    # Less well known and much faster: the data set is indexed once for a whole batch.
    sampler = BatchSampler(RandomSampler(arrays), 128, drop_last=False)
    return DataLoader(arrays, batch_size=None, sampler=sampler, **options)


def samples_per_second(batches: Iterator[Any], seconds: float) -> float:
    samples, start = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - start) < seconds:
        samples += len(next(batches)[0])
    return samples / elapsed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("way", choices=["by-sample", "by-batch", *LOADERS])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--workers", type=int, default=0)
    parser.add_argument("--seconds", type=int, default=3)
    args = parser.parse_args()
    warnings.filterwarnings("ignore", "This DataLoader will create")  # More workers than cores is tried too.
    batches = itertools.chain.from_iterable(
        itertools.repeat(make_loader(args.way, args.folder, args.workers))
    )
    next(batches)  # Starts the workers.
    samples_per_second(batches, 1)
    print(json.dumps({"samples_per_second": samples_per_second(batches, args.seconds)}))


if __name__ == "__main__":
    main()
