"""What needs PyTorch or Pillow, and the example that uses both."""

import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from fastimb.augment import ImageAugmenter

ROOT = Path(__file__).parents[2]


def test_text_is_augmented_without_pytorch_or_pillow():
    code = """
import sys, fastimb
fastimb.augment.AugmentingOverSampler().fit_resample(["a b", "c d", "e f"], [0, 0, 1])
assert not {"torch", "PIL"} & set(sys.modules)
sys.modules["torch"] = None
import fastimb.torch
"""
    run = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True)
    assert 'pip install ".[torch]"' in run.stderr


def test_missing_pillow_names_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "PIL", None)
    with pytest.raises(ModuleNotFoundError, match=r"\[images\]"):
        ImageAugmenter()


def test_the_digits_example_learns_and_repeats(capsys):
    pytest.importorskip("torch")
    example = runpy.run_path(str(ROOT / "docs/examples/long_tailed_digits.py"))
    tables = []
    for _ in range(2):
        example["main"](["--seeds", "1", "--steps", "50"])
        tables.append(capsys.readouterr().out)
    assert tables[0] == tables[1]
    rows = [line.split("|") for line in tables[0].splitlines()[2:]]
    assert tuple(row[1].strip() for row in rows) == example["METHODS"]
    assert all(float(row[2]) > 0.25 for row in rows)  # chance is 0.1
