import io
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import savemat, wavfile

from gearzoo import UserError
from gearzoo.data.opening import read_signal
from gearzoo.data.readers import MAX_TEXT_BYTES
from gearzoo.data.readers import text as readers_text
from gearzoo.data.signal import as_signal
from tests.support import vibration

VALUES = vibration(300)
SETTINGS = "Title: rig 4\nOperator,Kim\nDate;2020-01-02\nChannels\t2\n\nGain 1.5, 2.5\n"


def read_text(source, content):
    return as_signal(source, readers_text.read_text(source, io.StringIO(content)))


def numbers(signal):
    return signal.samples()


def sensors(signal):
    return tuple(column.name for column in signal.channels)


def lines(values=VALUES, delimiter=","):
    return [delimiter.join(map(str, row)) for row in values]


@given(
    st.sampled_from(["{:16.7e}", "{:10.5f}", "{:<12.5g}", "{:^13.5f}"]),
    st.integers(1, 3),
    st.sampled_from([None, "shifted", "wide", "blank", "split", "joined"]),
)
def test_aligned_columns_read_like_any_others(style, channels, flaw):
    rows = [[style.format(value) for value in row] for row in vibration(600, channels)]
    width = len(rows[0][0])
    cells = {"shifted": "1.5".ljust(width), "wide": "1.25".ljust(width - 1, "0") + " "}
    cells |= {"blank": " " * width, "split": "1 2".center(width), "joined": "1.0".ljust(width, "0")}
    rows[500][0] = cells.get(flaw, rows[500][0])
    text = "".join("".join(row) + "\n" for row in rows)

    def outcome(content):
        try:
            return numbers(read_text("f", content)).tolist()
        except UserError as error:
            return str(error).partition("(")[0]

    assert outcome(text) == outcome(text.replace("\n", " \n", 1))
    if not flaw:
        assert outcome(text) == np.loadtxt(io.StringIO(text), np.float32, ndmin=2).tolist()


