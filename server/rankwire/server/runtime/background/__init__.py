"""Work that no caller waits for: jobs, timers, and messages between groups."""

from ._jobs import Jobs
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
from ._timers import TIMER_SPACES, TimerJob, Timers
