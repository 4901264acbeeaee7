"""Serving a folder of results on loopback, since a web page may not link to a file: `python -m ... FOLDER PORT`."""

import sys
from pathlib import Path

import uvicorn
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.staticfiles import StaticFiles

if __name__ == "__main__":
    (folder := Path(sys.argv[1])).mkdir(exist_ok=True)
    files = TrustedHostMiddleware(StaticFiles(directory=folder), ["127.0.0.1", "localhost"])
    uvicorn.run(files, host="127.0.0.1", port=int(sys.argv[2]), access_log=False, timeout_graceful_shutdown=1)
