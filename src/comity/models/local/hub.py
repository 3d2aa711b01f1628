"""Files from the Hugging Face hub."""

from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path

from comity.core.errors import ComityError

SETTINGS = ["*.json", "*.jinja", "*.txt", "*.model"]


def download(name: str, revision: str | None, weights: list[str], is_whole: Callable[[Path], bool]) -> Path:
    """A folder, named for its revision, with a repository's settings and the files that match `weights`."""
    from huggingface_hub import errors, snapshot_download
    from huggingface_hub.utils.tqdm import disable_progress_bars

    patterns = [*SETTINGS, *weights]

    def fetch(offline: bool = False) -> Path:
        found = snapshot_download(
            name, revision=revision, allow_patterns=patterns, ignore_patterns=["*/*"], local_files_only=offline
        )
        return Path(found)

    try:
        # A copy that is already here wins, so that a run resumes on the weights that it began with.
        folder = fetch(offline=True)
        if is_whole(folder):
            return folder
    except (OSError, ValueError):
        pass
    try:
        with nullcontext() if weights else disable_progress_bars():
            return fetch()
    except errors.GatedRepoError as error:
        raise ComityError(
            f"{name} is gated. Accept its terms at huggingface.co/{name}, then run `hf auth login` or set HF_TOKEN."
        ) from error
    except errors.RevisionNotFoundError as error:
        raise ComityError(f'{name} has no revision "{revision}". Check `revision`, or remove it.') from error
    except Exception as error:
        cause = str(error).strip().splitlines()[0] if str(error).strip() else type(error).__name__
        raise ComityError(
            f'"{name}" is not a folder here, and the Hugging Face hub did not give it. Check the spelling '
            f"and the connection; for a gated or private model, set HF_TOKEN. ({cause})"
        ) from error
