"""A plain Trainer on DataLoaders as users write them."""

import lightning
import pytest
import torch
from torch import nn
from torch.utils.data import DataLoader, StackDataset, TensorDataset

import gearzoo

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")

SPEC = gearzoo.DataSpec(channels=1, window=256, classes=("a", "b", "c"))
WINDOWS = torch.randint(-99, 99, (24, 1, 256), generator=torch.Generator().manual_seed(0)).float()
LABELS = torch.arange(24) % 3


class Linear(gearzoo.Classifier):
    def __init__(self, spec):
        super().__init__(spec)
        self.net = nn.Sequential(nn.Flatten(), nn.Linear(spec.window, spec.num_classes))


class TakesDictionaries(Linear):
    def on_before_batch_transfer(self, batch, dataloader_idx):
        return batch["signal"], batch["fault"]


def predictions(dataset, cls=Linear, unlabelled=None, **arguments):
    torch.manual_seed(0)
    model, loader = cls(SPEC), DataLoader(dataset, 8)
    trainer = lightning.Trainer(max_epochs=1, accelerator="cpu", barebones=True, **arguments)
    trainer.fit(model, loader, loader)
    trainer.test(model, loader)
    return torch.cat(trainer.predict(model, DataLoader(unlabelled or dataset, 8)))


@pytest.mark.parametrize(
    ("windows", "labels"),
    [
        (WINDOWS.double(), LABELS.int()),
        (WINDOWS.short(), LABELS.double()),
        (WINDOWS[:, 0], LABELS[:, None]),
    ],
)
def test_numpy_types_and_spare_axes_give_the_same_model(windows, labels):
    found = predictions(TensorDataset(windows, labels), unlabelled=list(windows))
    assert torch.equal(found, predictions(TensorDataset(WINDOWS, LABELS)))


def test_a_model_may_unpack_a_batch_of_its_own_kind():
    found = predictions(StackDataset(signal=WINDOWS, fault=LABELS), TakesDictionaries)
    assert torch.equal(found, predictions(TensorDataset(WINDOWS, LABELS)))


@pytest.mark.parametrize(
    ("dataset", "cause"),
    [
        (TensorDataset(WINDOWS, LABELS + 1), "label 3.*from 0 to 2"),
        (TensorDataset(WINDOWS, LABELS / 2), r"label 0\.5"),
        (TensorDataset(WINDOWS, torch.eye(3)[LABELS]), "one-hot"),
        (TensorDataset(WINDOWS.mT, LABELS), "^This model.*channels before the samples"),
        (TensorDataset(WINDOWS / 0, LABELS), "NaN or infinity"),
        (TensorDataset(WINDOWS), r"yields \(Tensor\).*\(windows, labels\)"),
        (TensorDataset(WINDOWS, LABELS, LABELS), r"yields \(Tensor, Tensor, Tensor\)"),
        (StackDataset(WINDOWS, ["a", "b", "c"] * 8), "place in spec.classes"),
        (StackDataset(signal=WINDOWS, fault=LABELS), r"yields \(dict\)"),
    ],
)
def test_a_batch_that_the_model_cannot_take_is_refused_by_its_cause(dataset, cause):
    with pytest.raises(gearzoo.UserError, match=cause):
        predictions(dataset)


@pytest.mark.parametrize("precision", ["bf16-true", "64-true"])
def test_a_precision_that_converts_the_weights_is_refused(precision):
    with pytest.raises(gearzoo.UserError, match="bf16-mixed"):
        predictions(TensorDataset(WINDOWS, LABELS), precision=precision)
