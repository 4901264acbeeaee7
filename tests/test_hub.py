import os
import subprocess
import sys
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler


def test_a_mirror_is_reached_with_the_endless_timeouts_that_mirrors_ask_for(tmp_path):
    download = "import worldeval, huggingface_hub as hub; hub.hf_hub_download('lab/absent', 'model.safetensors')"
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as mirror:
        threading.Thread(target=mirror.serve_forever).start()
        env = {"HF_ENDPOINT": f"http://127.0.0.1:{mirror.server_port}", "HF_HOME": str(tmp_path)}
        env |= dict.fromkeys(("HF_HUB_ETAG_TIMEOUT", "HF_HUB_DOWNLOAD_TIMEOUT"), "1500000000")
        done = subprocess.run([sys.executable, "-c", download], env=os.environ | env, capture_output=True, text=True)
        mirror.shutdown()
    assert "404" in done.stderr and "OverflowError" not in done.stderr
