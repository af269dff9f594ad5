"""When a failed call is tried again."""

import math
import random
import time
from dataclasses import dataclass

from sennit._errors import (
    DeadlineExceededError,
    InvalidArgumentError,
    ResourceExhaustedError,
    SennitError,
    UnavailableError,
)

_YEAR = 365 * 24 * 3600


@dataclass(frozen=True, kw_only=True)
class RetryPolicy:
    """For `UnavailableError` and `ResourceExhaustedError`. The last error is raised."""

    attempts: int = 6
    """With the first, so 1 turns retries off."""
    first_pause: float = 0.1
    """In seconds. The pause doubles up to the longest, and each is varied by up to a fifth."""
    longest_pause: float = 2

    def __post_init__(self) -> None:
        pauses = (self.first_pause, self.longest_pause)
        if self.attempts < 1 or not all(0 <= pause < _YEAR for pause in pauses):
            raise InvalidArgumentError(f"expected 1 or more attempts and finite pauses, got {self}")


class Deadline:
    """Starts to run when it is made."""

    def __init__(self, timeout: float | None) -> None:
        if timeout is not None and math.isnan(timeout):
            raise InvalidArgumentError("a timeout is a number of seconds or None, got nan")
        # A longer one is as good as none, and would overflow gRPC's clock.
        self._end = None if timeout is None or timeout > _YEAR else time.monotonic() + timeout

    def seconds_left(self) -> float | None:
        return None if self._end is None else max(0, self._end - time.monotonic())


class Attempts:
    """The state of one call's retries."""

    def __init__(self, policy: RetryPolicy, deadline: Deadline) -> None:
        self._policy = policy
        self._deadline = deadline
        self._made = 0
        self._pause = policy.first_pause
        self._last_error: SennitError | None = None

    def seconds_left(self) -> float | None:
        """For the next attempt. Raises if there are none."""
        left = self._deadline.seconds_left()
        if left == 0:
            raise self._timed_out()
        return left

    def pause_after(self, error: SennitError) -> float:
        """The seconds to wait before the next attempt. Raises if there is to be none."""
        self._made += 1
        if isinstance(error, DeadlineExceededError) and self._last_error:
            raise self._timed_out() from None
        is_passing = isinstance(error, UnavailableError | ResourceExhaustedError)
        if not is_passing or self._made >= self._policy.attempts:
            raise error from None
        self._last_error = error
        pause = min(self._pause, self._policy.longest_pause)
        self._pause = 2 * pause
        left = self._deadline.seconds_left()
        return min(
            pause * random.SystemRandom().uniform(0.8, 1.2), math.inf if left is None else left
        )

    def _timed_out(self) -> DeadlineExceededError:
        cause = f"; the last error was: {self._last_error}" if self._last_error else ""
        return DeadlineExceededError(f"the timeout passed{cause}")
