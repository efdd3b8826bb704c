"""The browser that tests drive."""

import shutil

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


def chromium_program():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "This test needs chromium on PATH."
    return program
