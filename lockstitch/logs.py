"""Logging that never writes message text or secrets."""

import logging
import traceback
import warnings
from typing import Any

from lockstitch.errors import LockstitchError


def describe(error: BaseException) -> str:
    """Name an error. Only our own messages are shown: libraries quote requests, rows and keys in theirs."""
    return str(error) if isinstance(error, LockstitchError) else type(error).__name__


class _Formatter(logging.Formatter):
    def formatException(self, ei: Any) -> str:
        _, error, trace = ei
        return "".join(traceback.format_tb(trace)) + describe(error) if error else ""


def configure_logging() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter("%(asctime)s %(levelname)s %(name)s: %(message)s"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    for package in ("lockstitch", "activities", "worker", "api"):
        logging.getLogger(package).setLevel(logging.INFO)
    warnings.filterwarnings(
        "ignore", "SOCKS support"
    )  # The page reader loads a downloader that we never use.
    # It warns of every retry with a trace; our activities log the cause in one line.
    logging.getLogger("temporalio.activity").setLevel(logging.ERROR)
    for quoting in ("trafilatura", "mcp", "client"):  # They quote the pages and results that they read.
        logging.getLogger(quoting).setLevel(logging.CRITICAL)
