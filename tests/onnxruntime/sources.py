"""Models as their users export them. Each function writes one, and returns inputs of other sizes."""

import os
import shutil

import numpy as np
import torch
import torchvision
import transformers
from huggingface_hub import hf_hub_download
from torch import nn

os.environ["KERAS_BACKEND"] = "tensorflow"
import keras

RANDOM = np.random.default_rng(0)


def normal(*shape):
    return RANDOM.standard_normal(shape, dtype=np.float32)


def as_if_trained(model):
    """A new model has biases of 0 and variances of 1, which hide mistakes."""
    with torch.no_grad():
        for name, tensor in model.state_dict().items():
            if name.endswith("running_var"):
                tensor *= 1 + 0.2 * torch.rand_like(tensor)
            elif tensor.is_floating_point() and tensor.ndim == 1 and "freq" not in name:
                tensor += 0.2 * torch.rand_like(tensor) - 0.1
    return model.eval()


def export(model, inputs, path, axes=(0,), dynamo=True, **options):
    names = list(inputs)
    example = tuple(torch.from_numpy(x[:2]) for x in inputs.values())
    if dynamo:
        options["dynamic_shapes"] = [dict.fromkeys(axes, torch.export.Dim.DYNAMIC) for _ in names]
    else:
        options["dynamic_axes"] = {name: {axis: f"size{axis}" for axis in axes} for name in names}
    torch.onnx.export(model, example, path, input_names=names, dynamo=dynamo, verbose=False, **options)
    return inputs


def vision(name, size=224, pick=None, **settings):
    def write(path, **options):
        model = as_if_trained(torchvision.models.get_model(name, **settings))
        for module in model.modules():  # Statistics from data keep the outputs in a usual range.
            if isinstance(module, nn.BatchNorm2d):
                module.reset_running_stats()
                module.momentum = None
        with torch.no_grad():
            model.train()(torch.randn(8, 3, size, size))
        for module in model.modules():
            if isinstance(module, nn.BatchNorm2d):
                module.momentum = 0.1
            if isinstance(module, nn.Linear) and not module.weight.any():
                nn.init.normal_(module.weight, std=0.02)
        model = Picking(model, pick) if pick else model
        return export(model.eval(), {"x": normal(3, 3, size, size)}, path, **options)

    return write


class Picking(nn.Module):
    def __init__(self, model, key):
        super().__init__()
        self.model, self.key = model, key

    def forward(self, x):
        return self.model(x)[self.key]


