"""Draws rates as an SVG bar chart, with each workload on a scale of its own."""

from xml.etree import ElementTree

WIDTH, LEFT, LONGEST, ROW, GAP, TOP = 720, 250, 400, 18, 14, 44


def short(rate: float) -> str:
    if rate >= 1e6:
        return f"{rate / 1e6:.2f} M"
    return f"{rate / 1e3:.0f} k" if rate >= 1e5 else f"{rate:,.0f}"


def draw(rates: dict[str, dict[str, float]], title: str) -> str:
    height = TOP + sum(ROW * len(row) + GAP for row in rates.values())
    svg = ElementTree.Element(
        "svg",
        {
            "xmlns": "http://www.w3.org/2000/svg",
            "viewBox": f"0 0 {WIDTH} {height}",
            "width": str(WIDTH),
            "font-family": "sans-serif",
            "font-size": "12",
        },
    )

    def add(tag: str, text: str = "", **attributes: object) -> None:
        named = {name.replace("_", "-"): str(value) for name, value in attributes.items()}
        ElementTree.SubElement(svg, tag, named).text = text

    add("rect", width=WIDTH, height=height, fill="white")
    add("text", title, x=12, y=24, font_size=15, font_weight="bold")
    top = TOP
    for workload, row in rates.items():
        add("text", workload, x=12, y=top + 12, font_weight="bold")
        for loader, rate in row.items():
            length = round(LONGEST * rate / max(row.values()))
            colour = "#0b6bcb" if loader.startswith("Headrace") else "#a0a7b0"
            add("text", loader, x=LEFT - 8, y=top + 12, text_anchor="end")
            add("rect", x=LEFT, y=top + 1, width=length, height=ROW - 4, fill=colour)
            add("text", short(rate), x=LEFT + length + 6, y=top + 12)
            top += ROW
        top += GAP
    ElementTree.indent(svg)
    return ElementTree.tostring(svg, "unicode") + "\n"
