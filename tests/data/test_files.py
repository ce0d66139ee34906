"""Common forms of a CSV file give the same log, or a message with the keyword."""

import io

import pytest

import control_gpi as gpi
from tests.support.tables import COLUMNS, TABLE, assert_matches_table

pytestmark = pytest.mark.filterwarnings("error")

TEXT = TABLE.to_csv(index=False, lineterminator="\n")
HEADER, _, ROWS = TEXT.partition("\n")
SEMICOLONS = TEXT.replace(",", ";")


@pytest.fixture
def read_file(tmp_path):
    def write_and_read(content, **options):
        path = tmp_path / "log.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return gpi.Trajectory.from_csv(path, **(COLUMNS | options))

    return write_and_read


FILES = {
    "commas": TEXT,
    "semicolons": SEMICOLONS,
    "tabs": TEXT.replace(",", "\t"),
    "aligned with spaces": TEXT.replace(",", "   "),
    "space after the separator": TEXT.replace(",", ", "),
    "upper case": f"{HEADER.upper()}\n{ROWS}",
    "CRLF": TEXT.replace("\n", "\r\n"),
    "byte-order mark": SEMICOLONS.encode("utf-8-sig"),
    "quoted": TABLE.to_csv(index=False, quoting=1),
    "unnamed index": TABLE.to_csv(),
    "trailing separator": TEXT.replace("\n", ",\n"),
    "trailing separator in data rows": HEADER + "\n" + ROWS.replace("\n", ",\n"),
    "blank rows": TEXT + "\n,,,\n  \n",
}


@pytest.mark.parametrize("name", FILES)
def test_file_forms_give_the_same_log(read_file, name):
    assert_matches_table(read_file(FILES[name]))


FILES_WITH_OPTIONS = {
    "decimal comma": (SEMICOLONS.replace(".", ","), {"decimal": ","}),
    "title": (f"Rig 4, run 2\n{TEXT}", {"skiprows": 1}),
    "separator line": (f"sep=;\n{SEMICOLONS}", {"skiprows": 1}),
    "leading blank line": (f"\n{TEXT}", {"skiprows": 1}),
    "units": (f"{HEADER}\ns,m,m/s,V\n{ROWS}", {"skiprows": [1]}),
    "error marker": (f"{TEXT}4.0,ERR,ERR,ERR\n", {"na_values": ["ERR"]}),
    "UTF-16": (TEXT.encode("utf-16"), {"encoding": "utf-16"}),
    "cp1252": (
        TABLE.assign(**{"°C": 1}).to_csv().encode("cp1252"),
        {"encoding": "cp1252"},
    ),
    "comma in a name": (TABLE.assign(**{"a, b": 1}).to_csv(sep=";"), {"sep": ";"}),
}


@pytest.mark.parametrize("name", FILES_WITH_OPTIONS)
def test_error_names_the_keyword_that_reads_the_file(read_file, name):
    content, options = FILES_WITH_OPTIONS[name]
    with pytest.raises(ValueError, match=f"{next(iter(options))}="):
        read_file(content)
    assert_matches_table(read_file(content, **options))


@pytest.mark.parametrize(
    "options",
    [{"sep": ","}, {"delimiter": ","}, {"engine": "pyarrow"}, {"index_col": 0}],
)
def test_keywords_override_the_defaults(read_file, options):
    assert_matches_table(read_file(TEXT, **options))


def test_file_object_without_a_header():
    log = gpi.Trajectory.from_csv(io.StringIO(ROWS), **COLUMNS, names=list(TABLE))
    assert_matches_table(log)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("options", [{}, {"sep": ","}])
def test_rows_with_more_fields_than_names_are_rejected(read_file, options):
    with pytest.raises(ValueError, match="header"):
        read_file(TABLE.to_csv(index_label=False), **options)


def test_empty_file_is_rejected(read_file):
    with pytest.raises(ValueError, match="empty"):
        read_file("")
