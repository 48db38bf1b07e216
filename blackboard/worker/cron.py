"""When a schedule ticks."""

from datetime import datetime
from typing import NamedTuple
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError

from blackboard.errors import UsageError

_MOST_COUNTED = 10_000  # missed ticks


class Cron(NamedTuple):
    """Five fields, read as Debian's cron does, in a time zone. Times are in milliseconds."""

    fields: str
    timezone: str

    @classmethod
    def checked(cls, fields: str, timezone: str, now: int) -> "Cron":
        if not isinstance(fields, str) or len(fields.split()) != 5 or len(fields) > 500:
            raise UsageError(
                "A cron expression has five fields: minute, hour, day, month and weekday, as in "
                f"'0 9 * * 1'. This one is {fields!r:.60}."
            )
        zones = {name.lower(): name for name in available_timezones()}
        if not isinstance(timezone, str) or timezone.lower() not in zones:
            raise UsageError(f"There is no time zone {timezone!r:.60}. One is Asia/Shanghai.")
        cron = cls(" ".join(fields.split()), zones[timezone.lower()])
        try:
            cron.after(now)
        except (CronSimError, StopIteration) as error:
            fault = str(error).lower() or "no such day"
            raise UsageError(f"The cron expression {fields!r} is invalid: {fault}.") from None
        return cron

    def local(self, time: int) -> datetime:
        return datetime.fromtimestamp(time // 1000, ZoneInfo(self.timezone))

    def after(self, time: int) -> int:
        ticks = (round(each.timestamp() * 1000) for each in CronSim(self.fields, self.local(time)))
        # In an hour that comes twice, a fixed time may be in the first, and so be past.
        return next(each for each in ticks if each > time)

    def latest(self, due: int, now: int) -> tuple[int, int]:
        """Return the last tick from `due` until now, and how many came before it."""
        for missed in range(_MOST_COUNTED):
            if (following := self.after(due)) > now:
                return due, missed
            due = following
        return now, _MOST_COUNTED
