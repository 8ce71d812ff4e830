"""Tests what a voice agent does when the user says "stop" during a tool call.

In the agent, put `@stoptest.watch` on each tool that changes something. In its tests, take the
pytest fixture `stoptest`, which is a `Runner`.
"""

from stoptest._runner import AuditResult, Fault, Finding, Runner, RunResult, UsageError
from stoptest._watch import watch

__all__ = ["AuditResult", "Fault", "Finding", "RunResult", "Runner", "UsageError", "watch"]
