"""What was read, in words."""

from gearzoo.data.corpus import Corpus
from gearzoo.data.module import VibrationData
from gearzoo.data.units import sharing_note


def narrate(data: VibrationData) -> list[str]:
    counts = " / ".join(str(len(windows)) for windows in data.windows.values())
    lines = [
        f"{data.spec.num_classes} classes, window {data.window}; {counts} train / val / test "
        "windows",
        f"Sensors: {_sensors(data.corpus)}",
        f"Sample rate: {_rate(data.corpus)}",
        f"Split: {data.division.description}",
    ]
    if data.healthy_only:
        lines.append(f"Only '{data.spec.healthy}' trains; every other class counts as anomalous.")
    if unlabelled := sum(row.label == "" for row in data.table):
        apart = len(set(data.unlabelled_windows.recording.tolist()))
        tested = f"; {unlabelled - apart} are, or overlap, tests and are left out"
        lines.append(
            f"{unlabelled} unlabelled recording(s), which only a method= uses"
            + tested * (apart < unlabelled)
        )
    if data.turns:
        lines.append(f"Order tracking: {data.turns:g} turns a window")
    return [*lines, *filter(None, [sharing_note(data.inseparable, data.corpus)]), *data.remarks()]


def _sensors(corpus: Corpus) -> str:
    plan = corpus.facts.plan
    sensors = ", ".join(plan.names or (f"channel {column}" for column in plan.columns))
    aside = "; ".join(f"{title} ({reason})" for title, reason in corpus.facts.set_aside[:8])
    return f"{sensors}. Set aside: {aside}" if aside else sensors


def _rate(corpus: Corpus) -> str:
    facts = corpus.facts
    if not facts.sample_rate:
        return "no rate is known (data.sample_rate=HZ gives one)"
    others = sorted({rate for rate in facts.rates if rate and rate != facts.sample_rate})
    words = f"{facts.sample_rate:g} Hz"
    if not others or facts.band == facts.sample_rate / 2:
        return f"{words}, from {facts.rate_source}"
    words += f", resampled from {', '.join(f'{rate:g}' for rate in others[:5])} Hz"
    return f"{words}; every recording is cut at {facts.band:g} Hz" if facts.band else words
