"""Compares published models with transformers and peft: outputs, greedy text, training, and what we save."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import peft
import torch
import transformers as hf

MODELS = [
    "distilbert/distilgpt2",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "sentence-transformers/all-MiniLM-L6-v2",
]
SENTENCES = [
    "The lighthouse keeper counted 214 steps, and then the storm came.",
    "Naïve cafés serve crème brûlée.",
    "No.",
    "A ship that leaves at dawn has the whole day to be wrong about the weather.",
    "def area(r):\treturn 3.14 * r ** 2",
    "She wrote the date in the log, closed it, and went up to trim the lamp.",
    "東京 is far from Reykjavík.",
]
TOLERANCE = 1e-3
STEPS = 10


class Report:
    def __init__(self) -> None:
        self.has_failed = False

    def note(self, what: str, passes: bool, detail: str = "") -> None:
        self.has_failed |= not passes
        print(f"  {'ok    ' if passes else 'FAILED'} {what} {detail}", flush=True)

    def near(self, what: str, ours: np.ndarray, theirs: np.ndarray) -> None:
        error = float(np.abs(ours - theirs).max())
        self.note(what, error <= TOLERANCE, f"differ by {error:.1e}")


def run(*command: object) -> str:
    return subprocess.run(
        [str(part) for part in command], check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def batches_of(tokenizer: hf.PreTrainedTokenizerBase, is_causal: bool) -> dict[str, np.ndarray]:
    """Two sentences of unequal length for each step."""
    rows = [tokenizer(SENTENCES[i % len(SENTENCES)] + " Then")["input_ids"] for i in range(2 * STEPS)]
    lengths = np.array([len(row) for row in rows]).reshape(STEPS, 2)
    ids = np.array([row + [0] * (lengths.max() - len(row)) for row in rows]).reshape(STEPS, 2, -1)
    if is_causal:
        return {"ids": ids[..., :-1], "lengths": lengths - 1, "targets": ids[..., 1:]}
    return {"ids": ids, "lengths": lengths, "targets": lengths % 2}


def logits_of(model: torch.nn.Module, batches: dict[str, np.ndarray], step: int) -> tuple[torch.Tensor, ...]:
    """The logits and their targets, without padding."""
    ids, lengths, targets = (torch.tensor(batches[key][step]) for key in ("ids", "lengths", "targets"))
    mask = torch.arange(ids.shape[1]) < lengths[:, None]
    logits = model(input_ids=ids, attention_mask=mask.long()).logits
    return (logits[mask], targets[mask]) if logits.dim() == 3 else (logits, targets)


def outputs_of(model: torch.nn.Module, batches: dict[str, np.ndarray]) -> np.ndarray:
    with torch.no_grad():
        return logits_of(model.eval(), batches, 0)[0].numpy()


def losses_of(model: torch.nn.Module, batches: dict[str, np.ndarray]) -> np.ndarray:
    """Evaluation mode turns dropout off, and changes nothing else in these models."""
    optimizer = torch.optim.AdamW([each for each in model.eval().parameters() if each.requires_grad], 1e-4)
    losses = []
    for step in range(STEPS):
        loss = torch.nn.functional.cross_entropy(*logits_of(model, batches, step))
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        losses.append(loss.item())
    return np.array(losses)


def check_training(report: Report, programs: Path, name: str, is_causal: bool, scratch: Path) -> None:
    tokenizer = hf.AutoTokenizer.from_pretrained(name)
    loader = hf.AutoModelForCausalLM if is_causal else hf.AutoModelForSequenceClassification
    batches = batches_of(tokenizer, is_causal)
    np.savez(scratch / "batches.npz", **batches)
    start = name
    if not is_causal:  # Both sides need the same new head.
        start = str(scratch / "start")
        loader.from_pretrained(name, num_labels=2, ignore_mismatched_sizes=True).save_pretrained(start)
        tokenizer.save_pretrained(start)

    for kind in ("full", "LoRA"):
        model, source, saved = loader.from_pretrained(start, dtype=torch.float32), start, scratch / kind
        if kind == "LoRA":
            task = "CAUSAL_LM" if is_causal else "SEQ_CLS"
            model = peft.get_peft_model(model, peft.LoraConfig(task_type=task, target_modules="all-linear"))
            source = str(scratch / "adapter")
            model.save_pretrained(source)
        task = "causal_lm" if is_causal else "classifier"
        run(programs / "transformers_exchange", task, source, scratch / "batches.npz", saved)
        ours = dict(np.load(saved / "results.npz"))
        if is_causal:
            mask = np.arange(batches["ids"].shape[-1]) < batches["lengths"][0][:, None]
            ours |= {key: ours[key][mask] for key in ("before", "after")}
        report.near(f"{kind}: logits", ours["before"], outputs_of(model, batches))
        report.near(f"{kind}: {STEPS} losses", ours["losses"], losses_of(model, batches))
        if kind == "LoRA":
            again = peft.PeftModel.from_pretrained(loader.from_pretrained(start, dtype=torch.float32), saved)
        else:
            again, found = loader.from_pretrained(saved, output_loading_info=True)
            report.note("full: no tensor is missing or unexpected", not any(found.values()))
        report.near(f"{kind}: logits of what we saved", ours["after"], outputs_of(again, batches))
        same = hf.AutoTokenizer.from_pretrained(saved)(SENTENCES) == tokenizer(SENTENCES)
        report.note(f"{kind}: the tokenizer that we saved", same)


def check_generation(report: Report, programs: Path, name: str) -> None:
    tokenizer = hf.AutoTokenizer.from_pretrained(name)
    model = hf.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    prompts = {"greedy tokens": ("The lighthouse keeper", [])}
    if tokenizer.chat_template:
        prompts["chat"] = ("Why is the sky blue?", ["--chat"])
    for what, (prompt, flags) in prompts.items():
        chat = [{"role": "user", "content": prompt}]
        text = (
            tokenizer.apply_chat_template(chat, tokenize=False, add_generation_prompt=True)
            if flags
            else prompt
        )
        inputs = tokenizer(text, return_tensors="pt", add_special_tokens=not flags)
        theirs = model.generate(**inputs, do_sample=False, max_new_tokens=40)[0, inputs.input_ids.shape[1] :]
        ours = json.loads(
            run(programs / "tare", "generate", name, "--prompt", prompt, "--tokens", 40, "--json", *flags)
        )
        same = ours["ids"] == theirs.tolist() and ours["text"] == tokenizer.decode(
            theirs, skip_special_tokens=True
        )
        report.note(what, same, f"({len(theirs)})")


def check_embedding(report: Report, programs: Path, name: str, scratch: Path) -> None:
    (scratch / "lines.txt").write_text("\n".join(SENTENCES) + "\n")
    run(programs / "tare", "embed", name, scratch / "lines.txt", "--output", scratch / "rows.npy")
    tokenizer, model = hf.AutoTokenizer.from_pretrained(name), hf.AutoModel.from_pretrained(name)
    with torch.no_grad():
        rows = [model(**tokenizer(line, return_tensors="pt")).last_hidden_state.mean(1) for line in SENTENCES]
    report.near("embeddings", np.load(scratch / "rows.npy"), torch.cat(rows).numpy())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path, help="the folder of tare and transformers_exchange")
    parser.add_argument("models", nargs="*", default=MODELS)
    args = parser.parse_args()
    hf.logging.set_verbosity_error()
    hf.logging.disable_progress_bar()
    torch.manual_seed(0)
    report = Report()
    for name in args.models:
        print(name, flush=True)
        is_causal = hf.AutoConfig.from_pretrained(name).model_type in ("gpt2", "llama")
        with tempfile.TemporaryDirectory() as folder:
            if is_causal:
                check_generation(report, args.programs, name)
            else:
                check_embedding(report, args.programs, name, Path(folder))
            check_training(report, args.programs, name, is_causal, Path(folder))
    return int(report.has_failed)


if __name__ == "__main__":
    sys.exit(main())
