"""Caches what Ansible recomputes in every process: the bytecode of collections and modules, and its YAML files."""

import atexit
import builtins
import contextlib
import gc
import hashlib
import marshal
import os
import sys

_compile = compile


def _load_or_compute(key, compute):
    """Return the value cached under `key`. On a miss, call `compute` and cache its result."""
    path = f"{os.environ['GROUNDCREW_LAB_CACHE']}/{hashlib.sha256(sys.version.encode() + key).hexdigest()}"
    with contextlib.suppress(OSError), open(path, "rb") as stream:
        return marshal.loads(stream.read())
    result = compute()
    temporary_path = f"{path}.{os.urandom(8).hex()}"
    # An unprivileged user cannot write the cache, and marshal does not support every value.
    with contextlib.suppress(OSError, ValueError):
        with open(temporary_path, "wb") as stream:
            marshal.dump(result, stream)
        os.replace(temporary_path, path)
    return result


def _compile_with_cache(source, filename, *arguments, **options):
    separator = "_payload.zip/" if "_payload.zip/" in str(filename) else "/groundcrew/"
    _, matched, name = str(filename).rpartition(separator)
    if not matched or not options.get("dont_inherit") or options.get("flags") or not isinstance(source, bytes):
        return _compile(source, filename, *arguments, **options)
    return _load_or_compute(name.encode() + source, lambda: _compile(source, filename, *arguments, **options))


def _enable_yaml_cache():
    import yaml

    load = yaml.load

    def load_with_cache(stream, Loader):
        if Loader.__name__ != "CSafeLoader":
            return load(stream, Loader)
        text = stream.read() if hasattr(stream, "read") else stream
        return _load_or_compute(text if isinstance(text, bytes) else text.encode(), lambda: load(text, Loader))

    yaml.load = load_with_cache


builtins.compile = _compile_with_cache
gc.set_threshold(100_000)
atexit.register(gc.freeze)
if any(argument.endswith("/ansible-playbook") for argument in getattr(sys, "orig_argv", [])[:2]):
    _enable_yaml_cache()
