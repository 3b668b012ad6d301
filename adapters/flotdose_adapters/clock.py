"""The service runs by a steady clock, which is told apart from the wall clock."""

import asyncio
import time


class SystemClock:
    """A clock that starts at the wall clock's time, and never jumps."""

    def __init__(self) -> None:
        self._epoch = time.time() - time.monotonic()

    def now(self) -> float:
        return self._epoch + time.monotonic()

    def utc_offset_s(self) -> float:
        return round(time.time() - self.now())  # whole seconds: only a jump should show

    async def sleep_until(self, time: float) -> None:
        await asyncio.sleep(time - self.now())
