import os

import pytest
from shipping_support import ENGINES, postgres_programs, postgres_server


@pytest.fixture(scope="session")
def postgres():
    if postgres_programs() is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("PostgreSQL is not installed")
    with postgres_server() as run:
        yield run


@pytest.fixture(params=[*ENGINES, "postgres"])
def engine(request):
    """What --to takes, and a function that runs such code on a frame."""
    to = request.param
    return to, ENGINES.get(to) or request.getfixturevalue("postgres")
