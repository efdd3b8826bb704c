"""A PowerPoint deck as Markdown-like lines."""

from collections.abc import Iterable, Iterator
from io import BytesIO
from typing import Any

from pptx import Presentation
from pptx.shapes.group import GroupShape
from pptx.shapes.picture import Picture

from lockstitch.documents.document import table_row
from lockstitch.documents.sheets import plain_number


def slide_lines(file: BytesIO, remarks: list[str]) -> Iterator[str]:
    slides = Presentation(file).slides
    for number in range(1, len(slides) + 1):
        try:
            yield from _slide(number, slides[number - 1], remarks)
        except MemoryError:
            raise
        except Exception:  # One broken slide should not cost the others.
            remarks.append(f"Damage kept slide {number} from being read.")


def _slide(number: int, slide: Any, remarks: list[str]) -> list[str]:
    # python-pptx skips a shape that has alternatives for older versions, as one with an equation has.
    for alternatives in slide.element.findall(".//{*}AlternateContent"):
        for shape in alternatives.findall("{*}Choice[1]/*"):
            if shape.tag.endswith(("}sp", "}grpSp", "}graphicFrame")):
                alternatives.addprevious(shape)
    title = slide.shapes.title
    lines = list(_shapes((shape for shape in slide.shapes if shape != title), remarks))
    notes = slide.notes_slide.notes_text_frame if slide.has_notes_slide else None
    if notes is not None and notes.text.strip():
        lines.append("Notes: " + "\n".join(_paragraphs(notes)))
    heading = " ".join(title.text.split()) if title is not None and title.has_text_frame else ""
    hidden = " (hidden)" if slide.element.get("show") in ("0", "false") else ""
    return (
        [f"## Slide {number}{hidden}: {heading}".removesuffix(": "), *lines, ""] if heading or lines else []
    )


def _shapes(shapes: Iterable[Any], remarks: list[str]) -> Iterator[str]:
    # The stored order is the order of stacking, not of reading.
    for shape in sorted(shapes, key=_position):
        if isinstance(shape, GroupShape):
            yield from _shapes(shape.shapes, remarks)
        elif shape.has_text_frame:
            yield from _paragraphs(shape.text_frame)
        elif getattr(shape, "has_table", False):
            yield from (table_row(cell.text for cell in row.cells) for row in shape.table.rows)
        elif getattr(shape, "has_chart", False):
            yield from _chart(shape.chart, remarks)
        elif isinstance(shape, Picture) or shape.element.tag.endswith("graphicFrame"):
            remarks.append("Pictures and diagrams on the slides are not shown.")


def _position(shape: Any) -> tuple[int, int]:
    try:
        return shape.top or 0, shape.left or 0
    except (ValueError, AttributeError):  # Some programs write fractions, and ink has no position.
        return 0, 0


def _paragraphs(frame: Any) -> Iterator[str]:
    for paragraph in frame.paragraphs:
        if text := paragraph.text.replace("\v", "\n").strip():
            links = dict.fromkeys(map(_address, paragraph.runs))
            yield "  " * paragraph.level + text + "".join(f" ({link})" for link in links if link)


def _address(run: Any) -> str | None:
    try:
        return str(run.hyperlink.address or "")
    except KeyError:  # It is an action, such as going to the next slide.
        return None


def _chart(chart: Any, remarks: list[str]) -> Iterator[str]:
    try:
        for plot in chart.plots:
            yield table_row(["Chart", *plot.categories])
            for series in plot.series:
                yield table_row([series.name, *("" if v is None else plain_number(v) for v in series.values)])
    except (ValueError, NotImplementedError):  # python-pptx does not know every kind of chart.
        remarks.append("The data of some charts could not be read.")
