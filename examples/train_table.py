"""Train a TabDDPM (Kotelnikov et al., 2023) on a CSV file, and write a model folder.

Needs torch, diffusers, pandas, scikit-learn, onnx and safetensors.
"""
import argparse
import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from csv_table import MISSING_VALUES, detect_decimal_mark, merge_spellings, normalize_name, parse_number, read_columns
from diffusers import DDPMScheduler
from safetensors.torch import save_file
from sklearn.preprocessing import QuantileTransformer
from torch import Tensor, nn
from torch.nn import functional as F
from train import chain, sinusoid

LEVELS, BATCH, FEWEST_NUMBERS, MOST_CLASSES = 100, 512, 11, 5000

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("table", type=Path, help="UTF-8, with a header; may be .gz")
parser.add_argument("folder", type=Path)
parser.add_argument("--label", help="a column to give the model as an input, in place of sampling it")
parser.add_argument("--drop", nargs="+", default=[], metavar="COLUMN", help="such as names and ids")
parser.add_argument("--categorical", nargs="+", default=[], metavar="COLUMN", help="numbers that are codes")
parser.add_argument("--case-sensitive", nargs="+", default=[], metavar="COLUMN", help="where a and A are two classes")
parser.add_argument("--separator", help="default: detected")
parser.add_argument("--decimal", choices=[".", ","], metavar="MARK", help=". or , (default: detected)")
parser.add_argument("--header-line", type=int, metavar="NUMBER", help="counting from 1; default: detected")
parser.add_argument("--width", type=int, default=256, help="of the hidden layers")
parser.add_argument("--steps", type=int, help="default: 300 passes over the table, in 1,000 to 15,000 steps")
args = parser.parse_args()


def find_column(name: str) -> str:
    matches = [name] if name in columns else [n for n in columns if normalize_name(n) == normalize_name(name)]
    if len(matches) != 1:
        raise ValueError(f"has no column {name!r} among {list(columns)}")
    return matches[0]


def is_numeric(cells: list[str]) -> bool:
    """Returns whether a column has many different numbers, under either decimal mark."""
    numeric = {cell for cell in set(cells) if np.isfinite([parse_number(cell, mark) for mark in ".,"]).any()}
    present = [cell in numeric for cell in cells if cell.lower() not in MISSING_VALUES]
    return len(set(map(normalize_name, numeric))) >= FEWEST_NUMBERS and 2 * sum(present) > len(present)


try:
    columns, separator = read_columns(args.table, args.separator, args.header_line)
    args.label = args.label and find_column(args.label)
    dropped, categorical, case_sensitive = (
        set(map(find_column, option)) for option in [args.drop, args.categorical, args.case_sensitive])
    columns = {name: cells for name, cells in columns.items() if name not in dropped}
    if not columns.keys() - {args.label}:
        raise ValueError("has no column left to sample")
    numeric_columns = {
        name: cells for name, cells in columns.items() if name not in {args.label, *categorical} and is_numeric(cells)}
    decimal_mark = args.decimal or detect_decimal_mark(numeric_columns, separator)
except (OSError, ValueError) as error:
    sys.exit(f"{args.table}: {error}")

table = pd.DataFrame(columns)
numbers, classes = {}, {}
for name, cells in columns.items():
    if name in numeric_columns:
        numbers[name] = pd.Series([parse_number(cell, decimal_mark) for cell in cells])
        words = table[name][~np.isfinite(numbers[name]) & ~table[name].str.lower().isin(MISSING_VALUES)]
        if len(words):
            sys.exit(f"column {name!r} has numbers, and also {words.iloc[0]!r}; empty such cells, or use --categorical")
        continue
    classes[name] = pd.Categorical(cells if name in case_sensitive else merge_spellings(cells))
    class_count = len(classes[name].categories)
    if class_count > min(MOST_CLASSES, max(FEWEST_NUMBERS, len(cells) / 2)):
        sys.exit(f"column {name!r} has {class_count} different texts; --drop it, or write it as plain numbers")
    if merged := sorted({*cells} - {*classes[name].categories}):
        print(f"column {name!r}: merged {merged[:5]} into other spellings; see --case-sensitive", file=sys.stderr)
label = classes.pop(args.label, None)
names = [name for name in table if name != args.label]
sizes = [len(classes[name].categories) if name in classes else 1 for name in names]
print(f"{len(table)} rows; numbers: {list(numbers)}; categories: {list(classes)}", file=sys.stderr)

