"""A workspace's settings, code and data version at one moment, as a commit on top of HEAD that no branch holds."""

import hashlib
import shutil
import tempfile
from pathlib import Path

import yaml
from dvc.repo import Repo

from phytoscope.modelfile import KINDS
from phytoscope.workspace import HERE, record_data, run_tool

PIPELINE = ("conf", "stages", "src", "params.yaml", "resolved.yaml", "dvc.yaml", "dvc.lock", "metrics", "plots")
TEST_RESULTS = (
    *(f"metrics/{name}.json" for name in (*KINDS, "paper_protocol")),
    *(f"plots/*/{name}.json" for name in ("per_class", "precision_recall", "confusion")),
)
EMPTY = {  # by whether it is a file: the content and name in DVC's cache
    True: (b"", hashlib.md5(b"").hexdigest()),
    False: (b"[]", hashlib.md5(b"[]").hexdigest() + ".dir"),
}


def _lock_without_test() -> str:
    """`dvc exp apply` fails on an output that has no hash, so a stage that has not run is given empty ones."""
    stages = yaml.safe_load(Path("dvc.lock").read_bytes())["stages"] if Path("dvc.lock").exists() else {}
    with Repo(".") as repo:
        for content, md5 in EMPTY.values():
            if not repo.cache.local.exists(md5):
                repo.cache.local.add_bytes(md5, content)
        for stage in repo.index.stages:
            name = stage.addressing
            if stage.cmd and (name not in stages or name.startswith(("evaluate", "report"))):
                paths = [out.def_path for out in stage.outs if out.use_cache]
                outs = [{"path": path, "hash": "md5", "md5": EMPTY[bool(Path(path).suffix)][1]} for path in paths]
                stages[name] = {"cmd": "not run", "outs": outs}
    return yaml.safe_dump({"schema": "2.0", "stages": stages}, sort_keys=False)


def take_snapshot(ref: str, note: str) -> None:
    """Without the test results, which a trial that stops before them would otherwise show as its own."""
    record_data()
    with tempfile.TemporaryDirectory() as scratch:

        def git(*arguments: str) -> str:
            return run_tool(HERE, "git", *arguments, environment={"GIT_INDEX_FILE": f"{scratch}/index"}).strip()

        staged = Path(run_tool(HERE, "git", "rev-parse", "--git-path", "index").strip())
        shutil.copy2(staged, f"{scratch}/index")
        git("add", "--update")
        git("add", "--", *(name for name in PIPELINE if Path(name).exists()))
        git("rm", "--cached", "--force", "--ignore-unmatch", "--", *TEST_RESULTS)
        Path(scratch, "lock").write_text(_lock_without_test(), encoding="utf-8", newline="\n")
        git("update-index", "--add", "--cacheinfo", f"100644,{git('hash-object', '-w', f'{scratch}/lock')},dvc.lock")
        git("update-ref", ref, git("commit-tree", git("write-tree"), "-p", "HEAD", "-m", note))


def snapshot_note(ref: str) -> str:
    """Empty if there is no such snapshot."""
    return run_tool(HERE, "git", "for-each-ref", "--format=%(contents)", ref).strip()


def drop_snapshot(ref: str) -> None:
    run_tool(HERE, "git", "update-ref", "-d", ref)
