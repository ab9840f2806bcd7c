"""The contract, on every estimator that the package exports."""

from skcross import Bias, SingleDomain
from skcross.testing import all_estimators, parametrize_with_checks


@parametrize_with_checks([*all_estimators(), SingleDomain(Bias())])
def test_contract(check):
    check()
