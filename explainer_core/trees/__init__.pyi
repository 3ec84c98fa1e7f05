from .ensemble import Inputs as Inputs
from .ensemble import Tree as Tree
from .ensemble import TreeEnsemble as TreeEnsemble
from .ensemble import find_leaves as find_leaves
from .routing import INLINED as INLINED
from .routing import NODE as NODE
from .routing import child as child
from .routing import goes_left as goes_left
