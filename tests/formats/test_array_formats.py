"""Every format gives the values that NumPy, astropy, SciPy or Pillow wrote."""

import re
import resource
import struct
import subprocess
import zipfile
import zlib

import numpy as np
import pytest
import scipy.io
from astropy.io import fits
from PIL import Image

from support.array_files import (
    CUBE_WRITERS,
    IMAGE_WRITERS,
    processed,
    read_back,
    use_vector_sensor,
    write_hdus,
)
from support.program import PATIENCE_S, PROGRAM, is_sanitized, refusal, succeeds

CUBE = np.random.default_rng(0).integers(0, 250, (3, 5, 7)).astype(np.uint16)
IMAGE = CUBE[0]


def refused(config, file, height=5, width=7):
    use_vector_sensor(config, height, width)
    return refusal("check", config.write(), "--set", f"sensors.wfs.reference={file}")


@pytest.mark.parametrize("name", IMAGE_WRITERS)
def test_an_image_in_the_configuration(config, name):
    IMAGE_WRITERS[name](config.folder / name, IMAGE)
    assert np.array_equal(read_back(config, name, 5, 7), IMAGE)
    assert "it looks transposed" in refused(config, config.folder / name, 7, 5) or name in {
        "plain.npz",
        "5.mat",
        "73.mat",
        "h5py.mat",
        "h5py-uint16.mat",
    }


@pytest.mark.parametrize("name", CUBE_WRITERS)
def test_a_cube_of_frames(config, name):
    CUBE_WRITERS[name](config.folder / name, CUBE)
    use_vector_sensor(config, 5, 7)
    assert np.array_equal(processed(config, config.folder / name), CUBE.reshape(3, -1))


