"""A stored study: which object is which file, so that its headers are read only once."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from pydantic import TypeAdapter

from hilum_core.objects import ObjectStore
from hilum_core.study import Source, Study

_STUDY = TypeAdapter(Study)


def store_study(study: Study, objects: ObjectStore, study_id: str) -> str:
    """Move a study's files into the store, and return its manifest."""
    names = {source.path: f"file-{index}" for index, source in enumerate(study.sources)}
    manifest = _STUDY.dump_json(_moved(study, lambda path: Path(names[path]))).decode()
    objects.adopt(study_id, {name: path for path, name in names.items()})
    return manifest


def load_study(manifest: str, objects: ObjectStore, study_id: str) -> Study:
    """Undo `store_study`, wherever the store lies now."""
    return _moved(_STUDY.validate_json(manifest), lambda name: objects.path(study_id, str(name)))


def drawing_name(index: int) -> str:
    """The object that holds the drawing of `report.radiographs[index]`."""
    return f"drawing-{index}"


def _moved(study: Study, move: Callable[[Path], Path]) -> Study:
    def moved(source: Source) -> Source:
        return Source(source.name, move(source.path))

    return replace(
        study,
        sources=tuple(map(moved, study.sources)),
        instances=tuple(replace(each, source=moved(each.source)) for each in study.instances),
    )
