"""The flags of every command that reads a table."""

from typing import Annotated

from cyclopts import Parameter

from pacblend._tables.options import ReadOptions

Reading = Annotated[ReadOptions, Parameter(name="*", group="Reading files")]

__all__ = ["ReadOptions", "Reading"]
