"""Time of one training step in JAX on the CPU: one jitted function, NHWC, donated state."""

import argparse
from itertools import pairwise
from typing import Any

import harness
from harness import CHAIN_ELEMENTS, CHAIN_LENGTH, VOCAB


def define(name: str) -> tuple[Any, ...]:
    """Returns (parameters, statistics, data, loss(parameters, statistics, data, key), optimizer)."""
    import jax
    import jax.numpy as jnp
    import numpy as np
    import optax
    from jax import lax
    from jax.nn import relu, sigmoid

    rng = np.random.default_rng(0)

    def normal(*shape: int) -> Any:
        return rng.standard_normal(shape, dtype=np.float32)

    def labels(classes: int, *shape: int) -> Any:
        return rng.integers(classes, size=shape, dtype=np.int32)

    def weight(*shape: int) -> Any:
        return (rng.uniform(-1, 1, shape) / np.sqrt(np.prod(shape[:-1]))).astype(np.float32)

    def layer(*shape: int) -> Any:
        return weight(*shape), np.zeros(shape[-1], np.float32)

    def dense(p: Any, x: Any) -> Any:
        return x @ p[0] + p[1]

    def conv(w: Any, x: Any, stride: int = 1, pad: int = 0) -> Any:
        n = x.ndim - 2
        layout = ("NWC", "WIO", "NWC") if n == 1 else ("NHWC", "HWIO", "NHWC")
        return lax.conv_general_dilated(x, w, (stride,) * n, [(pad, pad)] * n, dimension_numbers=layout)

    def pool(x: Any, size: int, stride: int, pad: int = 0) -> Any:
        n = x.ndim - 2
        return lax.reduce_window(
            x,
            -jnp.inf,
            lax.max,
            (1, *[size] * n, 1),
            (1, *[stride] * n, 1),
            [(0, 0), *[(pad, pad)] * n, (0, 0)],
        )

    def cross_entropy(logits: Any, y: Any) -> Any:
        return optax.softmax_cross_entropy_with_integer_labels(
            logits.reshape(-1, logits.shape[-1]), y.ravel()
        ).mean()

    if name == "tiny-mlp":

        def loss(p: Any, stats: Any, data: Any, key: Any) -> Any:
            x, y = data
            for d, slope in p[:-1]:
                x = dense(d, x)
                x = jnp.where(x > 0, x, slope * x)
            return optax.sigmoid_binary_cross_entropy(dense(p[-1], x), y).mean(), stats

        p: Any = [(layer(n, 16), np.full(16, 0.25, np.float32)) for n in (100, 16, 16)] + [layer(16, 1)]
        return p, (), (normal(1000, 100), labels(2, 1000, 1).astype(np.float32)), loss, optax.adam(1e-3)

    if name == "deep-mlp":

        def loss(p: Any, stats: Any, data: Any, key: Any) -> Any:
            x, y = data
            for d in p[:-1]:
                x = relu(dense(d, x))
            return cross_entropy(dense(p[-1], x), y), stats

        sizes = [100, 64] + [1024] * 5 + [10]
        p = [layer(a, b) for a, b in pairwise(sizes)]
        return p, (), (normal(32, 100), labels(10, 32)), loss, optax.sgd(1e-3)

    if name == "mnist-cnn":

        def loss(p: Any, stats: Any, data: Any, key: Any) -> Any:
            x, y = data
            for w, b in p[:2]:
                x = pool(relu(conv(w, x) + b), 2, 2)
            x = x.reshape(len(x), -1)
            x = jnp.where(jax.random.bernoulli(key, 0.5, x.shape), 2 * x, 0)
            return cross_entropy(dense(p[2], x), y), stats

        p = [layer(3, 3, 1, 32), layer(3, 3, 32, 64), layer(1600, 10)]
        return p, (), (normal(128, 28, 28, 1), labels(10, 128)), loss, optax.adam(1e-3)

    if name == "audio-conv1d":

        def loss(p: Any, stats: Any, data: Any, key: Any) -> Any:
            x, y = data
            for (w, b), stride in zip(p, (4, 1), strict=False):
                x = pool(relu(conv(w, x, stride) + b), 4, 4)
            return cross_entropy(dense(p[3], relu(dense(p[2], x.reshape(len(x), -1)))), y), stats

        p = [layer(40, 1, 32), layer(20, 32, 32), layer(7808, 28), layer(28, 2)]
        return p, (), (normal(32, 16000, 1), labels(2, 32)), loss, optax.adam(1e-3)

    if name == "resnet18":
        blocks = [
            b
            for cin, cout, s in [(64, 64, 1), (64, 128, 2), (128, 256, 2), (256, 512, 2)]
            for b in ((cin, cout, s), (cout, cout, 1))
        ]
        shapes = {"stem": (7, 7, 3, 64)}
        for i, (cin, cout, stride) in enumerate(blocks):
            shapes |= {f"{i}a": (3, 3, cin, cout), f"{i}b": (3, 3, cout, cout)}
            if stride != 1:
                shapes[f"{i}skip"] = (1, 1, cin, cout)

        def loss(p: Any, stats: Any, data: Any, key: Any) -> Any:
            updated = {}

            def conv_norm(k: str, x: Any, stride: int = 1) -> Any:
                w, scale, shift = p[k]
                x = conv(w, x, stride, len(w) // 2)
                mean, var = x.mean((0, 1, 2)), x.var((0, 1, 2))
                updated[k] = 0.9 * stats[k] + 0.1 * jnp.stack([mean, var])
                return (x - mean) * (lax.rsqrt(var + 1e-5) * scale) + shift

            x, y = data
            x = pool(relu(conv_norm("stem", x, 2)), 3, 2, 1)
            for i, (_, _, stride) in enumerate(blocks):
                skip = x if stride == 1 else conv_norm(f"{i}skip", x, stride)
                x = relu(conv_norm(f"{i}b", relu(conv_norm(f"{i}a", x, stride))) + skip)
            return cross_entropy(dense(p["out"], x.mean((1, 2))), y), updated

        p = {
            k: (weight(*s), np.ones(s[-1], np.float32), np.zeros(s[-1], np.float32))
            for k, s in shapes.items()
        } | {"out": layer(512, 10)}
        stats = {k: np.ones((2, s[-1]), np.float32) for k, s in shapes.items()}
        return (
            p,
            stats,
            (normal(16, 3, 64, 64).transpose(0, 2, 3, 1), labels(10, 16)),
            loss,
            optax.sgd(1e-3, 0.9),
        )

    if name == "lstm-lm":  # time-major

        def loss(p: Any, stats: Any, data: Any, key: Any) -> Any:
            def cell(state: Any, projected: Any) -> Any:
                h, c = state
                i, f, g, o = jnp.split(projected + h @ p["hidden"], 4, -1)
                c = sigmoid(f) * c + sigmoid(i) * jnp.tanh(g)
                h = sigmoid(o) * jnp.tanh(c)
                return (h, c), h

            x, y = data
            _, h = lax.scan(cell, (jnp.zeros((20, 150)),) * 2, dense(p["input"], p["embed"][x]))
            return cross_entropy(dense(p["out"], h.reshape(-1, 150)), y), stats

        p = {
            "embed": normal(VOCAB, 100),
            "input": layer(100, 600),
            "hidden": weight(150, 600),
            "out": layer(150, VOCAB),
        }
        return p, (), (labels(VOCAB, 35, 20), labels(VOCAB, 35, 20)), loss, optax.adam(1e-3)

    assert name == "gru-seq2seq"  # time-major

    def gru(p: Any, x: Any, reverse: bool = False) -> Any:
        def cell(h: Any, projected: Any) -> Any:
            (xr, xz, xn), (hr, hz, hn) = jnp.split(projected, 3, -1), jnp.split(dense(p[1], h), 3, -1)
            z = sigmoid(xz + hz)
            h = (1 - z) * jnp.tanh(xn + sigmoid(xr + hr) * hn) + z * h
            return h, h

        return lax.scan(cell, jnp.zeros((32, 128)), dense(p[0], x), reverse=reverse)[1]

    def seq2seq_loss(p: Any, stats: Any, data: Any, key: Any) -> Any:
        source, target, y = data
        x = p["source"][source]
        memory = dense(p["project"], jnp.concatenate([gru(p["forward"], x), gru(p["reverse"], x, True)], -1))
        state = gru(p["decoder"], p["target"][target])
        weights = jax.nn.softmax(jnp.einsum("tbd,sbd->bts", state, memory))
        both = jnp.concatenate([state, jnp.einsum("bts,sbd->tbd", weights, memory)], -1)
        return cross_entropy(dense(p["out"], jnp.tanh(dense(p["combine"], both.reshape(-1, 256)))), y), stats

    p = {
        "source": normal(VOCAB, 128),
        "target": normal(VOCAB, 128),
        "project": layer(256, 128),
        "combine": layer(256, 128),
        "out": layer(128, VOCAB),
        **{k: (layer(128, 384), layer(128, 384)) for k in ("forward", "reverse", "decoder")},
    }
    return p, (), [labels(VOCAB, 50, 32) for _ in range(3)], seq2seq_loss, optax.adam(1e-3)


def build(name: str, args: argparse.Namespace) -> harness.Step:
    import jax  # sizes its thread pool from the CPUs that the process may use
    import optax

    if name == "add-chain":

        @jax.jit
        def chain(z: Any, x: Any) -> Any:
            for _ in range(CHAIN_LENGTH):
                z = z + x
            return z.sum()

        z, x = (jax.random.uniform(jax.random.key(i), (CHAIN_ELEMENTS,)) for i in (0, 1))
        return lambda: chain(z, x)

    params, stats, data, loss_fn, optimizer = define(name)
    params, stats, data = jax.device_put((params, stats, data))
    state = params, stats, jax.jit(optimizer.init)(params), jax.random.key(0)

    def update(state: Any, data: Any) -> Any:
        params, stats, moments, key = state
        key, used = jax.random.split(key)
        (loss, stats), grads = jax.value_and_grad(loss_fn, has_aux=True)(params, stats, data, used)
        changes, moments = optimizer.update(grads, moments)
        return (optax.apply_updates(params, changes), stats, moments, key), loss

    update = jax.jit(update, donate_argnums=0)

    def step() -> Any:
        nonlocal state
        state, loss = update(state, data)  # all outputs become ready together
        return loss

    return step


if __name__ == "__main__":
    harness.main(harness.parser(__doc__), build)
