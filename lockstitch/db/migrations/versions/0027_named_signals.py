"""A row of the outbox holds its workflow's input and a named signal.

The columns can be empty, as processes of 0.4.0 go on adding rows during an upgrade. The reconciler converts
those rows, and the ones that are here already.
"""

import sqlalchemy as sa
from alembic import op

revision = "0027"
down_revision = "0026"


def upgrade() -> None:
    op.add_column("wakes", sa.Column("workflow_input", sa.JSON()))
    op.add_column("wakes", sa.Column("signal_name", sa.Text()))
    op.add_column("wakes", sa.Column("signal_input", sa.JSON()))
