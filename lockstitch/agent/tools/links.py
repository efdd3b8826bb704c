"""Finds the addresses in a call's arguments, and looks for them in text. Pure.

Whoever controls a site sees every address that is opened there, so an address that the model composed can
carry a secret out. Finding one errs towards suspicion, and recognising a given one is exact.
"""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING
from urllib.parse import unquote

if TYPE_CHECKING:
    from publicsuffixlist import PublicSuffixList

_NAMES_A_URL = re.compile(r"(url|uri|href)s?$", re.I)
_NAMES_AN_ADDRESS = re.compile(r"(url|uri|href|link|host|hostname|domain|server|endpoint|site|page)s?$", re.I)
_NAMES_PROSE = re.compile(r"^q$|query|search|prompt|question|text|body|content|message|comment", re.I)
_NAMES_PART_OF_A_REQUEST = re.compile(r"(path|query|param|parameter|header|cookie|body|data|json)s?$", re.I)

_SCHEME = re.compile(r"(?<![a-z])(?!file:)[a-z][a-z0-9]{0,20}+:[/\\]{2}", re.I)
# A name with dots that is no part of a file's path, and whatever a request to it would carry.
_HOST = re.compile(r"(?<![\w.-])(?<!\w[/\\])((?:[\w-]++\.)++[\w-]++)\.?(?::\d+)?([/\\?].)?", re.S)
_RESERVED_SUFFIXES = {"example", "test", "invalid", "localhost", "local", "internal"}
_COMMON_SUBDOMAINS = re.compile("www|en|docs|developers?|help|support|learn|api|blog")

_PARTS = re.compile(r"(?:([a-z][a-z0-9+.-]*)://)?([^/?#@\s]{1,260})([/?][^#\s]*)?(#\S*)?", re.I)
# What can stand before an address's host in a text, and after the address.
_OPENING = re.compile(r"(?:([a-z][a-z0-9+]*)://|^|[^a-z0-9.@/-])\Z", re.I)
_CLOSING = re.compile(r"""[.:!?*_~'’…/]{0,10}(?:[\s<>"`|\\“”‘«»，。、；（）「」#)\]},;]|\Z)""")
_JSON_ESCAPE = re.compile(r"\\u([0-9a-fA-F]{4})")
_LONGEST_ADDRESS = 4_000


class Mention(str):
    """A dotted name in prose, such as `aws.amazon.com` or `java.util.Date`. It may be no address at all."""

    @property
    def site(self) -> str:
        return _site_of(self.casefold())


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
        is_a_url = _NAMES_A_URL.search(name) and text.strip() and not text.startswith("file:")
        if is_a_url or (_NAMES_AN_ADDRESS.search(name) and _is_an_address(f"{text}/_" if rest else text)):
            yield text.strip() + rest  # A tool puts the parts of a request together.
        elif _SCHEME.match(text.strip()) and not _NAMES_PROSE.search(name):
            yield text.strip()
        else:
            words = (word for word in re.split(r"\s+|\]\(", text) if not word.startswith("site:"))
            for found in (_out_of_prose(word) for word in words if _is_an_address(word)):
                is_a_name = re.fullmatch(r"[a-zA-Z0-9_.-]+", found) and not _is_reserved(found)
                yield Mention(found) if is_a_name else found


def prose_of(arguments: object, *, opens_addresses: bool) -> str:
    """What a call says, apart from the addresses that it has been cleared to open."""
    return "\n".join(
        unquote(text)
        for names, text in _strings(arguments)
        if not (opens_addresses and _NAMES_AN_ADDRESS.search(names[-1]) and _SCHEME.match(text.strip()))
    )


def unescaped(text: str) -> str:
    """The text, with the addresses in any JSON spelt as a reader would copy them."""
    plain = text.replace("\\/", "/").replace("\\n", "\n").replace("\\t", "\t")
    return _JSON_ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), plain)


def stands_in(address: str, text: str) -> bool:
    """Whether the text holds exactly this address. Punctuation may stand around it, but not in it."""
    if len(address) > _LONGEST_ADDRESS or not (parts := _parts(address)):
        return False
    scheme, host, rest = parts
    if rest not in text:
        return False
    # `find` takes linear time whatever it is given, which a regular expression does not.
    lowered = text.replace("İ", "i").lower()
    for tail in (f"/{rest}", rest) if rest[:1] in ("", "?", "#") else (f"/{rest}",):
        end, wanted = 0, host + tail.lower()
        while (start := lowered.find(wanted, end)) >= 0:
            end = start + len(wanted)
            if text.endswith(tail, 0, end) and _CLOSING.match(text, end):
                opening = _OPENING.search(lowered[max(start - 30, 0) : start])
                if opening and (opening[1] == scheme if opening[1] else "." in host):
                    return True
    return False


