"""Parquet files."""

import json
from dataclasses import replace
from pathlib import Path

from gearzoo.data.readers.rates import stated_rate
from gearzoo.data.readers.table import Role, Table, check_size, typed_column


def read_parquet(path: Path, variable: str | None) -> Table:
    import pyarrow as pa
    import pyarrow.parquet as pq

    with pq.ParquetFile(path) as file:
        schema, columns = file.schema_arrow, []
        check_size(path, file.metadata.num_rows * len(schema) * 8)
        indices = (schema.pandas_metadata or {}).get("index_columns", [])
        for field in schema:
            if pa.types.is_nested(field.type) or not file.metadata.num_rows:
                continue
            values = file.read([field.name]).column(0)
            values = values.cast(pa.float64()) if pa.types.is_decimal(field.type) else values
            column = typed_column(values.to_numpy(), field.name)
            if pa.types.is_boolean(field.type):
                column = replace(column, values=column.values.astype("u1"), words=("no", "yes"))
            if field.name in indices and column.words is None:
                column = replace(column, role=Role.CLOCK, reason="it is the pandas index")
            columns.append(column)
    metadata = schema.metadata or {}
    settings = [b": ".join(pair).decode(errors="replace") for pair in metadata.items()]
    attributes = json.loads(metadata.get(b"PANDAS_ATTRS", "{}"))
    settings += [f"{name}: {value}" for name, value in attributes.items()]
    return Table(columns, stated_rate(line for line in settings if "{" not in line))
