"""FLOPs and peak tensor memory of one PyTorch training step (no timing)."""

import json
import sys
import tempfile
from collections.abc import Callable
from itertools import accumulate
from typing import Any

import torch
from torch.profiler import ProfilerActivity, profile
from torch.utils.flop_counter import FlopCounterMode

import harness
from torch_models import define
from torch_steps import chain


def mib(tensors: Any) -> float:
    return float(sum(t.nbytes for t in tensors)) / 2**20


def transient_peak_mib(step: Callable[[], Any]) -> float:
    """The most that `step` has allocated at once, beyond the tensors that existed before it."""
    with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as profiler:
        step()
    with tempfile.NamedTemporaryFile(suffix=".json") as trace:
        profiler.export_chrome_trace(trace.name)
        with open(trace.name) as f:
            events = [e for e in json.load(f)["traceEvents"] if e.get("name") == "[memory]"]
    changes = [e["args"]["Bytes"] for e in sorted(events, key=lambda e: e["ts"])]
    return float(max(accumulate(changes))) / 2**20


def count_chain() -> dict[str, Any]:
    z, x = torch.rand(2, harness.CHAIN_ELEMENTS)
    return {"name": "add-chain", "peak_mib": round(mib([z, x]) + transient_peak_mib(lambda: chain(z, x)), 2)}


def count(name: str) -> dict[str, Any]:
    """FLOPs of matrix products and convolutions; bytes seen by PyTorch's CPU allocator."""
    model, inputs, target, loss_fn, optimizer_class, options = define(name, channels_last=True)
    if inputs[0].dim() == 4:
        model = model.to(memory_format=torch.channels_last)
        inputs = [x.to(memory_format=torch.channels_last) for x in inputs]
    optimizer = optimizer_class(model.parameters(), fused=True, **options)

    # oneDNN's LSTM is one opaque operator; without it the counter sees the products.
    with torch.backends.mkldnn.flags(enabled=False), FlopCounterMode(display=False) as counter:
        loss_fn(model(*inputs), target).backward()
    optimizer.step()
    optimizer.zero_grad()

    def step() -> None:
        loss_fn(model(*inputs), target).backward()
        optimizer.step()
        optimizer.zero_grad()

    peak = transient_peak_mib(step)
    moments = [t for state in optimizer.state.values() for t in state.values()]
    resident = mib([*model.parameters(), *model.buffers(), *moments, *inputs, target])
    return {
        "name": name,
        "gflop": round(counter.get_total_flops() / 1e9, 4),
        "parameters": sum(p.numel() for p in model.parameters()),
        "resident_mib": round(resident, 1),
        "transient_peak_mib": round(peak, 1),
        "peak_mib": round(resident + peak, 2),
    }


if __name__ == "__main__":
    torch.set_num_threads(harness.THREADS)
    for workload in sys.argv[1:] or harness.WORKLOADS + harness.MEDIUM_WORKLOADS:
        print(json.dumps(count_chain() if workload == "add-chain" else count(workload)), flush=True)
