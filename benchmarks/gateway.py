"""The gateway's throughput, fairness, and changes of version under load. Prints Markdown.

`make bench` has the throughput. For the rest: python -m benchmarks.gateway RUN [grpc], for a
Multi30k run with de, en and fr. With `grpc`, the models run on the tests' stand-in for TF Serving.
"""

import asyncio
import json
import logging
import re
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from itertools import chain, cycle, islice, product, takewhile
from pathlib import Path
from typing import Any, NamedTuple, get_args

import tfnmt
from benchmarks.markdown import print_heading, print_row
from benchmarks.task import emptied
from benchmarks.texts import multi30k
from benchmarks.translating import MODELS
from benchmarks.turns import spread
from tests.serving.servers import eventually, gateway, model_server
from tfnmt.engines.manifest import ExportFormat

EXPORT = Path("build/bench/gateway")
LANGUAGES = ["de", "en", "fr"]
CLIENTS, ROUNDS = 32, 3  # a round sends each of the 1,000 test sentences once
CHANGES, CLIENTS_IN_A_CHANGE, SHORT_REQUESTS = 20, 4, 20


class Answer(NamedTuple):
    sentence: str
    translation: str | None  # None after an error
    seconds: float


async def _client(url: str, sentences: Iterator[str], answers: list[Answer]) -> None:
    """Bare sockets, since the clients share the cores with what they measure."""
    reader, writer = await asyncio.open_connection(*url.removeprefix("http://").split(":"))
    for sentence in sentences:
        body, start = (
            json.dumps({"q": sentence, "source": "en", "target": "de"}),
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


def load(url: str, sentences: Iterator[str], clients: int = CLIENTS) -> list[Answer]:
    answers: list[Answer] = []

    async def together() -> None:
        await asyncio.gather(*(_client(url, sentences, answers) for _ in range(clients)))

    asyncio.run(together())
    return answers


def _timed(work: Callable[[], Any]) -> tuple[Any, float]:
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def _errors(answers: list[Answer]) -> str:
    return f"{sum(one.translation is None for one in answers)} of {len(answers):,}"


def _throughput(export: Path, english: list[str]) -> list[str]:
    """The first round is not timed."""
    translate = partial(tfnmt.load(export).translate, english, "en", "de")
    with gateway(export) as api:
        eventually(lambda: api.get("/ready")[0] == 200)
        _, *rounds = [
            (_timed(translate)[1], *_timed(partial(load, api.url, iter(english))))
            for _ in range(1 + ROUNDS)
        ]
    offline, answered, online = zip(*rounds, strict=True)
    answers = list(chain(*answered))
    latency = statistics.quantiles([1000 * one.seconds for one in answers], n=100)
    return [
        *(f"{len(english) / statistics.median(seconds):.0f}" for seconds in (offline, online)),
        spread([a / b for a, b in zip(offline, online, strict=True)]),
        f"{latency[49]:.0f} ms, {latency[98]:.0f} ms",
        _errors(answers),
    ]


def compare_with_offline() -> None:
    english = multi30k("test")["en"]
    speeds = "Offline, sentences/s", "Gateway, requests/s", "Ratio"
    print_heading("Model", "Engine", *speeds, "Latency: median, 99%", "Errors")
    for name, model in MODELS.items():
        for engine in get_args(ExportFormat):
            tfnmt.export(model.trained(), emptied(EXPORT), format=engine)
            print_row(f"`{name}`", engine, *_throughput(EXPORT, english))


def agreement(api: Any, text: dict[str, list[str]]) -> dict[str, str]:
    model, agreeing = tfnmt.load(EXPORT), 0
    for source, target in product(LANGUAGES, repeat=2):
        lines = text[source][:100]
        found = api.post("/translate", q=lines, source=source, target=target)[1]["translatedText"]
        agreeing += sum(map(str.__eq__, found, model.translate(lines, source, target)))
    return {"Nine pairs: outputs equal to offline": f"{agreeing} of 900"}


def fairness(api: Any, english: list[str]) -> dict[str, str]:
    """The largest legal request has 256 sentences of nearly 1,000 bytes."""
    words = re.sub(r"[^\w ]", "", " ".join(english * 5)).lower()
    long = [words[start : start + 940] for start in range(0, 256 * 940, 940)]
    requests = {
        "/translate": {"q": long, "source": "en", "target": "de", "alternatives": 15},
        "/align": {"q": "\n".join(long), "source": "en", "targets": ["de"]},
    }

    def short_ones(lines: Iterator[str]) -> str:
        seconds = [one.seconds for one in load(api.url, islice(lines, SHORT_REQUESTS), clients=1)]
        median, worst = 1000 * statistics.median(seconds), 1000 * max(seconds)
        return f"{median:.0f} ms, {worst:.0f} ms, of {len(seconds)}"

    figures = {"A short request alone: median, worst": short_ones(iter(english))}
    for route, fields in requests.items():
        body = json.dumps(fields, ensure_ascii=False).encode()
        with api.connect() as large:  # which is abandoned once the short ones are timed
            head = f"POST {route} HTTP/1.1\r\nHost: x\r\nContent-Length: {len(body)}\r\n\r\n"
            large.sendall(head.encode() + body)
            eventually(lambda: api.metric("tfnmt_queue_sentences") > 100)
            meanwhile = takewhile(lambda _: api.metric("tfnmt_queue_sentences"), english)
            figures[f"The same beside the largest `{route}`"] = short_ones(meanwhile)
        eventually(lambda: not api.metric("tfnmt_queue_sentences"))
    return figures


def changes(api: Any, english: list[str]) -> dict[str, str]:
    """Between two checkpoints, which have different spaces, so that every model is replaced."""
    stream, answers = cycle(english), list[Answer]()

    def memory() -> float:
        answers.extend(load(api.url, islice(stream, 300), CLIENTS_IN_A_CHANGE))
        return api.metric("process_resident_memory_bytes") / 1e6

    before = memory()
    for version in islice(cycle([1, 2]), CHANGES):
        tfnmt.roll_back(EXPORT, version)
        while api.get("/ready")[1].get("version") != version:
            answers += load(api.url, islice(stream, 40), CLIENTS_IN_A_CHANGE)
    after = memory()
    return {
        f"Errors across {CHANGES} changes of version": _errors(answers),
        "Gateway's memory before and after them": f"{before:,.0f} MB, {after:,.0f} MB",
    }


def main(run: str, through: str = "") -> None:
    logging.getLogger("tfnmt").setLevel(logging.ERROR)
    emptied(EXPORT)
    for checkpoint in ("average", "best"):
        tfnmt.export(run, EXPORT, checkpoint=checkpoint)
    text = multi30k("test", LANGUAGES)
    with ExitStack() as stack:
        options = []
        if through == "grpc":
            options = [
                "--tf-serving",
                stack.enter_context(model_server(EXPORT, own_process=True)).grpc,
            ]
        api = stack.enter_context(gateway(EXPORT, *options))
        eventually(lambda: api.get("/ready")[0] == 200)
        print_heading("", "")
        # Memory is measured before the large requests, whose leftovers would hide a leak.
        parts = partial(agreement, api, text), partial(changes, api, text["en"])
        for part in (*parts, partial(fairness, api, text["en"])):
            for name, value in part().items():
                print_row(name, value)


if __name__ == "__main__":
    main(*sys.argv[1:])
