"""Usage: call.py METHOD URL TOKEN, with the body on stdin. Prints the response and any new token as JSON."""

import json
import sys
from urllib.error import HTTPError
from urllib.request import Request, urlopen

method, url, token = sys.argv[1:]
headers = {"Content-Type": "application/json", "X-Auth-Token": token}
try:
    with urlopen(Request(url, sys.stdin.buffer.read() or None, headers, method=method)) as response:
        print(json.dumps({**json.loads(response.read() or "{}"), "secret": response.headers["X-Subject-Token"]}))
except HTTPError as error:
    sys.exit(f"{error}: {error.read()}")
