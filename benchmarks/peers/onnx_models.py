"""Times a model in ONNX Runtime on all cores, or writes one with a batch of 16 inputs."""

import argparse
import json
import os
import shutil
import statistics
import time

import numpy as np


def write(name: str, path: str, inputs: str) -> None:
    import torch
    import torchvision
    from huggingface_hub import hf_hub_download

    random = np.random.default_rng(0)
    if name == "minilm":
        shutil.copy(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), path)
        ids = random.integers(1, 30000, (16, 128))
        np.savez(inputs, input_ids=ids, attention_mask=np.ones_like(ids), token_type_ids=np.zeros_like(ids))
        return
    x = random.standard_normal((16, 3, 224, 224), dtype=np.float32)
    model = torchvision.models.get_model("mobilenet_v3_large" if name == "mobilenet" else "resnet18")
    torch.onnx.export(
        model.eval(),
        (torch.from_numpy(x),),
        path,
        input_names=["x"],
        dynamic_shapes=[{0: torch.export.Dim.DYNAMIC}],
        optimize=not name.endswith("-plain"),
        verbose=False,
    )
    np.savez(inputs, x=x)


def median_ms(path: str, inputs: str, seconds: float) -> float:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = len(os.sched_getaffinity(0))  # By itself it counts only physical cores.
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    arrays = dict(np.load(inputs))
    for _ in range(4):
        session.run(None, arrays)
    times: list[float] = []
    end = time.perf_counter() + seconds
    while len(times) < 7 or time.perf_counter() < end:
        start = time.perf_counter()
        session.run(None, arrays)
        times.append(1000 * (time.perf_counter() - start))
    return statistics.median(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("inputs")
    parser.add_argument("--write", metavar="NAME")
    parser.add_argument("--seconds", type=float, default=2)
    args = parser.parse_args()
    if args.write:
        write(args.write, args.model, args.inputs)
    else:
        print(json.dumps({"median_ms": median_ms(args.model, args.inputs, args.seconds)}))


if __name__ == "__main__":
    main()
