import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np

from .._engine.parameters import NONE, instance, number, one_of
from ..exceptions import ParameterError

_NEED_NO_SYNONYMS = ("swap", "delete")
_OPERATIONS = (*_NEED_NO_SYNONYMS, "replace", "insert")

# Scripts written without spaces, by the start of their characters' Unicode names.
_UNSPACED = (
    *("CJK", "IDEOGRAPHIC", "HIRAGANA", "KATAKANA", "HALFWIDTH KATAKANA"),
    *("THAI", "LAO", "KHMER", "MYANMAR"),
)
_JOINERS = "'\N{RIGHT SINGLE QUOTATION MARK}-.,_"
_INVISIBLE_JOINERS = "\N{ZERO WIDTH JOINER}\N{ZERO WIDTH NON-JOINER}"

# Over the letters of `_role`. Python's own \w would cut a Hindi word at each vowel sign.
_WORD = re.compile(r"um*|w[wm]*(?:jw[wm]*)*")


class TextAugmenter:
    """Swap, delete, replace or insert a few words of a text, in any script.

    Each call makes one kind of change, chosen at random among those that the text allows; a text
    that allows none comes back as it is. Punctuation stays in place. In scripts without spaces,
    such as Chinese, a word is a key of `synonyms` or else one character.

    Parameters
    ----------
    synonyms : dict, default=None
        For a word or phrase, a list of others that may stand for it. Keys match whole words, in
        either case: a Korean word with its particle needs an entry of its own.
    rate : float, default=0.1
        The share of the words to change; at least one is.
    operations : list of {"swap", "delete", "replace", "insert"}, default=None
        By default all four, or the first two if there are no synonyms.

    References
    ----------
    Wei and Zou (2019). EDA: easy data augmentation techniques for boosting performance on text
    classification tasks.

    Examples
    --------
    >>> from fastimb.augment import TextAugmenter
    >>> TextAugmenter({"prize": ["reward"]}, operations=["replace"])("Win a prize!", rng=0)
    'Win a reward!'
    """

    def __init__(
        self,
        synonyms: Mapping[str, Iterable[str]] | None = None,
        *,
        rate: float = 0.1,
        operations: Sequence[str] | None = None,
    ) -> None:
        (NONE | instance(Mapping)).check("TextAugmenter's synonyms", synonyms)
        number(0, 1).check("TextAugmenter's rate", rate)
        self._synonyms = _by_lookup_key(synonyms or {})
        self._longest = max((len(_word_spans(key)) for key in self._synonyms), default=1)
        self._rate = rate
        self._operations = _checked_operations(operations, bool(self._synonyms))

    def __repr__(self) -> str:
        synonyms = f"<synonyms for {len(self._synonyms):,} words>, " * bool(self._synonyms)
        return f"TextAugmenter({synonyms}rate={self._rate}, operations={self._operations})"

    def __call__(self, text: str, rng: np.random.Generator | int | None = None) -> str:
        """A new text. `rng` is a generator or a seed."""
        if not isinstance(text, str):
            raise TypeError(f"TextAugmenter needs text, not {text!r}. Drop or fill such rows.")
        rng = np.random.default_rng(rng)
        words, gaps = self._split(text)
        choices = [self._synonyms.get(_lookup_key(word), []) for word in words]
        known = [place for place, options in enumerate(choices) if options]
        allowed = {"swap": len(set(words)) > 1, "delete": len(words) > 1}
        possible = [name for name in self._operations if allowed.get(name, bool(known))]
        if not possible:
            return text
        operation = _pick(possible, rng)
        count = max(1, round(self._rate * len(words)))

        if operation == "swap":
            _swap(words, count, rng)
        elif operation == "delete":
            _delete(words, gaps, count, rng)
        elif operation == "replace":
            for place in rng.permutation(known)[:count]:
                words[place] = _pick(choices[place], rng)
        else:
            for _ in range(count):
                _insert(words, gaps, _pick(choices[_pick(known, rng)], rng), rng)
        return "".join(gap + word for gap, word in zip(gaps, [*words, ""], strict=True))

    def _split(self, text: str) -> tuple[list[str], list[str]]:
        """The words, and the gaps around them. Words that spell a key of synonyms count as one."""
        spans = _word_spans(text)
        words = []
        gaps = []
        position = 0
        for following, (start, stop) in enumerate(spans, 1):
            if start < position:  # within the phrase before
                continue
            for _, end in spans[following : following + self._longest - 1]:
                if _lookup_key(text[start:end]) in self._synonyms:
                    stop = end
            gaps.append(text[position:start])
            words.append(text[start:stop])
            position = stop
        return words, [*gaps, text[position:]]


