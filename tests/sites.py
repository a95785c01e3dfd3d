"""Real tables, split among sites."""

import json

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import load_file
from sklearn import datasets
from torch import nn

NAMES = ("north", "south", "west")


def patients():
    """Breast cancer, with a text label, an ID and a ward. The last ward has two patients."""
    frame = datasets.load_breast_cancer(as_frame=True).frame.iloc[:, [0, 1, 3, 4, 7, -1]]
    frame = frame.sample(frac=1, random_state=0).reset_index(drop=True)
    frame["target"] = frame["target"].map({0: "malignant", 1: "benign"})
    frame["patient"] = [f"Secret{number}" for number in range(len(frame))]
    frame["ward"] = np.where(frame.index % 2, "a", "b")
    frame.loc[:1, "ward"] = "SecretWard"
    return frame


def write_sites(folder, frames):
    paths = [folder / f"{name}.csv" for name in NAMES[: len(frames)]]
    for frame, path in zip(frames, paths, strict=True):
        frame.to_csv(path, index=False)
    return paths


def hospitals():
    frame = patients()
    return [frame[:100].copy(), frame[100:250].copy(), frame[250:].copy()]


def spec(data=(), task=(), **changes):
    data = {"kind": "site", "label": "target", "ignore": "patient"} | dict(data)
    task = {"kind": "classification", "data": data, "model": "linear"} | dict(task)
    return {"agents": 3, "rounds": 40, "evaluate_every": 20, "task": task, "optimizer": {"lr": 0.1}} | changes


def usage_of(path):
    with safe_open(path, "pt") as file:
        return json.loads(file.metadata()["peermix"])


def encode(frame, table):
    """As docs/tables.md says, without peermix."""
    parts = [
        frame[[each["name"]]].astype(str).to_numpy() == np.array([each["categories"]], dtype=object)
        if "categories" in each
        else (frame[[each["name"]]].to_numpy() - each["mean"]) / each["std"]
        for each in table["features"]
    ]
    return torch.tensor(np.hstack(parts).astype(np.float32))


def accuracy_in_plain_torch(path, frame, hidden=None):
    table = usage_of(path)["table"]
    inputs, classes = encode(frame, table), table["label"]["categories"]
    model = nn.Linear(inputs.shape[1], hidden or len(classes))
    if hidden:
        model = nn.Sequential(model, nn.ReLU(), nn.Linear(hidden, len(classes)))
    model.load_state_dict(load_file(path))
    return np.mean(np.array(classes)[model(inputs).argmax(1)] == frame[table["label"]["name"]].astype(str))
