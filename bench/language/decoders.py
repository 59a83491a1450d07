"""Each engine as a decoder that keeps one conversation."""

from __future__ import annotations

import ctypes
import time
from abc import abstractmethod
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from bench.engines import Arrays, Engine, onnx_runtime_session
from bench.language.models import SIZES, gguf_file

#: More than a session keeps plans for, so that an engine which needs one for each length pays for it.
STEPS = 48
CONTEXT = 2048


class Decoder(Engine):
    """Its one input is a prompt followed by `STEPS` tokens, which it is forced to take one by one."""

    label: ClassVar[str]

    def __init__(self, file: Path, inputs: Arrays, threads: int) -> None:
        self.sizes = SIZES[file.name]
        self._tokens = inputs[0]
        self._logits: list[NDArray[Any]] = []

    @abstractmethod
    def reset(self) -> None: ...

    @abstractmethod
    def step(self, feeds: dict[str, NDArray[Any]]) -> NDArray[Any]:
        """Gives the logits of the last position."""

    def infer(self) -> None:
        self.time_round(0)

    def outputs(self) -> Arrays:
        return self._logits

    def time_round(self, duration: float) -> tuple[float, float]:
        """Gives the tokens a second of the prompt, and of the steps after it."""
        prompt = self._tokens.size - STEPS
        mask = np.ones((1, self._tokens.size), np.int64)
        self.reset()
        self._logits, seconds = [], []
        for first, end in [(0, prompt), *((at, at + 1) for at in range(prompt, prompt + STEPS))]:
            start = time.perf_counter()
            logits = self.step({"input_ids": self._tokens[None, first:end], "attention_mask": mask[:, :end]})
            seconds.append(time.perf_counter() - start)
            self._logits.append(logits.copy())
        return prompt / seconds[0], STEPS / sum(seconds[1:])


class UlnaWithState(Decoder):
    label = "Ulna"

    def __init__(self, file: Path, inputs: Arrays, threads: int) -> None:
        import ulna

        super().__init__(file, inputs, threads)
        self._session = ulna.load(file / "model.onnx", threads=threads, state="auto", strict=True)

    def reset(self) -> None:
        self._session.reset_state()

    def step(self, feeds: dict[str, NDArray[Any]]) -> NDArray[Any]:
        return np.asarray(self._session.run(feeds)[0][0, -1])


class FedBack(Decoder):
    """The loop that most applications have, which hands each `present` back as a `past`."""

    session: Any

    def reset(self) -> None:
        empty = np.zeros((1, self.sizes.key_heads, 0, self.sizes.head_size), np.float32)
        outputs = [port.name for port in self.session.get_outputs()[1:]]
        self._past = {name.replace("present", "past_key_values"): empty for name in outputs}

    def step(self, feeds: dict[str, NDArray[Any]]) -> NDArray[Any]:
        logits, *present = self.session.run(None, feeds | self._past)
        self._past = dict(zip(self._past, present, strict=True))
        return np.asarray(logits[0, -1])


class UlnaFedBack(FedBack):
    label = "Ulna, fed back"

    def __init__(self, file: Path, inputs: Arrays, threads: int) -> None:
        import ulna

        super().__init__(file, inputs, threads)
        options = ulna.SessionOptions()
        options.intra_op_num_threads = threads
        self.session = ulna.InferenceSession(file / "model.onnx", options)


class OnnxRuntimeFedBack(FedBack):
    label = "ONNX Runtime, fed back"

    def __init__(self, file: Path, inputs: Arrays, threads: int) -> None:
        super().__init__(file, inputs, threads)
        self.session = onnx_runtime_session(file / "model.onnx", threads)


class OnnxRuntimeSharedBuffer(Decoder):
    """One buffer is bound as both past and present, as ONNX Runtime GenAI does."""

    label = "ONNX Runtime"

    def __init__(self, file: Path, inputs: Arrays, threads: int) -> None:
        import onnxruntime

        super().__init__(file, inputs, threads)
        self._session = onnx_runtime_session(file / "model.onnx", threads)
        self._binding = self._session.io_binding()
        self._binding.bind_output("logits")
        self._caches = []
        for port in self._session.get_outputs()[1:]:
            cache = np.zeros((1, self.sizes.key_heads, CONTEXT, self.sizes.head_size), np.float32)
            self._caches.append(onnxruntime.OrtValue.ortvalue_from_numpy(cache))
            self._binding.bind_ortvalue_input(
                port.name.replace("present", "past_key_values"), self._caches[-1]
            )
            self._binding.bind_ortvalue_output(port.name, self._caches[-1])

    def reset(self) -> None:
        """The mask alone says how much of the buffers is in use."""

    def step(self, feeds: dict[str, NDArray[Any]]) -> NDArray[Any]:
        for name, array in feeds.items():
            self._binding.bind_cpu_input(name, array)
        self._binding.bind_output("logits")
        self._session.run_with_iobinding(self._binding)
        logits = self._binding.get_outputs()[0]
        # Its `numpy` might copy the logits of a whole prompt.
        view = (ctypes.c_float * int(np.prod(logits.shape()))).from_address(logits.data_ptr())
        return np.ctypeslib.as_array(view)[-self.sizes.vocabulary :]


class LlamaCpp(Decoder):
    """It computes only the last position's logits, and keeps its cache in fp16."""

    label = "llama.cpp"
    flash_attention = True

    def __init__(self, file: Path, inputs: Arrays, threads: int) -> None:
        import llama_cpp

        super().__init__(file, inputs, threads)
        self._api = llama_cpp
        llama_cpp.llama_backend_init()
        model = llama_cpp.llama_model_load_from_file(
            bytes(gguf_file(file.name)), llama_cpp.llama_model_default_params()
        )
        options = llama_cpp.llama_context_default_params()
        options.n_ctx = options.n_batch = CONTEXT
        options.n_threads = options.n_threads_batch = threads
        options.flash_attn_type = int(self.flash_attention)
        self._context = llama_cpp.llama_init_from_model(model, options)

    def reset(self) -> None:
        self._api.llama_memory_clear(self._api.llama_get_memory(self._context), False)

    def step(self, feeds: dict[str, NDArray[Any]]) -> NDArray[Any]:
        tokens = feeds["input_ids"][0].astype(np.int32)
        batch = self._api.llama_batch_get_one(
            tokens.ctypes.data_as(ctypes.POINTER(ctypes.c_int32)), tokens.size
        )
        if status := self._api.llama_decode(self._context, batch):
            raise RuntimeError(f"llama_decode gave {status}")
        return np.ctypeslib.as_array(
            self._api.llama_get_logits_ith(self._context, -1), (self.sizes.vocabulary,)
        )


class LlamaCppWithoutFlash(LlamaCpp):
    """Which of the two is quicker depends on the CPU and the length."""

    label = "llama.cpp, no flash attention"
    flash_attention = False
