"""Every check, each in an environment of its own. `python3 run.py test` runs the default ones."""

import re
import shutil
import subprocess
from pathlib import Path

import nox

nox.options.reuse_venv = "yes"
PROJECT = nox.project.load_toml("pyproject.toml")
TORCH = "torch==2.13.0"
TRITON = "triton; sys_platform == 'linux'"
WORKERS = ("-n", "auto", "--dist", "loadgroup", "--maxprocesses", "4")


def group(name):
    return nox.project.dependency_groups(PROJECT, name)


def cuda_extra():
    """The extra that suits this machine's GPU driver, or None without one."""
    if not shutil.which("nvidia-smi"):
        return None
    report = subprocess.run(["nvidia-smi"], capture_output=True, text=True).stdout
    version = re.search(r"CUDA (?:UMD )?Version: (\d+)", report)
    return version and ("cuda12" if int(version[1]) < 13 else "cuda13")


def run_tests(session, backend, *requirements, folder="tests", options=WORKERS, project="."):
    session.install("-e", project, *group("test"), *requirements)
    if backend != "numpy" and "-n" in options:
        session.env["OPENBLAS_NUM_THREADS"] = "1"  # there is a worker on each core already
    session.run("pytest", "-q", f"--backend={backend}", *options, *(session.posargs or [folder]))


def run_gpu_tests(session, backend, *requirements, project="."):
    if cuda_extra():
        session.log("nvidia-smi finds a GPU, so the tests run on it.")
        options = []
    else:
        session.warn("nvidia-smi finds no GPU, so the tests run on a SIMULATED one.")
        options = ["--simulate", *WORKERS]
    run_tests(session, backend, *requirements, folder="gpu_tests", options=options, project=project)


@nox.session
def lint(session):
    session.install(*group("lint"))
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")


@nox.session
def types(session):
    session.install("-e", ".", *group("types"))
    session.run("mypy")


@nox.session
def layers(session):
    session.install("--no-deps", "-e", ".")
    session.install(*group("layers"))
    session.run("lint-imports")


@nox.session
def numpy(session):
    run_tests(session, "numpy", *group("jax"))


@nox.session
def strict(session):
    run_tests(session, "strict")


@nox.session
def torch(session):
    run_tests(session, "torch", TORCH, TRITON)


@nox.session(name="torch-cuda")
def torch_cuda(session):
    run_gpu_tests(session, "torch-cuda", TORCH, TRITON)


@nox.session
def cupy(session):
    if extra := cuda_extra():
        run_gpu_tests(session, "cupy", project=f".[{extra}]")
    else:
        run_gpu_tests(session, "cupy", *group("nvrtc"))


@nox.session
def package(session):
    """The example runs outside the checkout, from a built wheel and from a git URL."""
    root, folder = Path.cwd(), Path(session.create_tmp()).resolve()
    session.run("pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", str(folder), ".")
    shutil.copy("examples/quickstart.py", folder)
    session.chdir(folder)
    for source in (str(max(folder.glob("*.whl"))), f"git+{root.as_uri()}"):
        session.run("pip", "uninstall", "--quiet", "--yes", "anyfit", silent=True)
        session.install(source)
        session.run("python", "quickstart.py")


@nox.session(default=False)
def example(session):
    extra = cuda_extra()
    session.install("-e", f".[{extra}]" if extra else ".")
    session.run("python", "examples/quickstart.py")


@nox.session(default=False)
def bench(session):
    extra = cuda_extra()
    session.install("-e", f".[{extra}]" if extra else ".", TORCH, *group("bench"))
    # These pin OpenBLAS to an older processor's kernels.
    unset = dict.fromkeys(("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"))
    part = session.posargs[:1] if session.posargs[:1] in (["sweep"], ["growth"]) else []
    module = ".".join(["benchmarks", *part])
    session.run("python", "-m", module, *session.posargs[len(part) :], env=unset)
