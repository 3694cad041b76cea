"""An atlas's table of names, in the forms in which atlases are distributed, or a plain list of names."""

import csv
import re
from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree

from neurocause.errors import InputError, some
from neurocause.files import read_text

MAX_BYTES = 10_000_000
_HEADER_CHARACTERS = 10_000
_INDEX_TITLES = (
    "index",
    "roi_value",
    "label",
    "id",
    "value",
    "code",
    "key",
    "number",
    "no",
    "roi",
    "label_id",
    "roi_id",
)
_NAME_TITLES = ("name", "roi_name", "label_name", "region_name", "region", "label", "roi", "names", "labels", "regions")
_SIDE_TITLES = ("hemi", "hemisphere", "side")
_BACKGROUND = re.compile(r"background|unknown|unclassified|unlabell?ed|null|none|nothing|clear label|\?\?\?", re.I)
_NUMBER = re.compile(r"[-+]?\d+(\.\d*)?")
_EXPECTED = (
    "It needs the columns `index` and `name`, or a line for each region with its label and then its name, or only "
    "the names, one on each line"
)

Entries = list[tuple[list[int], str]]  # a region may be numbered in two ways, or in none


def names_for(table: Path, codes: Sequence[int]) -> list[str]:
    """The names of an image's labels, which are in ascending order."""
    entries = _entries(table)
    if not entries[0][0]:
        listed = _distinct(table, _without_background([name for _, name in entries]))
        if len(listed) not in (len(codes), codes[-1]):
            raise InputError(f"{table.name} lists {len(listed)} names, but the image has {len(codes)} regions")
        return listed if len(listed) == len(codes) else [listed[code - 1] for code in codes]
    numberings = [{numbers[way]: name for numbers, name in entries} for way in range(len(entries[0][0]))]
    # A table that counts its regions from 0 is one behind the image, whose 0 is the background.
    if numberings[0].get(0) and not _BACKGROUND.fullmatch(numberings[0][0]) and max(numberings[0]) + 1 == codes[-1]:
        numberings = [{code + 1: name for code, name in numberings[0].items()}]
    by_code = max(numberings, key=lambda names: sum(code in names for code in codes))
    if unnamed := [code for code in codes if not by_code.get(code)]:
        raise InputError(f"{table.name} has no name for the labels {some(unnamed)}. Add them")
    return _distinct(table, [by_code[code] for code in codes])


def listed_regions(table: Path) -> tuple[list[str], list[int] | None]:
    """With no image: the names in the order of their labels, and those labels if the table gives them."""
    entries = _entries(table)
    if not entries[0][0]:
        return _distinct(table, _without_background([name for _, name in entries])), None
    entries = sorted((numbers, name) for numbers, name in entries if numbers[0] or not _BACKGROUND.fullmatch(name))
    codes = [numbers[-1] for numbers, _ in entries]
    if codes != sorted(codes):
        codes = [numbers[0] for numbers, _ in entries]
    return _distinct(table, [name for _, name in entries]), None if 0 in codes else codes


def describes(table: Path, stem: str) -> bool:
    """Whether one of FSL's XML files lists an image of this stem, at any threshold and resolution."""

    def family(name: str) -> str:
        return re.sub(r"-thr\d+|-[\d.]+mm|\.nii(\.gz)?$", "", name.strip().rpartition("/")[2])

    try:
        with table.open(encoding="latin-1") as file:
            top = file.read(_HEADER_CHARACTERS)
    except OSError:  # any folder may hold other people's files
        return False
    return family(stem) in map(family, re.findall(r"imagefile>([^<]+)</", top))


def _without_background(names: list[str]) -> list[str]:
    return names[1:] if _BACKGROUND.fullmatch(names[0]) else names


def _distinct(table: Path, names: list[str]) -> list[str]:
    if len(set(names)) < len(names):
        twice = dict.fromkeys(name for name in names if names.count(name) > 1)
        raise InputError(f"two regions have the same name in {table.name} ({some(twice, 3)}). Give each its own")
    return names


def _entries(table: Path) -> Entries:
    if table.stat().st_size > MAX_BYTES:
        raise InputError(f"{table.name} is larger than the limit of {MAX_BYTES // 10**6} MB for a table of names")
    try:
        entries = _xml_entries(table) if table.suffix.lower() == ".xml" else _text_entries(table)
    except InputError:
        raise
    except (ValueError, csv.Error, ElementTree.ParseError) as error:
        raise InputError(f"{table.name} cannot be read as names ({error}). {_EXPECTED}") from None
    if not entries:
        raise InputError(f"{table.name} names no regions. {_EXPECTED}")
    labels = [numbers[0] for numbers, _ in entries if numbers]
    if len(set(labels)) < len(labels):
        raise InputError(f"{table.name} lists a label twice. Give each one line")
    return [(numbers, " ".join(name.split())) for numbers, name in entries]


def _xml_entries(table: Path) -> Entries:
    """AAL's has an element for each index. FSL's has an attribute, which in a probabilistic atlas counts volumes."""
    root = ElementTree.parse(table).getroot()
    offset = int(root.findtext("header/type", "").strip().lower().startswith("probab"))
    return [
        ([int(label.findtext("index") or label.get("index", "")) + offset], label.findtext("name") or label.text or "")
        for label in root.iter("label")
    ]


