"""The ways in which people write one number or one date."""

import re

from lockstitch.storage.tables.schema import MAX_NUMBER, is_date

_UNITS = "$€£¥₽₹%"
_UNIT = re.compile(f"[{_UNITS}]")
_SPACES = " \u00a0\u202f\u2009"
_LONGEST = 40
_FULL_WIDTH = str.maketrans("０１２３４５６７８９．，－＋／", "0123456789.,-+/")
_PLAIN_INTEGER = re.compile(r"-?[1-9][0-9]{0,14}|0")
_CODE = re.compile(rf"0\d+|\d{{16,}}|\+[\d{_SPACES}]{{7,}}")
_DRESSED = re.compile(rf"([-+−]?)(?:[{_UNITS}]\s?([-−]?))?(.+?)(?:\s?[{_UNITS}])?(-?)")


def _number_pattern(mark: str, other: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?P<gap>[{other}'’{_SPACES}])\d{{3}}(?:(?P=gap)\d{{3}})*"
    in_lakhs = rf"[1-9]\d?(?:[{other}]\d\d)+[{other}]\d{{3}}" if mark == "." else "(?!)"
    return re.compile(
        rf"(?=[{mark}]?\d)(?P<whole>0|[1-9]\d*|{grouped}|{in_lakhs})?"
        rf"(?:[{mark}](?P<fraction>\d+))?(?P<power>[eE][+-]\d{{1,3}}|(?(fraction)[eE]\d{{1,3}}|(?!)))?",
        re.ASCII,
    )


_NUMBERS = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_PLAIN_DECIMALS = {mark: re.compile(rf"-?(?:0|[1-9][0-9]{{0,12}})[{mark}][0-9]{{1,20}}") for mark in ".,"}

_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {
    spelling: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for spelling in (name, name[:3], name[:4])
}
_MIDNIGHT = re.compile(r"[ T](?:0?0:00(?::00(?:\.0+)?)?|12:00(?::00)? AM)$")
_YEAR_FIRST = re.compile(r"(\d{4})([-/.])(\d\d?)\2(\d\d?)", re.ASCII)
_YEAR_LAST = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4})", re.ASCII)
_DAY_THEN_NAME = re.compile(r"(?P<day>\d\d?)[ -](?P<month>[A-Za-z]+)\.?[ -](?P<year>\d{4})", re.ASCII)
_NAME_THEN_DAY = re.compile(r"(?P<month>[A-Za-z]+)\.? (?P<day>\d\d?),? (?P<year>\d{4})", re.ASCII)


def is_code(cell: str) -> bool:
    """Whether a number would lose some of these digits: a leading zero, a long run, a phone number."""
    return bool(_CODE.fullmatch(cell))


def unit_of(cell: str) -> str:
    return "".join(_UNIT.findall(cell))


def as_number(cell: str, mark: str) -> int | float | None:
    if _PLAIN_INTEGER.fullmatch(cell):
        return int(cell)
    if _PLAIN_DECIMALS[mark].fullmatch(cell):
        number = float(cell.replace(",", "."))
        return int(number) if number.is_integer() else number
    cell = cell.translate(_FULL_WIDTH)
    if len(cell) > _LONGEST or is_code(cell):
        return None
    in_brackets = cell.startswith("(") and cell.endswith(")")
    dressed = _DRESSED.fullmatch(cell[1:-1] if in_brackets else cell)
    if not dressed or not (parts := _NUMBERS[mark].fullmatch(dressed[3])):
        return None
    sign = "-" * in_brackets + dressed[1] + (dressed[2] or "") + dressed[4]
    whole = "".join(filter(str.isdigit, parts["whole"] or "0"))
    number = float(f"{whole}.{parts['fraction'] or 0}{parts['power'] or ''}")
    if len(sign) > 1 or len(whole) > 15 or number > MAX_NUMBER:
        return None
    number = number if sign in ("", "+") else -number
    return int(number) if number.is_integer() and abs(number) < 1e15 else number


def as_date(cell: str, order: str) -> str | None:
    if len(cell) > _LONGEST:
        return None
    cell = _MIDNIGHT.sub("", cell.translate(_FULL_WIDTH))
    if parts := _YEAR_FIRST.fullmatch(cell):
        year, month, day = parts.group(1, 3, 4)
    elif parts := _YEAR_LAST.fullmatch(cell):
        year, month, day = parts.group(4, 3, 1) if order == "dmy" else parts.group(4, 1, 3)
    elif parts := _DAY_THEN_NAME.fullmatch(cell) or _NAME_THEN_DAY.fullmatch(cell):
        year, month, day = parts["year"], str(_MONTHS.get(parts["month"].lower(), 0)), parts["day"]
    else:
        return None
    written = f"{year}-{month:0>2}-{day:0>2}"
    return written if is_date(written) else None
