"""The conformance suite for plugin authors. The built-in plugins pass the same checks.

@pytest.mark.parametrize("check", method_checks("my_method"), ids=str)
def test_conforms(check):
    check()
"""

from explainer_core.testing.backends import backend_checks
from explainer_core.testing.checks import Check, sample_table
from explainer_core.testing.methods import method_checks

__all__ = ["Check", "backend_checks", "method_checks", "sample_table"]
