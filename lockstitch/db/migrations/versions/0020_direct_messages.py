"""Makes private again the direct messages that were taken for public channels, and what was saved in them."""

from alembic import op

revision = "0020"
down_revision = "0017"


def upgrade() -> None:
    op.execute(
        "UPDATE conversations SET is_direct = true "
        "WHERE surface = 'slack' AND channel LIKE 'D%' AND NOT is_direct AND NOT is_channel"
    )
    # Having no name, such a channel was named by its id. A pin was shared on purpose.
    from_one = "channel LIKE 'D%' AND source = '#' || channel"
    op.execute(f"UPDATE notes SET is_shared = is_pinned, source = 'a direct message' WHERE {from_one}")
    op.execute(f"UPDATE skills SET is_shared = false, source = 'a direct message' WHERE {from_one}")
