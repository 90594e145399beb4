"""Builds the sdist and a self-contained wheel with all three devices in dist/. Run `make dist`.

The wheel is built against the system's BLAS, and then tied to a copy of scipy-openblas32's, which
knows newer processors and needs no Fortran library. auditwheel bundles what else is linked.
"""

import importlib.metadata
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import tomllib
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).parents[1]
BUILD = ROOT / "build-wheel"
MOST_BYTES = 40_000_000

# By a name of its own it is never the same instance as SciPy's, whose thread count we would change.
BLAS_NAME = "libopenblas_rushlight.so"
BLAS_PREFIX = "scipy_"

# Those whose code is in the wheel, compiled in or bundled.
DEBIAN_PACKAGES = (
    *("glslang-dev", "libfmt-dev", "libhwy-dev", "libminizip-dev", "libsuperlu-dev"),
    *("libvulkan-dev", "libvulkan-volk-dev", "nlohmann-json3-dev"),
)
PYTHON_PACKAGES = ("nanobind", "scipy-openblas32")


def run(*command: str | Path) -> None:
    subprocess.run(command, check=True)


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def run_module(*command: str | Path) -> None:
    run(sys.executable, "-m", *command)


def installed_file(package: str, pattern: str) -> Path:
    files = importlib.metadata.files(package) or []
    return next(Path(file.locate()) for file in files if file.match(pattern))


def cuda_folder() -> Path:
    """The toolkit if it has cuDNN, or else NVIDIA's wheels, which have the same headers."""
    toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
    cudnn_folders = (toolkit / "include", Path("/usr/include"), *Path("/usr/include").glob("*-gnu"))
    has_cudnn = any((folder / "cudnn_graph.h").exists() for folder in cudnn_folders)
    if (toolkit / "include/cuda.h").exists() and has_cudnn:
        return toolkit
    packages = BUILD / "cuda"
    folder = packages / "nvidia/cu13"
    if not folder.exists():
        project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
        libraries = [
            name for name in project["optional-dependencies"]["cuda"] if "nccl" not in name
        ]
        headers = ("nvidia-cuda-runtime~=13.0", "nvidia-cuda-crt~=13.0", "nvidia-cuda-cccl~=13.0")
        run_module("pip", "install", "--no-deps", "--target", packages, *libraries, *headers)
        shutil.copytree(packages / "nvidia/cudnn/include", folder / "include", dirs_exist_ok=True)
    return folder


def symbols_of(library: Path, kind: str) -> set[str]:
    return set(output_of("nm", "--dynamic", "--just-symbols", f"--{kind}-only", library).split())


def use_bundled_blas(library: Path, blas: Path, scratch: Path) -> None:
    offered = symbols_of(blas, "defined")
    calls = [name for name in symbols_of(library, "undefined") if BLAS_PREFIX + name in offered]
    renaming = scratch / "renaming"
    renaming.write_text("".join(f"{name} {BLAS_PREFIX}{name}\n" for name in sorted(calls)))
    run("patchelf", "--rename-dynamic-symbols", renaming, library)
    for needed in output_of("patchelf", "--print-needed", library).split():
        if re.match(r"lib(openblas|blas|lapack)\.", needed):
            run("patchelf", "--replace-needed", needed, BLAS_NAME, library)
    run("patchelf", "--force-rpath", "--set-rpath", "$ORIGIN", library)


def bundle_blas_and_superlu(folder: Path, scratch: Path) -> None:
    """SuperLU is opened at run time, so auditwheel would miss it."""
    blas = folder / BLAS_NAME
    shutil.copy(installed_file("scipy-openblas32", "libscipy_openblas*.so"), blas)
    run("patchelf", "--set-soname", BLAS_NAME, blas)
    source = output_of("cc", "-print-file-name=libsuperlu.so").strip()
    superlu = folder / output_of("patchelf", "--print-soname", source).strip()
    shutil.copy(source, superlu)
    for library in (folder / "librushlight.so", superlu):
        use_bundled_blas(library, blas, scratch)


def licences() -> Iterator[tuple[str, str]]:
    for package in DEBIAN_PACKAGES:
        text = Path("/usr/share/doc", package, "copyright").read_text()
        yield package.removesuffix("-dev"), text
        for cited in re.findall(r"/usr/share/common-licenses/[\w.-]*\w", text):
            yield f"common-licenses/{Path(cited).name}", Path(cited).read_text()
    for package in PYTHON_PACKAGES:
        yield package, installed_file(package, "licenses/LICENSE*").read_text()
    header = installed_file("nanobind", "tsl/robin_map.h").read_text()
    yield "robin-map", header.partition("#ifndef")[0]


def add_licences(folder: Path) -> None:
    for name, text in licences():
        path = folder / f"{name}.txt"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


def check_complete(unpacked: Path) -> None:
    """The build leaves a part out if its headers are missing, and a system's BLAS may be any."""
    library = unpacked / "rushlight/lib/librushlight.so"
    code = library.read_bytes()
    if lacking := re.search(rb"was built without ([^;]+)", code):
        sys.exit(f"tools/dist.py: the library was built without {lacking[1].decode()}")
    if b"cudnnCreate" not in code:
        sys.exit("tools/dist.py: the library was built without cuDNN; install its headers")
    if BLAS_NAME not in output_of("patchelf", "--print-needed", library).split():
        sys.exit("tools/dist.py: the library was linked to a BLAS that cannot be replaced")


def make_self_contained(wheel: Path, scratch: Path) -> Path:
    run_module("wheel", "unpack", wheel, "--dest", scratch / "unpacked")
    (unpacked,) = (scratch / "unpacked").iterdir()
    bundle_blas_and_superlu(unpacked / "rushlight/lib", scratch)
    add_licences(next(unpacked.glob("*.dist-info")) / "licenses/bundled")
    check_complete(unpacked)
    run_module("wheel", "pack", unpacked, "--dest-dir", wheel.parent)
    run_module("auditwheel", "repair", wheel, "--wheel-dir", scratch / "repaired")
    (repaired,) = (scratch / "repaired").iterdir()
    return repaired


def main() -> None:
    os.environ["PATH"] = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]
    os.environ["CUDA_HOME"] = str(cuda_folder())
    # The compilers of `make run`, whose cached objects then serve, and not those that built Python.
    os.environ.setdefault("CC", "cc")
    os.environ.setdefault("CXX", "c++")
    dist = ROOT / "dist"
    dist.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        settings = ("--no-isolation", f"--config-setting=build-dir={BUILD}")
        run_module("build", "--sdist", "--wheel", *settings, "--outdir", scratch, ROOT)
        wheel = make_self_contained(next(scratch.glob("*.whl")), scratch)
        if (size := wheel.stat().st_size) >= MOST_BYTES:
            sys.exit(f"tools/dist.py: the wheel has {size:,} bytes; expected under {MOST_BYTES:,}")
        for package in (next(scratch.glob("*.tar.gz")), wheel):
            print(f"{shutil.copy(package, dist)}: {package.stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
