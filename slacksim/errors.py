from typing import Any


class SlackError(Exception):
    """A refusal, answered as `{"ok": false, "error": code}`."""

    def __init__(
        self,
        code: str,
        detail: str = "",
        *,
        status: int = 200,
        retry_after: float | None = None,
        **fields: Any,
    ) -> None:
        super().__init__(code)
        self.code = code
        self.detail = detail
        self.status = status
        self.retry_after = retry_after
        self.fields = fields
