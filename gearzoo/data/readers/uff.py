"""Universal files: the time responses among their data sets 58 and 58b."""

from pathlib import Path

import numpy as np

from gearzoo.core.errors import UserError, import_extra
from gearzoo.data.readers.rates import clock_rate
from gearzoo.data.readers.table import Column, Table
from gearzoo.data.readers.variables import Variable, choose

_FUNCTION, _TIME_RESPONSE, _GENERAL, _TIME_AXIS = 58, 1, 0, 17
_DIRECTIONS = {1: "+X", 2: "+Y", 3: "+Z", -1: "-X", -2: "-Y", -3: "-Z"}


def read_uff(path: Path, variable: str | None) -> Table:
    file = import_extra("pyuff", "formats").UFF(str(path))
    with path.open("rb") as stream:  # pyuff passes over a set that has lost its end.
        stream.seek(max(0, path.stat().st_size - 200))
        if not stream.read().rstrip(b"\0\x1a \r\n").endswith(b" -1"):
            raise EOFError("its last data set has no end")
    sets = [file.read_sets(int(n)) for n in np.flatnonzero(file.get_set_types() == _FUNCTION)]
    variables = []
    for number, found in enumerate(sets, start=1):
        timed = found["func_type"] == _GENERAL and found["abscissa_spec_data_type"] == _TIME_AXIS
        if found["func_type"] == _TIME_RESPONSE or timed:
            point = found["rsp_ent_name"].removeprefix("NONE") or found["rsp_node"] or ""
            name = f"{point}{_DIRECTIONS.get(found['rsp_dir'], '')}" or found["id1"]
            axis_unit = found["abscissa_axis_units_lab"].lower().removeprefix("none") or "s"
            rate = clock_rate(Column(found["x"]), axis_unit)
            unit = found["ordinate_axis_units_lab"]
            variables.append(Variable(f"set.{number}", found["data"], name, unit, rate, "set"))
    if not variables:
        raise UserError(f"{path} holds no time response (data set 58). Export the time signal.")
    return choose(str(path), variables, {}, variable)
