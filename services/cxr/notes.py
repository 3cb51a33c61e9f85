"""Explains results that a reader could take to contradict each other."""

from collections.abc import Iterator

from services.cxr.service import Reading

_NOTABLE_COVER_PERCENT = 10


def explain(reading: Reading) -> tuple[str, ...]:
    """A sentence or two for each disagreement among the outputs."""
    checks = _between_ensembles, _within_classes, _against_findings, _against_map
    return tuple(note for check in checks for note in check(reading))


def _leading_class(reading: Reading) -> tuple[str, float] | None:
    """The likeliest of normal, abnormal and opacity of any cause."""
    if (classes := reading.classes) is None:
        return None
    opaque = classes.pneumonia + (classes.covid19 or 0)
    odds = {"normal": classes.normal, "abnormal": classes.abnormal, "pneumonia": opaque}
    return max(odds.items(), key=lambda item: item[1])


def _between_ensembles(reading: Reading) -> Iterator[str]:
    if reading.pneumonia is None or (leading := _leading_class(reading)) is None:
        return
    name, probability = leading
    if reading.pneumonia.positive != (name == "pneumonia"):
        yield (
            f"The ensembles differ: the pneumonia score is {reading.pneumonia}, while the "
            f"likeliest class is {name} ({probability:.2f}). They are separate networks, and "
            "triage follows the score. Treat pneumonia as undecided."
        )


def _within_classes(reading: Reading) -> Iterator[str]:
    if (classes := reading.classes) is None or classes.covid19 is None:
        return
    rival = max(classes.normal, classes.abnormal)
    if max(classes.pneumonia, classes.covid19) <= rival < classes.pneumonia + classes.covid19:
        yield (
            "The pneumonia and covid19 classes are one opacity, split by its pattern. Together "
            f"they are the likeliest class ({classes.pneumonia + classes.covid19:.2f})."
        )


def _against_findings(reading: Reading) -> Iterator[str]:
    found = [name for name, score in reading.findings.items() if score and score.positive]
    leading = _leading_class(reading)
    if found and leading and leading[0] == "normal":
        yield (
            f"Normal is the likeliest class, yet {', '.join(found).replace('_', ' ')} reached a "
            "threshold. A finding is flagged well before it is likelier than not, so do not read "
            "this film as normal."
        )
    mined = reading.findings.get("pneumonia")
    if mined and reading.pneumonia and mined.positive != reading.pneumonia.positive:
        yield (
            "The pneumonia finding and the pneumonia score differ. The finding predicts that a "
            "report would use the word; the score, that a radiologist would mark an opacity."
        )


def _against_map(reading: Reading) -> Iterator[str]:
    if reading.pneumonia is None or reading.opacity is None:
        return
    cover = max(reading.opacity.lungs_percent.values())
    if reading.pneumonia.positive and cover == 0:
        yield (
            "The pneumonia score is positive, but the opacity map covers no lung. The map comes "
            "from the other ensemble, and does not measure lung behind the heart or diaphragm."
        )
    elif not reading.pneumonia.positive and cover >= _NOTABLE_COVER_PERCENT:
        yield (
            f"The opacity map covers {cover:.0f}% of a lung, though the pneumonia score is under "
            "its threshold. The map comes from the other ensemble: look at the area that it marks."
        )