@pytest.mark.parametrize("packing", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_LZMA])
def test_a_zip_is_read_whole_or_refused(packing):
    values = vibration(40_000)
    with zipfile.ZipFile("one.zip", "w", packing) as archive:
        archive.writestr("one.csv", "\n".join(lines(values)))
    np.testing.assert_allclose(numbers(read_signal(Path("one.zip"))), values, atol=1e-6)
    content = bytearray(Path("one.zip").read_bytes())
    content[len(content) // 2] ^= 1
    Path("one.zip").write_bytes(content)
    with pytest.raises(UserError):
        read_signal(Path("one.zip"))


@given(
    st.sampled_from(
        [(",", "."), (", ", "."), ("\t", "."), ("\t", ","), (";", ","), ("  ", "."), (" ", ",")]
    ),
    st.integers(1, 3),
    st.sampled_from([None, "time", "index", "stamp"]),
    st.sets(st.sampled_from(["header", "settings", "trailing", "gaps", "quotes", "units"])),
)
def test_text_in_any_style_reads_like_clean_text(dialect, channels, clock, quirks):
    (delimiter, decimal), values = dialect, vibration(300, channels)
    clocks = {"time": "{0}e-4", "index": "{0}", "stamp": "2020-01-02T10:00:{0}"}
    rows = [
        [
            *([clocks[clock].format(n)] if clock else []),
            *(str(v).replace(".", decimal) for v in row),
        ]
        for n, row in enumerate(values)
    ]
    if "header" in quirks:
        names = [*([clock] if clock else []), *"xyz"[:channels]]
        rows = [names, *([["[g]"] * len(names)] if "units" in quirks else []), *rows]
    quote, end = '"' * ("quotes" in quirks), delimiter * ("trailing" in quirks)
    text = [delimiter.join(f"{quote}{cell}{quote}" for cell in row) + end for row in rows]
    if "gaps" in quirks:
        text = [*text[:9], "", delimiter * channels, *text[9:], "", ""]
    signal = read_text("file", SETTINGS * ("settings" in quirks) + "\n".join(text))
    np.testing.assert_array_equal(numbers(signal), values.astype("f4"))
    if "header" in quirks:
        assert sensors(signal) == tuple("xyz"[:channels])


def test_bom_crlf_upper_case_and_stated_rates():
    text = "\ufeffSample rate (kHz);12,8\r\nОсь x;y\r\n" + "\r\n".join(lines(delimiter=";"))  # noqa: RUF001
    Path("Датчик.CSV").write_bytes(text.encode())
    signal = read_signal(Path("Датчик.CSV"))
    assert (signal.sample_rate, sensors(signal)[1], len(signal)) == (12800, "y", 300)
    timed = "Time (ms),a,b\n" + "\n".join(lines(np.c_[np.arange(300) / 8, VALUES]))
    assert read_text("file", timed).sample_rate == 8000


def test_the_header_of_unnamed_pandas_columns_is_no_sample():
    assert len(read_text("file", "0,1\n" + "\n".join(lines()))) == 300


@pytest.mark.parametrize(
    ("row", "text", "message"),
    [
        (0, "nan,1.0", "row 2 holds 'nan'"),
        (0, "ca. 0.5,1.0", "row 2 holds 'ca. 0.5'"),
        (50, "#DIV/0!,1.0", "row 52 holds '#DIV/0!'"),
        (50, "1.0,inf", "row 52 holds 'inf'"),
        (50, ",1.0", "row 52 holds an empty cell"),
        (50, "1.0,oops", "row 52 holds 'oops'"),
        (50, "1.0,2.0,3.0", "row 52 .* has 3 value"),
        (299, "0.12", "row 301 .* truncated"),
    ],
)
def test_a_bad_row_is_named(row, text, message):
    rows = lines()
    rows[row] = text
    with pytest.raises(UserError, match=message):
        read_text("file", "a,b\n" + "\n".join(rows))


def test_ambiguous_or_foreign_text_gets_its_cause():
    with pytest.raises(UserError, match="decimal comma"):
        read_text("file", "12,345\n17,5\n3,25\n" * 20)
    Path("wide.csv").write_text("\n".join(lines()), encoding="utf-16")
    with pytest.raises(UserError, match="UTF-16"):
        read_signal(Path("wide.csv"))


def write_v73(path):
    with h5py.File(path, "w", userblock_size=512) as file:
        file["run/signal"], file["run/fs"] = VALUES.T, [[8000.0]]


WRITERS = {
    "a.npy": lambda path: np.save(path, VALUES),
    "rows.npy": lambda path: np.save(path, VALUES.T),
    "a.wav": lambda path: wavfile.write(path, 8000, VALUES.astype("f4")),
    "a.mat": lambda path: savemat(path, {"x": VALUES, "t": np.arange(300.0), "rpm": 3}),
    "struct.mat": lambda path: savemat(path, {"run": {"signal": VALUES, "sr": 8000, "note": "x"}}),
    "v73.mat": write_v73,
    "a.parquet": lambda path: pq.write_table(
        pa.table({"time": np.arange(300) / 8000, "a": VALUES[:, 0], "b": VALUES[:, 1]}), path
    ),
}


@pytest.mark.parametrize("name", WRITERS)
def test_binary_formats_read_alike_and_truncation_is_named(name):
    WRITERS[name](name)
    signal = read_signal(Path(name))
    np.testing.assert_array_equal(numbers(signal), VALUES.astype("f4"))
    assert signal.sample_rate == (None if name in ("a.npy", "rows.npy", "a.mat") else 8000)
    Path(f"cut{name}").write_bytes(Path(name).read_bytes()[:-1000])
    with pytest.raises(UserError, match=f"cut{name} is truncated"):
        read_signal(Path(f"cut{name}"))


def test_several_mat_signals_are_listed_and_a_glob_chooses():
    savemat("a.mat", {"X1_DE_time": VALUES[:, 0], "X1_FE_time": VALUES[:, 1]})
    with pytest.raises(UserError, match=r"X1_DE_time.*X1_FE_time.*data\.variable"):
        read_signal(Path("a.mat"))
    np.testing.assert_array_equal(
        numbers(read_signal(Path("a.mat"), "*FE*"))[:, 0], VALUES[:, 1].astype("f4")
    )


def test_a_pickle_in_a_data_file_is_not_run():
    class Payload:
        def __reduce__(self):
            return Path("ran").touch, ()

    np.save("a.npy", np.array([Payload()], dtype=object))
    with pytest.raises(UserError):
        read_signal(Path("a.npy"))
    assert not Path("ran").exists()


def test_a_file_past_the_limit_is_refused_unread():
    with Path("big.csv").open("wb") as file:
        file.truncate(MAX_TEXT_BYTES + 1)
    with pytest.raises(UserError, match="limit"):
        read_signal(Path("big.csv"))
