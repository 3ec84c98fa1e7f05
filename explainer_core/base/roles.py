"""Types by which an option tells the core what it is for."""

from collections.abc import Mapping, Sequence
from enum import Enum, auto
from typing import Annotated, Any, Literal


class Role(Enum):
    """What the core does with an option whose type is `Annotated` with it."""

    #: Its items or keys are features. Each compared model is given those that it has.
    FEATURES = auto()
    #: It names a feature that every model must have.
    FEATURE = auto()
    #: Checked against the columns before any fit.
    GRID = auto()
    #: Set to the response where compared models differ in their link.
    SCALE = auto()
    #: Compared models all take the smallest.
    ROW_LIMIT = auto()
    #: Also the level of an interval from refits.
    LEVEL = auto()
    #: It may hold rows of data, which are kept out of the record.
    ROWS = auto()


#: An option that lists the features to explain.
FeatureNames = Annotated[Sequence[str], Role.FEATURES]
#: An option that names one feature.
FeatureName = Annotated[str, Role.FEATURE]
#: An option that is a number of points, or the points by feature.
GridSpec = Annotated[int | Mapping[str, Sequence[Any]], Role.FEATURES, Role.GRID]
#: The scale of predictions: "response" or "link".
Scale = Annotated[Literal["response", "link"], Role.SCALE]
#: An option that is the most rows to use.
RowLimit = Annotated[int, Role.ROW_LIMIT]
#: An option that is the level of an interval.
Level = Annotated[float, Role.LEVEL]
#: An option that lists other names, such as terms.
Names = Sequence[str]
#: The help text of the usual `grid` option.
GRID_HELP = "How many quantiles, or the values by feature. By default 25, and more in thin tails."

#: The help text of the usual `test` option.
TEST_HELP = "Add the column `clear`, from a test that may take refits. A report does."


def listed_points(grid: GridSpec | None) -> Mapping[str, Sequence[Any]]:
    """By feature, the points that a `grid` option lists. A count lists none."""
    return grid if isinstance(grid, Mapping) else {}
