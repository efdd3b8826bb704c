"""`python -m cli`, for running Lockstitch with a chosen interpreter."""

from cli.main import main

main()