def _pick(options: Sequence[Any], rng: np.random.Generator) -> Any:
    return options[int(rng.integers(len(options)))]


def _swap(words: list[str], count: int, rng: np.random.Generator) -> None:
    """Exchange pairs of unequal words. None moves twice, so no exchange undoes another."""
    free = rng.permutation(len(words)).tolist()
    while count and free:
        one = free.pop()
        other = next((place for place in free if words[place] != words[one]), None)
        if other is None:
            return
        free.remove(other)
        words[one], words[other] = words[other], words[one]
        count -= 1


def _delete(words: list[str], gaps: list[str], count: int, rng: np.random.Generator) -> None:
    """Remove words, each with the space on one side of it, and leave at least one."""
    for _ in range(min(count, len(words) - 1)):
        place = rng.integers(len(words))
        before, after = gaps[place : place + 2]
        if before.endswith(" "):
            before = before[:-1]
        else:
            after = after.removeprefix(" ")
        gaps[place : place + 2] = [before + after]
        del words[place]


def _insert(words: list[str], gaps: list[str], word: str, rng: np.random.Generator) -> None:
    place = rng.integers(len(words))
    gaps.insert(place + 1, "" if _is_unspaced(word[-1]) and _is_unspaced(words[place][0]) else " ")
    words.insert(place, word)


def _by_lookup_key(synonyms: Mapping[str, Iterable[str]]) -> dict[str, list[str]]:
    merged: dict[str, set[str]] = {}
    for word, given in synonyms.items():
        spans = _word_spans(word) if isinstance(word, str) else []
        if not spans or (spans[0][0], spans[-1][1]) != (0, len(word)):
            raise ParameterError(
                f"synonyms has the key {word!r}, which no word can match. A key is text that "
                "starts and ends with a letter or a digit."
            )
        others = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else None
        if others is None or not all(isinstance(other, str) and other for other in others):
            raise ParameterError(f"synonyms[{word!r}] must be a list of words, not {given!r}.")
        key = _lookup_key(word)
        merged.setdefault(key, set()).update(other for other in others if _lookup_key(other) != key)
    # Sorted, because the order of a set of strings differs from one process to the next.
    return {key: sorted(others) for key, others in merged.items() if others}


def _checked_operations(given: Sequence[str] | None, has_synonyms: bool) -> tuple[str, ...]:
    if given is None:
        return _OPERATIONS if has_synonyms else _NEED_NO_SYNONYMS
    if not isinstance(given, list | tuple) or not given:
        raise ParameterError(f"operations must be a list of some of {_OPERATIONS}, not {given!r}.")
    for name in given:
        one_of(*_OPERATIONS).check("Each of TextAugmenter's operations", name)
        if name not in _NEED_NO_SYNONYMS and not has_synonyms:
            raise ParameterError(f"The operation {name!r} needs synonyms. Pass a dict of them.")
    return tuple(given)


def _lookup_key(word: str) -> str:
    """The same for either case, and for composed and decomposed Hangul or accents."""
    return unicodedata.normalize("NFC", word.casefold())


def _is_unspaced(character: str) -> bool:
    return unicodedata.name(character, "").startswith(_UNSPACED)


def _word_spans(text: str) -> list[tuple[int, int]]:
    return [match.span() for match in _WORD.finditer("".join(map(_role, text)))]


@cache
def _role(character: str) -> str:
    """w: part of a word; u: a word by itself; m: a mark on either; j: joins two words."""
    category = unicodedata.category(character)[0]
    if category == "M" or character in _INVISIBLE_JOINERS:
        return "m"
    if category in "LN":
        return "u" if _is_unspaced(character) else "w"
    return "j" if character in _JOINERS else " "
