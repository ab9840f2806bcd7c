"""Save a model to a file that is safe to open and that later versions can read.

`archive` is the file, whose `members` are shared through `mapping`. `graph` turns a model into JSON
and arrays and back, within a `budget`. `codecs` describes the values of other libraries. `names`
says which classes a file may refer to. `families` holds the stable tags of skcross's classes, with
the conversions of what earlier versions saved.
"""

from collections.abc import Iterable
from os import PathLike
from typing import Any

from skcross.data.files.atomic import replacing
from skcross.persistence.archive import ArchiveReader, ArchiveWriter
from skcross.persistence.graph import Decoder, Encoder

__all__ = ["load", "load_metadata", "save"]


def save(model: Any, path: str | PathLike[str], *, metadata: dict[str, Any] | None = None) -> None:
    """Write an estimator, pipeline or search to one file.

    The file holds only JSON and arrays. It replaces an earlier file once it is complete, so a
    failure leaves that file whole.

    Parameters
    ----------
    model : estimator
        Fitted or not, on any device.
    path : path
        By custom it ends in ``.skcross``.
    metadata : dict, optional
        Notes that JSON can hold, which :func:`load_metadata` reads without building the model.

    Raises
    ------
    TypeError
        If the model holds something that only code could rebuild, such as a lambda.

    Examples
    --------
    >>> import pathlib, tempfile, skcross
    >>> X = skcross.datasets.make_cross_domain(random_state=0).interactions
    >>> model = skcross.Popularity().fit(X)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     skcross.save(model, pathlib.Path(folder, "model.skcross"))
    ...     twin = skcross.load(pathlib.Path(folder, "model.skcross"))
    >>> twin.recommend(domain="music").equals(model.recommend(domain="music"))
    True
    """
    if isinstance(model, str | PathLike):
        raise TypeError("The model comes first and the path second: save(model, path).")
    with replacing(path) as stream, ArchiveWriter(stream) as archive:
        encoder = Encoder(archive)
        tree = encoder.encode(model, type(model).__name__)
        archive.write_manifest(tree, sorted(encoder.names), metadata or {})


def load(path: str | PathLike[str], *, trusted: Iterable[Any] = (), snapshot: bool = True) -> Any:
    """Read a model that :func:`save` wrote, in this version or any earlier one.

    Nothing in the file is run. It can name only classes of skcross, scikit-learn and ``torch.nn``,
    and those in `trusted`. No GPU and no training table are needed.

    The big arrays of a file of 8 MiB or more are mapped into memory, so that all the processes
    that load it share them. Changing the model never changes the file.

    Parameters
    ----------
    path : path
    trusted : list of classes and functions, optional
        Your own estimators, scorers and the like, if the model holds any.
    snapshot : bool, default=True
        Whether to map a copy of the file, kept in the temporary folder while it is in use. With
        False the file itself is mapped, and writing over it, as ``cp`` does, corrupts the model or
        crashes the process. Replacing it by :func:`save` or ``mv`` is safe either way.

    Returns
    -------
    estimator

    Raises
    ------
    ValueError
        If the file is damaged, is no saved model, comes from a newer version, or names something
        that is not trusted.
    """
    with ArchiveReader(path, snapshot) as archive:
        decoder = Decoder(archive, trusted)
        with archive.blaming_damage():
            return decoder.decode(archive.tree)


def load_metadata(path: str | PathLike[str]) -> dict[str, Any]:
    """Return the `metadata` that a model was saved with."""
    with ArchiveReader(path) as archive:
        return archive.metadata
