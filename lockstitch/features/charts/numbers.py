"""Writes numbers short enough for an axis or the end of a bar."""

from collections.abc import Sequence

_UNITS = ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k"))


def value_text(value: float) -> str:
    size = abs(value)
    if 1000 <= size < 1e6:
        return f"{value:,.0f}".replace("-", "−")
    value = float(f"{value:.4g}")
    return _in_unit(value, abs(value) if size >= 1e6 else 1, 4)


def tick_texts(ticks: Sequence[float]) -> list[str]:
    """Labels the ticks with one unit, and as many digits as it takes to tell them apart."""
    largest, step = max(map(abs, ticks)), abs(ticks[1] - ticks[0])
    scale = largest if largest >= 1e4 and step >= largest / 200 else 1
    return [_in_unit(0 if abs(tick) < step / 1e6 else tick, scale, 13) for tick in ticks]


def _in_unit(value: float, scale: float, digits: int) -> str:
    if not value:
        return "0"
    unit, suffix = next((pair for pair in _UNITS if pair[0] <= scale < 1e15), (1, ""))
    text = f"{value:.6g}" if scale >= 1e15 else f"{value / unit:,.{digits}g}{suffix}"
    return text.replace("e+", "e").replace("e-0", "e-").replace("-", "−")
