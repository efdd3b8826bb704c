"""Finds the addresses in a call's arguments, and looks for them in text. Pure.

Whoever controls a site sees every address that is opened there, so an address that the model composed can
carry a secret out. Finding one errs towards suspicion, and recognising a given one is exact.
"""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache
from itertools import islice
from typing import TYPE_CHECKING
from urllib.parse import unquote

if TYPE_CHECKING:
    from publicsuffixlist import PublicSuffixList

_NAMES_AN_ADDRESS = re.compile(r"(url|uri|href|link|host|hostname|domain|endpoint|site|page)s?$", re.I)
_NAMES_PROSE = re.compile(r"^q$|query|search|prompt|question|text|body|content|message|comment", re.I)
_NAMES_PART_OF_A_REQUEST = re.compile(r"(path|query|param|parameter|header|cookie|body|data|json)s?$", re.I)

_SCHEME = re.compile(r"(?<![a-z])(?!file:)[a-z][a-z0-9]{0,20}+:[/\\]{2}", re.I)
# A name with dots that is no part of a file's path, and whatever a request to it would carry.
_HOST = re.compile(r"(?<![\w.-])(?<!\w[/\\])((?:[\w-]++\.)++[\w-]++)\.?(?::\d+)?([/\\?].)?", re.S)
_RESERVED_SUFFIXES = {"example", "test", "invalid", "localhost", "local", "internal"}
_COMMON_SUBDOMAINS = {
    "www",
    "en",
    "docs",
    "developer",
    "developers",
    "help",
    "support",
    "learn",
    "api",
    "blog",
}

_SEPARATORS = r"\s<>\"`|\\“”‘«»，。、；（）「」"
_SEPARATOR = re.compile(rf"[{_SEPARATORS}]+|\]\(")
_PARTS = re.compile(r"(?:([a-z][a-z0-9+.-]*)://)?([^/?#@\s]+)([/?][^#\s]*)?(#\S*)?", re.I)
_OPENING_PUNCTUATION = "([{*_~'"
_CLOSING_PUNCTUATION = ".,;:!?*_~'’…"
_OPENERS = {")": "(", "]": "[", "}": "{"}
_WORD_ENDS = rf"(?=[{_CLOSING_PUNCTUATION}/]{{0,10}}(?:[{_SEPARATORS}#)\]}}]|\Z))"
LONGEST_ADDRESS = 4_000
_MOST_PLACES_TRIED = 50


def addresses_in(arguments: object) -> Iterator[str]:
    """Each address in these JSON arguments, at any depth, as a tool might open it."""
    named = list(_strings(arguments))
    rest = "".join(
        f" {text}"
        for names, text in named
        if any(map(_NAMES_PART_OF_A_REQUEST.search, names)) and not _NAMES_AN_ADDRESS.search(names[-1])
    )
    for names, text in named:
        name = names[-1]
        if _NAMES_AN_ADDRESS.search(name) and _is_an_address(f"{text}/_" if rest else text):
            yield text.strip() + rest  # A tool puts the parts of a request together.
        elif _SCHEME.match(text.strip()) and not _NAMES_PROSE.search(name):
            yield text.strip()
        else:
            words = (word for word in re.split(r"\s+|\]\(", text) if not word.startswith("site:"))
            yield from (_out_of_prose(word) for word in words if _is_an_address(word))


def prose_of(arguments: object, *, opens_addresses: bool) -> str:
    """What a call says, apart from the addresses that it has been cleared to open."""
    return "\n".join(
        unquote(text)
        for names, text in _strings(arguments)
        if not (opens_addresses and _NAMES_AN_ADDRESS.search(names[-1]) and _SCHEME.match(text.strip()))
    )


def stands_in(address: str, text: str) -> bool:
    """Punctuation is ignored only around addresses in `text`: on `address` it would be sent as data."""
    if len(address) > LONGEST_ADDRESS or not (wanted := _parts(address)):
        return False
    scheme, host, rest, fragment = wanted
    if rest not in text:
        return False
    # One pass in C finds the few places worth a look, however many links the text has.
    places = re.finditer(f"(?i:{re.escape(host)})/?{re.escape(rest + fragment)}{_WORD_ENDS}", text)
    for place in islice(places, _MOST_PLACES_TRIED):
        before = _SEPARATOR.split(text[max(place.start() - 100, 0) : place.start()])[-1]
        after = _SEPARATOR.split(text[place.end() : place.end() + 100])[0]
        for found in filter(None, map(_parts, _readings(before + place[0] + after))):
            if found[0] in ("", scheme) and found[1:3] == (host, rest) and fragment in ("", found[3]):
                return True
    return False


