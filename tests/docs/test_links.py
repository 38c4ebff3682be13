"""Every relative link and anchor of the manual and the Markdown files at the root leads somewhere."""

import re
from collections import Counter
from urllib.parse import unquote, urlsplit

import pytest

from support.program import REPOSITORY

PAGES = [*sorted(REPOSITORY.glob("*.md")), *sorted(REPOSITORY.glob("docs/*.md"))]
SOURCE_FOLDERS = [folder for folder in REPOSITORY.iterdir() if not folder.name.startswith((".", "build"))]
SOURCE_SUFFIXES = {".c", ".conf", ".cpp", ".cu", ".cuh", ".h", ".hpp", ".js", ".py", ".service", ".yaml"}
# An inline link or image, a reference's definition, and HTML.
LINK = re.compile(r"""\]\(<?([^\s)>]+)|^\[[^\]]+\]: +(\S+)|\b(?:href|src)="([^"]+)""", re.MULTILINE)


def prose(page):
    return re.sub(r"^ *```.*?^ *```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def anchors(page):
    """As GitHub makes them from the headings."""
    seen = Counter()
    for heading in re.findall(r"^#+ +(.*?) *$", prose(page), re.MULTILINE):
        text = re.sub(r"\]\(.*?\)", "", heading)
        anchor = re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-")
        yield f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor
        seen[anchor] += 1


def resolves(link, page):
    url = urlsplit(link)
    if url.scheme:
        return True
    target = page.parent / unquote(url.path) if url.path else page
    return target.exists() and (not url.fragment or unquote(url.fragment) in anchors(target))


def broken_links(page):
    links = ["".join(groups) for groups in LINK.findall(re.sub(r"`[^`\n]*`", "", prose(page)))]
    return [link for link in links if not resolves(link, page)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_resolve(page):
    assert broken_links(page) == []


def test_broken_links_are_found(tmp_path):
    (tmp_path / "other.md").write_text("# `aortc sim --calibrate`\n## Keys\n## Keys\n```sh\n# Comment\n```\n")
    page = tmp_path / "page.md"
    page.write_text(
        "# Top\n"
        "[a](#top) [b](other.md#aortc-sim---calibrate) [c](other.md#keys-1) `[d](code)`\n"
        '[`e`](#keys) [f](other.md#comment) ![g](absent.png) <img src="absent.svg">\n'
        "[h]: absent.md\n"
    )
    assert broken_links(page) == ["#keys", "other.md#comment", "absent.png", "absent.svg", "absent.md"]


def test_every_page_that_the_sources_name_exists():
    files = [
        file for folder in SOURCE_FOLDERS for file in folder.rglob("*") if file.suffix in SOURCE_SUFFIXES
    ]
    named = {(page, file) for file in files for page in re.findall(r"\bdocs/[a-z-]+\.md", file.read_text())}
    assert len(named) > 50
    assert [(page, file) for page, file in named if not (REPOSITORY / page).exists()] == []
