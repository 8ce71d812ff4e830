"""The Pipecat adapter: what its providers share, and a module for each."""
