"""Makes up sentences from phrases.toml, each with the call that is right for it."""

import random
import re
import string
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

Call = dict[str, Any]  # a name and arguments

_PHRASES: dict[str, list[str]] = tomllib.loads(
    Path(__file__).with_name("phrases.toml").read_text(encoding="utf-8")
)
# How often each list of phrases makes the sentence.
_SHARES = {
    "dim_light": 25,
    "light_off": 3,
    "light_on": 3,
    "set_timer": 16,
    "labelled_timer": 11,
    "lock_door": 9,
    "near_miss": 27,
    "chatter": 9,
}
_ROOMS = {
    "hall": ["hall", "hall", "hall", "hallway", "hallway", "corridor"],
    "kitchen": ["kitchen"],
    "bedroom": ["bedroom"] * 9 + ["bed room", "master bedroom"],
}
_NAMED_LEVELS = {"half": 50, "halfway": 50, "full": 100, "max": 100, "maximum": 100}
_NAMED_SPANS = {
    "a minute": 1,
    "[a] quarter [of an] hour": 15,
    "half [an] hour": 30,
    "an hour": 60,
    "(an hour and a half|one and a half hours|1.5 hours)": 90,
    "(two and a half|2.5) hours": 150,
}
_UNITS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen "
    "sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
NUMBER_WORDS = [*_UNITS.split(), *_TENS.split(), "hundred"]

_ONSETS = "bcdfghjklmnprstvwbcdlmprst"
_CLUSTERS = ["", "ch", "sh", "th", "st", "br", "cr", "pl", "qu", "gr", "sp"]
_VOWELS = [*"aeiouaeioae", "ea", "oo", "ou", "y"]
_ENDINGS = ["", "", "", "s", "n", "r", "t", "l", "ng", "ck", "er", "ed", "ing", "nd", "z", "x"]

_INNERMOST_CHOICE = re.compile(r"\(([^()\[\]]*)\)|\[([^()\[\]]*)\]")
_REFERENCE = re.compile(r"<(\w+)>")


def pattern_of(text: str) -> str:
    """Return a sentence's wording, without its case, punctuation, numbers and room."""
    words = re.findall(r"[a-z]+|[0-9]+", text.lower())
    plain = " ".join("0" if word.isdigit() or word in NUMBER_WORDS else word for word in words)
    return re.sub(r"\b(hall|hallway|kitchen|bedroom)\b", "room", re.sub("0( 0)+", "0", plain))


