"""A workspace's settings, code and data version at one moment, as a commit on top of HEAD that no branch holds."""

import hashlib
import shutil
import tempfile
from pathlib import Path

import yaml
from dvc.repo import Repo

from phytoscope.workspace import HERE, record_data, run_tool

PIPELINE = ("conf", "stages", "src", "params.yaml", "resolved.yaml", "dvc.yaml", "dvc.lock", "metrics", "plots")
PAPER_PROTOCOL = "metrics/paper_protocol.json"  # the one test result that no stage writes
EMPTY = {  # by whether it is a file: the content and name in DVC's cache
    True: (b"", hashlib.md5(b"").hexdigest()),
    False: (b"[]", hashlib.md5(b"[]").hexdigest() + ".dir"),
}


def _without_test() -> tuple[str, list[str]]:
    """dvc.lock as if no test photo had been scored, and the files in git that hold such scores.

    `dvc exp apply` fails on an output that has no hash, so a stage that has not run is given empty ones.
    """
    results = [PAPER_PROTOCOL]
    stages = yaml.safe_load(Path("dvc.lock").read_bytes())["stages"] if Path("dvc.lock").exists() else {}
    with Repo(".") as repo:
        for content, md5 in EMPTY.values():
            if not repo.cache.local.exists(md5):
                repo.cache.local.add_bytes(md5, content)
        for stage in repo.index.stages:
            name = stage.addressing
            if tests := name.startswith(("evaluate", "report")):
                results += [out.def_path for out in stage.outs if not out.use_cache]
            if stage.cmd and (name not in stages or tests):
                paths = [out.def_path for out in stage.outs if out.use_cache]
                outs = [{"path": path, "hash": "md5", "md5": EMPTY[bool(Path(path).suffix)][1]} for path in paths]
                stages[name] = {"cmd": "not run", "outs": outs}
    return yaml.safe_dump({"schema": "2.0", "stages": stages}, sort_keys=False), results


def take_snapshot(ref: str, note: str) -> None:
    """Without the test results, which a trial that stops before them would otherwise show as its own."""
    record_data()
    lock, test_results = _without_test()
    with tempfile.TemporaryDirectory() as scratch:

        def git(*arguments: str) -> str:
            return run_tool(HERE, "git", *arguments, environment={"GIT_INDEX_FILE": f"{scratch}/index"}).strip()

        staged = Path(run_tool(HERE, "git", "rev-parse", "--git-path", "index").strip())
        shutil.copy2(staged, f"{scratch}/index")
        git("add", "--update")
        git("add", "--", *(name for name in PIPELINE if Path(name).exists()))
        git("rm", "--cached", "--force", "--ignore-unmatch", "--", *test_results)
        Path(scratch, "lock").write_text(lock, encoding="utf-8", newline="\n")
        git("update-index", "--add", "--cacheinfo", f"100644,{git('hash-object', '-w', f'{scratch}/lock')},dvc.lock")
        git("update-ref", ref, git("commit-tree", git("write-tree"), "-p", "HEAD", "-m", note))


def snapshot_note(ref: str) -> str:
    """Empty if there is no such snapshot."""
    return run_tool(HERE, "git", "for-each-ref", "--format=%(contents)", ref).strip()


def drop_snapshot(ref: str) -> None:
    run_tool(HERE, "git", "update-ref", "-d", ref)
