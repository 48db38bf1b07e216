"""Ollama and llama.cpp's server on loopback, with SmolLM2-360M.

The model was not trained to call tools. So the chat templates here show it an example, which is
enough for each server's own parser to find a call.
"""

import json
import os
import shutil
import subprocess
import time
import warnings
from contextlib import contextmanager

import httpx2
import pytest

from tests.postgres import free_port

_EXAMPLE = """<|im_start|>user
{"inputs": {"city": "Oslo"}}<|im_end|>
<|im_start|>assistant
<tool_call>
{"name": "weather", "arguments": {"city": "Oslo"}}
</tool_call><|im_end|>
"""
_EXAMPLES = _EXAMPLE + _EXAMPLE.replace("Oslo", "Lima")
_OLLAMA_TEMPLATE = (
    """{{- if .Tools }}<|im_start|>system
Tools: {{ range .Tools }}{{ .Function }} {{ end }}<|im_end|>
"""
    + _EXAMPLES
    + """{{ end }}{{- range .Messages }}{{ if ne .Role "system" }}<|im_start|>{{ .Role }}
{{ .Content }}{{ if .ToolCalls }}<tool_call>
{{ range .ToolCalls }}{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}
{{ end }}</tool_call>{{ end }}<|im_end|>
{{ end }}{{ end }}<|im_start|>assistant
"""
)
JINJA_TEMPLATE = (
    """{% if tools %}<|im_start|>system
Tools: {% for tool in tools %}{{ tool | tojson }} {% endfor %}<|im_end|>
"""
    + _EXAMPLES
    + """{% endif %}{% for message in messages if not (tools and message.role == "system") %}\
<|im_start|>{{ message.role }}
{{ message.content or "" }}{% for call in message.tool_calls or [] %}<tool_call>
{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments | tojson }}}
</tool_call>{% endfor %}<|im_end|>
{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant
{% endif %}"""
)
_MODELS = {
    "smol": "FROM ./weights\nPARAMETER num_ctx 8192",
    "narrow": "FROM smol\nPARAMETER num_ctx 600",
    "tooled": f'FROM smol\nTEMPLATE """{_OLLAMA_TEMPLATE}"""',
}


def _weights():
    from huggingface_hub import snapshot_download

    try:
        with warnings.catch_warnings(action="ignore"):
            return snapshot_download(
                "HuggingFaceTB/SmolLM2-360M-Instruct",
                allow_patterns=["*config.json", "*token*.json", "model.safetensors"],
            )
    except Exception as error:
        pytest.skip(f"NO REAL MODEL WAS TESTED, because it cannot be fetched: {error}")


@contextmanager
def _serving(command, host, folder, **options):
    assert shutil.which(command[0]), f"Install {command[0]}, or put it on the path."
    log = folder / f"{host.partition(':')[2]}.log"
    with (
        open(log, "w") as file,
        subprocess.Popen(command, stdout=file, stderr=file, **options) as server,
    ):
        try:
            while not _is_ready(host):
                assert server.poll() is None, log.read_text()
                time.sleep(0.2)
            yield f"http://{host}/v1"
        finally:
            server.terminate()


def _is_ready(host):
    try:
        return httpx2.get(f"http://{host}/v1/models").is_success
    except httpx2.TransportError:
        return False


@contextmanager
def ollama(folder):
    shutil.copytree(_weights(), folder / "weights")
    host = f"127.0.0.1:{free_port()}"
    settings = {
        "OLLAMA_HOST": host,
        "OLLAMA_MODELS": str(folder / "models"),
        "OLLAMA_NO_CLOUD": "1",
    }
    options = {"env": os.environ | settings | {"HOME": str(folder)}, "cwd": folder}
    with _serving(["ollama", "serve"], host, folder, **options) as url:
        for name, lines in _MODELS.items():
            (folder / "Modelfile").write_text(lines)
            command = ["ollama", "create", name, *(["-q", "q8_0"] if name == "smol" else [])]
            made = subprocess.run(command, capture_output=True, text=True, **options)
            assert made.returncode == 0, made.stderr
        yield url
    shutil.rmtree(folder)


def llama_server(folder, *options):
    """It serves the GGUF file that Ollama has made in that folder."""
    manifest = next(folder.glob("models/manifests/*/*/smol/latest"))
    layers = json.loads(manifest.read_text())["layers"]
    digest = next(each["digest"] for each in layers if each["mediaType"].endswith("model"))
    weights, port = folder / "models" / "blobs" / digest.replace(":", "-"), free_port()
    command = ["llama-server", "-m", weights, "--host", "127.0.0.1", "--port", str(port)]
    return _serving([*command, "-c", "2048", "-np", "1", *options], f"127.0.0.1:{port}", folder)
