"""Says when speech starts and stops in a stream of sound, 32 ms at a time, with Silero VAD 5.

python stream_audio.py silero_vad.onnx talk.wav
arecord -f S16_LE -r 16000 | python stream_audio.py silero_vad.onnx -

This model takes its state as an input and gives the next as an output, and `state` has the session feed that
back. A TFLite model's variables are kept without being asked. Both last until `reset_state`.
"""

import argparse
import wave

import numpy as np

import ulna

RATE = 16000
CHUNK = 512
# The model is also shown the end of the chunk before.
CONTEXT = 64
# Two thresholds, so that a score near one does not flicker.
STARTS_ABOVE, STOPS_BELOW = 0.5, 0.35

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("model")
parser.add_argument("sound", type=argparse.FileType("rb"), help="a WAV file, or - for standard input")
arguments = parser.parse_args()

session = ulna.load(arguments.model, threads=1, state={"state": "stateN"})
window = np.zeros((1, CONTEXT + CHUNK), np.float32)
is_speech = False

with wave.open(arguments.sound, "rb") as sound:
    if (sound.getframerate(), sound.getnchannels(), sound.getsampwidth()) != (RATE, 1, 2):
        parser.error("the sound must be 16-bit mono at 16 kHz; convert it with ffmpeg -ar 16000 -ac 1")
    position = 0
    while len(samples := np.frombuffer(sound.readframes(CHUNK), np.int16)) == CHUNK:
        window[0, :CONTEXT] = window[0, -CONTEXT:]
        window[0, CONTEXT:] = samples / 32768
        (score,) = session.run({"input": window, "sr": RATE})
        if is_speech != (score.item() > (STOPS_BELOW if is_speech else STARTS_ABOVE)):
            is_speech = not is_speech
            print(f"{position / RATE:.2f} s: speech {'starts' if is_speech else 'stops'}", flush=True)
        position += CHUNK
