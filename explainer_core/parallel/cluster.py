"""Sends the runner's tasks to a Dask cluster."""

import pickle
import uuid
import warnings
from collections.abc import Callable, Iterator
from typing import Any
from weakref import WeakKeyDictionary

import attrs
import cloudpickle
from dask.delayed import Delayed, delayed

from explainer_core.models.model import FittedModel
from explainer_core.parallel.runner import in_order, run_alone
from explainer_core.trees.ensemble import TreeEnsemble

# A model never changes, so for as long as it lives one copy on the cluster serves every job.
_sent: WeakKeyDictionary[Any, dict[str, Any]] = WeakKeyDictionary()


def on_cluster(
    client: Any, function: Callable[[Any, Any], Any], shared: Any, items: list[Any]
) -> Iterator[Any]:
    is_tuple = type(shared) is tuple
    pieces = [_send(client, piece) for piece in (shared if is_tuple else [shared])]

    def submit(item: Any) -> Any:
        # A partition is left for Dask to load where the task runs; all else is opaque to it.
        has_partition = type(item) is tuple and isinstance(item[0], Delayed)
        partition, rest = (item[:1], item[1:]) if has_partition else ((), item)
        call = cloudpickle.dumps((function, rest, is_tuple, len(partition)))
        return client.compute(delayed(_run, pure=False)(call, *partition, *pieces))

    return in_order(submit, items, 4 * max(1, sum(client.nthreads().values())))


def _send(client: Any, piece: Any) -> Any:
    """Put an object on the cluster as a task, which, unlike scattered data, outlives any worker."""
    futures = _sent.setdefault(piece, {}) if isinstance(piece, FittedModel | TreeEnsemble) else {}
    if client.id not in futures or futures[client.id].cancelled():
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            key = f"explainer-{type(piece).__name__}-{uuid.uuid4().hex}"
            futures[client.id] = client.submit(_unpack, cloudpickle.dumps(piece), key=key)
    return futures[client.id]


@attrs.frozen
class _Parcel:
    """Keeps Dask from looking inside, and moves between workers as the bytes that it came in."""

    packed: bytes
    content: Any

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpack, (self.packed,)


def _unpack(packed: bytes) -> _Parcel:
    return _Parcel(packed, pickle.loads(packed))


def _run(call: bytes, *arguments: Any) -> Any:
    function, item, is_tuple, n_partitions = pickle.loads(call)
    pieces = tuple(parcel.content for parcel in arguments[n_partitions:])
    item = (arguments[0], *item) if n_partitions else item
    return run_alone(function, pieces if is_tuple else pieces[0], item)
