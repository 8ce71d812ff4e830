"""The naive example agent, with Vertex AI selected by argument and not by the environment."""

import os
import runpy
from functools import partial
from pathlib import Path

from google import genai

for flag in "GOOGLE_GENAI_USE_ENTERPRISE", "GOOGLE_GENAI_USE_VERTEXAI":
    os.environ.pop(flag, None)
genai.Client = partial(genai.Client, vertexai=True, project="its-own", location="us-central1")
runpy.run_path(str(Path(__file__).parents[2] / "examples" / "agents" / "naive.py"), run_name="__main__")
