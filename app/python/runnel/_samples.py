"""The programs read samples from a folder, so a list of feeds is written out for as long as they need it."""

import contextlib
import os
import tempfile
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from ._errors import InputError
from ._programs import Location

Samples = Location | Iterable[Mapping[str, Any]]


def write_feed(feed: Mapping[str, Any], file: Path) -> None:
    """`numpy.savez` would take an input that is named `file` for its own argument."""
    import numpy

    from ._arrays import torch_for

    with zipfile.ZipFile(file, "w") as archive:
        for name, value in feed.items():
            try:
                with archive.open(f"{name}.npy", "w", force_zip64=True) as entry:
                    array = numpy.asarray(value.detach().cpu() if torch_for(value) else value)
                    numpy.save(entry, array, allow_pickle=False)
            except (TypeError, ValueError) as error:
                raise InputError(f"input '{name}' of {file.stem} is no array of numbers: {error}") from None


@contextlib.contextmanager
def folder_of(samples: Samples | None) -> Iterator[Location | None]:
    """An error about a sample names its place in the list."""
    if samples is None or isinstance(samples, str | os.PathLike):
        yield samples
        return
    with tempfile.TemporaryDirectory() as folder:
        for number, feed in enumerate([samples] if isinstance(samples, Mapping) else samples):
            if not isinstance(feed, Mapping):
                raise InputError(
                    f"samples[{number}] must map the inputs' names to arrays, and is a {type(feed).__name__}"
                )
            write_feed(feed, Path(folder, f"samples[{number}].npz"))
        try:
            yield folder
        except InputError as error:
            raise InputError(
                str(error).replace(f"{folder}/", "").replace(folder, "samples").replace("].npz", "]")
            ) from None
