"""A new git and DVC workspace: the pipeline's own files, over a copy of the user's photos."""

import json
import os
import re
import shutil
import subprocess
import sys
from importlib import metadata
from pathlib import Path
from typing import Any

from omegaconf import OmegaConf
from ruamel.yaml import YAML

from phytoscope.configuration.compose import PARAMS, configure, read_params, resolve
from phytoscope.configuration.mistakes import leaves, require_keys
from phytoscope.errors import UserError
from phytoscope.listing import list_files
from phytoscope.outputs import require_new_folder
from phytoscope.photos import looks_like_photo
from phytoscope.progress import progress
from phytoscope.template import CATALOGUE, TEMPLATE

PIPELINE_FILES = (".dvc/config", ".dvc/.gitignore", ".dvcignore", ".gitattributes", ".gitignore")
HERE = Path()
PATH_KEYS = ("start_from", "dataset.archive")


def parse_overrides(assignments: list[str], option: str = "--set") -> dict[str, Any]:
    for assignment in assignments:
        if "=" not in assignment:
            raise UserError(f"{option} {assignment}: write KEY=VALUE, as in use.budget=quick.")
    try:
        tree: Any = OmegaConf.to_container(OmegaConf.from_dotlist([each.lstrip("+") for each in assignments]))
    except Exception as error:  # YAML's errors and OmegaConf's share no base
        raise UserError(f"{option} cannot be read: {error}") from error
    require_keys(tree, PARAMS, option)
    given = {key: value for key, value in leaves(tree) if value is not None}
    return given | {key: Path(str(given[key])).resolve().as_posix() for key in PATH_KEYS if key in given}


def write_params(source: Path, target: Path, overrides: dict[str, Any]) -> None:
    """Comments survive."""
    editor = YAML()
    editor.width = 200
    editor.representer.add_representer(
        type(None), lambda writer, _: writer.represent_scalar("tag:yaml.org,2002:null", "null")
    )
    params = editor.load(source)
    for key, value in overrides.items():
        *sections, name = key.split(".")
        node = params
        for section in sections:
            node = node.setdefault(section, {})
        node[name] = value
    editor.dump(params, target)


def installed_requirements() -> str:
    """The library and its dependencies, as installed. Stages depend on this file in place of the source."""
    own = metadata.distribution("phytoscope")
    lines = [f"# phytoscope {own.version}. After upgrading it or one of these, edit this file so that stages rerun."]
    if origin := json.loads(own.read_text("direct_url.json") or "null"):
        vcs = origin.get("vcs_info")
        lines.append(
            f"phytoscope @ {vcs['vcs']}+{origin['url']}@{vcs['commit_id']}" if vcs else f"phytoscope @ {origin['url']}"
        )
    names = [re.split(r"[^\w.-]", line)[0] for line in own.requires or () if "extra ==" not in line]
    return "\n".join([*lines, *(f"{name}=={metadata.version(name).split('+')[0]}" for name in names), ""])


def tool_environment(extra: dict[str, str] | None = None) -> dict[str, str]:
    """The stages run `python`, which must be this one."""
    return (
        os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ.get('PATH', '')}"} | (extra or {})
    )


def run_tool(workspace: Path, *command: str, environment: dict[str, str] | None = None, quiet: bool = True) -> str:
    """Run git or dvc, and return what it prints; or, if not `quiet`, let it print."""
    program = [sys.executable, "-m", "phytoscope.tether"] if command[0] == "dvc" else [command[0]]
    result = subprocess.run(
        [*program, *command[1:]],
        cwd=workspace,
        env=tool_environment(environment),
        capture_output=quiet,
        encoding="utf-8",
        errors="replace",
    )
    if result.returncode:
        raise UserError(
            f"`{' '.join(command)}` failed in {workspace}:\n{(result.stderr or result.stdout or '').strip()}"
        )
    return result.stdout


def record_data() -> None:
    """DVC deletes photos that it has not recorded when it restores a version, and experiments do not see them."""
    if Path("data.dvc").exists():  # a workspace of the demo or a public set has none
        run_tool(HERE, "dvc", "commit", "--force", "data.dvc")


