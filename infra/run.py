"""`make run`: reviews a change with the model that the settings name, or else with a local one."""

import argparse
import http.client
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TOOLS = ROOT / ".tools"
LOOPBACK = "127.0.0.1"
MODEL = "SmolLM2-1.7B-Instruct"
CONTEXT_TOKENS = 8192
ANSWER_TOKENS = 1024
START_SECONDS = 300

# Whoever has set one of these has a model in mind, and should hear of any setting that is missing.
CHOOSE_A_MODEL = {"AI_PROVIDER", "AI_BASE_URL", "AI_MODEL", "AI_API_KEY"}

LOCAL_NOTICE = f"""\
No AI_* setting names a model, so this review runs on {MODEL}, on this machine.
So small a model shows the flow of a review, not its quality. See docs/models.md for a real one."""

DOWNLOAD_NOTICE = f"""\
These will now be downloaded into .tools, once:
  - from PyPI, llama.cpp's source and the tools to build it (200 MB, and some minutes of compiling)
  - from huggingface.co, {MODEL} (3.4 GB, Apache-2.0), kept as 1.8 GB"""


def say(message: str) -> None:
    print(message, end="\n\n", file=sys.stderr, flush=True)


def build_sample(folder: Path) -> Path:
    """Commits the sample shop on `main`, and its faulty change on a branch."""
    sample = ROOT / "infra/sample"
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(sample / "shop", folder / "shop")
    git = ["git", "-c", "user.name=Sample", "-c", "user.email=sample@example.com"]
    unconfigured = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    for arguments in (
        ["init", "--quiet", "--initial-branch=main"],
        ["add", "."],
        ["commit", "--quiet", "--message=Start the shop"],
        ["switch", "--quiet", "--create=coupons"],
        ["apply", "--index", str(sample / "change.patch")],
        ["commit", "--quiet", "--message=Add coupons and order search"],
    ):
        subprocess.run([*git, *arguments], cwd=folder, env=unconfigured, check=True)
    say(f"Reviewing the sample change in {folder}, which has two faults to find.")
    return folder


def names_a_model(nitless: list[str]) -> bool:
    """Asks nitless, which alone knows all the places that its settings come from."""
    command = [*nitless, "config", "--all"]
    listing = subprocess.run(command, capture_output=True, text=True, check=False)
    rows = (line.split() for line in listing.stdout.splitlines())
    unset = {row[0] for row in rows if row[1:] == ["(unset)"]}
    # Settings that cannot be read list nothing, and the review will say why.
    return not unset >= CHOOSE_A_MODEL


def install_local_model() -> None:
    make = ["make", "--silent", "--no-print-directory", "--directory", str(ROOT), "local-model"]
    if subprocess.run([*make, "--question"], check=False).returncode != 0:
        say(DOWNLOAD_NOTICE)
        subprocess.run(make, stdout=sys.stderr, check=True)


def free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as listener:
        return int(listener.getsockname()[1])


def is_ready(port: int) -> bool:
    with closing(http.client.HTTPConnection(LOOPBACK, port, timeout=5)) as connection:
        try:
            connection.request("GET", "/health")
            return connection.getresponse().status == http.HTTPStatus.OK
        except OSError:
            return False


@contextmanager
def llama_server(
    model: str, weights: str, answer_tokens: int, *flags: str
) -> Iterator[dict[str, str]]:
    """Runs llama.cpp on loopback, and gives the settings that lead nitless to it."""
    port, log = free_port(), TOOLS / "llama-server.log"
    command = [
        str(TOOLS / "bin/llama-server"),
        *("--model", str(TOOLS / weights / "model.gguf"), "--alias", model),
        *("--host", LOOPBACK, "--port", str(port), "--offline"),
        *("--ctx-size", str(CONTEXT_TOKENS), "--parallel", "1"),
        *flags,
    ]
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as server:
        try:
            deadline = time.monotonic() + START_SECONDS
            while not is_ready(port):
                if server.poll() is not None or time.monotonic() > deadline:
                    sys.exit(f"llama-server did not start; its log is {log}")
                time.sleep(0.2)
            yield local_settings(model, port, answer_tokens)
        finally:
            server.kill()


def local_settings(model: str, port: int, answer_tokens: int) -> dict[str, str]:
    tuning = {
        "context-tokens": CONTEXT_TOKENS,
        "max-output-tokens": answer_tokens,
        "temperature": 0,
    }
    return {
        "AI_BASE_URL": f"http://{LOOPBACK}:{port}/v1",
        "AI_MODEL": model,
        "AI_MODELS": json.dumps({model: tuning}),
        "AI_MAX_CONCURRENT_CALLS": "1",
        # The server is silent while it reads the prompt, which takes a small machine minutes.
        "AI_TIMEOUT": "20m",
        "REVIEW_CONCISE_MAX_OUTPUT_TOKENS": str(answer_tokens),
        "NO_PROXY": LOOPBACK,
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nitless", required=True, help="the binary")
    parser.add_argument("--sample", required=True, type=Path, help="where to build the sample")
    parser.add_argument("--repo", help="the repository to review in place of the sample")
    parser.add_argument("--base", help="the revision to compare it with")
    parser.add_argument("--env-file", help="a file of settings")
    options = parser.parse_args()

    nitless = [options.nitless, *(["--env-file", options.env_file] if options.env_file else [])]
    base = [f"--base={options.base}"] if options.base else []
    repo = Path(options.repo).expanduser() if options.repo else build_sample(options.sample)
    with ExitStack() as running:
        settings: dict[str, str] = {}
        if not names_a_model(nitless):
            say(LOCAL_NOTICE)
            install_local_model()
            settings = running.enter_context(llama_server(MODEL, "weights", ANSWER_TOKENS))
            # This model writes its calls as prose, so offering it tools would only cost a try.
            settings["REVIEW_TOOLS_ENABLED"] = "false"
        review = [*nitless, "review", *base, "--", str(repo)]
        status = subprocess.run(review, env=os.environ | settings, check=False).returncode
    # Status 1 means that the review found something, which is what it is for.
    return 0 if status == 1 else status


if __name__ == "__main__":
    # Leaving by an exception stops the server on the way out.
    for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, lambda number, _: sys.exit(128 + number))
    sys.exit(main())
