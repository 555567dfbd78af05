"""The dataset and the model that a resolved config describes."""

from gearzoo.config import Tree
from gearzoo.data.module import VibrationData
from gearzoo.errors import UserError
from gearzoo.models.classifier import Classifier
from gearzoo.models.recipe import Recipe
from gearzoo.registry import create_data, create_model
from gearzoo.spec import DataSpec


def open_data(config: Tree) -> VibrationData:
    name = config["data"]["name"]
    data = create_data(name, **_options(config["data"]))
    if not isinstance(data, VibrationData):
        raise UserError(f"The dataset '{name}' must subclass gearzoo.VibrationData.")
    return data


def build_model(config: Tree, spec: DataSpec) -> Classifier:
    model: Classifier = create_model(config["model"]["name"], spec, **_options(config["model"]))
    model.recipe = Recipe(**config["recipe"])
    return model


def _options(section: Tree) -> Tree:
    return {key: value for key, value in section.items() if key != "name"}
