"""Reading of delimited text files."""

import csv
import warnings
from typing import Any

lazy import pandas as pd


def read_csv_table(source: Any, options: dict[str, Any]) -> pd.DataFrame:
    """Call `pandas.read_csv` with `options`, which override the defaults for logs."""
    defaults: dict[str, Any] = {"encoding": "utf-8-sig"}
    if options.get("engine") != "pyarrow":  # It supports neither keyword.
        # Without index_col=False, a separator at the end of each data row makes the
        # first column the index, and shifts every name by one column.
        defaults |= {"index_col": False, "skipinitialspace": True}
    if not options.keys() & {"sep", "delimiter", "engine"}:
        defaults |= {"sep": None, "engine": "python"}
    try:
        with warnings.catch_warnings():
            # pandas only warns when it discards the fields that have no name.
            warnings.filterwarnings(
                "error", "Length of header", pd.errors.ParserWarning
            )
            return pd.read_csv(source, **(defaults | options))
    except UnicodeError as error:
        raise ValueError(
            f"The file is not text in the expected encoding ({error}). Pass its "
            "encoding, such as encoding='cp1252' or encoding='utf-16'."
        ) from error
    except (pd.errors.EmptyDataError, csv.Error) as error:
        raise ValueError(
            "The file is empty, or its first line is not a header. Skip the lines "
            f"above the header with skiprows=. pandas reports: {error}"
        ) from error
    except (pd.errors.ParserError, pd.errors.ParserWarning) as error:
        raise ValueError(
            "The first line of the file is not a header with one name for each field "
            "of the rows. Skip the lines above the header with skiprows=, or set the "
            f"separator with sep=. pandas reports: {error}"
        ) from error
