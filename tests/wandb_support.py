"""Reading the real client's offline runs back, and a loopback stand-in for W&B's server."""

import gzip
import json
import re
import subprocess
from collections import defaultdict
from http.server import BaseHTTPRequestHandler
from pathlib import Path

from wandb.util import get_core_path


def offline_runs(folder):
    """Each offline run's config, summary, group and history keys, in order of their names."""
    runs = []
    for path in Path(folder, "wandb").glob("offline-run-*"):
        records = map(json.loads, _leet("inspect", path, "--json").splitlines())
        opening = next(record["run"] for record in records if record["type"] == "run")
        runs.append(
            json.loads(_leet("summary", path)) | {"group": opening.get("run_group"), "path": path}
        )
    return sorted(runs, key=lambda run: run["name"])


def _leet(action, run, *options):
    """What `wandb leet` runs, without its second of imports."""
    (file,) = run.glob("*.wandb")
    command = [get_core_path(), "leet", action, "--no-observability", *options]
    command += ["--run-file", file.absolute(), run.parent]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def wandb_server(trials=()):
    """A handler class that records runs in `.runs` and hands `trials` to an agent.

    It stops a trial whose id begins with `poor` once that has logged an epoch.
    """
    waiting, created = list(trials), {}
    recorded = defaultdict(lambda: {"history": [], "summary": {}, "config": {}})

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        runs = recorded
        down = False
        deleted, artifacts = set(), []

        def log_message(self, *_):
            pass

        def do_PUT(self):
            self.body()
            self.answer({})

        def do_POST(self):
            request = json.loads(self.body() or "{}")
            if Handler.down:
                self.answer({}, 503)
            elif self.path.endswith("file_stream"):
                self.stream(self.runs[self.path.split("/")[-2]], request)
                self.answer({"exitcode": None, "limits": {}})
            else:
                operation = re.search(r"(?:query|mutation)\s+(\w+)", request["query"])[1]
                given = request.get("variables") or {}
                if operation == "UpsertBucket" and given.get("name") in self.deleted:
                    message = "run was previously created and deleted; try a new run name"
                    self.answer({"errors": [{"message": message}]}, 410)
                else:
                    self.answer({"data": self.graphql(operation, given)})

        def stream(self, run, request):
            files = request.get("files") or {}
            run["history"] += map(
                json.loads, files.get("wandb-history.jsonl", {}).get("content", [])
            )
            for line in files.get("wandb-summary.json", {}).get("content", []):
                run["summary"] = json.loads(line)
            if "exitcode" in request:
                run["exitcode"] = request["exitcode"]

        def graphql(self, operation, given):
            name, team = given.get("project") or "gearzoo", {"id": "e", "name": "team"}
            project = {"id": "p", "name": name, "entity": team}
            if operation == "UpsertBucket":
                name = given.get("name") or given["id"]
                run = self.runs[name]
                run.update(
                    {key: value for key, value in given.items() if value and key != "config"}
                )
                entries = json.loads(given.get("config") or "{}")
                run["config"].update({key: entry["value"] for key, entry in entries.items()})
                bucket = {"id": name, "name": name, "displayName": run.get("displayName")}
                bucket |= {"project": project, "sweepName": run.get("sweep"), "historyLineCount": 0}
                return {"upsertBucket": {"bucket": bucket, "inserted": True}}
            if operation == "UpsertSweep":
                created.update(given)
                return {"upsertSweep": {"sweep": {"name": "sweep1", "project": project}}}
            if operation == "SweepWithRuns":
                sweep = {"id": "s", "name": "sweep1", "config": created["config"]}
                return {"project": {"sweep": sweep | {"state": "RUNNING", "runs": {"edges": []}}}}
            if operation == "CreateAgent":
                return {"createAgent": {"agent": {"id": "agent1"}}}
            if operation == "Heartbeat":
                commands = [
                    {"type": "stop", "run_id": name}
                    for name in json.loads(given["runState"])
                    if name.startswith("poor") and self.runs[name]["history"]
                ]
                if waiting and not json.loads(given["runState"]):
                    run_id, values = waiting.pop(0)
                    arguments = {key: {"value": value} for key, value in values.items()}
                    commands = [{"type": "run", "run_id": run_id, "program": "", "args": arguments}]
                return {
                    "agentHeartbeat": {"agent": {"id": "agent1"}, "commands": json.dumps(commands)}
                }
            if operation == "CreateRunFiles":
                url = f"http://127.0.0.1:{self.server.server_port}/upload"
                files = [{"name": name, "uploadUrl": url} for name in given["files"]]
                return {"createRunFiles": {"runID": "r", "uploadHeaders": [], "files": files}}
            if operation == "ArtifactType":
                return {"project": {"artifact": None}}
            if operation == "CreateArtifact":  # As if it had the content already.
                self.artifacts.append(given["input"])
                artifact = {"id": "a", "state": "COMMITTED", "artifactSequence": {}}
                return {"createArtifact": {"artifact": artifact}}
            viewer = {"id": "u", "entity": "team", "username": "user", "flags": "{}"}
            return {"viewer": viewer | {"teams": {"edges": []}}, "model": {"bucket": None}}

        def body(self):
            content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            return (
                gzip.decompress(content)
                if self.headers.get("Content-Encoding") == "gzip"
                else content
            )

        def answer(self, value, status=200):
            content = json.dumps(value).encode()
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

    return Handler
