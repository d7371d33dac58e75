"""Packing a job so that a machine without the user's files can run it."""

import dataclasses
import io
import sys
from typing import Any

import cloudpickle
import equinox as eqx

from .job import Job
from .user_code import modules_in


def packed(job: Job) -> bytes:
    """A pickle that holds the data, and the code of every module in the user's own folders."""
    already = cloudpickle.list_registry_pickle_by_value()
    own = [sys.modules[name] for name in modules_in(job.plan.code_folders) - already]
    for module in own:
        cloudpickle.register_pickle_by_value(module)
    try:
        _Pickler(content := io.BytesIO()).dump(job)
    except Exception as error:  # the user's own objects, which may raise anything
        raise ValueError(f"your own code cannot be sent to the workers: {error}") from error
    finally:
        for module in own:
            cloudpickle.unregister_pickle_by_value(module)
    return content.getvalue()


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, obj: Any) -> Any:
        reduced = super().reducer_override(obj)
        if reduced is not NotImplemented and isinstance(obj, type) and issubclass(obj, eqx.Module):
            # cloudpickle makes a class empty and then fills it. Equinox reads the fields when the
            # class is made, so they go into that first namespace, or `jit` would drop them.
            fields, namespace = dataclasses.fields(obj), reduced[1][3]
            namespace["__annotations__"] = {field.name: Any for field in fields}
            for field in fields:
                namespace[field.name] = eqx.field(
                    static=field.metadata.get("static", False), kw_only=True
                )
        return reduced
