"""Turns the name of a model into a GGUF file in the cache: finds, downloads and converts it, once."""

import hashlib
import re
import shutil
import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from huggingface_hub import HfApi, hf_hub_download
from huggingface_hub.utils import tqdm

from alyxlite import folders
from alyxlite.embedded import conversion, locks
from alyxlite.embedded.local_model import LocalModelError

Say = Callable[[str], None]
FINISHED = "finished"  # in a model's folder; it names the file to serve
QUANTISATIONS = ("q4_k_m", "q5_k_m", "q8_0", "q4_0")  # best trade of size for quality first
SHARD = re.compile(r"-\d{5}-of-\d{5}\.gguf$")
REPOSITORY = re.compile(r"\w[\w.-]*/\w[\w.-]*")


class HubError(LocalModelError):
    """The hub refused the model or could not be reached."""


def obtain(spec: str, tools: Path, say: Say) -> Path:
    """`spec` is a GGUF file, a folder of safetensors, or a repository on the hub."""
    if ready := cached(spec):
        return ready
    path, folder = Path(spec).expanduser().absolute(), _folder(spec)
    say(f"Looking for {spec}")
    with locks.exclusive(folder / "lock"):
        if ready := cached(spec):  # made by whoever held the lock
            return ready
        made = _convert(path, folder, tools, say) if path.is_dir() else _fetch(spec, folder, tools, say)
        folders.write_whole(folder / FINISHED, str(made.relative_to(folder)))
    return made


def cached(spec: str) -> Path | None:
    """The model's file, if nothing has to be downloaded or converted."""
    path = Path(spec).expanduser().absolute()
    if path.is_file():
        return path
    finished = _folder(spec) / FINISHED
    file = finished.parent / finished.read_text() if finished.exists() else None
    return file if file and file.is_file() else None


def _folder(spec: str) -> Path:
    path = Path(spec).expanduser().absolute()
    if not path.is_dir() and (spec.endswith(".gguf") or not REPOSITORY.fullmatch(spec)):
        raise LocalModelError(f"There is no file {path}. Name a GGUF file, or a repository as OWNER/NAME.")
    name = f"folders/{hashlib.sha256(bytes(path)).hexdigest()[:12]}" if path.is_dir() else spec
    return folders.cache_dir() / "models" / name


def choose_gguf(files: Sequence[str]) -> list[str]:
    """One quantisation's files, in order. Vision adapters are not models."""
    models = sorted(name for name in files if name.endswith(".gguf") and "mmproj" not in name)
    preferred = [name for quantisation in QUANTISATIONS for name in models if quantisation in name.lower()]
    return [name for name in models if SHARD.sub("", name) == SHARD.sub("", (preferred or models)[0])]


def _fetch(repository: str, folder: Path, tools: Path, say: Say) -> Path:
    files = _ask_hub(
        repository, lambda: [file.rfilename for file in HfApi().model_info(repository).siblings or []]
    )
    if chosen := choose_gguf(files):
        return _download(repository, chosen, folder, say)
    shards = [name for name in files if name.endswith(".safetensors") and "/" not in name]
    if not shards:
        raise LocalModelError(f"{repository} holds neither GGUF nor safetensors. Name another repository.")
    source = folder / folder.name
    _download(repository, conversion.DESCRIPTIONS, source, say)
    template = conversion.family_of(source).own_template
    _download(repository, [template, *shards] if template else shards, source, say)
    made = _convert(source, folder, tools, say)
    shutil.rmtree(source)
    return made


def _ask_hub(repository: str, request: Callable[[], Any]) -> Any:
    try:
        return request()
    except Exception as error:  # the hub's client lets its HTTP library's own errors through
        status = getattr(getattr(error, "response", None), "status_code", None)
        cause = f"the hub answered {status}" if status else str(error).strip().partition("\n")[0]
        raise HubError(f"{repository} could not be downloaded ({cause}).") from error


def _download(repository: str, files: Sequence[str], folder: Path, say: Say) -> Path:
    class Progress(tqdm):
        def __init__(self, *args: Any, **options: Any) -> None:
            super().__init__(*args, **options | {"disable": True})
            self.said = 0.0

        def update(self, n: float | None = 1) -> None:
            self.n += n or 0
            if (self.total or 0) > 10**7 and time.monotonic() - self.said > 0.5:
                self.said = time.monotonic()
                say(f"Downloading {repository} (once): {self.n / 1e9:.2f} of {self.total / 1e9:.2f} GB")

    def fetch_all() -> list[Any]:
        return [hf_hub_download(repository, name, local_dir=folder, tqdm_class=Progress) for name in files]

    return Path(_ask_hub(repository, fetch_all)[0])


def _convert(source: Path, folder: Path, tools: Path, say: Say) -> Path:
    conversion.family_of(source)
    say(f"Converting {source.name} for llama.cpp (once; a minute or two)")
    wide, made = folder / "f16.gguf", folder / "q8_0.gguf"
    try:
        conversion.convert(source, wide)
        subprocess.run([tools / "llama-quantize", wide, made, "Q8_0"], check=True)
    finally:
        wide.unlink(missing_ok=True)
    return made
