"""The text and plots that present a result."""

# Pickles of format 1 import the class from here.
from kmerf.report.account import Account

__all__ = ["Account"]
