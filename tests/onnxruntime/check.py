"""check.py BIN [NAME...]: models from PyTorch and Keras must give ONNX Runtime's outputs in Tare, and Tare's
models must give Tare's outputs in ONNX Runtime. A name is one of sources.py, "gradients" or "exports"."""

import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import torch
import torchvision
from sources import SOURCES, as_if_trained, export, normal

BIN = Path(sys.argv[1])


def run(program, *arguments):
    subprocess.run([BIN / program, *map(str, arguments)], check=True, stdout=subprocess.DEVNULL)


def by_runtime(path, inputs):
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    return dict(zip([y.name for y in session.get_outputs()], session.run(None, inputs), strict=True))


def by_tare(path, inputs):
    np.savez(path.with_suffix(".in.npz"), **inputs)
    run(
        "tare",
        "predict",
        path,
        path.with_suffix(".in.npz"),
        "--output",
        path.with_suffix(".out.npz"),
        "--runs",
        1,
    )
    return dict(np.load(path.with_suffix(".out.npz")))


def agrees(name, actual, expected, tolerance=1e-4):
    pairs = list(zip(actual.values(), expected.values(), strict=True))
    fits = all(a.shape == e.shape and a.dtype == e.dtype for a, e in pairs)
    errors = [np.abs(a.astype(float) - e).max(initial=0) for a, e in pairs] if fits else [np.inf]
    passes = all(error <= tolerance for error in errors)
    worst = list(expected)[np.argmax(errors)]
    print(f"{name:28} {np.max(errors):9.1e} {'' if passes else f'FAILED in {worst}'}", flush=True)
    return passes


def check_import(name, folder):
    path = folder / f"{name}.onnx"
    inputs = SOURCES[name](str(path))
    return agrees(name, by_tare(path, inputs), by_runtime(path, inputs))


def check_gradients(folder):
    """The gradients of one step, under PyTorch's names, and the moving statistics after it. It is in
    float64, since in float32 the input of some ReLU can be so near 0 that rounding decides its gradient."""
    passes = True
    training = {"training": torch.onnx.TrainingMode.TRAINING, "do_constant_folding": False}
    for name, options in {
        "resnet18": {"optimize": False},
        "resnet18-legacy": {"dynamo": False, **training},
    }.items():
        model = as_if_trained(torchvision.models.resnet18()).double()
        x, labels = normal(4, 3, 64, 64).astype(float), np.array([3, 1, 4, 999])
        export(model, {"x": x}, str(folder / "step.onnx"), **options)
        # Tracing in training mode moves the statistics, so both sides start from those of the file.
        stored = onnx.load(folder / "step.onnx").graph.initializer
        model.load_state_dict(
            {t.name: torch.tensor(onnx.numpy_helper.to_array(t)) for t in stored}, strict=False
        )
        np.savez(folder / "batch.npz", x=x, labels=labels)
        run("onnx_exchange", "step", folder / "step.onnx", folder / "batch.npz", folder / "step.npz")
        torch.nn.functional.cross_entropy(
            model.train()(torch.from_numpy(x)), torch.from_numpy(labels)
        ).backward()
        expected = {key: value.grad.numpy() for key, value in model.named_parameters()}
        expected |= {key: value.numpy() for key, value in model.named_buffers() if "running" in key}
        actual = np.load(folder / "step.npz")
        passes &= set(actual) == set(expected)
        passes &= agrees(f"{name} gradients", {key: actual[key] for key in expected}, expected, 1e-6)
    return passes


def check_exports(folder):
    folder = folder / "zoo"
    folder.mkdir()
    run("onnx_exchange", "zoo", folder)
    passes = True
    for path in sorted(folder.glob("*.onnx")):
        onnx.checker.check_model(path, full_check=True)
        for given in sorted(folder.glob(f"{path.stem}.*.in.npz")):
            expected = dict(np.load(str(given).replace(".in.", ".out.")))
            passes &= agrees(
                given.name.removesuffix(".in.npz"), by_runtime(path, dict(np.load(given))), expected
            )

    # The trained example must still reverse its sequences.
    path = folder / "example.onnx"
    run("transformer", path)
    onnx.checker.check_model(path, full_check=True)
    questions = np.random.default_rng(0).integers(0, 10, (7, 6))
    text = np.pad(questions, ((0, 0), (0, 1)), constant_values=10)
    for _ in range(6):
        inputs = {"input": text}
        logits = by_runtime(path, inputs)
        text = np.hstack([text, logits["output"][:, -1:].argmax(-1)])
    passes &= agrees("transformer example", by_tare(path, inputs), logits)
    return passes & agrees("its answers", {"answers": text[:, 7:]}, {"answers": questions[:, ::-1]})


def main():
    warnings.simplefilter("ignore")
    torch.manual_seed(0)
    others = {"gradients": check_gradients, "exports": check_exports}
    failed = []
    for name in sys.argv[2:] or [*SOURCES, *others]:
        with tempfile.TemporaryDirectory() as folder:
            try:
                passes = others[name](Path(folder)) if name in others else check_import(name, Path(folder))
            except Exception as error:
                print(f"{name:28} FAILED: {str(error)[:600]}", flush=True)
                passes = False
        failed += [] if passes else [name]
    sys.exit(f"failed: {' '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
