"""Carries to an offline GPU machine the packages that it may lack, and uses only those that it does."""

import subprocess
import sys
import tarfile
import tempfile
import zipfile
from importlib import metadata
from pathlib import Path

import tomllib

try:
    from packaging.requirements import Requirement
    from packaging.utils import canonicalize_name
except ImportError:  # Fetching needs nothing but pip.
    from pip._vendor.packaging.requirements import Requirement
    from pip._vendor.packaging.utils import canonicalize_name

ROOT = Path(__file__).resolve().parent.parent
ARCHIVE = ROOT / ".gpu-packages" / "packages.tar.xz"
# No check imports these.
UNUSED = {"faster-whisper", "gguf", "llama-cpp-python", "mcp", "opencc", "rapidocr", "starlette", "uvicorn", "watchdog"}
# Large or compiled, and on most machines that are set up for torch.
NOT_CARRIED = {
    "hf-xet", "numpy", "onnx", "onnxruntime", "onnxscript", "opencv-python-headless", "pandas", "pillow", "pip",
    "pyarrow", "safetensors", "sentencepiece", "tensorboard", "tokenizers", "torch",
}  # fmt: skip
OTHER_NAMES = {"onnxruntime": ["onnxruntime-gpu"], "opencv-python-headless": ["opencv-python", "opencv-contrib-python"]}
# peft reaches into transformers, and an older one cannot say which newer transformers it fails on.
GOES_WITH = {"transformers": "peft"}


def requirements(extra=None):
    """The project's own, so that a check runs on versions that a user could have."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    lines = [*project["dependencies"], "tzdata"]  # A container often has no time zones of its own.
    for line in map(Requirement, project["optional-dependencies"][extra] if extra else []):
        is_own = line.name == project["name"]
        lines += [str(each) for inner in line.extras for each in requirements(inner)] if is_own else [str(line)]
    return [each for each in applying(lines) if each.name not in UNUSED]


def applying(lines, python=None):
    environment = {"extra": ""}
    if python:
        environment |= {"python_version": python, "python_full_version": f"{python}.0"}
        environment |= {"sys_platform": "linux", "platform_system": "Linux", "platform_machine": "x86_64"}
    found = [each for each in map(Requirement, lines or []) if not each.marker or each.marker.evaluate(environment)]
    return [Requirement(f"{canonicalize_name(each.name)}{each.specifier}") for each in found]


def installed_version(name):
    found = (each for own in (name, *OTHER_NAMES.get(name, [])) for each in metadata.distributions(name=own))
    return next((each.version for each in found), None)


def _distribution(folder):
    return metadata.Distribution.at(next(folder.glob("*.dist-info")))


def fetch(python, cuda):
    """Unpacked wheels in one archive, which is far smaller than the wheels themselves."""
    platforms = ["manylinux2014_x86_64", *(f"manylinux_2_{minor}_x86_64" for minor in range(17, 29))]
    download = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--only-binary=:all:"]
    download += [f"--python-version={python}", *(f"--platform={each}" for each in platforms)]
    wanted, done = [*requirements("training"), Requirement("bitsandbytes")], NOT_CARRIED.copy()
    with tempfile.TemporaryDirectory() as scratch:
        (unpacked := Path(scratch, "unpacked")).mkdir()
        # Left to follow dependencies itself, pip would download torch and CUDA.
        while wanted := [each for each in wanted if each.name not in done]:
            print("Fetching", *sorted({each.name for each in wanted}), flush=True)
            if subprocess.run([*download, "--dest", scratch, *map(str, wanted)]).returncode:
                sys.exit("Error: Fetching failed; pip's reason is above. Mend that and run this again.")
            done, wanted = done | {each.name for each in wanted}, []
            for wheel in list(Path(scratch).glob("*.whl")):
                folder = unpacked / canonicalize_name(wheel.name.partition("-")[0])
                with zipfile.ZipFile(wheel) as files:
                    files.extractall(folder, [name for name in files.namelist() if not _is_for_other_gpus(name, cuda)])
                wheel.unlink()
                wanted += applying(_distribution(folder).requires, python)
        ARCHIVE.parent.mkdir(exist_ok=True)
        with tarfile.open(partial := ARCHIVE.with_suffix(".part"), "w:xz", preset=3) as archive:
            archive.add(unpacked, ".")
        partial.replace(ARCHIVE)
    print(f"Wrote {ARCHIVE}, {ARCHIVE.stat().st_size / 2**20:.0f} MiB. Take its folder along with the checkout.")


def _is_for_other_gpus(name, cuda):
    """Nine tenths of bitsandbytes."""
    kept = ("_cpu.so", f"_cuda{cuda.replace('.', '')}.so")
    return name.startswith("bitsandbytes/libbitsandbytes_") and not name.endswith(kept)


class Packages:
    """The machine's own, and beside them those in `folder`, one to a subfolder."""

    def __init__(self, folder):
        self._folder, self.taken, self.unsuitable = folder, {}, set()

    def provide(self, wanted):
        """Takes what is missing or of the wrong version, and returns the names of what cannot be had at all."""
        wanted, seen, missing = list(wanted), set(), set()
        while wanted:
            if (each := wanted.pop()) in seen:
                continue
            seen.add(each)
            version = installed_version(each.name)
            suits = version and each.specifier.contains(version, prereleases=True)
            if (self._folder / each.name).is_dir() and (each.name in self.taken or not suits):
                wanted += self._take(each.name)
            elif not version:
                missing.add(each.name)
            elif not suits:
                self.unsuitable.add(f"{each.name} is {version}, not {each.specifier}")
        return sorted(missing)

    def _take(self, name):
        carried = _distribution(self._folder / name)
        self.taken[name] = carried.version
        has_companion = name in GOES_WITH and (self._folder / GOES_WITH[name]).is_dir()
        return applying(carried.requires) + (self._take(GOES_WITH[name]) if has_companion else [])

    @property
    def paths(self):
        return [self._folder / name for name in self.taken]


def unpack(folder):
    if ARCHIVE.is_file():
        with tarfile.open(ARCHIVE, "r|xz") as archive:
            archive.extraction_filter = getattr(tarfile, "data_filter", None)
            archive.extractall(folder)
    return Packages(folder)
