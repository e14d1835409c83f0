import pytest

from pacblend._data.roles import Roles, find_roles
from pacblend._errors import InputError
from pacblend._tables import ReadOptions, delimited, open_table


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def small_blocks(monkeypatch):
    """Makes a file of a few hundred rows a stream of many blocks."""
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 1)
    monkeypatch.setattr(delimited, "_BYTES_PER_COLUMN", 100)


@pytest.fixture
def table_of(tmp_path):
    """Write text or bytes to a file, and open it."""

    def write_and_open(content, name="t.csv", id=None, **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return open_table([name], ReadOptions(**options), id)

    return write_and_open


@pytest.fixture
def numbers_of(table_of):
    """The target and the models of a file, as lists."""

    def read(content, name="t.csv", **options):
        table = table_of(content, name, **options)
        names = ["y", *find_roles(table, Roles("y")).require_models(table.name).models]
        return {name: values.tolist() for name, values in table.read(names).items()}

    return read


@pytest.fixture
def refusal_of(numbers_of):
    def message(content, name="t.csv", **options):
        with pytest.raises(InputError) as caught:
            numbers_of(content, name, **options)
        return str(caught.value)

    return message
