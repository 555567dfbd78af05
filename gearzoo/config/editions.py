"""What the shipped experiments' `for_model` settings were, so that older folders go on."""

from gearzoo.config.overrides import Settings

#: Raise it whenever such a setting changes, and add the former ones below.
EDITION = 2
#: By experiment and edition, where they differ from today's. Edition 0 had none.
_FORMER: dict[tuple[str, int], Settings] = {
    ("eca_cn_phm2009", 1): {"eca_cn": {"recipe": {"lr": 0.01, "epochs": 13}}},
}


def former_entries(experiment: str, edition: int) -> Settings | None:
    """None where the experiment's file holds."""
    return _FORMER.get((experiment, edition)) if edition else {}
