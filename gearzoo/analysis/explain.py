"""`gearzoo explain`: the evidence in one recording, on one page."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NotRequired, TypedDict

import numpy as np
import torch

from gearzoo.analysis import evidence_plots, plots
from gearzoo.analysis.bands import BANDS, band_effects
from gearzoo.analysis.page import Page, Section
from gearzoo.config.overrides import Overrides, Plugins, parse_overrides, section
from gearzoo.config.schema import build
from gearzoo.core.batch import Batch
from gearzoo.core.errors import UserError
from gearzoo.core.tables import Row, percent
from gearzoo.data.opening import segments_of
from gearzoo.data.order_tracking import by_angle
from gearzoo.data.recording import Recording
from gearzoo.data.selection import FileSettings
from gearzoo.data.shafts import Shaft
from gearzoo.data.signal import Signal
from gearzoo.data.streaming import batches_of
from gearzoo.inference.loading import model_from
from gearzoo.inference.predict import Diagnosis, diagnose, settings_for
from gearzoo.models.classifier import Classifier
from gearzoo.models.layers.combs import ORDINARY_EVIDENCE, CombSearch, without_hum
from gearzoo.models.layers.envelopes import EnvelopeSpectra

_SECONDS, _MOST_WINDOWS, _MOST_SAMPLES, _FEWEST_SAMPLES = 2.0, 8, 2**21, 512
_HARMONICS, _TOLERANCE = 4, 0.04


@dataclass(frozen=True)
class ExplanationSettings(Plugins):
    #: The page, or a folder for it. By default, `NAME.explained.html` in the working folder.
    output: str = "."


class OrderEvidence(TypedDict):
    name: str
    order: float
    #: Where its comb was clearest.
    found_at: float
    evidence: float


class BandEffect(TypedDict):
    low: float
    high: float
    #: What the band adds to the log odds of the likeliest class.
    effect: float


class Explanation(TypedDict):
    page: str
    rpm: float | None
    #: The strongest first.
    orders: list[OrderEvidence]
    # These need a checkpoint.
    diagnosis: NotRequired[Diagnosis]
    band_unit: NotRequired[str]
    bands: NotRequired[list[BandEffect]]


def explain(
    file: str | Path, overrides: Overrides = (), *, model: Classifier | str | Path | None = None
) -> Explanation:
    """Write a page with a recording's waveform, spectrum and envelope order spectrum.

    Args:
        file: A recording in any readable format.
        overrides: `output`, `plugins`, and `data.*` keys such as `data.rpm` and `data.orders.NAME`.
        model: A model or a checkpoint. It adds the diagnosis, and the bands that decided it.

    Example:
        >>> settings = {"data.rpm": 1797, "data.orders": gearzoo.bearing_orders(9, 0.3126, 1.537)}
        >>> gearzoo.explain("new.wav", settings)["orders"][0]["name"]
        'inner'
    """
    tree = parse_overrides(overrides)
    options = build(
        ExplanationSettings, {key: value for key, value in tree.items() if key != "data"}
    )
    model = None if model is None else model_from(model)
    given, recording = section(tree, "data"), Recording(Path(file).expanduser(), "")
    settings = settings_for(model, given) if model else build(FileSettings, given, "data.")
    page = Page("explain", options.output, f"{Path(file).stem}.explained.html")
    selection, spec = (
        settings.selection(model.spec if model else None),
        model.spec if model else None,
    )
    part = segments_of(recording, settings.variable, settings.segments)[0]
    signal = selection.pick(selection.open(part, keep=False))
    if len(signal) < _FEWEST_SAMPLES:
        raise UserError(f"{file} has {len(signal)} samples. It takes {_FEWEST_SAMPLES} to explain.")
    rate = signal.sample_rate or (spec.sample_rate if spec else None)
    samples, notes = next(signal.blocks())[:_MOST_SAMPLES], []
    try:
        shaft = settings.shaft_of(part, signal, rate)
    except UserError as error:
        if settings.orders or settings.rpm:
            raise
        shaft, notes = None, [f"To mark fault orders, add data.orders.NAME=ORDER. {error}"]
    explanation = Explanation(page=str(page.path), rpm=shaft.mean_rpm if shaft else None, orders=[])
    with plots.style():
        sections = [_signal_section(signal, samples, rate, shaft)]
        sections.append(_envelope_section(explanation, samples, rate, shaft, settings.orders or {}))
        sections[-1].notes += notes
        if model:
            sections.insert(0, _diagnosis_section(explanation, model, recording, settings))
    page.write(sections)
    return explanation


def _signal_section(
    signal: Signal, samples: np.ndarray, rate: float | None, shaft: Shaft | None
) -> Section:
    facts = [f"{len(signal):,} samples", f"{rate:g} Hz" if rate else "no rate is known"]
    facts += [f"{shaft.mean_rpm:.5g} rpm"] if shaft else []
    facts += [f"the first {len(samples):,} are shown"] * (len(samples) < len(signal))
    found = Section("The recording", f"{signal.source}: {', '.join(facts)}")
    titles = [
        t if isinstance(t := signal.title(c), str) else f"channel {t}" for c in signal.channels
    ]
    found.add("signal", "Waveform and spectrum.", evidence_plots.signal(samples, titles, rate))
    return found


@torch.no_grad()
def _envelope_section(
    explanation: Explanation,
    samples: np.ndarray,
    rate: float | None,
    shaft: Shaft | None,
    orders: dict[str, float],
) -> Section:
    """Averaged over windows of two seconds, as `ordernet` sees them."""
    per_unit = rate or 1.0
    if shaft and rate:
        per_unit, seconds = rate * 60 / shaft.mean_rpm, len(samples) / rate
        if len(shaft.turns) > 2:  # By angle, so that a changing speed smears no line.
            times = np.r_[shaft.seconds[shaft.seconds < seconds], seconds]
            samples = by_angle(
                "the recording", samples, rate, Shaft(times, shaft.turns_at(times)), per_unit
            )
    window = min(len(samples), max(_FEWEST_SAMPLES, round(_SECONDS * rate)) if rate else 2**15)
    windows = torch.from_numpy(samples).unfold(
        0, window, max(window // 2, len(samples) // _MOST_WINDOWS)
    )
    spectra = EnvelopeSpectra(window)
    prominences, per_line = spectra(windows), per_unit / window / spectra.per_cycle
    if rate:
        prominences = without_hum(
            prominences, torch.full((len(windows),), window / rate), spectra.per_cycle
        )
    if orders:
        lines = torch.tensor(list(orders.values())).expand(len(windows), -1) / per_line
        combs = CombSearch(_HARMONICS, _TOLERANCE)(prominences, lines)
        columns = (
            orders.items(),
            (combs.lines.median(0).values * per_line).tolist(),
            combs.evidence.mean(0).tolist(),
        )
        ranked = sorted(zip(*columns), key=lambda row: -row[2])
        explanation["orders"] = [
            {"name": name, "order": order, "found_at": at, "evidence": evidence}
            for (name, order), at, evidence in ranked
        ]
    unit = "order, in strikes a turn" if shaft else "Hz" if rate else "cycles a sample"
    found = Section(
        "Envelope spectrum", "How regularly the vibration knocks, by the rate of the knocks."
    )
    if orders:
        found.tables = {"": order_rows(explanation["orders"])}
        found.notes.append(
            "Evidence is the mean natural logarithm by which an order's first four harmonics stand "
            f"above their surroundings. Noise gives about 0.6, and healthy bearings up to about "
            f"{ORDINARY_EVIDENCE}. A shaft's own orders show on healthy machines too."
        )
    clearer = prominences.mean(0).flatten(0, 1)
    clearer = clearer.topk(prominences.shape[2] // 2, dim=0).values.mean(0).numpy()
    marks = {row["name"]: row["found_at"] for row in explanation["orders"]}
    highest = 1.15 * _HARMONICS * max(marks.values()) if marks else 25 if shaft else np.inf
    figure = evidence_plots.envelope(clearer, per_line, highest, unit, marks, _HARMONICS)
    found.add(
        "envelope",
        "The clearer half of 27 demodulations, with each order's harmonics marked.",
        figure,
    )
    return found


def order_rows(orders: Iterable[OrderEvidence]) -> list[Row]:
    return [
        {
            "rank": rank,
            "fault": found["name"],
            "order": f"{found['order']:.4g}",
            "found at": f"{found['found_at']:.4g}",
            "evidence": f"{found['evidence']:.2f}",
            "": "stands out" if found["evidence"] > ORDINARY_EVIDENCE else "",
        }
        for rank, found in enumerate(orders, start=1)
    ]


def _diagnosis_section(
    explanation: Explanation, model: Classifier, recording: Recording, settings: FileSettings
) -> Section:
    spec = model.spec
    (diagnosis,) = diagnose(model, recording, settings, str(recording.path), per_window=False)
    chances = sorted(diagnosis["probabilities"].items(), key=lambda pair: -pair[1])
    batches = islice(batches_of(recording, settings, spec, model.required_orders), _MOST_WINDOWS)
    columns = [torch.cat(column) for column in zip(*((b.windows, *b.kinematics) for b in batches))]
    count = max(2, min(_MOST_WINDOWS, 2**17 // (spec.window * spec.channels)))
    windows, *kinematics = (column[:: max(1, len(column) // count)][:count] for column in columns)
    effects = band_effects(
        model, Batch(windows, None, tuple(kinematics)), spec.classes.index(chances[0][0])
    )
    rate = spec.window / spec.turns if spec.turns else spec.sample_rate
    unit = "orders" if spec.turns else "Hz" if rate else "cycles a sample"
    edges = np.linspace(0, (rate or 1) / 2, BANDS + 1)
    bands = [
        BandEffect(low=a, high=b, effect=e)
        for a, b, e in zip(edges[:-1].tolist(), edges[1:].tolist(), effects.tolist())
    ]
    bands.sort(key=lambda band: -band["effect"])
    explanation.update({"diagnosis": diagnosis, "band_unit": unit, "bands": bands})
    rows = [{"class": name, "probability, %": percent(chance)} for name, chance in chances]
    simulated = model.provenance.get("simulated", False)
    found = Section(
        f"Diagnosis: {diagnosis['label']}", deciding_bands(explanation), simulated, {"": rows}
    )
    if diagnosis["unfamiliar"]:
        found.notes.append(
            "The recording is unlike the training data, so these figures say little."
        )
    caption = (
        f"What each band adds to the log odds of '{chances[0][0]}', against noise in its place."
    )
    found.add("bands", caption, evidence_plots.bands(edges, effects, unit))
    return found


def deciding_bands(explanation: Explanation) -> str:
    strongest = explanation["bands"][0]["effect"]
    if strongest < 0.1:
        return "No band decided it: the same would be said of noise with this spectrum."
    deciding = [band for band in explanation["bands"][:3] if band["effect"] > strongest / 2]
    spans = ", ".join(f"{band['low']:.4g} to {band['high']:.4g}" for band in deciding)
    return f"Decided most by {spans} {explanation['band_unit']}."
