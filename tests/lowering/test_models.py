"""Whole models against their direct evaluation in NumPy and SciPy, and against finite differences."""

from pathlib import Path

import pytest
from checks import assert_matches_reference, compiled, sections

MODELS = {
    f"{path.stem}: {title}": text
    for path in sorted(Path(__file__).with_name("models").glob("*.txt"))
    for title, text in sections(path).items()
}


@pytest.mark.parametrize(
    "title", [pytest.param(title, marks=pytest.mark.slow if "(slow)" in title else []) for title in MODELS]
)
def test_density_gradient_and_records(title):
    model = compiled(MODELS[title])
    for seed in range(2):
        assert_matches_reference(model, seed)
