"""Small files from the Hugging Face hub, kept in the cache folder."""

from pathlib import Path

from django.conf import settings


def place(repository: str, name: str) -> Path:
    return Path(settings.CACHE_DIR, "hub-files", repository, name)


def fetch(repository: str, name: str) -> Path:
    """Asks the network only for a file that is not there yet."""
    if not place(repository, name).exists():
        from huggingface_hub import hf_hub_download

        hf_hub_download(repository, name, local_dir=place(repository, ""))
    return place(repository, name)
