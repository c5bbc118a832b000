# SPDX-License-Identifier: GPL-3.0-or-later
"""The UE and the run of each row of a log's table."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from agilephy.cqi.sources.identity import (
    CELL_KEYS,
    RNTI_KEY,
    UE_KEYS,
    format_ue_names,
    identify_ue,
)
from agilephy.util.tables import TextTable


def identify_ues(table: TextTable, names: dict[str, str]) -> tuple[NDArray[np.int64], list[str]]:
    """Return each row's UE index, int64 [rows], and the UE names."""
    ue_keys = [key for key in UE_KEYS if key in names]
    cell_keys = [key for key in CELL_KEYS if key in names and RNTI_KEY in names]
    columns = {key: table.get_text(names[key]) for key in ue_keys}
    # A spreadsheet's merged cells leave the identity blank in all rows but the first.
    if ue_keys and not (has_ue := np.any([text != "" for text in columns.values()], axis=0)).all():
        source_rows = np.where(has_ue, np.arange(len(table)), has_ue.argmax())
        columns = {key: text[np.maximum.accumulate(source_rows)] for key, text in columns.items()}
    for key in cell_keys:
        codes, values = factorize_column(table, names[key])
        columns[key] = np.array(values, object)[codes]
    combinations = np.zeros(len(table), np.int64)
    for text in columns.values():
        codes, values = pd.factorize(text)
        combinations = pd.factorize(combinations * len(values) + codes)[0]
    identities = [
        identify_ue({key: text[row] for key, text in columns.items()})
        for row in np.unique(combinations, return_index=True)[1]
    ]
    codes, ue_names = pd.factorize(np.array(format_ue_names(identities), object))
    return codes[combinations], list(ue_names)


def factorize_column(table: TextTable, name: str | None) -> tuple[NDArray[np.int64], list[str]]:
    """Return codes, int64 [rows], and the text of each code. Blank cells are forward-filled."""
    if name is None:
        return np.zeros(len(table), np.int64), ["0"]
    text = pd.Series(table.get_text(name))
    codes, values = pd.factorize(text.mask(text == "").ffill().bfill(), use_na_sentinel=False)
    return codes, list(map(str, values))