def files_to_copy(photos: Path, with_photos: bool) -> dict[str, Path]:
    """The files to copy, by their place in data/. A zip stays packed."""
    entries = list_files(photos)
    paths = {
        Path(entry.container, entry.member) if Path(entry.container).is_dir() else Path(entry.container)
        for entry in entries
        if entry.sha256
    }
    if not paths or (with_photos and not any(looks_like_photo(entry.name) for entry in entries)):
        raise UserError(f"{photos} holds no photos. Give the folder that does, or a zip of it.")
    return {path.relative_to(photos if photos.is_dir() else photos.parent).as_posix(): path for path in sorted(paths)}


def copy_files(files: dict[str, Path], folder: Path) -> None:
    for name, source in progress(files.items(), "Copying", "file"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, folder / name)  # not its permissions: the copy must be writable


def _budget_for_hardware() -> str:
    import torch

    budget, found = ("full", "a") if torch.cuda.is_available() else ("quick", "no")
    print(f"PyTorch sees {found} GPU, so use.budget is {budget}. Change it in params.yaml.")
    return budget


def _write(folder: Path, data: dict[str, Path], overrides: dict[str, Any]) -> None:
    files = {name: TEMPLATE / name for name in PIPELINE_FILES}
    for pattern in ("conf/**/*", "stages/*.py"):
        files |= {path.relative_to(TEMPLATE).as_posix(): path for path in TEMPLATE.glob(pattern) if path.is_file()}
    files |= {f"data/{name}": path for name, path in data.items()}
    copy_files(files | {".github/workflows/scores.yml": Path(__file__).with_name("scores.workflow.yml")}, folder)
    pipeline = re.sub(r"(?m)^ *- src/.*\n", "", (TEMPLATE / "dvc.yaml").read_text(encoding="utf-8"))
    for name, text in (("dvc.yaml", pipeline), ("requirements.txt", installed_requirements())):
        (folder / name).write_text(text, encoding="utf-8", newline="\n")
    write_params(TEMPLATE / "params.yaml", folder / "params.yaml", overrides)
    configure(folder)


def _record(folder: Path, own_photos: bool) -> None:
    run_tool(folder, "git", "init", "--quiet")
    for key, fallback in (("user.name", "phytoscope"), ("user.email", "phytoscope@localhost")):
        if not run_tool(folder, "git", "config", "--default", "", "--get", key).strip():
            run_tool(folder, "git", "config", key, fallback)  # DVC experiments are commits, and need an author
    if own_photos:
        run_tool(folder, "dvc", "add", "data")
    run_tool(folder, "git", "add", "--all")
    run_tool(folder, "git", "commit", "--quiet", "--message", "Start a phytoscope workspace")


def init(folder: Path, photos: Path | None, assignments: list[str]) -> None:
    overrides = {"use.dataset": "photos" if photos else "demo", **parse_overrides(assignments)}
    resolve(TEMPLATE, read_params(TEMPLATE) | overrides)  # a typo fails before anything is written
    require_new_folder(folder)
    if photos and folder.resolve().is_relative_to(photos.resolve()):
        raise UserError(f"{folder} lies inside {photos}, which is never changed. Name a folder outside it.")
    if not shutil.which("git"):
        raise UserError("git is not installed, and DVC needs it. Install it from git-scm.com.")
    data = files_to_copy(photos, with_photos=True) if photos else {CATALOGUE.name: TEMPLATE / CATALOGUE}
    if "use.budget" not in overrides:
        overrides["use.budget"] = _budget_for_hardware()
    try:
        _write(folder, data, overrides)
    except OSError as error:
        raise UserError(f"{folder} could not be written ({error}). Make room, delete it and try again.") from error
    _record(folder, own_photos=photos is not None)


def require_up_to_date(stage: str) -> None:
    if json.loads(run_tool(HERE, "dvc", "status", "--json", "--with-deps", stage)):
        raise UserError(f"The stages up to {stage} are out of date. Run `dvc repro {stage}` first.")
