"""The library's messages name Python's keywords. The command spells them as its flags."""

import re
import shlex
from ast import literal_eval

_KEYWORDS = (
    "carry|categorical|together|within|vectors|numbers|memory|scratch|overwrite|escape_formulas"
    "|delimiter|decimal|thousands|encoding|skip_rows|null|header|date_format"
    "|columns|drop|where|only_new|strict"
)
_TEXT = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_LIST = rf"\[(?:{_TEXT})(?:, (?:{_TEXT}))*\]"
_VALUE = rf"True|False|\.\.\.|\[\]|{_TEXT}|{_LIST}|\[{_LIST}(?:, {_LIST})*\]"
_SETTING = rf"\b({_KEYWORDS})=({_VALUE})"
# Quoted text is matched only to be passed over: it is the user's.
_PHRASE = re.compile(
    rf"(?<!\w)(?:{_TEXT})|(?<= )(?P<settings>CsvOptions\((?:{_SETTING}(?:, )?)+\)|{_SETTING})"
)


def with_flags(message: str) -> str:
    return _PHRASE.sub(_spelled, message)


def _spelled(phrase: re.Match[str]) -> str:
    if phrase["settings"] is None:
        return phrase[0]
    return " ".join(_flag(*setting) for setting in re.findall(_SETTING, phrase[0]))


def _flag(keyword: str, value: str) -> str:
    flag = f"--{keyword.replace('_', '-')}"
    if value == "False":
        return f"--no-{flag[2:]}"
    if value in ("True", "...", "[]"):
        return flag
    if value[0] != "[":
        return f"{flag} {shlex.quote(value[1:-1])}"
    groups = (re.findall(_TEXT, group) for group in re.findall(_LIST, value))
    return " ".join(" ".join([flag, *map(_word, names)]) for names in groups)


def _word(text: str) -> str:
    """Python's single quotes serve a shell too, unless they hold an escape."""
    name = literal_eval(text)
    return text if text == f"'{name}'" or not name.isprintable() else shlex.quote(name)
