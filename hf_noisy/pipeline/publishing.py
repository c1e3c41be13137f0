"""Sending a run's model to the Hub."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from .. import hub
from ..files import PathLike
from .console import say
from .run import model_folder


@dataclass(frozen=True)
class Destination:
    repo_id: str
    private: bool = True
    token: str | None = None
    revision: str | None = None

    @classmethod
    def take_from(cls, options: dict[str, Any], folder: Path) -> Self | None:
        """Remove the Hub's options, so that no stage pushes and no token is stored. Check them if a push is wanted."""
        wanted = options.pop("push_to_hub", False)
        given = {name: options.pop(name) for name in list(options) if name.startswith("hub_")}
        if not wanted:
            return None
        repo_id = given.get("hub_model_id") or folder.absolute().name
        hub.check_ready(repo_id, given.get("hub_token"))
        return cls(
            repo_id, given.get("hub_private_repo") is not False, given.get("hub_token"), given.get("hub_revision")
        )

    def push(self, folder: Path) -> None:
        commit = hub.upload(folder, self.repo_id, private=self.private, token=self.token, revision=self.revision)
        say(f"Pushed to {commit.repo_url}")


def push(run: PathLike, repo: str, *, public: bool = False, dry_run: bool = False) -> None:
    """The `push` command."""
    folder = Path(model_folder(run))
    hub.check_repo_id(repo)
    files = hub.files_to_upload(folder)
    visibility = "public" if public else "private"
    say(f"{'Would upload' if dry_run else 'Uploading'} to {repo} ({visibility}, if the repository is new):")
    for file in files:
        say(f"  {file.name}  ({file.stat().st_size:,} bytes)")
    if not dry_run:
        Destination(repo, private=not public).push(folder)
