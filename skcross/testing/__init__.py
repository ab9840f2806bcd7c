"""The contract suite, for skcross's estimators and for your own.

Call :func:`check_estimator`, or get one pytest test per check::

    @parametrize_with_checks([MyModel])
    def test_contract(check):
        check()
"""

from skcross.testing.case import all_estimators, make_estimator
from skcross.testing.runner import check_estimator, parametrize_with_checks

__all__ = ["all_estimators", "check_estimator", "make_estimator", "parametrize_with_checks"]