def _text_entries(table: Path) -> Entries:
    lines = [line for line in read_text(table).splitlines() if line.strip(' \t,;"') and line.lstrip()[0] != "#"]
    if not lines:
        return []
    if len(lines) % 2 == 0 and all(re.fullmatch(r"\s*(\d+\s+){4}\d+\s*", line) for line in lines[1::2]):
        # Connectome Workbench gives a name, and then a line with its label and colour.
        return [([int(numbers.split()[0])], name) for name, numbers in zip(lines[::2], lines[1::2], strict=True)]
    rows = _rows(lines, table.suffix.lower())
    if len(rows) == 1 and not any(map(_NUMBER.fullmatch, rows[0])):
        return [([], name) for name in rows[0] if name]
    if len({len(cells) for cells in rows}) > 1:
        raise ValueError("its lines have unequal numbers of columns")
    titles = [re.sub(r"[\s.]+", "_", cell.casefold()) for cell in rows[0]]
    has_header = not any(map(_NUMBER.fullmatch, rows[0])) and (
        any(map(_NUMBER.fullmatch, rows[-1])) or bool(set(titles) & set(_NAME_TITLES))
    )
    columns = list(zip(*(rows[1:] if has_header else rows), strict=True))
    return _from_columns(columns, titles if has_header else [""] * len(columns)) if columns else []


def _rows(lines: list[str], suffix: str) -> list[list[str]]:
    for separator in "\t;,":
        rows = [[cell.strip() for cell in cells] for cells in csv.reader(lines, delimiter=separator)]
        widths = {len(cells) for cells in rows}
        # In a plain list, a comma is part of a name.
        is_table = separator == "\t" or suffix == ".csv" or len(rows) == 1 or any(map(_NUMBER.fullmatch, rows[-1]))
        if is_table and len(widths) == 1 and widths != {1} and not re.match(r"\d+ +\S", rows[-1][0]):
            return rows
    words = [re.findall(r'"[^"]*"|\S+', line) for line in lines]
    if all(_NUMBER.fullmatch(each[0]) and len(each) > 1 for each in words[1:] or words):
        return _lookup_rows(words if _NUMBER.fullmatch(words[0][0]) else words[1:])
    if all(len(each) == 3 and each[2].isdecimal() for each in words) and len({each[0] for each in words}) == len(words):
        return words  # AAL's: a short name, the name and the label
    return [[line.strip().strip('"')] for line in lines]


def _lookup_rows(words: list[list[str]]) -> list[list[str]]:
    """Lines such as `17 Left Hippocampus 220 216 20 0`. The numbers that all lines have around the name are columns."""

    def leading_numbers(line: list[str]) -> int:
        return next((count for count, word in enumerate(line) if not _NUMBER.fullmatch(word)), 0)

    start = min(map(leading_numbers, words)) or 1
    trailing = min(leading_numbers(line[::-1]) for line in words)
    if len({" ".join(line[start : len(line) - trailing]) for line in words}) < len(words) and trailing in (1, 5):
        trailing -= 1  # names such as `Area 1` and `Area 2`
    return [
        [*line[:start], " ".join(line[start : len(line) - trailing]).strip('"'), *line[len(line) - trailing :]]
        for line in words
    ]


def _from_columns(columns: list[tuple[str, ...]], titles: list[str]) -> Entries:
    whole = [n for n, cells in enumerate(columns) if all(re.fullmatch(r"\d+(\.0*)?", cell) for cell in cells)]
    worded = [n for n, cells in enumerate(columns) if not all(_NUMBER.fullmatch(cell) or not cell for cell in cells)]
    worded = [n for n in worded if titles[n] not in ("index", "roi_value") and not columns[n][-1].startswith("#")]
    if not worded and "name" not in titles:
        raise ValueError("it has no column of names")
    named = _titled(_NAME_TITLES, titles, worded) or _titled(["name"], titles, whole)
    # Without a title to go by, the names are the column with most distinct entries, and then the longest.
    name = named[0] if named else max(worded, key=lambda n: (len(set(columns[n])), sum(map(len, columns[n]))))
    names = list(columns[name])
    if len(set(names)) < len(names) and (sides := _titled(_SIDE_TITLES, titles, worded)):
        names = [f"{each} {side}" for each, side in zip(names, columns[sides[0]], strict=True)]

    numbered = _titled(_INDEX_TITLES, titles, whole)[:1]
    if not numbered and (broken := {"index", "roi_value"} & set(titles)):
        raise ValueError(f"its column {broken.pop()} is not all whole numbers")
    if not numbered:
        numbered = [n for n in whole if n == 0 or (len(columns) <= 3 and len(set(columns[n])) == len(names))]
    if not numbered and len(columns) > 1 and not named:
        raise ValueError("it has no column of labels")
    return [([int(float(columns[n][row])) for n in numbered], each) for row, each in enumerate(names)]


def _titled(wanted: Sequence[str], titles: list[str], among: list[int]) -> list[int]:
    return [position for title in wanted for position in among if titles[position] == title]
