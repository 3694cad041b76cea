"""BIDS: participants.tsv, the sessions files and phenotype, joined to raw scans or derivatives."""

import re
from collections import Counter
from pathlib import Path

import pandas as pd

from neurocause.cohort import values
from neurocause.cohort.cohort import KEYS
from neurocause.cohort.columns import NOTES, SCAN_COLUMNS, assign_role
from neurocause.cohort.descriptions import Description, read_descriptions
from neurocause.cohort.formats.rows import column_key
from neurocause.cohort.formats.table import ID
from neurocause.cohort.importers.bids_files import index, natural_order, pass_over_the_rest
from neurocause.cohort.importers.bids_phenotype import Sessions, read_phenotype
from neurocause.cohort.importers.bids_scans import scans_by_visit
from neurocause.cohort.importers.bids_tables import FIRST_SESSIONS, read_keyed, require_distinct
from neurocause.cohort.importers.bids_times import session_days
from neurocause.cohort.importers.ledger import Ledger
from neurocause.cohort.importers.options import Options
from neurocause.cohort.importers.visits import earliest, with_required_scan
from neurocause.cohort.quantities import Quantities
from neurocause.errors import InputError, raise_problems, some


def read(source: Path, options: Options, ledger: Ledger) -> pd.DataFrame:
    root = (source if source.is_dir() else source.parent).resolve()
    roots = dict.fromkeys([root, *([options.images.resolve()] if options.images else [])])
    files = [file for folder in roots for file in index(folder)]
    if options.images and not any(file.root == options.images.resolve() for file in files):
        raise InputError(f"{options.images}: no sub-*/anat or sub-*/func here. Name the folder that holds sub-*.")
    scans, used = scans_by_visit(files, options, ledger)
    pass_over_the_rest(roots, files, used, ledger)
    if scans.empty:
        reasons = sorted({f"Left out: {reason}." for _, _, reason in ledger.exclusions})
        finding = f"{root}: no usable T1w, bold or region series under sub-*/. Name the folder that holds sub-*."
        raise InputError(" ".join([finding, *reasons, *ledger.all_remarks()]))
    if root.parent.name == "derivatives" and not (root / "participants.tsv").exists():
        root = root.parent.parent
    elif (root / "derivatives").is_dir() and not options.images:
        ledger.remarks.append("The folder derivatives is not used. Name one pipeline's folder with --images.")
    raw = root.parent.parent if root.parent.name == "derivatives" else root

    renames = {column_key(options.diagnosis): "diagnosis"} if options.diagnosis else {}
    participants = source if source.is_file() else root / "participants.tsv"
    records, described, followed = _records(participants, scans, renames, ledger)
    rows = scans.join(records.drop(columns=[*SCAN_COLUMNS, *scans.columns], errors="ignore"))
    days, problems = session_days(rows, dict.fromkeys([root, raw, *roots]), options.dates, ledger)
    if options.visits != "all" and rows.duplicated(ID).any():  # the dates then decide which session is kept
        raise_problems(problems)
    phenotype = root / "phenotype" if (root / "phenotype").is_dir() else raw / "phenotype"
    scores, more = read_phenotype(phenotype, rows, Sessions(days, followed, options.dates), renames, ledger)
    rows, described = rows.join(scores), described | more
    own = [name for name in rows if name not in scans]
    mark = values.decimal_mark(rows[name].dropna().astype(str) for name in own)
    ledger.described |= {name: _entry(name, rows, described, ledger, mark) for name in own}
    if "diagnosis" not in rows:
        if options.diagnosis:
            raise InputError(f"{root}: no column {options.diagnosis}. Choose --diagnosis from: {some(own, 30)}.")
        ledger.remarks.append("There is no diagnosis column. If another holds the label, name it with --diagnosis.")
    rows = with_required_scan(_in_order_of_time(rows, days, options, ledger), options, ledger)
    if options.visits == "all":
        return rows
    if "diagnosis" in rows:
        undiagnosed = rows["diagnosis"].isna() & rows["diagnosis"].notna().groupby(rows[ID]).transform("any")
        rows = ledger.drop(rows, undiagnosed, "no diagnosis at this visit")
    return earliest(rows, ledger)


