"""Models that are named as hf://OWNER/REPO[@REVISION]/FILE, on the Hugging Face hub."""

import importlib.util
import logging
import os
import queue
import re
import threading
import urllib.parse
from dataclasses import dataclass, replace
from pathlib import Path

from sprat import _core
from sprat._errors import located, refusal

# pathlib makes one slash of the two.
_SCHEME = re.compile("hf://?")
_NAME = re.compile(
    r"(?:models/(?=[^/]+/[^/]+/))?(?P<repository>[^/@]+/[^/@]+)"
    r"(?:@(?P<revision>refs/(?:pr|convert)/[^/]+|[^/]+))?/(?P<file>.+)"
)
_COMMIT = re.compile("[0-9a-f]{40}")
_FORM = "hf://OWNER/REPO/FILE or hf://OWNER/REPO@REVISION/FILE"

# So that one load, which asks several times, gets one revision and makes one request.
_fetched: dict["HubFile", list[Path]] = {}


class UnreachableError(Exception):
    """The hub gave no answer that says whether it has a file. The message is the cause."""


@dataclass(frozen=True)
class HubFile:
    repository: str
    file: str
    revision: str = "main"

    def cached(self) -> Path | None:
        import huggingface_hub

        found = huggingface_hub.try_to_load_from_cache(
            self.repository, self.file, revision=self.revision
        )
        return Path(found) if isinstance(found, str) else None

    def download(self, patience: float | None = None) -> Path:
        """Into the hub's cache. `patience` is the seconds to wait for the hub's first answer."""
        import huggingface_hub
        from huggingface_hub import constants

        if constants.HF_HUB_OFFLINE:
            raise UnreachableError("HF_HUB_OFFLINE is set")
        try:
            self._ask(patience or constants.HF_HUB_ETAG_TIMEOUT)
            return Path(
                huggingface_hub.hf_hub_download(self.repository, self.file, revision=self.revision)
            )
        # The client lets through the errors of whichever transport it uses.
        except Exception as error:
            raise self._explained(error) from error

    def _ask(self, patience: float) -> None:
        """Once and briefly, since a download retries for long, and nothing times out DNS."""
        import huggingface_hub

        url = huggingface_hub.hf_hub_url(self.repository, self.file, revision=self.revision)
        answers: queue.SimpleQueue[Exception | None] = queue.SimpleQueue()

        def ask() -> None:
            try:
                huggingface_hub.get_hf_file_metadata(url, timeout=None)
                answers.put(None)
            except Exception as error:  # noqa: BLE001 (the caller raises it)
                answers.put(error)

        threading.Thread(target=ask, daemon=True).start()
        try:
            error = answers.get(timeout=patience)
        except queue.Empty:
            raise TimeoutError(f"no answer in {patience:g} s") from None
        if error:
            raise error

    def _explained(self, error: Exception) -> Exception:
        from huggingface_hub import errors

        log_in = "log in with `hf auth login`"
        if isinstance(error, errors.GatedRepoError):
            message = f"{self.repository} is gated; ask for access on its page, and {log_in}"
        elif isinstance(error, errors.RepositoryNotFoundError):
            message = (
                f"the hub has no model {self.repository}; "
                f"check the spelling, or if it is private, {log_in}"
            )
        elif isinstance(error, errors.RevisionNotFoundError):
            message = f'{self.repository} has no branch, tag or commit "{self.revision}"'
        elif isinstance(error, errors.RemoteEntryNotFoundError):
            message = (
                f'{self.repository} has no file "{self.file}"; '
                "give its whole path, as in onnx/model.onnx"
            )
        elif isinstance(error, errors.HfHubHTTPError) and error.response.status_code < 429:
            message = (
                f"the hub refused it with status {error.response.status_code}; "
                f"check the name, or {log_in}"
            )
        elif isinstance(error, OSError) and error.errno and not isinstance(error, ConnectionError):
            message = f"cannot write to the hub's cache: {error.strerror}; HF_HUB_CACHE moves it"
        else:
            return UnreachableError(str(error).strip().partition("\n")[0] or type(error).__name__)
        return refusal("io", message)


def is_on_hub(name: str) -> bool:
    return bool(_SCHEME.match(name))


def local_path(name: str | os.PathLike[str]) -> Path:
    """Downloads a model that is on the hub, with its external data. A local path is kept."""
    text = os.fsdecode(name)
    if not is_on_hub(text):
        return Path(text)
    place = _SCHEME.sub("", text, count=1)
    try:
        model = _parsed(place)
        _check_with_client(model.repository)
        if model not in _fetched or not all(path.exists() for path in _fetched[model]):
            _fetched[model] = _with_external_data(model)
    except _core.Error as error:
        raise located(f"hf://{place}", error) from error.__cause__
    return _fetched[model][0]


def _parsed(place: str) -> HubFile:
    parts = _NAME.fullmatch(place)
    if parts and place.isprintable():
        revision = urllib.parse.unquote(parts["revision"] or "main")
        if _stays_inside(parts["file"]) and _stays_inside(revision):
            return HubFile(parts["repository"], parts["file"], revision)
    raise refusal("invalid_argument", f"expected {_FORM}")


def _stays_inside(path: str) -> bool:
    return "\0" not in path and not {"", ".", ".."}.intersection(path.split("/"))


def _check_with_client(repository: str) -> None:
    if importlib.util.find_spec("huggingface_hub") is None:
        message = 'a model on the hub needs the "hub" extra; run: pip install huggingface_hub'
        raise refusal("unsupported", message)
    from huggingface_hub.errors import HFValidationError
    from huggingface_hub.utils import validate_repo_id  # type: ignore[attr-defined]

    try:
        validate_repo_id(repository)
    except HFValidationError:
        message = f'"{repository}" cannot be the name of a repository; write {_FORM}'
        raise refusal("invalid_argument", message) from None


def _with_external_data(model: HubFile) -> list[Path]:
    paths = [path := _newest(model)]
    if _core.is_binary(str(path)):
        return paths
    # The cache has a folder for each commit. A branch might have moved on meanwhile.
    snapshot = path.parents[model.file.count("/")]
    for data in map(Path, map(os.path.normpath, _core.files_of(str(path))[1:])):
        # The load refuses any other, and says why.
        if data.is_relative_to(path.parent) and data != path.parent:
            file = data.relative_to(snapshot).as_posix()
            try:
                paths.append(_newest(replace(model, file=file, revision=snapshot.name)))
            except _core.Error as error:
                raise located("its external data", error) from error.__cause__
    return paths


def _newest(file: HubFile) -> Path:
    from huggingface_hub import constants

    cached = file.cached()
    if cached and (constants.HF_HUB_OFFLINE or _COMMIT.fullmatch(file.revision)):
        return cached
    try:
        return file.download()
    except UnreachableError as error:
        cause = f"the Hugging Face hub is out of reach ({error})"
        if not cached:
            message = f'{cause}, and "{file.file}" is not in its cache; load it once while online'
            raise refusal("io", message) from error.__cause__
        logging.getLogger("sprat").warning("%s; using the cached %s", cause, cached)
        return cached
