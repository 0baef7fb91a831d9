"""A file's contents, unpacked within the limits. One that is not text is named for its kind."""

import bz2
import gzip
import importlib.util
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

MAX_CELLS = 100_000_000
MAX_BYTES = 2**30

PARQUET = (".parquet", ".pq")
JSON_LINES = (".jsonl", ".ndjson")
JSON = (*JSON_LINES, ".json")
EXCEL = (".xlsx", ".xlsm")
NUMPY = (".npy", ".npz")
COMPRESSED: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
}

_SAVE_AS_CSV = "Load it with the program that made it, and save it as CSV."
_SIGNATURES = {
    b"\x1f\x8b": "is compressed with gzip. End its name in .csv.gz or .jsonl.gz.",
    b"BZh9": "is compressed with bzip2. End its name in .csv.bz2 or .jsonl.bz2.",
    b"\xfd7zXZ": "is compressed with xz. End its name in .csv.xz or .jsonl.xz.",
    b"\x28\xb5\x2f\xfd": "is compressed with Zstandard. Unpack it, or use gzip.",
    b"7z\xbc\xaf": "is a 7-Zip archive. Unpack it.",
    b"PK\x03\x04": (
        "is a zip archive. If it is an Excel workbook, NumPy's arrays or a zipped table, end its "
        f"name in .xlsx, .npz or .zip. Otherwise: {_SAVE_AS_CSV}"
    ),
    b"PAR1": "is Parquet. End its name in .parquet, with no compression around it.",
    b"\x93NUMPY": "is a NumPy array. End its name in .npy, with no compression around it.",
    b"\x89HDF": "is HDF5. Open it with h5py and pass a dict of its arrays, or save it as .npz.",
    b"\x80": "is a pickle, which is never opened, since it can run code. If you trust it: "
    + _SAVE_AS_CSV,
    b"\xd0\xcf\x11\xe0": "is an old or encrypted Excel workbook. Save it as .xlsx or CSV.",
    b"ARROW1": "is an Arrow (Feather) file. Save it as Parquet.",
    b"SQLite format": "is a SQLite database. Export its table as CSV.",
    b"MATLAB": f"is a MATLAB file. {_SAVE_AS_CSV}",
    b"RDX": f"is an R data file. {_SAVE_AS_CSV}",
}
"""How files begin. These only word the refusal of a file that is not text."""


def suffix_of(path: Path) -> str:
    """The suffix that says what the file holds: that of log.csv.gz is .csv."""
    if path.suffix.lower() in (*COMPRESSED, ".zip"):
        path = Path(path.stem)
    return path.suffix.lower()


def has_table_suffix(path: Path) -> bool:
    return suffix_of(path) in (".csv", ".tsv", ".txt", ".dat", *PARQUET, *JSON, *EXCEL, *NUMPY)


def checked(source: Any) -> Path:
    path = Path(source).expanduser()
    if path.is_dir():
        raise ValueError(f"{path} is a folder. Give the path of one file.")
    check_bytes(path, path.stat().st_size)
    return path


def text_of(path: Path) -> str:
    """The file as UTF-8, with every line ending in a plain newline."""
    content = _unpacked(path)
    try:
        text = io.TextIOWrapper(io.BytesIO(content), encoding="utf-8-sig").read()
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise _not_text(path, content, f" (see line {line})") from None
    if "\0" in text:
        raise _not_text(path, content, ": it holds NUL bytes")
    if not text or text.isspace():
        raise ValueError(f"{path} is empty.")
    return text


def _unpacked(path: Path) -> bytes:
    suffix = path.suffix.lower()
    if suffix == ".zip":
        return _only_member(path)
    if suffix not in COMPRESSED:
        return path.read_bytes()
    with blaming(path, f"a {suffix} file"), COMPRESSED[suffix](path) as file:
        content: bytes = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise ValueError(f"{path} unpacks to more than the limit of {MAX_BYTES:,} bytes.")
    return content


def _only_member(path: Path) -> bytes:
    # macOS adds a folder of its own to each zip.
    names = [name for name in members(path) if not name.startswith("__MACOSX/")]
    if len(names) != 1:
        raise ValueError(
            f"{path} holds {len(names):,} files. Unpack it, and give the table's path."
        )
    with blaming(path, "a zip"), zipfile.ZipFile(path) as archive, archive.open(names[0]) as file:
        return file.read(MAX_BYTES)


def members(path: Path) -> list[str]:
    """The files in a zip, if they fit the limit. `zipfile` never reads past a declared size."""
    with blaming(path, f"a {path.suffix} file"), zipfile.ZipFile(path) as archive:
        entries = [entry for entry in archive.infolist() if not entry.is_dir()]
    check_bytes(f"{path}, unpacked,", sum(entry.file_size for entry in entries))
    return [entry.filename for entry in entries]


def _not_text(path: Path, content: bytes, evidence: str) -> ValueError:
    for signature, refusal in _SIGNATURES.items():
        if content.startswith(signature):
            return ValueError(f"{path} {refusal}")
    if content[257:262] == b"ustar":
        return ValueError(f"{path} is a tar archive. Unpack it, and give the table's path.")
    return ValueError(
        f"{path} is not UTF-8 text{evidence}. "
        'Save it as UTF-8 text; in a spreadsheet, choose "CSV UTF-8".'
    )


@contextmanager
def blaming(path: Path, kind: str, *more: type[Exception]) -> Iterator[None]:
    """Turns a library's complaint about a file into one that names the file."""
    damage = EOFError, OSError, RuntimeError, lzma.LZMAError, zipfile.BadZipFile, zlib.error
    blamed: tuple[type[Exception], ...] = (*damage, *more)
    try:
        yield
    except PermissionError:
        raise
    except blamed as error:
        raise ValueError(f"{path} is damaged, or is not {kind} ({error}).") from None


def need_pyarrow(path: Path) -> None:
    if importlib.util.find_spec("pyarrow") is None:
        raise ValueError(f"{path} is Parquet, which needs pyarrow. Install it, or use CSV.")


def check_cells(source: object, rows: int, columns: int) -> None:
    if rows * columns > MAX_CELLS:
        raise ValueError(
            f"{source} has {rows:,} rows of {columns:,} columns, past the limit of {MAX_CELLS:,} "
            "cells. Keep fewer rows or columns."
        )


def check_bytes(source: object, size: int) -> None:
    if size > MAX_BYTES:
        raise ValueError(
            f"{source} has {size:,} bytes, past the limit of {MAX_BYTES:,}. "
            "Keep fewer rows or columns."
        )