class Tagger(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(20, 8)
        self.lstm = nn.LSTM(8, 6, 2, batch_first=True, bidirectional=True)
        self.gru = nn.GRU(12, 5, batch_first=True)
        self.head = nn.Linear(5, 3)

    def forward(self, ids):
        return self.head(self.gru(self.lstm(self.embedding(ids))[0])[0][:, -1])


class UpAndDown(nn.Module):
    def __init__(self):
        super().__init__()
        self.first = nn.Sequential(
            nn.Conv2d(3, 8, 3, padding=1, padding_mode="reflect"), nn.GroupNorm(2, 8), nn.SiLU()
        )
        self.up = nn.Sequential(
            nn.BatchNorm2d(8, affine=False), nn.ConvTranspose2d(8, 4, 3, 2, 1, 1), nn.PReLU(4)
        )
        self.last = nn.Sequential(
            nn.InstanceNorm2d(12, affine=True), nn.PixelShuffle(2), nn.Upsample(scale_factor=1.7)
        )

    def forward(self, x):
        small = nn.functional.avg_pool2d(self.first(x), 3, 2, 1)
        large = nn.functional.interpolate(small, scale_factor=2, mode="bilinear")
        return self.last(torch.cat([self.up(small), large], 1))


class Attending(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.TransformerEncoderLayer(32, 4, 64, batch_first=True, activation="gelu")

    def forward(self, x):
        return self.layer(x, src_key_padding_mask=x[..., 0] > 1)


class Text(nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, ids, mask):
        return self.model(input_ids=ids, attention_mask=mask, use_cache=False)[0]


def padded_ids(vocabulary):
    mask = (np.arange(11) < np.array([[11], [4], [9]])).astype(np.int64)
    return RANDOM.integers(1, vocabulary, mask.shape) * mask, mask


def text(kind, **settings):
    def write(path, **options):
        sizes = {"vocab_size": 50, "hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4}
        config = kind.config_class(**sizes, bos_token_id=1, eos_token_id=2, **settings)
        ids, mask = padded_ids(50)
        return export(as_if_trained(Text(kind(config))), {"ids": ids, "mask": mask}, path, (0, 1), **options)

    return write


def own(kind, x):
    return lambda path, **options: export(as_if_trained(kind()), {"x": x}, path, **options)


def minilm(path):
    shutil.copy(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), path)
    ids, mask = padded_ids(30000)
    return {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids}


def from_keras(x, layers, any_length=False):
    def write(path):
        shape = (None, *x.shape[2:]) if any_length else x.shape[1:]
        model = keras.Sequential([keras.Input(shape, dtype=x.dtype.name, name="x"), *layers(keras.layers)])
        model(x)
        for weight in model.weights:
            if weight.dtype == "float32":
                weight.assign(weight + 0.2 * RANDOM.random(weight.shape, dtype=np.float32) - 0.1)
        model.export(path, format="onnx", verbose=False)
        return {"x": x}

    return write


def variant(write, **options):
    return lambda path: write(path, **options)


TORCH = {
    "resnet18": vision("resnet18"),
    "mobilenet_v3": vision("mobilenet_v3_large"),
    "efficientnet": vision("efficientnet_b0", 96),
    "shufflenet": vision("shufflenet_v2_x0_5", 96),
    "densenet": vision("densenet121", 64),
    "squeezenet": vision("squeezenet1_1", 98),
    "convnext": vision("convnext_tiny", 64),
    "swin": vision("swin_t", 64),
    "segmenter": vision("lraspp_mobilenet_v3_large", 100, "out", weights_backbone=None),
    "tagger": own(Tagger, RANDOM.integers(0, 20, (3, 7))),
    "up_and_down": own(UpAndDown, normal(3, 3, 18, 14)),
    "attending": own(Attending, normal(3, 7, 32)),
    "bert": text(transformers.BertModel, intermediate_size=64),
    "gpt2": text(transformers.GPT2LMHeadModel),
    "llama": text(transformers.LlamaForCausalLM, intermediate_size=64, num_key_value_heads=2),
}
SOURCES = {
    **TORCH,
    **{f"{name}-legacy": variant(write, dynamo=False) for name, write in TORCH.items()},
    **{
        f"{name}-plain": variant(TORCH[name], optimize=False)
        for name in ("resnet18", "up_and_down", "tagger", "bert")
    },
    **{
        f"{name}-11": variant(TORCH[name], dynamo=False, opset_version=11)
        for name in ("convnext", "up_and_down")
    },
    **{f"{name}-23": variant(TORCH[name], opset_version=23) for name in ("bert", "convnext", "up_and_down")},
    "minilm": minilm,
    "keras_lstm": from_keras(
        normal(3, 20, 4),
        lambda L: [L.Conv1D(8, 3, activation="relu"), L.BatchNormalization(), L.LSTM(6), L.Dense(3)],
    ),
    "keras_gru": from_keras(
        normal(3, 20, 4),
        lambda L: [
            L.Conv1D(8, 3, padding="same"),
            L.MaxPooling1D(),
            L.Bidirectional(L.GRU(6, return_sequences=True)),
            L.LayerNormalization(),
            L.GlobalAveragePooling1D(),
            L.Dense(3, activation="softmax"),
        ],
        any_length=True,
    ),
    "keras_masked": from_keras(
        padded_ids(20)[0].astype(np.int32), lambda L: [L.Embedding(20, 8, mask_zero=True), L.LSTM(4)]
    ),
    "keras_images": from_keras(
        normal(3, 16, 16, 3),
        lambda L: [
            L.Rescaling(0.5),
            L.Conv2D(8, 3, padding="same", strides=2),
            L.BatchNormalization(),
            L.ReLU(6),
            L.SeparableConv2D(4, 3),
            L.UpSampling2D(interpolation="bilinear"),
            L.Conv2DTranspose(2, 3, 2, padding="same"),
            L.Flatten(),
            L.Dense(3),
        ],
    ),
}
