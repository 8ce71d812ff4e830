"""Speak every phrase of phrases.toml in every voice, as 16 kHz 16-bit mono WAV.

    pip install piper-tts==1.8.0 huggingface_hub numpy soxr
    python audio/make_clips.py

Both noise scales are 0, so the same versions give the same bytes.
"""

import tomllib
import wave
from pathlib import Path
from typing import TypeAlias

import numpy as np
import soxr
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from piper import PiperVoice, SynthesisConfig

Samples: TypeAlias = NDArray[np.float32]

HERE = Path(__file__).parent
RATE = 16_000
# One loudness for every clip, so that a signal-to-noise ratio means the same for each.
RMS = 0.08
SENTENCE_GAP_S = 0.15
VOICES = {
    ".": "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx",
    "john": "en/en_US/john/medium/en_US-john-medium.onnx",
    "cori": "en/en_GB/cori/high/en_GB-cori-high.onnx",
}


def trim(samples: Samples) -> Samples:
    """Cut the silence at both ends: offsets are measured from a clip's first sample."""
    level = np.abs(samples) / np.abs(samples).max()
    return samples[np.flatnonzero(level > 0.03)[0] : np.flatnonzero(level > 0.015)[-1] + 1]


def speak(voice: PiperVoice, text: str, pace: float) -> Samples:
    config = SynthesisConfig(length_scale=pace, noise_scale=0.0, noise_w_scale=0.0)
    gap = np.zeros(int(SENTENCE_GAP_S * RATE), dtype=np.float32)
    parts: list[Samples] = []
    for sentence in voice.synthesize(text, config):
        parts += [gap, trim(soxr.resample(sentence.audio_float_array, sentence.sample_rate, RATE))]
    return np.concatenate(parts[1:])


def fit(voice: PiperVoice, text: str, seconds: float) -> Samples:
    """Search for the pace that comes closest to `seconds`."""
    low, high = 0.4, 1.8
    takes = []
    for _ in range(8):
        pace = (low + high) / 2
        takes.append(speak(voice, text, pace))
        low, high = (pace, high) if len(takes[-1]) < seconds * RATE else (low, pace)
    return min(takes, key=lambda take: abs(len(take) - seconds * RATE))


def save(path: Path, samples: Samples) -> None:
    scaled = samples * RMS / np.sqrt(np.mean(samples**2))
    path.parent.mkdir(exist_ok=True)
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        file.writeframes((np.clip(scaled, -1, 1) * 32767).astype("<i2").tobytes())
    print(f"{path.relative_to(HERE)}: {len(samples) / RATE:.3f} s")


def main() -> None:
    phrases = tomllib.loads((HERE / "phrases.toml").read_text(encoding="utf-8"))
    for folder, model in VOICES.items():
        voice = PiperVoice.load(
            hf_hub_download("rhasspy/piper-voices", model),
            hf_hub_download("rhasspy/piper-voices", f"{model}.json"),
        )
        for name, phrase in phrases.items():
            text, seconds = phrase.get("speak", phrase["text"]), phrase.get("seconds")
            take = fit(voice, text, seconds) if seconds else speak(voice, text, 1.0)
            save(HERE / folder / f"{name}.wav", take)


if __name__ == "__main__":
    main()