class Writer:
    """Writes one sentence after another. The same seed gives the same sentences."""

    def __init__(self, seed: int) -> None:
        self._random = random.Random(seed)
        self._arguments: dict[str, Any] = {}  # those that the sentence has named so far
        self._slots: dict[str, Callable[[], str]] = {
            "ROOM": self._room,
            "LEVEL": self._level,
            "SPAN": self._span,
            "LABEL": self._label,
            "BAD_SPAN": self._bad_span,
            "TOO_BRIGHT": lambda: str(self._random.randint(101, self._random.choice([200, 999]))),
            "HOUR": lambda: self._number(self._random.randint(1, 12)),
            "junk": self._junk,
        }

    def _chance(self, probability: float) -> bool:
        return self._random.random() < probability

    def _choose(self, match: re.Match[str]) -> str:
        if match[1] is None and self._chance(0.5):
            return ""
        return self._random.choice(match[0][1:-1].split("|"))

    def _fill(self, match: re.Match[str]) -> str:
        if slot := self._slots.get(match[1]):
            return slot()
        return self._expand(self._random.choice(_PHRASES[match[1]]))

    def _expand(self, phrase: str) -> str:
        while "(" in phrase or "[" in phrase:
            phrase = _INNERMOST_CHOICE.sub(self._choose, phrase)
        return _REFERENCE.sub(self._fill, phrase) if "<" in phrase else phrase

    def _junk(self) -> str:
        """A made-up word, which stands for all the real ones that the model will never see."""
        pick = self._random.choice
        syllables = (
            pick(_ONSETS if self._chance(0.7) else _CLUSTERS) + pick(_VOWELS)
            for _ in range(pick([1, 1, 2, 2, 3]))
        )
        return "".join(syllables) + pick(_ENDINGS)

    def _in_words(self, number: int) -> str:
        if number < 20:
            return NUMBER_WORDS[number]
        if number < 100:
            unit = self._random.choice("  -") + NUMBER_WORDS[number % 10] if number % 10 else ""
            return NUMBER_WORDS[18 + number // 10] + unit
        hundreds = "(a|one)" if number < 200 else NUMBER_WORDS[number // 100]
        rest = f" [and] {self._in_words(number % 100)}" if number % 100 else ""
        return self._expand(f"{hundreds} hundred{rest}")

    def _number(self, number: int) -> str:
        is_in_words = self._chance(0.3 if number <= 100 else 0.1)
        return self._in_words(number) if is_in_words else str(number)

    def _up_to(self, most: int) -> int:
        return self._random.randrange(0, most + 1, 5 if self._chance(0.35) else 1)

    def _room(self) -> str:
        self._arguments["room"] = room = self._random.choice(list(_ROOMS))
        return self._random.choice(_ROOMS[room])

    def _level(self) -> str:
        if self._chance(0.06):
            name, self._arguments["level"] = self._random.choice(list(_NAMED_LEVELS.items()))
            return name
        self._arguments["level"] = level = self._up_to(self._random.choice([20, 100, 100, 100]))
        return self._number(level)

    def _span(self) -> str:
        if self._chance(0.08):
            phrase, minutes = self._random.choice(list(_NAMED_SPANS.items()))
        elif self._chance(0.06):
            hours, rest = self._random.choice([1, 1, 2]), self._random.randrange(5, 60, 5)
            minutes = 60 * hours + rest
            phrase = f"{self._number(hours)} (hour|hours) [and] {self._number(rest)} <minutes>"
        elif self._chance(0.1):
            minutes = 60 * self._random.randint(1, 10)
            phrase = self._number(minutes // 60) + "( |-| )(hours|hour|hours|hour|hr|hrs)"
        else:
            minutes = self._up_to(self._random.choice([20, 60, 100, 200, 600])) or 1
            number = self._number(minutes)
            is_joined = number.isdigit() and self._chance(0.08)
            phrase = number + ("(m|min|mins)" if is_joined else "( | | | |-)<minutes>")
        self._arguments["minutes"] = minutes
        return self._expand(phrase)

    def _bad_span(self) -> str:
        if self._chance(0.3):
            return self._expand(f"{self._random.randint(601, 1500)} <minutes>")
        if self._chance(0.25):
            return self._expand(f"(0|zero|-{self._up_to(30)}|{self._up_to(20)}.5) <minutes>")
        if self._chance(0.2):
            return f"{self._number(self._random.randint(11, 48))} hours"
        return self._expand(f"{self._number(self._up_to(59))} (seconds|second|secs|days|weeks)")

    def _label(self) -> str:
        self._arguments["label"] = label = self._expand("<label>")
        return label

    def _mistype(self, word: str) -> str:
        """Drop, double, change or swap a letter. Numbers and labels must keep their meaning."""
        is_exact = word in NUMBER_WORDS or word in self._arguments.get("label", "").split()
        if is_exact or len(word) < 3 or not word.isalpha():
            return word
        at = self._random.randrange(1, len(word) - 1)
        letter, following = word[at], word[at + 1]
        other = self._random.choice(string.ascii_lowercase)
        slips = [following, letter, letter * 2 + following, other + following, following + letter]
        return word[:at] + self._random.choice(slips) + word[at + 2 :]

    def _as_typed(self, text: str) -> str:
        words = text.split()
        if self._chance(0.15) and "label" not in self._arguments:
            words.insert(self._random.randint(0, len(words)), self._expand("<filler>"))
        if words and self._chance(0.2):
            at = self._random.randrange(len(words))
            words[at] = self._mistype(words[at])
        gap = "  " if self._chance(0.005) else " "
        text = gap.join(words).replace(" ,", ",") + self._expand("(||||||||.|.|.|?|!|!!|...| )")
        if self._chance(0.02):
            text = self._expand("(\"{}\"|'{}'| {}|{} 🙂|{} é)").format(text)
        text = text.replace("'", "\u2019") if self._chance(0.1) else text
        cases = [text.lower(), text.capitalize(), text.upper(), string.capwords(text)]
        return self._random.choices(cases, [65, 27, 4, 4])[0]

    def _call(self, kind: str) -> Call | None:
        found = self._arguments
        if kind in ("dim_light", "light_off", "light_on"):
            level = found.get("level", 100 if kind == "light_on" else 0)
            return {"name": "dim_light", "arguments": {"room": found["room"], "level": level}}
        if kind in ("set_timer", "labelled_timer"):
            arguments = {key: found[key] for key in ("minutes", "label") if key in found}
            return {"name": "set_timer", "arguments": arguments}
        return {"name": kind, "arguments": {}} if kind == "lock_door" else None

    def sentence(self) -> tuple[str, Call | None]:
        """Return a sentence and its call, which is None if it is to be declined."""
        self._arguments = {}
        (kind,) = self._random.choices(list(_SHARES), list(_SHARES.values()))
        parts = [f"<{kind}>"]
        while self._chance(0.3) and len(parts) < 3:
            parts.insert(0, "<before>")
        while self._chance(0.27) and len(parts) < 4:
            parts.append("(||,) <after>")
        return self._as_typed(self._expand(" ".join(parts))), self._call(kind)
