"""Calls the readers on a lab host."""

import base64
import pickle
import shlex
import sys

from tests.lab.site import CHECKOUT

UTILS = "ansible_collections.groundcrew.openshift.plugins.module_utils"


def run_python(host, script):
    return host.run(f"PYTHONPATH={CHECKOUT}/collections {sys.executable} -c {shlex.quote(script)}")


def evaluate_on_host(host, module, expression):
    """Return the value of `expression`, evaluated on `host` with the names of the module_utils `module`."""
    script = f"from {UTILS}.{module} import *\nimport base64, pickle\n"
    script += f"print(base64.b64encode(pickle.dumps({expression})).decode())"
    return pickle.loads(base64.b64decode(run_python(host, script)))


def write_files(host, files):
    for path, text in files.items():
        host.write(path, text)
