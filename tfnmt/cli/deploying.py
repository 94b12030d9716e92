"""The commands that put a run into service."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

import tfnmt
from tfnmt.cli.options import Beam, Checkpoint, Glossary, LengthPenalty, Memories, Plugins, Run

Export = Annotated[Path, Argument(metavar="EXPORT", help="An export folder.")]


def export(
    run: Run,
    out: Annotated[Path, Option(metavar="DIR", help="A new folder, or an export to add to.")],
    beam: Beam = None,
    length_penalty: LengthPenalty = None,
    checkpoint: Checkpoint = None,
    format: Annotated[
        Literal["savedmodel", "ctranslate2"], Option(help="The engine that is to run it.")
    ] = "savedmodel",
    quantization: Annotated[
        Literal["int8", "float32"] | None,
        Option(help="With ctranslate2. Default: int8, or what --out has already."),
    ] = None,
    shortlist: Annotated[
        bool, Option("--shortlist", help="Search half of a published model's vocabulary.")
    ] = False,
    _: Plugins = None,
) -> None:
    """Write each encoder and decoder as a SavedModel, or for CTranslate2."""
    tfnmt.export(
        run,
        out,
        checkpoint=checkpoint or "best",
        beam=beam,
        length_penalty=length_penalty,
        format=format,
        quantization=quantization,
        shortlist=shortlist,
    )


def roll_back(
    export: Export,
    to: Annotated[int | None, Option(metavar="VERSION", help="Default: the one before.")] = None,
) -> None:
    """Put an earlier version of an export back into service."""
    tfnmt.roll_back(export, to)


def serve(
    models: Annotated[
        list[str], Argument(metavar="MODEL...", help="Exports, runs or hf:// names.")
    ],
    memory: Memories = None,
    glossary: Glossary = None,
    suggestions: Annotated[
        Path | None, Option(metavar="FILE", help="Take corrections, and keep them here.")
    ] = None,
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free one.")] = 5000,
    host: Annotated[str, Option(help="The address to listen on.")] = "127.0.0.1",
    tf_serving: Annotated[
        str | None,
        Option(
            metavar="ADDRESS", help="Call this server: HOST:PORT for gRPC, or http://HOST:PORT."
        ),
    ] = None,
    decoders_at: Annotated[
        str | None, Option(metavar="ADDRESS", help="Another server, for the decoders.")
    ] = None,
    api_key: Annotated[
        str | None, Option(envvar="TFNMT_API_KEY", metavar="KEY", help="Require this key.")
    ] = None,
    timeout: Annotated[float, Option(help="Seconds for a call to the server.")] = 30,
    max_body: Annotated[int, Option(min=1, help="Bytes in a request.")] = 2**18,
    max_sentences: Annotated[int, Option(min=1, help="Sentences in a request.")] = 256,
    max_queue: Annotated[int, Option(min=1, help="Sentences that may wait.")] = 2048,
    max_file: Annotated[int, Option(min=1, help="Bytes in an uploaded file.")] = 2**20,
    read_timeout: Annotated[float, Option(min=0.1, help="Seconds for a request to arrive.")] = 30,
    cors_origin: Annotated[
        list[str] | None,
        Option(metavar="ORIGIN", help="Let this origin's pages call; * is all. May be repeated."),
    ] = None,
) -> None:
    """Serve models over HTTP, with LibreTranslate's API."""
    tfnmt.serve(
        models,
        memory=memory or (),
        glossary=glossary,
        suggestions=suggestions,
        port=port,
        host=host,
        tf_serving=tf_serving,
        decoders_at=decoders_at,
        api_key=api_key,
        timeout=timeout,
        max_body=max_body,
        max_sentences=max_sentences,
        max_queue=max_queue,
        max_file=max_file,
        read_timeout=read_timeout,
        cors_origins=cors_origin or (),
    )
