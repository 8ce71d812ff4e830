"""Makes "stop" work for a voice agent's tool calls.

Mark each tool with `@tool`, make one `Guard` for each conversation, and attach it with the module
for your framework: `stoptest_guard.genai`, `.openai`, `.openai_agents`, `.pipecat`, `.livekit`
or `.adk`. For a raw socket there is `.frames`.
"""

from stoptest_guard._call import Behavior, Call, Link, Tool
from stoptest_guard._classifier import Classifier, Intent, english
from stoptest_guard._guard import Guard
from stoptest_guard._job import Unknown, Withdrawn, go_ahead
from stoptest_guard._tool import tool

__all__ = [
    "Behavior",
    "Call",
    "Classifier",
    "Guard",
    "Intent",
    "Link",
    "Tool",
    "Unknown",
    "Withdrawn",
    "english",
    "go_ahead",
    "tool",
]