@pytest.mark.parametrize("name", [name for name in IMAGE_WRITERS if not name.endswith((".txt", ".csv"))])
def test_a_truncated_file_is_refused(config, name):
    file = config.folder / name
    IMAGE_WRITERS[name](file, np.random.default_rng(1).integers(0, 250, (50, 70)).astype(np.uint16))
    file.write_bytes(file.read_bytes()[: file.stat().st_size * 3 // 4])
    assert re.search("is .*truncated|bytes of values", refused(config, file, 50, 70))


@pytest.mark.parametrize("name", ["fortran.npy", "5.mat"])
def test_a_large_matrix_that_is_stored_by_columns(config, name):
    """It is turned in pieces of 2^18 values."""
    matrix = np.random.default_rng(1).integers(0, 60_000, (600, 500)).astype(np.uint16)
    IMAGE_WRITERS[name](config.folder / name, matrix)
    valid = np.arange(matrix.size).reshape(matrix.shape) % 7 == 0
    use_vector_sensor(config, *matrix.shape)
    np.save(config.folder / "valid.npy", valid)
    config.update({"sensors.wfs.valid": "valid.npy", "sensors.wfs.reference": name})
    assert np.array_equal(-processed(config, np.zeros(matrix.shape)).ravel(), matrix[valid])


def test_16_bit_images_keep_their_values(config):
    Image.fromarray(IMAGE * 257 + 1).save(config.folder / "a.png")
    Image.frombytes("I;16B", (7, 5), (IMAGE * 257 + 1).astype(">u2").tobytes()).save(config.folder / "a.tif")
    for name in ["a.png", "a.tif"]:
        assert np.array_equal(read_back(config, name, 5, 7), IMAGE * 257 + 1)


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_images_of_one_bit_are_read_and_colour_is_refused(config, name):
    Image.fromarray(IMAGE > 100).save(config.folder / name)
    assert np.array_equal(read_back(config, name, 5, 7), IMAGE > 100)
    Image.new("RGB", (7, 5)).save(config.folder / name)
    assert "expected greyscale" in refused(config, config.folder / name)


def test_a_tiled_tiff(config):
    image = np.arange(20 * 18, dtype="<u2").reshape(20, 18)
    tiles = np.pad(image, [(0, 12), (0, 14)]).reshape(2, 16, 2, 16).swapaxes(1, 2).tobytes()
    tags = {256: 18, 257: 20, 258: 16, 262: 1, 322: 16, 323: 16}
    entries = [(tag, 4, 1, value) for tag, value in tags.items()] + [(324, 4, 4, 8), (325, 4, 4, 24)]
    (config.folder / "a.tif").write_bytes(
        struct.pack("<4s9I", b"II*\0", 40 + len(tiles), *range(40, 40 + 2048, 512), *[512] * 4)
        + tiles
        + struct.pack("<H", len(entries))
        + b"".join(struct.pack("<HHII", *entry) for entry in entries)
        + bytes(4)
    )
    assert np.array_equal(read_back(config, "a.tif", 20, 18), image)


def test_matlab_keeps_frames_as_pages(config):
    scipy.io.savemat(config.folder / "a.mat", {"A": np.moveaxis(CUBE, 0, 2)})
    use_vector_sensor(config, 5, 7)
    assert np.array_equal(processed(config, config.folder / "a.mat"), CUBE.reshape(3, -1))


@pytest.mark.parametrize(
    ("table", "form"), [(fits.TableHDU, "F8.2"), (fits.BinTableHDU, "J"), (fits.BinTableHDU, "L")]
)
def test_tables_of_one_column(config, table, form):
    values = IMAGE[0] > 100 if form == "L" else IMAGE[0]
    columns = [fits.Column(name, form, array=values) for name in "ab"]
    file = write_hdus(config.folder / "a.fits", None, table.from_columns(columns[:1]))
    assert np.array_equal(read_back(config, file, 1, 7)[0], values)
    write_hdus(file, None, table.from_columns(columns))
    assert "found a table of 2 columns" in refused(config, file, 1, 7)


def test_a_blank_pixel_is_no_light(config):
    frame = np.random.default_rng(2).integers(0, 250, (14, 20)).astype(np.int16)
    frame[3, 2] = 32767
    fits.writeto(config.folder / "blank.fits", frame, fits.Header({"BLANK": 32767}))
    expected = processed(config, np.where(frame == 32767, np.nan, frame).astype(np.float32))
    assert np.array_equal(processed(config, config.folder / "blank.fits"), expected)


def test_an_npz_with_a_changed_byte_is_refused(config):
    file = config.folder / "a.npz"
    np.savez(file, IMAGE)
    file.write_bytes(file.read_bytes().replace(IMAGE.tobytes(), (IMAGE + 1).tobytes()))
    assert "damaged" in refused(config, file)


def test_other_formats_are_named(config):
    Image.new("L", (7, 5)).save(config.folder / "a.fits", "JPEG")
    with zipfile.ZipFile(config.folder / "a.zip", "w") as archive:
        archive.writestr("a.txt", "1")
    (config.folder / "a.txt").write_text("no numbers\n")
    (config.folder / "empty").touch()
    for name, found in {
        "a.fits": "JPEG",
        "a.zip": "Zip",
        "a.txt": "no row of numbers",
        "empty": "empty",
    }.items():
        line = refused(config, config.folder / name)
        assert found in line.partition("found")[2]
        assert "expected FITS, .npy, .npz" in line


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff1.5,-2,30\r\n4,0.005,6",
        "Flat of 2024-03-01\n\nx;y;z\n1,5;-2;30\n;;\n4;0,005;6\n",
        '# by savetxt\n"1.5", "-2", "3e1",\n4, 5D-3, +6, # last\n',
        "% MATLAB\r  1.5\t  \u22122\t30\t\r4\t.005\t6.\t\r",
        " 1.5   -2 30\n\n 4 0.005\t6 \n",
    ],
)
def test_text_as_people_save_it(config, text):
    (config.folder / "a.txt").write_bytes(text.encode())
    assert np.array_equal(read_back(config, "a.txt", 2, 3), np.float32([[1.5, -2, 30], [4, 0.005, 6]]))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,2,3\n4,5\n", "a.txt:2: found 2 number(s), expected 3"),
        ("1,,3\n4,5,6\n", "a.txt:1: found nothing in column 2"),
        ("1x,2,3\n1,2,3\n4,5,6\n", "a.txt:1: found '1x'"),
        ("1,2,3\n#N/A,2,3\n4,5,6\n", "a.txt:2: found '#N/A'"),
        ("1,234;2;3\n4;5;6\n", "a.txt:1: found '1,234'"),
        ("1,5;2.5;3\n4;5;6\n", "a.txt:1: found '1,5'"),
        ('1,2,"3\n4,5,6\n', "a.txt:1: found a misplaced quote"),
        ("n/a\n2\n3\n4\n5\n6\n", "found shape (5,) below the words on line 1"),
        ("0,5\n" * 6, "a single column needs decimal points"),
        ("1 2 3\n4 nan 6\n", "found nan at index [1, 1]"),
    ],
)
def test_doubtful_text_is_refused(config, text, message):
    (config.folder / "a.txt").write_text(text)
    assert message in refused(config, config.folder / "a.txt", 2, 3)


