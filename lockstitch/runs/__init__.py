"""The life of an unattended run, from being accepted to its outcome.

A schedule, a background task, a webhook or a trigger opens a run. It is `waiting` until its turn comes,
`starting` while its first message is posted, `running` while it has an answer, and then `ended`. A run that
is skipped, barred or cancelled before it has an answer gets its outcome at once, and goes straight to
`ended`.
"""
