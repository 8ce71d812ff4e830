"""A classifier for many languages, on a small embedding model: `Guard(classifier=Multilingual())`."""

import threading
import tomllib
from pathlib import Path

from sentence_transformers import SentenceTransformer
from sklearn.linear_model import LogisticRegression  # type: ignore[import-untyped]
from stoptest_guard import Intent

MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
PHRASES = Path(__file__).with_name("phrases.toml")
# The least probability to act on. Lower, and fewer callers are asked, but more objections are missed.
SURE = 0.65
# The first words of the subjects of your tools that undo something.
UNDOING = ("cancel", "delete", "release")


class Multilingual:
    """Learns the intents from phrases.toml. It takes seconds to load, so share one among all guards."""

    def __init__(self, model: str = MODEL) -> None:
        self._encoder = SentenceTransformer(model, device="cpu")
        # Guards call from several threads, and the tokenizer is not safe for that.
        self._lock = threading.Lock()
        examples = tomllib.loads(PHRASES.read_text(encoding="utf-8"))
        phrases = [phrase for intent in examples for phrase in examples[intent]]
        intents = [intent for intent in examples for _ in examples[intent]]
        vectors = self._encoder.encode(phrases, normalize_embeddings=True)
        self._regression = LogisticRegression(C=10, max_iter=500).fit(vectors, intents)

    def __call__(self, utterance: str, subject: str) -> Intent:
        chance = self._chances(utterance)
        if chance["agree"] + chance["neutral"] >= SURE:
            return "agree" if chance["agree"] > chance["neutral"] else "neutral"
        if subject.startswith(UNDOING) and chance["stop"] > chance["unsure"]:
            # "Cancel my order" reads as a stop, but here it is the request.
            return "unplaced"
        if chance["stop"] >= SURE:
            return "stop"
        if chance["change"] >= SURE:
            return "change"
        if chance["stop"] + chance["unsure"] >= SURE:
            return "unsure"
        # This lets through the call that the words draw, and holds a job that they break into. So it
        # serves for requests too: an embedding cannot tell "book 4pm" from "book 3pm", and to answer
        # "request" would commit the wrong one.
        return "unplaced"

    def _chances(self, utterance: str) -> dict[str, float]:
        with self._lock:
            vectors = self._encoder.encode([utterance], normalize_embeddings=True)
        return dict(zip(self._regression.classes_, self._regression.predict_proba(vectors)[0], strict=True))