def test_names_may_begin_at_home(config):
    np.save(config.folder / "a.npy", IMAGE)
    use_vector_sensor(config, 5, 7)
    config["sensors.wfs.reference"] = "~/a.npy"
    succeeds("process", config.write(), "~/a.npy[0]", env={"HOME": str(config.folder)})


def write_oversized(file):
    """Declares 40,000 x 40,000 values in a file that takes little room on disk."""
    side = 40_000
    cards = {"SIMPLE": True, "BITPIX": -32, "NAXIS": 2, "NAXIS1": side, "NAXIS2": side}
    fits_header = fits.Header(cards).tostring().encode()
    npy_header = {"descr": "<f4", "fortran_order": False, "shape": (side, side)}
    with file.open("wb") as stream:
        if file.suffix == ".fits":
            stream.write(fits_header)
        elif file.suffix == ".gz":
            stream.write(
                zlib.compress(fits_header, wbits=31) + zlib.compress(bytes(side**2 // 100), wbits=31) * 400
            )
        elif file.suffix == ".npy":
            np.lib.format.write_array_header_1_0(stream, npy_header)
        elif file.suffix == ".npz":
            with zipfile.ZipFile(stream, "w") as archive, archive.open("a.npy", "w") as member:
                np.lib.format.write_array_header_1_0(member, npy_header)
        elif file.suffix == ".mat":
            stream.write(struct.pack("<5i2s", 10, side, side, 0, 2, b"A"))
        elif file.suffix == ".png":
            stream.write(b"\x89PNG\r\n\x1a\n")
            for chunk in [struct.pack(">4sIIB4x", b"IHDR", side, side, 16), b"IDAT"]:
                stream.write(struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)))
        elif file.suffix == ".tif":
            tags = {256: side, 257: side, 258: 16, 262: 1, 273: 200, 279: 2 * side**2}
            stream.write(struct.pack("<4sIH", b"II*\0", 8, len(tags)))
            stream.write(b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in tags.items()))
        else:
            stream.write(b"," * 15_000_000)
        if file.suffix in {".fits", ".npy", ".mat", ".tif"}:
            stream.truncate(stream.tell() + 4 * side**2)


@pytest.mark.parametrize("suffix", ["fits", "fits.gz", "npy", "npz", "mat", "png", "tif", "csv"])
def test_an_oversized_file_is_refused_in_little_memory(config, suffix):
    if is_sanitized():
        pytest.skip("a sanitizer needs more address space than the cap")
    file = config.folder / f"big.{suffix}"
    write_oversized(file)
    for arguments in [
        ["check", config.write(), "--set", f"sensors.wfs.dark={file}"],
        ["process", config.write(), file],
        ["calibrate", "geometry", "--frame", file],
        ["calibrate", "matrix", config.write(), "--interaction", file],
    ]:
        result = subprocess.run(
            [PROGRAM, *arguments],
            cwd=config.folder,
            capture_output=True,
            text=True,
            timeout=PATIENCE_S,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30)),
        )
        assert result.returncode == 2, result.stderr
        assert ("text" if suffix == "csv" else "found shape (40000, 40000), expected") in result.stderr
        assert "fits in memory" not in result.stderr
