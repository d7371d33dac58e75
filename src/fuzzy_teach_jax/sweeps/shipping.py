"""Packing a job so that a machine without the user's files can run it."""

import dataclasses
import io
import sys
from typing import Any

import cloudpickle
import equinox as eqx
import jax

from .job import Job
from .user_code import own_modules


def packed(job: Job) -> bytes:
    """Pickle a job with its data, and with the code that it needs from the user's own modules."""
    already = cloudpickle.list_registry_pickle_by_value()
    # A module may also be listed under another name, as `__main__` is.
    names = own_modules().keys() - already
    own = [sys.modules[name] for name in names if sys.modules[name].__name__ == name]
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
        # Unpickling calls `__new__`. That of a `custom_vjp` needs an argument, and that of a
        # Module makes Equinox keep the object alive for ever.
        if isinstance(obj, jax.custom_vjp | eqx.Module):
            return object.__new__, (type(obj),), vars(obj)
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
