// Calls to the gateway. A failure is thrown as a Failure, unless the caller has aborted.
const TIMEOUT_MS = 20_000;
const LINES_IN_A_PART = 32;

export class Failure extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }

  get mayPass() {
    return [undefined, 429, 502, 503, 504].includes(this.status);
  }
}

export async function ask(path, { body, signal, timeout = TIMEOUT_MS } = {}) {
  const late = new AbortController();
  const timer = setTimeout(() => late.abort(), timeout);
  const options = { signal: AbortSignal.any(signal ? [signal, late.signal] : [late.signal]) };
  if (body instanceof FormData) {
    Object.assign(options, { method: "POST", body });
  } else if (body) {
    const headers = { "Content-Type": "application/json" };
    Object.assign(options, { method: "POST", body: JSON.stringify(body), headers });
  }
  let response, reply;
  try {
    response = await fetch(path, options);
    reply = await response.json();
  } catch {
    signal?.throwIfAborted();
    const problem = late.signal.aborted ? "takes too long to answer" : "does not answer";
    throw new Failure(`The gateway ${problem}.`);
  } finally {
    clearTimeout(timer);
  }
  if (!response.ok) throw new Failure(reply.error, response.status);
  return reply;
}

// Fetched at once, so that its link outlasts the gateway's copy.
export async function download(address, signal) {
  const response = await fetch(`download_file/${address.split("/").pop()}`, { signal }).catch(() => null);
  if (!response?.ok) throw new Failure("The file could not be fetched. Choose it again.");
  const [, name] = response.headers.get("Content-Disposition").split("UTF-8''");
  return { href: URL.createObjectURL(await response.blob()), download: decodeURIComponent(name) };
}

// At a line break if there is one, and otherwise after a sentence.
function halves(text) {
  let pieces = text.split(/(?<=\n)/);
  if (pieces.length < 2) pieces = text.split(/(?<=[.!?]\s|[。！？])/);
  const middle = Math.ceil(pieces.length / 2);
  return [pieces.slice(0, middle).join(""), pieces.slice(middle).join("")];
}

// Yields a reply for each part of the text, in order, with the part's `length`.
export async function* alignInParts(text, fields, signal) {
  const [first, second] = halves(text);
  if (text.split("\n").length <= LINES_IN_A_PART) {
    try {
      const reply = await ask("align", { body: { ...fields, q: text, details: true }, signal });
      yield { ...reply, length: text.length };
      return;
    } catch (failure) {
      if (failure.status !== 413 || !second) throw failure;
    }
  }
  yield* alignInParts(first, fields, signal);
  yield* alignInParts(second, fields, signal);
}
