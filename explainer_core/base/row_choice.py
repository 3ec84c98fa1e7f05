"""The type of an option that says which rows to explain."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Protocol, runtime_checkable

from explainer_core.base.roles import Role


@runtime_checkable
class Table(Protocol):
    """A frame, one row of it, or an array."""

    @property
    def shape(self) -> tuple[int, ...]: ...


#: An option that chooses rows. `context.picked` turns it into them.
RowChoice = Annotated[int | Table | Mapping[str, Any] | Sequence[int] | None, Role.ROWS]
#: The help text of the usual `rows` option.
ROWS_HELP = (
    "The rows to explain: how many to draw at random, a list of positions counted from 0, a "
    "mapping that picks by a column such as an id, or new rows as a frame or a mapping."
)
