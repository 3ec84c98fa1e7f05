"""Sends the runner's tasks to a Dask cluster."""

import io
import pickle
import uuid
import warnings
from collections.abc import Callable, Iterator
from typing import Any
from weakref import WeakKeyDictionary

import attrs
import cloudpickle
from dask.delayed import Delayed, delayed

from explainer_core.base.ambient import library_settings, under
from explainer_core.base.errors import ExplainerError
from explainer_core.base.runner import SentOnce, in_order, run_alone

# A model never changes, so for as long as it lives one copy on the cluster serves every job.
_sent: WeakKeyDictionary[Any, dict[str, Any]] = WeakKeyDictionary()


def on_cluster(client: Any, job: Callable[[Any], Any], items: list[Any]) -> Iterator[Any]:
    if client.status != "running":
        raise ExplainerError(
            f"The Dask client is {client.status}. Start a new one, or leave out client."
        )
    packed, models = _without_models((job, library_settings()))
    parcels = [_send(client, packed, "job"), *(_send_once(client, model) for model in models)]

    def submit(item: Any) -> Any:
        # A partition is left for Dask to load where the task runs; all else is opaque to it.
        has_partition = type(item) is tuple and isinstance(item[0], Delayed)
        partition, rest = (item[:1], item[1:]) if has_partition else ((), item)
        call = cloudpickle.dumps((rest, len(partition)))
        return client.compute(delayed(_run, pure=False)(call, *partition, *parcels))

    return in_order(submit, items, 4 * max(1, sum(client.nthreads().values())))


def _without_models(job: object) -> tuple[bytes, list[Any]]:
    """The job pickled with a number in place of each model, however deep, and those models."""
    models: dict[Any, int] = {}

    class Packer(cloudpickle.Pickler):
        def persistent_id(self, thing: Any) -> int | None:
            is_model = isinstance(thing, SentOnce)
            return models.setdefault(thing, len(models)) if is_model else None

    Packer(stream := io.BytesIO()).dump(job)
    return stream.getvalue(), list(models)


def _send_once(client: Any, model: Any) -> Any:
    futures = _sent.setdefault(model, {})
    if client.id not in futures or futures[client.id].cancelled():
        futures[client.id] = _send(client, cloudpickle.dumps(model), type(model).__name__)
    return futures[client.id]


def _send(client: Any, packed: bytes, kind: str) -> Any:
    """Put bytes on the cluster as a task, which, unlike scattered data, outlives any worker."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        return client.submit(_Parcel, packed, key=f"explainer-{kind}-{uuid.uuid4().hex}")


@attrs.define
class _Parcel:
    """Keeps Dask from looking inside, and moves between workers as the bytes that it came in."""

    packed: bytes
    _content: list[Any] = attrs.field(factory=list, init=False)

    def opened(self, *models: _Parcel) -> Any:
        class Unpacker(pickle.Unpickler):
            def persistent_load(self, number: int) -> Any:
                return models[number].opened()

        if not self._content:
            self._content.append(Unpacker(io.BytesIO(self.packed)).load())
        return self._content[0]

    def __reduce__(self) -> tuple[Any, ...]:
        return _Parcel, (self.packed,)


def _run(call: bytes, *arguments: Any) -> Any:
    item, n_partitions = pickle.loads(call)
    parcel, *models = arguments[n_partitions:]
    item = (arguments[0], *item) if n_partitions else item
    job, settings = parcel.opened(*models)
    with under(settings):
        return run_alone(job, item)
