"""Tables as Markdown and LaTeX."""

import math
from xml.etree import ElementTree

from markdown_it import MarkdownIt

from skimage_mulfr._report.tables.markup import Series, Sheet, to_latex, to_markdown

NAMES = ["*a_b* | <b>&amp;</b>", r"[x](y) `c` ~~d~~ \$1 50% #{^}", "plain--"]
SHEET = Sheet(
    "method",
    NAMES,
    [
        Series("Set_5", "PSNR", ".2f", 1, [30.001, 30.004, 29.0]),
        Series("Set_5", "lpips", ".1f", -1, [0.3, None, -0.2]),
        Series("B|100", "PSNR", ".2f", 1, [1.0, math.inf, 2.0]),
    ],
)


def test_markdown_renders_names_as_text_and_the_best_in_bold():
    html = MarkdownIt("js-default", {"html": True}).render(to_markdown(SHEET))
    table = ElementTree.fromstring(html)
    assert [cell.text for cell in table.iter("th")][1:] == [
        "Set_5 PSNR",
        "Set_5 lpips",
        "B|100 PSNR",
    ]
    assert [row[0].text for row in table.find("tbody")] == NAMES
    assert [b.text for b in table.iter("strong")] == ["30.00", "30.00", "inf", "-0.2"]


def test_latex():
    assert to_latex(SHEET).splitlines() == [
        r"\begin{tabular}{lrrr}",
        r"\hline",
        r" & \multicolumn{2}{c}{Set\_5} & \multicolumn{1}{c}{B\textbar{}100} \\",
        r"method & PSNR & lpips & PSNR \\",
        r"\hline",
        r"{*}a\_b{*} \textbar{} \textless{}b\textgreater{}\&amp;\textless{}/b\textgreater{}"
        r" & \textbf{30.00} & 0.3 & 1.00 \\",
        r"{[}x](y) \textasciigrave{}c\textasciigrave{} \textasciitilde{}\textasciitilde{}d"
        r"\textasciitilde{}\textasciitilde{} \textbackslash{}\$1 50\% \#\{\textasciicircum{}\}"
        r" & \textbf{30.00} & -- & \textbf{$\infty$} \\",
        r"plain-{}- & 29.00 & \textbf{$-$0.2} & 2.00 \\",
        r"\hline",
        r"\end{tabular}",
    ]


def test_a_method_without_rivals_is_not_best():
    assert "**" not in to_markdown(Sheet("", ["a", "b"], [Series("", "x", "g", 1, [1, None])]))
