"""Tells the user what is being done."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

Item = TypeVar("Item")


@dataclass(frozen=True)
class Progress:
    is_shown: bool

    def say(self, text: str) -> None:
        if self.is_shown:
            print(text, file=sys.stderr, flush=True)

    def over(self, items: Sequence[Item], doing: str) -> Iterator[Item]:
        """Gives the items. A terminal shows a running count, and a log gets one line."""
        counts = self.is_shown and sys.stderr.isatty()
        for done, item in enumerate(items):
            if counts:
                print(f"{doing}: {done} of {len(items)}", end="\r", file=sys.stderr, flush=True)
            yield item
        self.say(f"{doing}: {len(items)} of {len(items)}")
