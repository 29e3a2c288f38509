"""A limit on the average rate of a cost that still allows bursts."""

from chainwatch.common.clock import Clock


class TokenBucket:
    """Holds up to ``capacity`` tokens, and gains ``refill_rate`` of them per second.

    A cost is charged after the work is done, so the balance can fall to ``-capacity``.
    """

    def __init__(self, capacity: float, refill_rate: float, clock: Clock) -> None:
        self._capacity = capacity
        self._refill_rate = refill_rate
        self._clock = clock
        self._balance = capacity
        self._balance_time = clock.get_time()

    @property
    def has_tokens(self) -> bool:
        return self._clock.get_time() >= self.available_time

    @property
    def available_time(self) -> float:
        """The time from which the balance is not negative."""
        return self._balance_time - self._balance / self._refill_rate

    def consume_tokens(self, cost: float) -> None:
        now = self._clock.get_time()
        refill = (now - self._balance_time) * self._refill_rate
        balance = min(self._capacity, self._balance + refill)
        self._balance = max(-self._capacity, balance - cost)
        self._balance_time = now
