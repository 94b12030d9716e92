"""`make bench-gateway`: 32 one-sentence clients against offline translation.

Usage: python -m benchmarks.gateway RUN, for a Multi30k run with de, en and fr. Prints Markdown.
"""

import asyncio
import json
import logging
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle, islice, product
from pathlib import Path
from typing import Any, NamedTuple

import tfnmt
from benchmarks.turns import spread
from tests.serving.servers import eventually, gateway, model_server
from tfnmt.config import CorpusConfig
from tfnmt.corpus.splits import read_corpora

EXPORT = Path("build/bench/gateway")
LANGUAGES = ["de", "en", "fr"]
CLIENTS, ROUNDS = 32, 10  # a round sends each of the 1,000 test sentences once


class Answer(NamedTuple):
    sentence: str
    translation: str | None  # None after an error
    seconds: float


async def _client(url: str, sentences: Iterator[str], answers: list[Answer]) -> None:
    """Bare sockets, since the clients share the cores with what they measure."""
    reader, writer = await asyncio.open_connection(*url.removeprefix("http://").split(":"))
    for sentence in sentences:
        body, start = (
            json.dumps({"q": sentence, "source": "de", "target": "fr"}),
            time.perf_counter(),
        )
        head = f"POST /translate HTTP/1.1\r\nHost: x\r\nContent-Length: {len(body)}\r\n\r\n"
        writer.write((head + body).encode())
        headers = (await reader.readuntil(b"\r\n\r\n")).lower()
        reply = json.loads(
            await reader.readexactly(int(headers.split(b"content-length:")[1].split()[0]))
        )
        answers.append(Answer(sentence, reply.get("translatedText"), time.perf_counter() - start))
    writer.close()


def load(url: str, sentences: Iterator[str]) -> list[Answer]:
    answers: list[Answer] = []

    async def together() -> None:
        await asyncio.gather(*(_client(url, sentences, answers) for _ in range(CLIENTS)))

    asyncio.run(together())
    return answers


def _timed(work: Callable[[], Any]) -> tuple[Any, float]:
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def _errors(answers: list[Answer]) -> str:
    return f"{sum(one.translation is None for one in answers)} of {len(answers):,}"


def measure(api: Any, run: str, text: dict[str, list[str]]) -> dict[str, str]:
    model, german = tfnmt.load(EXPORT), text["de"]
    agreeing = 0
    for source, target in product(LANGUAGES, repeat=2):
        lines = text[source][:100]
        found = api.post("/translate", q=lines, source=source, target=target)[1]["translatedText"]
        agreeing += sum(map(str.__eq__, found, model.translate(lines, source, target)))
    answers, memory, offline, online = [], [], [], []
    for _ in range(ROUNDS):
        offline.append(_timed(partial(model.translate, german, "de", "fr"))[1])
        some, seconds = _timed(partial(load, api.url, iter(german)))
        answers += some
        online.append(seconds)
        memory.append(api.metric("process_resident_memory_bytes") / 1e6)
    ratios = [a / b for a, b in zip(offline, online, strict=True)]
    latency = statistics.quantiles([1000 * one.seconds for one in answers], n=100)

    version = api.get("/ready")[1]["version"]
    # Another checkpoint has another space.
    checkpoint = "average" if version % 2 else "best"
    program = Path(sys.executable).with_name("tfnmt")
    with subprocess.Popen([program, "export", run, "--out", EXPORT, "--checkpoint", checkpoint]):
        changing: list[Answer] = []
        stream = cycle(german)
        while api.get("/ready")[1].get("version") == version:
            changing += load(api.url, islice(stream, 500))
        changing += load(api.url, islice(stream, 500))
    return {
        "Nine pairs: outputs equal to offline": f"{agreeing} of 900",
        "Offline, sentences/s": f"{len(german) / statistics.median(offline):.0f}",
        "Gateway, requests/s": f"{len(german) / statistics.median(online):.0f}",
        "Gateway ÷ offline": spread(ratios),
        "Latency: median, 99th percentile": f"{latency[49]:.0f} ms, {latency[98]:.0f} ms",
        "Errors": _errors(answers),
        "Gateway's memory after 1,000, 5,000 and 10,000": ", ".join(
            f"{memory[i]:,.0f}" for i in (0, 4, 9)
        )
        + " MB",
        "Errors across a re-export": _errors(changing),
    }


def main(run: str) -> None:
    logging.getLogger("tfnmt").setLevel(logging.ERROR)
    shutil.rmtree(EXPORT, ignore_errors=True)
    tfnmt.export(run, EXPORT)
    (corpus,) = read_corpora(CorpusConfig(dataset="multi30k", languages=LANGUAGES), "test")
    text = {code: list(column) for code, column in corpus.columns.items()}
    with gateway(EXPORT) as api:
        own = measure(api, run, text)
    with (
        model_server(EXPORT, own_process=True) as server,
        gateway(EXPORT, "--tf-serving", server.grpc) as api,
    ):
        eventually(lambda: api.get("/ready")[0] == 200)
        remote = measure(api, run, text)
    print("| | Models in the gateway | Over gRPC |\n|---|---|---|")
    for name in own:
        print(f"| {name} | {own[name]} | {remote[name]} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
