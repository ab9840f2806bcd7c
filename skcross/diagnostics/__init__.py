"""Check that the data are sound, and that transfer helps, before trusting a result."""

from skcross.diagnostics.auditing import Audit, audit
from skcross.diagnostics.gains import TransferMatrix, transfer_matrix

__all__ = ["Audit", "TransferMatrix", "audit", "transfer_matrix"]
