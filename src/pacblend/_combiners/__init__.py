"""The kinds of blend. A new one is one file in this folder, and one entry in `METHODS`."""

from pacblend._combiners.base import Combiner, Plain
from pacblend._combiners.classes import Classes
from pacblend._combiners.numbers import Numbers
from pacblend._combiners.odds import TwoClasses
from pacblend._combiners.signed import Signed

# A method fits its combiners that suit the table. It ships the first, unless another leads.
METHODS: dict[str, tuple[Combiner, ...]] = {
    "auto": (Plain(), Numbers(), TwoClasses(), Classes()),
    "progressive": (Plain(),),
    "signed": (Signed(),),
}
