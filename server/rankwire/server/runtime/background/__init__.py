"""Work that no caller waits for: jobs, timers, and messages between groups."""

from ._jobs import TIMER_SPACES, Jobs, TimerJob, Timers
from ._outbox import (
    OUTBOX_SPACES,
    Message,
    MessageBatch,
    Outbox,
    Receiver,
    Refusals,
    RefusedMessage,
    message_key,
)
