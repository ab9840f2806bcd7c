"""The tags and conversions of the transfer models."""

from skcross.persistence.conversions import Tags

TAGS: Tags = {
    "BiTGCF": "skcross.transfer.bitgcf.BiTGCF",
    "CMF": "skcross.transfer.cmf.CMF",
    "EMCDR": "skcross.transfer.emcdr.EMCDR",
    "SSCDR": "skcross.transfer.sscdr.SSCDR",
    "LeastSquares": "skcross.transfer.least_squares.LeastSquares",
    "Mapping": "skcross.transfer.mapping.Mapping",
}
