"""Writes arrays as other tools do, and reads them back through the program."""

import gzip
from pathlib import Path

import numpy as np
import pytest
import scipy.io
from astropy.io import fits
from PIL import Image

from support.config import Array, Config
from support.program import succeeds


def write_hdus(
    file: Path, *hdus: Array | tuple[str, Array] | fits.BinTableHDU | fits.TableHDU | None
) -> Path:
    """The first is the primary HDU."""

    def extension(hdu):
        if isinstance(hdu, tuple):
            return fits.ImageHDU(hdu[1], name=hdu[0])
        return fits.ImageHDU(hdu) if isinstance(hdu, np.ndarray) else hdu

    fits.HDUList([fits.PrimaryHDU(hdus[0]), *map(extension, hdus[1:])]).writeto(file, overwrite=True)
    return file


def write_unpadded(file: Path, array: Array) -> None:
    fits.writeto(file, array)
    file.write_bytes(file.read_bytes()[: 2880 + array.nbytes])


def write_gzipped(file: Path, array: Array) -> None:
    write_unpadded(file.with_suffix(""), array)
    file.write_bytes(gzip.compress(file.with_suffix("").read_bytes()))


def write_column(file: Path, array: Array) -> None:
    write_hdus(file, None, fits.BinTableHDU(np.rec.fromarrays([array], [("values", "f8", array.shape[1:])])))


def write_matlab_73(file: Path, array: Array, padding: int = 1, dtype: str = "float64") -> None:
    """An HDF5 file behind MATLAB's header, with the axes reversed. hdf5storage pads no class with a NUL.

    A string object, which is stored as numbers too, comes first and must not be taken.
    """
    h5py = pytest.importorskip("h5py")
    with h5py.File(file, "w", userblock_size=512) as hdf5:
        numbers = array.T.astype(dtype)
        for name, data, kind in (
            ("A", numbers, dtype.replace("float64", "double")),
            ("0", numbers[::-1], "string"),
        ):
            stored = np.array(kind, f"S{len(kind) + padding}")
            hdf5.create_dataset(name, data=data).attrs["MATLAB_class"] = stored
    with file.open("r+b") as stream:
        stream.write(b"MATLAB 7.3 MAT-file".ljust(116) + bytes(8) + b"\0\2IM")


def write_pages(file: Path, array: Array, **options: str) -> None:
    first, *others = map(Image.fromarray, np.array(array, ndmin=3))
    first.save(file, save_all=True, append_images=others, **options)


# Each takes the file and an array of uint16.
CUBE_WRITERS = {
    "unpadded.fits": write_unpadded,
    "gzipped.fits.gz": write_gzipped,
    "column.fits": write_column,
    "plain.npy": np.save,
    "fortran.npy": lambda file, array: np.save(file, np.asfortranarray(array, ">f8")),
    "half.npy": lambda file, array: np.save(file, array.astype(np.float16)),
    "plain.npz": lambda file, array: np.savez(file, note="words", values=array),
    "deflated.npz": lambda file, array: np.savez_compressed(file, values=array.astype(np.int64)),
    "plain.tif": write_pages,
    "float.tif": lambda file, array: write_pages(file, array.astype(np.float32), compression="tiff_lzw"),
    "5.mat": lambda file, array: scipy.io.savemat(file, {"note": "words", "A": array}, do_compression=True),
    "73.mat": write_matlab_73,
    "h5py.mat": lambda file, array: write_matlab_73(file, array, padding=0),
    "h5py-uint16.mat": lambda file, array: write_matlab_73(file, array, padding=0, dtype="uint16"),
}
IMAGE_WRITERS = CUBE_WRITERS | {
    "4.mat": lambda file, array: scipy.io.savemat(file, {"A": array.astype(float)}, format="4"),
    "8.png": lambda file, array: Image.fromarray(array.astype(np.uint8)).save(file),
    "16.png": lambda file, array: Image.fromarray(array).save(file),
    "spaces.txt": np.savetxt,
    "commas.csv": lambda file, array: np.savetxt(file, array, "%g", ","),
}


def use_vector_sensor(config: Config, height: int, width: int) -> None:
    """Its slopes are its frame less its reference."""
    config.remove("sensors", "reconstructor", "controller")
    config["start"] = "open"
    keys = {"type": "vector", "source.zmq": "ipc://wfs.sock", "frame.height": height, "frame.width": width}
    config.update({f"sensors.wfs.{key}": value for key, value in keys.items()})


def processed(config: Config, frames: Array | Path | str, output: str = "--slopes") -> Array:
    if isinstance(frames, np.ndarray):
        frames = write_hdus(config.folder / "frames.fits", frames)
    result = config.folder / "result.fits"
    result.unlink(missing_ok=True)
    succeeds("process", config.write(), frames, output, result)
    return fits.getdata(result, memmap=False)


def read_back(config: Config, name: Path | str, height: int, width: int) -> Array:
    """The values that the configuration takes from a file."""
    use_vector_sensor(config, height, width)
    config["sensors.wfs.reference"] = str(name)
    return -processed(config, np.zeros((height, width))).reshape(height, width)
