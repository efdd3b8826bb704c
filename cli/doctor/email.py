"""Moved to `cli.doctor.integrations`."""

from cli.doctor.integrations import check_email as check_email
