"""Everything else that is public, on small and large input."""

import subprocess
import sys
import tempfile
from pathlib import Path
from typing import ClassVar

import numpy as np
from PIL import Image

from skimage_mulfr import evaluate, fit_mulfr

from .cases import HD, Case
from .variants import libraries, uses

SIZES = {"100×130": (100, 130), "1080p": HD}


class Uses:
    params: ClassVar = [list(SIZES), list(uses(Case((16, 16))))]
    param_names: ClassVar = ["RGB input", "use"]

    def setup(self, size: str, use: str) -> None:
        self.call = uses(Case((*SIZES[size], 3), channel_axis=-1))[use]
        self.call()

    def time_use(self, size: str, use: str) -> None:
        self.call()


class Libraries:
    params: ClassVar = [list(SIZES), ["Dask", "PyTorch", "JAX"]]
    param_names: ClassVar = ["grey input", "library"]

    def setup(self, size: str, library: str) -> None:
        self.call = libraries(Case(SIZES[size])).get(library)
        if self.call is None:
            raise NotImplementedError(f"{library} is not installed.")
        self.call()

    def time_score(self, size: str, library: str) -> None:
        self.call()


class Fit:
    params: ClassVar = [256, 1_000_000]
    param_names: ClassVar = ["rows"]

    def setup(self, rows: int) -> None:
        true, *noise = np.random.default_rng(0).standard_normal((3, rows, 4))
        self.tables = true + 0.1 * np.array(noise)
        fit_mulfr(*self.tables)

    def time_fit_with_interval(self, rows: int) -> None:
        fit_mulfr(*self.tables).r2_interval()


class Files:
    params: ClassVar = list(SIZES)
    param_names: ClassVar = ["8 RGB pairs"]

    def setup(self, size: str) -> None:
        self.scratch = tempfile.TemporaryDirectory()
        self.folders = [Path(self.scratch.name, name) for name in ("ref", "dist")]
        pair = Case((*SIZES[size], 3), channel_axis=-1).pair()
        for folder, image in zip(self.folders, pair, strict=True):
            folder.mkdir()
            for number in range(8):
                Image.fromarray(image).save(folder / f"{number}.jpg")
        self.run = evaluate(*self.folders)

    def teardown(self, size: str) -> None:
        self.scratch.cleanup()

    def time_evaluate(self, size: str) -> None:
        evaluate(*self.folders)

    def time_report(self, size: str) -> None:
        self.run.write_report(Path(self.scratch.name, "report.html"))

    def time_command(self, size: str) -> None:
        command = [sys.executable, "-m", "skimage_mulfr", "compare", *self.folders]
        subprocess.run(command, check=True, capture_output=True)


class Video:
    params: ClassVar = list(SIZES)
    param_names: ClassVar = ["8 frames of H.264"]

    def setup(self, size: str) -> None:
        import av

        self.scratch = tempfile.TemporaryDirectory()
        self.paths = [Path(self.scratch.name, name) for name in ("ref.mp4", "dist.mp4")]
        pair = Case((*SIZES[size], 3), channel_axis=-1).pair()
        for path, image in zip(self.paths, pair, strict=True):
            with av.open(str(path), "w") as container:
                stream = container.add_stream("libx264", 25, {"preset": "ultrafast"})
                stream.codec_context.height, stream.codec_context.width = SIZES[size]
                for number in range(8):
                    frame = av.VideoFrame.from_ndarray(np.roll(image, number, 1), format="rgb24")
                    container.mux(stream.encode(frame))
                container.mux(stream.encode())
        evaluate(*self.paths)

    def teardown(self, size: str) -> None:
        self.scratch.cleanup()

    def time_evaluate(self, size: str) -> None:
        evaluate(*self.paths)
