"""SmolLM2 and Whisper as ONNX Runtime GenAI's builder writes them, and the examples that run them."""

import subprocess

import numpy as np
import pytest
from test_exports import FOLDER, ROOT, cases_of

import ulna
from bench.language import models
from onnx_cases import oracle

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture(scope="module")
def greedy():
    """The tokens of a text, and those that PyTorch continues its start with."""
    (((text, prompt), (continued,)),) = cases_of(FOLDER / "smollm2_greedy.onnx")
    return text, prompt, continued


def step(session, new, total):
    return session.run(np.array([new]), np.ones((1, total), np.int64))[0][0]


def test_greedy_tokens_in_fp32_are_pytorchs(greedy):
    _, prompt, wanted = greedy
    folder = models.folder_of("smollm2_fp32", lambda folder: models.build(SMOLLM2, "fp32", folder))
    session = ulna.load(folder / "model.onnx", state="auto", strict=True)
    tokens = new = prompt.tolist()
    while len(tokens) < len(wanted):
        new = [int(step(session, new, len(tokens))[-1].argmax())]
        tokens = tokens + new
    assert tokens == wanted.tolist()


def perplexity(logits, tokens):
    shifted = logits[:-1].astype(float) - logits[:-1].max(axis=1, keepdims=True)
    chosen = shifted[np.arange(len(shifted)), tokens[1:]]
    return np.exp(np.mean(np.log(np.exp(shifted).sum(axis=1)) - chosen))


def test_4_bit_logits_and_perplexity_are_near_onnx_runtimes(greedy):
    text = greedy[0]
    model = models.onnx_folder("smollm2_int4") / "model.onnx"
    theirs = oracle(str(model))
    empty = {port.name: np.zeros((1, 3, 0, 64), np.float32) for port in theirs.get_inputs()[2:]}
    feeds = {"input_ids": text[None], "attention_mask": np.ones((1, len(text)), np.int64)}
    wanted = theirs.run(["logits"], feeds | empty)[0][0]

    session = ulna.load(model, state="auto", strict=True)
    prompt = len(text) - 48
    forced = [step(session, text[:prompt], prompt)]
    forced += [step(session, text[i : i + 1], i + 1) for i in range(prompt, len(text))]
    got = np.concatenate(forced)
    distance = np.linalg.norm(got[prompt:] - wanted[prompt:]) / np.linalg.norm(wanted[prompt:])
    print(f"logits {distance:.2%} apart")
    print(f"perplexity {perplexity(got, text):.3f} and {perplexity(wanted, text):.3f}")
    assert distance <= 0.04
    assert perplexity(got, text) == pytest.approx(perplexity(wanted, text), rel=0.01)


def test_4_bits_on_opencl_agree_with_the_cpu(greedy):
    """`cpu` rounds the activations to 8 bits, as the file allows, and `opencl` does not."""
    text = greedy[0][:24]
    model = models.onnx_folder("smollm2_int4") / "model.onnx"

    def logits(backend):
        session = ulna.load(model, state="auto", backends=[backend], strict=True)
        prompt = step(session, text[:20], 20)
        return np.concatenate([prompt, *(step(session, text[i : i + 1], i + 1) for i in range(20, 24))])

    got, wanted = logits("opencl"), logits("cpu")
    distance = np.linalg.norm(got - wanted) / np.linalg.norm(wanted)
    print(f"logits {distance:.2%} apart")
    assert distance <= 0.04


def example(name, *arguments, typed=""):
    command = [ROOT / ".venv-examples/bin/python", ROOT / "examples" / name, *arguments]
    return subprocess.check_output(
        command, input=typed, text=True, env={"PYTHONPATH": ROOT / "build/release/python"}
    )


def test_the_chat_remembers_its_earlier_turns():
    typed = "What is the capital of France?\nWhich river flows through that city?\n"
    answers = example("chat.py", models.onnx_folder("smollm2_int4"), "--most-tokens", "30", typed=typed)
    assert "Paris" in answers.splitlines()[0] and "Seine" in answers


def test_speech_is_transcribed_as_transformers_does():
    ((_, (wanted,)),) = cases_of(FOLDER / "whisper_transcript.onnx")
    assert "along the coast" in str(wanted)
    assert example("transcribe.py", models.whisper(), FOLDER / "whisper_transcript.wav").strip() == wanted
