"""Brings .venv up to date for the Makefile, with the standard library and pip alone."""

import fcntl
import hashlib
import subprocess
import sys
import tomllib
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
PYTHON = VENV / "bin" / "python"
PYPROJECT = ROOT / "pyproject.toml"
CONSTRAINTS = ROOT / "constraints.txt"
RUNTIME_STAMP = VENV / ".runtime-installed"
DEV_STAMP = VENV / ".dev-installed"
UNFINISHED = VENV / ".unfinished"


def set_up(*, dev: bool) -> None:
    fingerprint = hashlib.sha256(bytes(ROOT) + PYPROJECT.read_bytes() + CONSTRAINTS.read_bytes()).hexdigest()
    stamp = DEV_STAMP if dev else RUNTIME_STAMP
    usable = is_usable()
    if usable and stamp.exists() and stamp.read_text() == fingerprint:
        return
    install = ("pip", "install", "--no-compile", "-c", CONSTRAINTS.name, "-e", ".[dev]" if dev else ".")
    if usable:
        # Being offline, or pins that conflict, should not cost a working environment.
        say("Checking what has to be installed")
        run(*install, "--dry-run", quiet=True)
    else:
        say(f"Creating .venv with Python {sys.version.split()[0]}")
        venv.create(VENV, clear=True, symlinks=True)
    UNFINISHED.touch()
    DEV_STAMP.unlink(missing_ok=True)
    if not usable:
        run("ensurepip", "--default-pip", quiet=True)

    say("Installing dependencies (only now, and when they change)")
    run(*install)

    say("Compiling, so that the first start is quick")
    compile_bytecode()
    for done in {RUNTIME_STAMP, stamp}:
        done.write_text(fingerprint)
    UNFINISHED.unlink()


def is_usable() -> bool:
    # pip takes a half-written package for a whole one, so an unfinished install is never continued.
    if UNFINISHED.exists() or not PYTHON.exists() or not (VENV / "bin" / "pip").exists():
        return False
    same_python = (VENV / "lib" / f"python3.{sys.version_info.minor}").is_dir()
    # Installed commands name the interpreter by its full path, so they break when the folder moves.
    return same_python and str(VENV) in (VENV / "bin" / "pip").read_text()


def compile_bytecode() -> None:
    # Unlike pip, this uses every core. Some packages ship files that do not compile, which is harmless.
    packages = tomllib.loads(PYPROJECT.read_text())["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    options = ["-W", "ignore", "-m", "compileall", "-qq", "-j", "0"]
    subprocess.run([PYTHON, *options, VENV / "lib", *packages], cwd=ROOT, check=False)


def run(module: str, *arguments: str, quiet: bool = False) -> None:
    output = subprocess.DEVNULL if quiet else sys.stderr
    if subprocess.run([PYTHON, "-m", module, *arguments], cwd=ROOT, stdout=output).returncode != 0:
        sys.exit(
            f"Set-up failed, for the reason above. If you changed {PYPROJECT.name}, run `make constraints`."
        )


def say(step: str) -> None:
    print(f"==> {step}", file=sys.stderr, flush=True)


if __name__ == "__main__":
    try:
        with open(__file__) as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                say("Waiting for another set-up of .venv")
                fcntl.flock(lock, fcntl.LOCK_EX)
            set_up(dev="--dev" in sys.argv)
    except KeyboardInterrupt:
        sys.exit(130)
