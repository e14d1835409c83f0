"""Where a forecast hub keeps its forecasts, outcomes and settings, and the rows of those files."""

import hashlib
import json
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pacblend._errors import InputError, RowError
from pacblend._online.runs import ROW
from pacblend._tables import ReadOptions, Table, open_table
from pacblend._tables.spelling import as_text
from pacblend._text import listed

VALUE = "value"
_FOLDER, _TRUTH = "model-output", "target-data"
_SUFFIXES = (".csv", ".parquet", ".arrow")


def hub_folder(path: str) -> Path | None:
    """The folder of models, if the path is a hub or that folder."""
    folders = Path(path, _FOLDER), Path(path)
    return next((f for f in folders if f.is_dir() and f.resolve().name == _FOLDER), None)


def _is_table(path: Path) -> bool:
    return path.suffix.lower() in _SUFFIXES and not path.name.startswith(".")


def files_by_round(folder: Path) -> dict[str, list[Path]]:
    rounds = defaultdict(list)
    for path in filter(_is_table, sorted(folder.glob("*/*"))):
        model = path.parent.name.split(".")[0]
        rounds[path.name.split(".")[0].partition(f"-{model}")[0]].append(path)
    if not rounds:
        raise InputError(f"{folder} has no files such as team-model/2024-01-06-team-model.csv.")
    return dict(sorted(rounds.items()))


def outcomes_in(folder: Path, stems: Sequence[str]) -> Path:
    """The file or folder with the first of these names, or else the only one."""
    paths = sorted((folder.resolve().parent / _TRUTH).glob("*"))
    named = [p for stem in stems for p in paths if p.stem == stem and (p.is_dir() or _is_table(p))]
    found = named[:1] or list(filter(_is_table, paths)) or [p for p in paths if p.is_dir()]
    if len(found) != 1:
        among = f", one of {listed(path.name for path in found)}" if found else ""
        raise InputError(f"Name the hub's file of outcomes with --outcomes{among}.")
    return found[0]


def outcome_files(path: Path, target: str) -> list[Path]:
    """A folder of Parquet files is one table. Of another, the parts that may have the target."""
    parts = list(filter(_is_table, sorted(path.rglob("*"))))
    if all(part.suffix.lower() == ".parquet" for part in parts):
        return [path]
    from urllib.parse import unquote

    def fits(folder: str) -> bool:
        return not folder.startswith("target=") or unquote(folder) == f"target={target}"

    return [part for part in parts if all(map(fits, part.relative_to(path).parts))] or [path]


def time_unit(folder: Path, target: str) -> str | None:
    """What the target's horizons count, by the hub's settings."""
    path = folder.resolve().parent / "hub-config" / "tasks.json"
    if not path.is_file():
        return None
    try:
        rounds = json.loads(path.read_bytes())["rounds"]
        tasks = [task for entry in rounds for task in entry["model_tasks"]]
        targets = [entry for task in tasks for entry in task["target_metadata"]]
        named = [
            t for t in targets if target in (t["target_id"], *(t.get("target_keys") or {}).values())
        ]
        units = {entry.get("time_unit") for entry in named or targets}
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is not a hub's list of tasks: {error!r}.") from error
    return units.pop() if len(units) == 1 else None


def key_cells(table: Table, names: Sequence[str]) -> dict[str, pa.Array]:
    cells = table.cells(map(table.resolve, names)).values()
    return {n: pc.utf8_trim_whitespace(as_text(c)) for n, c in zip(names, cells, strict=True)}


class HubFiles:
    """The files read so far. Their rows are numbered on from one to the next, for messages."""

    def __init__(self, name: str, reading: ReadOptions) -> None:
        self._name, self._reading = name, reading
        self._tables: list[Table] = []
        self._starts = [0]

    def opened(self, path: Path) -> Table:
        return open_table([str(path)], self._reading)

    def rows(
        self, table: Table, names: Sequence[str], value: str | None, filters: dict[str, str]
    ) -> pa.Table:
        """These keys as text, and the values. A filter applies if the file has its column."""
        filters = {name: wanted for name, wanted in filters.items() if table.find(name)}
        cells = key_cells(table, list(dict.fromkeys([*names, *filters])))
        self._tables.append(table)
        self._starts.append(self._starts[-1] + len(cells[names[0]]))
        if value is not None:
            cells[VALUE] = table.read([value], missing_ok=[value])[value].astype(np.float64)
        rows = pa.table(cells | {ROW: np.arange(*self._starts[-2:])})
        for name, wanted in filters.items():
            rows = rows.filter(pc.equal(rows[name], wanted))
        return rows.select(list(dict.fromkeys([*names, *([VALUE] if value else []), ROW])))

    def digest(self) -> str:
        digests = dict.fromkeys(f"{table.digest()}\n" for table in self._tables)
        return hashlib.sha256("".join(digests).encode()).hexdigest()

    @contextmanager
    def located(self) -> Iterator[None]:
        try:
            yield
        except RowError as error:
            if not self._tables:
                raise InputError(
                    f"{self._name}: a file's name must start with its round."
                ) from None
            at = bisect_right(self._starts, error.row) - 1
            place = self._tables[at].place(error.row - self._starts[at])
            raise InputError(error.at(place)) from None
