"""Time of one training step in Keras on TensorFlow's CPU back end, inside one tf.function."""

import argparse
import os
from typing import Any

import harness
from harness import CHAIN_ELEMENTS, CHAIN_LENGTH, THREADS, VOCAB


def define(name: str) -> tuple[Any, ...]:
    """Returns (model, inputs, target, loss, optimizer)."""
    import keras
    import numpy as np
    from keras import layers as L
    from keras.optimizers import SGD, Adam

    rng = np.random.default_rng(0)
    cross_entropy = keras.losses.SparseCategoricalCrossentropy(from_logits=True)

    def normal(*shape: int) -> Any:
        return rng.standard_normal(shape, dtype=np.float32)

    def labels(classes: int, *shape: int) -> Any:
        return rng.integers(classes, size=shape, dtype=np.int32)

    def stack(x: Any, *layers: Any) -> Any:
        return keras.Sequential([keras.Input(x.shape[1:], dtype=x.dtype.name), *layers]), x

    if name == "tiny-mlp":
        hidden = [m for _ in range(3) for m in (L.Dense(16), L.PReLU(keras.initializers.Constant(0.25)))]
        return (
            *stack(normal(1000, 100), *hidden, L.Dense(1)),
            labels(2, 1000, 1).astype(np.float32),
            keras.losses.BinaryCrossentropy(from_logits=True),
            Adam(1e-3),
        )
    if name == "deep-mlp":
        hidden = [L.Dense(n, "relu") for n in [64] + [1024] * 5]
        return *stack(normal(32, 100), *hidden, L.Dense(10)), labels(10, 32), cross_entropy, SGD(1e-3)
    if name == "mnist-cnn":
        return (
            *stack(
                normal(128, 28, 28, 1),
                L.Conv2D(32, 3, activation="relu"),
                L.MaxPool2D(2),
                L.Conv2D(64, 3, activation="relu"),
                L.MaxPool2D(2),
                L.Flatten(),
                L.Dropout(0.5),
                L.Dense(10),
            ),
            labels(10, 128),
            cross_entropy,
            Adam(1e-3),
        )
    if name == "audio-conv1d":
        return (
            *stack(
                normal(32, 16000, 1),
                L.Conv1D(32, 40, 4, activation="relu"),
                L.MaxPool1D(4),
                L.Conv1D(32, 20, activation="relu"),
                L.MaxPool1D(4),
                L.Flatten(),
                L.Dense(28, "relu"),
                L.Dense(2),
            ),
            labels(2, 32),
            cross_entropy,
            Adam(1e-3),
        )
    if name == "resnet18":

        def conv_norm(x: Any, channels: int, size: int, stride: int = 1) -> Any:
            x = L.Conv2D(channels, size, stride, "same", use_bias=False)(x)
            return L.BatchNormalization(momentum=0.9, epsilon=1e-5)(x)

        image = keras.Input((64, 64, 3))
        x = L.MaxPool2D(3, 2, "same")(L.ReLU()(conv_norm(image, 64, 7, 2)))
        for channels, first_stride in [(64, 1), (128, 2), (256, 2), (512, 2)]:
            for stride in (first_stride, 1):
                skip = x if stride == 1 else conv_norm(x, channels, 1, stride)
                x = L.ReLU()(conv_norm(L.ReLU()(conv_norm(x, channels, 3, stride)), channels, 3) + skip)
        return (
            keras.Model(image, L.Dense(10)(L.GlobalAveragePooling2D()(x))),
            normal(16, 64, 64, 3),
            labels(10, 16),
            cross_entropy,
            SGD(1e-3, momentum=0.9),
        )
    if name == "lstm-lm":
        return (
            *stack(
                labels(VOCAB, 20, 35),
                L.Embedding(VOCAB, 100),
                L.LSTM(150, return_sequences=True),
                L.Dense(VOCAB),
            ),
            labels(VOCAB, 20, 35),
            cross_entropy,
            Adam(1e-3),
        )
    assert name == "gru-seq2seq"
    source, target = keras.Input((50,), dtype="int32"), keras.Input((50,), dtype="int32")
    memory = L.Dense(128)(L.Bidirectional(L.GRU(128, return_sequences=True))(L.Embedding(VOCAB, 128)(source)))
    state = L.GRU(128, return_sequences=True)(L.Embedding(VOCAB, 128)(target))
    both = L.Concatenate()([state, L.Attention()([state, memory])])
    return (
        keras.Model([source, target], L.Dense(VOCAB)(L.Dense(128, "tanh")(both))),
        [labels(VOCAB, 32, 50), labels(VOCAB, 32, 50)],
        labels(VOCAB, 32, 50),
        cross_entropy,
        Adam(1e-3),
    )


def build(name: str, args: argparse.Namespace) -> harness.Step:
    os.environ["KERAS_BACKEND"] = "tensorflow"
    os.environ["TF_ENABLE_ONEDNN_OPTS"] = str(int(args.onednn))
    import tensorflow as tf

    tf.config.threading.set_intra_op_parallelism_threads(THREADS)
    tf.config.threading.set_inter_op_parallelism_threads(THREADS)
    tf.keras.utils.set_random_seed(0)

    if name == "add-chain":

        @tf.function(jit_compile=args.jit, autograph=False)
        def chain(z: Any, x: Any) -> Any:
            for _ in range(CHAIN_LENGTH):
                z = z + x
            return tf.reduce_sum(z)

        z, x = tf.random.uniform([CHAIN_ELEMENTS]), tf.random.uniform([CHAIN_ELEMENTS])
        return lambda: chain(z, x)

    model, inputs, target, loss_fn, optimizer = define(name)
    inputs, target = tf.nest.map_structure(tf.constant, (inputs, target))
    optimizer.build(model.trainable_variables)

    @tf.function(jit_compile=args.jit)
    def update(inputs: Any, target: Any) -> Any:
        with tf.GradientTape() as tape:
            loss = loss_fn(target, model(inputs, training=True))
        optimizer.apply(tape.gradient(loss, model.trainable_variables), model.trainable_variables)
        return loss

    return lambda: update(inputs, target)


if __name__ == "__main__":
    p = harness.parser(__doc__)
    p.add_argument("--jit", action="store_true", help="compile the step with XLA")
    p.add_argument("--onednn", action="store_true", help="use TensorFlow's oneDNN kernels")
    harness.main(p, build)
