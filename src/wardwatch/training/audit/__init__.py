"""Finding what would make a score on a table look better than the detector is."""

from wardwatch.training.audit.duplicates import across, row_keys
from wardwatch.training.audit.findings import Finding
from wardwatch.training.audit.screening import marked, screened
from wardwatch.training.audit.survey import audit, published_split

__all__ = ["Finding", "across", "audit", "marked", "published_split", "row_keys", "screened"]
