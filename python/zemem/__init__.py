"""Ask zemem about the Level Zero memory of this process.

The process must run under zemem, as in `zemem check -- python app.py`.
"""

from ._layer import NotUnderZememError, ZememError, is_active
from ._measure import Measurement, measure
from ._queries import Stats, stats, write_report
from ._scope import Site

__all__ = [
    "Measurement",
    "NotUnderZememError",
    "Site",
    "Stats",
    "ZememError",
    "is_active",
    "measure",
    "stats",
    "write_report",
]