def is_echo(address: str, prose: str) -> bool:
    """Whether the address only repeats one in `prose`, perhaps with parameters added, as a search may."""
    if not (parts := _parts(address)):
        return True
    _, host, rest = parts
    if _is_a_bare_site(host, rest):
        return False
    stem = unquote(f"{host.partition(':')[0]}/{re.split('[?#]', rest)[0]}").rstrip("/").casefold()
    said, plain = unquote(prose).casefold(), unquote(address).casefold()
    return stem in said or any(word in plain for word in said.split() if "://" in word)


def may_be_built_from(address: str, prose: str) -> bool:
    """Whether a tool that was told `prose` could have made the address out of it, however it is spelt."""
    if not (parts := _parts(address)) or is_echo(address, prose):
        return True
    _, host, rest = parts
    if _is_a_bare_site(host, rest):
        return False
    wanted, said = _words(unquote(f"{host} {rest}")), _words(prose)
    if set(wanted) <= set(said) or "".join(wanted) in "".join(said):
        return True
    name = host.partition(":")[0]
    site = r"\W{1,9}".join(_words(_site_of(name) or name))
    as_an_address = rf"//\W{{0,9}}(?:\w++\W{{1,9}}){{0,4}}{site}\b|\b{site}\W{{0,9}}[/?]"
    return bool(re.search(as_an_address, re.sub(r"\bsite:\S+", "", prose), re.I))


def host_of(address: str) -> str:
    """The address's host, for a task line. Slack would turn a whole address into a link, data and all."""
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
            yield from [((*names, ""), name)] * (len(names) > 1)
            yield from _strings(each, (*names, name))


def _is_an_address(word: str) -> bool:
    """Whether the word could carry data. A site's bare name cannot, and people search for those."""
    plain = unicodedata.normalize("NFKC", unquote(word)).replace("。", ".").casefold()
    return bool(_SCHEME.search(plain)) or any(_can_carry(*each.groups()) for each in _HOST.finditer(plain))


def _is_a_bare_site(host: str, rest: str) -> bool:
    name = host.partition(":")[0]
    return bool(_site_of(name)) and not _can_carry(name, rest)


def _can_carry(host: str, path: str | None) -> bool:
    if _is_numeric(host):
        return bool(path)
    site = _site_of(host)
    subdomain = host.removesuffix(site).removesuffix(".")
    return bool(site) and bool(path or (subdomain and not _COMMON_SUBDOMAINS.fullmatch(subdomain)))


def _site_of(host: str) -> str:
    """The part of a host's name that someone can own. Empty if it ends in no known suffix."""
    if _is_reserved(host):
        return ".".join(host.split(".")[-2:])
    return _suffixes().privatesuffix(host, accept_unknown=False) or ""


def _is_reserved(host: str) -> bool:
    return host.rpartition(".")[2].casefold() in _RESERVED_SUFFIXES


def _is_numeric(host: str) -> bool:
    return bool(re.fullmatch(r"\d+(\.\d+){3}", host))


@cache
def _suffixes() -> "PublicSuffixList":
    from publicsuffixlist import PublicSuffixList

    return PublicSuffixList(only_icann=True)


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.casefold())


def _out_of_prose(word: str) -> str:
    """The word without the sentence's marks. Only a few go, as a longer run could spell something."""
    opened = re.sub(r"""^[(\[<"'`*]{1,2}""", "", word)
    closing = r"""[>"'`*\]]{0,2}""" + ("" if "(" in opened else r"\)?")
    return re.sub(rf"{closing}[.,;:!?]?\Z", "", opened, count=1)


def _parts(address: str) -> tuple[str, str, str] | None:
    """Scheme, host with port, and all that follows the first slash."""
    if not (found := _PARTS.fullmatch(address)):
        return None
    scheme, host, path, fragment = found.groups("")
    return (
        (scheme.lower(), host.lower(), path.removeprefix("/") + fragment) if scheme or "." in host else None
    )