def _records(
    path: Path, scans: pd.DataFrame, renames: dict[str, str], ledger: Ledger
) -> tuple[pd.DataFrame, dict[str, Description], bool]:
    """The users' own columns for each row of `scans`, their descriptions, and whether anyone has several sessions.

    A sessions file overrides participants.tsv.
    """
    records: dict[tuple[str, str], dict[str, str]] = {}
    described: dict[str, Description] = {}
    for participant, file in [(None, path), *((p, path.parent / p / f"{p}_sessions.tsv") for p in scans[ID].unique())]:
        if not file.is_file():
            continue
        table = read_keyed(file, renames, participant)
        require_distinct(file, table)
        ledger.tables.append(file)
        inherited = [path.with_name("sessions.json")] if participant else []
        for sidecar in [*inherited, file.with_suffix(".json")]:
            described |= read_descriptions(sidecar, renames, list(table.columns))
        for record in table.to_dict("records"):
            key = record.pop(ID), record.pop("session_id")
            filled = {str(name): cell for name, cell in record.items() if cell or participant}
            records[key] = records.get(key, {}) | filled
    scanned = set(scans[ID])
    listed = {participant for participant, _ in records}
    for participant in listed - scanned:
        ledger.exclude(participant, "", "no scan of this participant")
    visits = list(scans[KEYS].itertuples(index=False, name=None))
    if listed and (unlisted := [" ".join(key).strip() for key in visits if not {key, (key[0], "")} & records.keys()]):
        ledger.remarks.append(f"{path} has no row for {some(sorted(unlisted))}, so they have scans only.")
    # What holds for a person need not have held at a session that leaves it open.
    cells = [records.get((who, ""), {}) | records.get((who, when), {}) for who, when in visits]
    sessions = Counter(who for who, when in {*visits, *records} if when)
    return pd.DataFrame(cells, index=scans.index, dtype=object), described, max(sessions.values(), default=0) > 1


def _entry(
    name: str, rows: pd.DataFrame, described: dict[str, Description], ledger: Ledger, mark: str
) -> dict[str, object]:
    """Describes a user's column, and tidies it in `rows`."""
    given = described.get(name, Description())
    cells = values.recorded(rows[name].dropna(), given)
    if name == "age" and (capped := cells.str.fullmatch(r"\d+\+")).any():  # BIDS once advised writing 89+
        ledger.remarks.append(f"{capped.sum()} ages written like 89+ were set to that bound.")
        cells = cells.str.removesuffix("+")
    plain = Quantities.of(values.known(cells), name, bool(given.units)).cells
    numeric = values.is_numeric(plain, given)
    shown = plain if numeric else cells
    role, _ = assign_role(name, shown.set_axis(rows[ID][shown.index]), numeric, given)
    rows[name] = cells
    if numeric and role in ("feature", "confounder") and name != "site":
        numbers, problems = values.parse_numbers(cells, name, table_mark=mark)
        if problems:
            ledger.remarks.append(f"Column {name} has cells that are not plain numbers; see `neurocause check`.")
        elif mark == ".":  # decimal commas stay, as the sign that another column's 1.200 could be 1200
            rows[name] = numbers
    # A Role of feature would vouch for the column, and exempt it from the search for copies of the label.
    is_decided = role not in ("feature", "label", "text", "group") and name != NOTES
    decided = {"Role": role.replace("identifier", "ignore")} if is_decided else {}
    return ({"Units": "years"} if name == "age" and numeric else {}) | decided | given.entry()  # BIDS's default unit


def _in_order_of_time(rows: pd.DataFrame, days: pd.Series, options: Options, ledger: Ledger) -> pd.DataFrame:
    """By `acq_time` where all of a participant's sessions have one, and otherwise by name."""
    dated = days.notna().groupby(rows[ID]).transform("all")
    times = days.where(dated, 0)

    def by_name(session: str) -> tuple[bool, list[tuple[int, str]]]:
        return not re.fullmatch(FIRST_SESSIONS, session), natural_order(session)

    guessed = rows.loc[~dated & rows.duplicated(ID, keep=False), "session_id"]
    if len(guessed) and options.visits != "all":
        in_order = sorted(set(guessed), key=by_name)
        order = some(in_order, 8)
        ledger.remarks.append(f"Sessions without an acq_time were taken to be in this order: {order}.")
    return rows.loc[sorted(rows.index, key=lambda n: (rows.at[n, ID], times[n], by_name(rows.at[n, "session_id"])))]
