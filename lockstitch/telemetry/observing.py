"""Times a piece of work for the metrics and, if they are on, the traces."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version

from opentelemetry import trace

from lockstitch.logs import WORKFLOW_ID
from lockstitch.telemetry.metrics import TIMERS

_tracer: trace.Tracer = trace.NoOpTracer()


@dataclass
class Observation:
    outcome: str = "ok"


@contextmanager
def observed(kind: str, subject: str) -> Iterator[Observation]:
    """Times the block. An error is recorded by its class alone, as its message may quote a request."""
    seen, began = Observation(), time.perf_counter()
    with _tracer.start_as_current_span(
        f"{kind} {subject}", record_exception=False, set_status_on_exception=False
    ) as span:
        try:
            yield seen
        except BaseException as error:
            seen.outcome = type(error).__name__ if isinstance(error, Exception) else "cancelled"
            raise
        finally:
            TIMERS[kind].labels(subject, seen.outcome).observe(time.perf_counter() - began)
            span.set_attributes({"outcome": seen.outcome, "workflow_id": WORKFLOW_ID.get()})
            if seen.outcome not in ("ok", "cancelled"):
                span.set_status(trace.StatusCode.ERROR)


@contextmanager
def exporting_traces() -> Iterator[None]:
    """Exports traces as OpenTelemetry's variables say, but not those of libraries."""
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.resources import OTELResourceDetector, Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    global _tracer
    ours = Resource.create({"service.name": "lockstitch", "service.version": version("lockstitch")})
    provider = TracerProvider(resource=ours.merge(OTELResourceDetector().detect()))
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    _tracer = provider.get_tracer("lockstitch")
    try:
        yield
    finally:
        provider.shutdown()
