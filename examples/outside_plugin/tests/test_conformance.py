import pytest

from explainer_core.testing import backend_checks, method_checks


@pytest.mark.parametrize("check", backend_checks("neighbours") + method_checks("swing"), ids=str)
def test_conforms(check):
    check()
