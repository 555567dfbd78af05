import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as reference

from gearzoo import DataSpec
from gearzoo.tasks.calibration import fit_temperature
from gearzoo.tasks.classification import classification_metrics, confusion_matrix

SPEC = DataSpec(1, 8, tuple("abcd"), faults={"a": (), "b": ("x",), "c": ("x", "y"), "d": ("y",)})


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=1, max_size=60))
def test_metrics_match_scikit_learn(pairs):
    labels, predicted = torch.tensor(pairs).T
    found = classification_metrics(torch.eye(4)[predicted], labels, SPEC, detailed=True)
    expected = {
        "accuracy": reference.accuracy_score(labels, predicted),
        "balanced_accuracy": reference.balanced_accuracy_score(labels, predicted),
        "f1": reference.f1_score(labels, predicted, average="macro"),
    }
    recalls = reference.recall_score(labels, predicted, labels=range(4), average=None)
    expected |= {f"recall/{'abcd'[label]}": recalls[label] for label in labels.tolist()}
    has_x = np.isin(labels, [1, 2]), np.isin(predicted, [1, 2])
    if has_x[0].any():
        expected["component_f1/x"] = reference.f1_score(*has_x)
    assert {name: found[name] for name in expected} == pytest.approx(expected)
    matrix = reference.confusion_matrix(labels, predicted, labels=range(4))
    assert confusion_matrix(predicted, labels, 4).tolist() == matrix.tolist()


@pytest.mark.parametrize("temperature", [0.05, 1, 30])
def test_calibration_recovers_the_temperature(temperature):
    torch.manual_seed(0)
    logits = 2 * torch.randn(20_000, 4)
    labels = torch.multinomial(logits.softmax(1), 1)[:, 0]
    assert fit_temperature(logits * temperature, labels) == pytest.approx(temperature, rel=0.05)


def test_a_few_right_answers_do_not_make_a_model_certain():
    labels = torch.arange(20) % 2
    scores = torch.eye(2)[labels]
    assert 0.95 < (scores / fit_temperature(scores, labels)).softmax(1).max() < 0.99
