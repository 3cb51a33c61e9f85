"""Reports as a person reads them in a terminal."""

from collections.abc import Iterator, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from hilum_core.report import INTENDED_USE, RadiographResult, Report, Score

_PRIORITY_STYLES = {"stat": "bold red", "urgent": "bold yellow", "routine": "green"}


def show_reports(reports: Sequence[Report], console: Console) -> None:
    """One study in full; several, a row each."""
    console.print(_details(reports[0]) if len(reports) == 1 else _overview(reports))
    console.print(Text(INTENDED_USE, "dim"))


def _plain(text: str) -> Text:
    """Text from a file, with no power over the terminal."""
    return Text("".join(c if c.isprintable() or c == "\n" else "?" for c in text))


def _name(report: Report) -> Text:
    first = report.radiographs[0].source if report.radiographs else report.sources[0]
    more = len(report.sources) - 1
    return _plain(f"{first} and {more} more" if more else first)


def _priority(report: Report) -> Text:
    if priority := report.triage.priority:
        return Text(priority.upper(), _PRIORITY_STYLES[priority])
    return Text("INCOMPLETE" if report.radiographs else "NOT ANALYSED", "bold magenta")


def _overview(reports: Sequence[Report]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for heading in ("Study", "Priority", "View", "Pneumonia", "Flags and issues"):
        table.add_column(heading, overflow="fold")
    for report in reports:
        films = report.radiographs
        remarks = [
            *(name for film in films for name in _positives(film)),
            *(["results differ"] if any(film.notes for film in films) else []),
            *(i.message if i.severity == "rejected" else f"({i.code})" for i in report.issues),
        ]
        table.add_row(
            _name(report),
            _priority(report),
            ", ".join(film.view for film in films),
            ", ".join(f"{film.pneumonia.probability:.2f}" for film in films if film.pneumonia),
            _plain(", ".join(dict.fromkeys(remarks)).replace("_", " ")),
        )
    return table


def _label(path: str) -> str:
    """An output's name. The pneumonia finding is not the pneumonia score."""
    name = path.rpartition(".")[2].replace("_", " ")
    return "pneumonia as reports word it" if path == "findings.pneumonia" else name


def _findings(film: RadiographResult) -> list[tuple[str, Score]]:
    return [(_label(f"findings.{name}"), score) for name, score in film.findings.items() if score]


def _positives(film: RadiographResult) -> Iterator[str]:
    scores = [("pneumonia", film.pneumonia), *_findings(film)]
    return (name for name, score in scores if score and score.positive)


def _details(report: Report) -> Table:
    table = Table(box=box.SIMPLE, show_header=False, pad_edge=False)
    table.add_column(style="bold", no_wrap=True)
    table.add_column(overflow="fold")
    table.add_row("Study", _name(report))
    if report.study.accession_number:
        table.add_row("Accession", _plain(report.study.accession_number))
    table.add_row(
        "Priority", Text("\n").join([_priority(report), *map(Text, report.triage.reasons)])
    )
    for film in report.radiographs:
        table.add_section()
        if len(report.radiographs) > 1:
            table.add_row("Image", _plain(film.source))
        for label, text in _film_rows(film):
            table.add_row(label, _plain(text))
    table.add_section()
    for issue in report.issues:
        where = f"{issue.source}: " if issue.source and len(report.sources) > 1 else ""
        table.add_row(issue.severity.capitalize(), _plain(where + issue.message))
    return table


def _film_rows(film: RadiographResult) -> Iterator[tuple[str, str]]:
    yield "View", f"{film.view}, from the {film.view_from}"
    if film.pneumonia:
        yield "Pneumonia", f"{film.pneumonia}; members differ by {film.pneumonia.disagreement:.3f}"
    if film.classes:
        classes = ", ".join(f"{name} {p:.2f}" for name, p in film.classes if p is not None)
        unvalidated = "classes.covid19" in film.unvalidated
        yield (
            "Classes",
            classes + ("\ncovid19 is not validated against readers" if unvalidated else ""),
        )
    findings = _findings(film)
    if flagged := [f"{name} {score}" for name, score in findings if score.positive]:
        yield "Flagged", "\n".join(flagged)
    if others := [
        f"{name} {score.probability:.2f}" for name, score in findings if not score.positive
    ]:
        yield "Not flagged", ", ".join(others)
    if film.opacity:
        lungs = ", ".join(
            f"{p:.0f}% of the {side} lung" for side, p in film.opacity.lungs_percent.items()
        )
        yield "Opacity", f"{lungs} (not validated against readers)"
    if film.cardiothoracic_ratio is not None:
        yield "Heart", f"cardiothoracic ratio {film.cardiothoracic_ratio:.2f}"
    if film.withheld:
        names = map(_label, film.withheld)
        yield "Not assessed", f"{', '.join(names)} (--json says why)"
    for note in film.notes:
        yield "Note", note
