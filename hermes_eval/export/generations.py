"""Make the spans that carry a run's tokens, from which Langfuse and Phoenix infer its cost."""

from collections.abc import Sequence

from ..scoring.run import ApiCall
from ..store.run import number, text, texts
from .trace import Json, Trace, below

# Some models cost more for each token above a prompt size. A sum up to this one is priced as its calls would be.
LOWEST_PRICE_TIER_TOKENS = 128_000


def add_generations(trace: Trace, record: Json, calls: Sequence[ApiCall]) -> None:
    """Add a span for each API call or, if the calls are not known, one for their sums."""
    root = trace.spans[0]
    for call in calls:
        attributes = _model(call.model, call.provider)
        attributes |= _usage(call.input_tokens, call.output_tokens, call.cached_tokens)
        end = root.start + call.offset_s
        trace.add_span("model call", "generation", max(root.start, end - call.duration_s), end, attributes)

    read, written = number(record.get("input_tokens")), number(record.get("output_tokens"))
    if calls or record.get("api_calls") == 0 or (read is None and written is None):
        return
    models = texts(record.get("models"))
    attributes = below("langfuse.observation.", {"metadata.models": list(models)})
    attributes |= _usage(read, written, number(record.get("cached_tokens")))
    priced_right = record.get("api_calls") == 1 or (read is not None and read <= LOWEST_PRICE_TIER_TOKENS)
    if len(models) == 1 and priced_right:  # without a model no cost is inferred
        attributes |= _model(models[0], text(record.get("provider")))
    trace.add_span("model calls", "generation", root.start, root.end, attributes)


def _model(model: str | None, provider: str | None) -> Json:
    return {"langfuse.observation.model.name": model, "gen_ai.request.model": model, "gen_ai.provider.name": provider}


def _usage(read: float | None, written: float | None, cached: float | None) -> Json:
    """Return token counts as attributes. OpenTelemetry's input includes the cached tokens, and Langfuse's does not."""
    uncached = read
    if read and cached:
        uncached = max(0, read - cached)
    counts = {"input": uncached, "output": written, "input_cached_tokens": cached}
    known = {key: count for key, count in counts.items() if count is not None}
    standard = {"input_tokens": read, "output_tokens": written, "cache_read.input_tokens": cached}
    return below("langfuse.observation.", {"usage_details": known}) | below("gen_ai.usage.", standard)