def may_be_built_from(address: str, prose: str) -> bool:
    """Whether a tool that was told `prose` could have made the address out of it, however it is spelt."""
    if not (parts := _parts(address)):
        return True
    _, host, rest, _ = parts
    if set(_words(unquote(f"{host} {rest}"))) <= set(_words(prose)):
        return True
    name = host.partition(":")[0]
    site = r"\W{1,9}".join(_words(name if _is_numeric(name) else _suffixes().privatesuffix(name) or name))
    said = re.sub(r"\bsite:\S+", "", prose)
    return bool(re.search(rf"//\W{{0,9}}(?:\w+\W{{1,9}}){{0,4}}{site}\b|\b{site}\W{{0,9}}[/?]", said, re.I))


def host_of(address: str) -> str:
    """For a task line: Slack would turn a whole address into a link, data and all."""
    host = re.match(r"(?:\w+://)?(?:[^/?#]*@)?([\w.-]*)", address)
    return host[1] if host and host[1] else "a page"


def _strings(value: object, names: tuple[str, ...] = ("",)) -> Iterator[tuple[tuple[str, ...], str]]:
    """Each text, with the names of the arguments that hold it. A nested name can be an address too."""
    if isinstance(value, str):
        yield names, value
    elif isinstance(value, list):
        for each in value:
            yield from _strings(each, names)
    elif isinstance(value, dict):
        for name, each in value.items():
            yield from [(names, name)] * (len(names) > 1)
            yield from _strings(each, (*names, name))


def _is_an_address(word: str) -> bool:
    """A site's bare name is none, as it carries nothing, and people search for those."""
    plain = unicodedata.normalize("NFKC", unquote(word)).replace("。", ".").casefold()
    return bool(_SCHEME.search(plain)) or any(_can_carry(*each.groups()) for each in _HOST.finditer(plain))


def _can_carry(host: str, path: str | None) -> bool:
    if _is_numeric(host):
        return bool(path)
    site = ".".join(host.split(".")[-2:])
    if site.partition(".")[2] not in _RESERVED_SUFFIXES:
        site = _suffixes().privatesuffix(host, accept_unknown=False) or ""
    subdomain = host.removesuffix(site).removesuffix(".")
    return bool(site) and bool(path or (subdomain and subdomain not in _COMMON_SUBDOMAINS))


def _is_numeric(host: str) -> bool:
    return bool(re.fullmatch(r"\d+(\.\d+){3}", host))


@cache
def _suffixes() -> "PublicSuffixList":
    from publicsuffixlist import PublicSuffixList

    return PublicSuffixList(only_icann=True)


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.casefold())


def _out_of_prose(word: str) -> str:
    """Without the sentence's own marks. Only a few go, as a longer run could spell something."""
    opened = re.sub(r"""^[(\[<"'`*]{1,2}""", "", word)
    closing = r"""[>"'`*\]]{0,2}""" + ("" if "(" in opened else r"\)?")
    return re.sub(rf"{closing}[.,;:!?]?\Z", "", opened, count=1)


def _parts(address: str) -> tuple[str, str, str, str] | None:
    """Scheme, host with port, path with query, and fragment."""
    if not (found := _PARTS.fullmatch(address)):
        return None
    scheme, host, rest, fragment = found.groups("")
    return (scheme.lower(), host.lower(), rest.removeprefix("/"), fragment) if scheme or "." in host else None


def _readings(word: str) -> Iterator[str]:
    """The address in a word, with and without final punctuation, which may be its own or the sentence's."""
    bare = word.lstrip(_OPENING_PUNCTUATION)
    scheme = _SCHEME.search(word)
    for candidate in (bare, word[scheme.start() :]) if scheme else (bare,):
        address = _before_stray_bracket(candidate)
        yield address
        yield address.rstrip(_CLOSING_PUNCTUATION)


def _before_stray_bracket(text: str) -> str:
    depths = dict.fromkeys(_OPENERS.values(), 0)
    for offset, character in enumerate(text):
        if character in depths:
            depths[character] += 1
        elif opener := _OPENERS.get(character):
            if not depths[opener]:
                return text[:offset]
            depths[opener] -= 1
    return text