torch.manual_seed(0)
settings: dict[str, object] = {
    "columns": [{"name": n, "values": list(classes[n].categories)} if n in classes else n for n in names],
    "whole_columns": [name for name, values in numbers.items() if (values.dropna() % 1 == 0).all()],
}
data = {name: torch.tensor(column.codes).long() for name, column in classes.items()}
if classes:
    settings["categorical"] = {"kind": "multinomial", "on": 1, "off": 0}
if numbers:
    scaler = QuantileTransformer(n_quantiles=min(1000, len(table)), output_distribution="normal", subsample=None)
    data |= dict(zip(numbers, torch.tensor(scaler.fit_transform(pd.DataFrame(numbers).to_numpy().copy()).T).float()))
    settings["scaling"] = {"sample": {"quantiles": np.maximum.accumulate(scaler.quantiles_).T.tolist()}}
conditions = {}
if label is not None:
    conditions[args.label] = torch.tensor(label.codes).long()
    settings["labels"] = {args.label: list(label.categories)}
observed = {name: data[name][~data[name].isnan()] for name in numbers}
noise = DDPMScheduler(
    LEVELS, beta_schedule="squaredcos_cap_v2", prediction_type="v_prediction", variance_type="fixed_large",
    clip_sample=False)


class Denoiser(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.time, self.lift = chain([64, width, width], nn.SiLU), nn.Linear(sum(sizes), width)
        self.label = nn.Embedding(1 if label is None else len(label.categories), width)
        self.body = nn.Sequential(nn.ReLU(), chain([width, width, width, sum(sizes)], nn.ReLU))

    def forward(self, sample: Tensor, timestep: Tensor, *label: Tensor) -> Tensor:
        return self.body(self.lift(sample) + self.time(sinusoid(timestep, 64)) + sum(map(self.label, label)))


def trial(model: nn.Module, count: int) -> tuple[dict[str, Tensor], Tensor]:
    """Noises some rows, and returns the network's inputs and output, and its loss."""
    rows, t = torch.randint(len(table), (count,)), torch.randint(LEVELS, (count,))
    abar = noise.alphas_cumprod[t]
    state, wanted = {}, {}
    for name, size in zip(names, sizes):
        clean = data[name][rows]
        if name in classes:
            noisy = torch.where(torch.rand(count) < abar, clean, torch.randint(size, (count,)))
            state[name], wanted[name] = F.one_hot(noisy, size).float(), clean
        else:
            # A gap is shown as a random value of its column, and is not scored.
            shown = torch.where(clean.isnan(), observed[name][torch.randint(len(observed[name]), (count,))], clean)
            eps = torch.randn(count)
            state[name], wanted[name] = noise.add_noise(shown, eps, t)[:, None], noise.get_velocity(clean, eps, t)
    inputs = {"sample": torch.cat([*state.values()], 1), "timestep": t, **{k: v[rows] for k, v in conditions.items()}}
    output, loss = model(*inputs.values()), torch.zeros(())
    for name, size, part in zip(names, sizes, output.split(sizes, 1)):
        if name in classes:
            # The reverse step multiplies in the cell's own evidence, so the logits must leave it out.
            evidence = abar[:, None] * state[name] + (1 - abar[:, None]) / size
            loss = loss + F.cross_entropy(part + evidence.log(), wanted[name])
        else:
            loss = loss + ((part[:, 0] - wanted[name].nan_to_num()) ** 2 * ~wanted[name].isnan()).mean() / 2
    return inputs | {"output": output.detach()}, loss / len(names)


model = Denoiser(args.width)
steps = args.steps or int(np.clip(300 * len(table) / BATCH, 1000, 15000))
optimizer = torch.optim.AdamW(model.parameters())
rate = torch.optim.lr_scheduler.OneCycleLR(optimizer, 3e-3, total_steps=steps, pct_start=0.05)
for step in range(steps):
    _, loss = trial(model, BATCH)
    optimizer.zero_grad()
    loss.backward()
    nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimizer.step()
    rate.step()
    if step % 1000 == 0:
        print(f"step {step} of {steps}: loss {loss.item():.3f}", file=sys.stderr)

# Each column is shuffled alone, so that the probe holds no row of the table.
data = {name: column[torch.randperm(len(column))] for name, column in data.items()}
probe, _ = trial(model.eval(), 16)
noise.save_config(args.folder)
inputs = list(probe)[:-1]
torch.onnx.export(
    model, tuple(probe[name] for name in inputs), args.folder / "model.onnx", dynamo=False, opset_version=17,
    input_names=inputs, output_names=["output"], dynamic_axes={name: {0: "batch"} for name in probe})
save_file(probe, args.folder / "probe.safetensors")
(args.folder / "backdrift.json").write_text(json.dumps(settings) + "\n")
