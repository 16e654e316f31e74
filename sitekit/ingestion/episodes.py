"""Patient episodes."""

from datetime import date

EPISODE_DAYS = 30  # the length of an episode when the labels do not name episodes


class EpisodeTracker:
    """The episodes of one patient that already have an isolate."""

    def __init__(self) -> None:
        self._episodes: set[bytes] = set()
        self._start_days: list[date | None] = []

    def register_isolate(self, episode: bytes | None, day: date | None, *, is_forced: bool = False) -> bool:
        """Return whether the isolate starts an episode, and record it if so. `is_forced` makes it start one."""
        if episode:
            is_new = episode not in self._episodes
        else:
            is_new = all(day and start and abs((day - start).days) > EPISODE_DAYS for start in self._start_days)
        if is_new or is_forced:
            self._episodes.update([episode] if episode else [])
            self._start_days.append(day)
        return is_new or is_forced
