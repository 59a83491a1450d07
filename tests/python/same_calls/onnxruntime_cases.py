import importlib.metadata
import json
import queue
import threading
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
from onnxruntime.capi import onnxruntime_pybind11_state as state

from same_calls.recording import case, failure

X = np.arange(6, dtype=np.float32).reshape(2, 3)
FEED = {"x": X, "ids": np.array([1, 0, 1])}


def model(text):
    parsed = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 21, "other": 1]> {text}')
    for dimension in parsed.graph.input[0].type.tensor_type.shape.dim[:1]:
        dimension.denotation = "DATA_BATCH"
    return parsed.SerializeToString()


MODEL = model("""g (float[batch, 3] x, int64[n] ids, float[3] w) => (float[batch, 3] y, float[n, 3] z)
                 <float[3] w = {1, 2, 3}> { y = Mul(x, w)  z = Gather(x, ids) }""")


def session_of(source=MODEL, **settings):
    options = ort.SessionOptions()
    for name, value in settings.items():
        getattr(options, name)(*value) if isinstance(value, tuple) else setattr(options, name, value)
    return ort.InferenceSession(source, options, providers=["CPUExecutionProvider"])


def ports(session):
    everything = session.get_inputs() + session.get_outputs() + session.get_overridable_initializers()
    return [(port.name, port.type, port.shape) for port in everything]


def bound(session):
    binding = session.io_binding()
    for name, array in FEED.items():
        binding.bind_cpu_input(name, array)
    return binding


@case
def package():
    yield (
        ort.__version__,
        ort.get_version_string(),
        importlib.metadata.version("onnxruntime"),
        ort.get_device(),
    )
    yield "CPUExecutionProvider" in ort.get_available_providers(), ort.has_collective_ops()
    yield sorted(
        name
        for name, value in vars(state).items()
        if isinstance(value, type) and issubclass(value, Exception)
    )
    yield ort.capi.onnxruntime_inference_collection.InferenceSession is ort.InferenceSession
    yield ort.capi._pybind_state.SessionOptions is ort.SessionOptions
    for kind in (
        ort.GraphOptimizationLevel,
        ort.ExecutionMode,
        ort.ExecutionOrder,
        ort.OrtMemType,
        ort.OrtAllocatorType,
    ):
        yield {name: int(value) for name, value in kind.__members__.items()}
    yield ort.disable_telemetry_events(), ort.set_default_logger_verbosity(0), ort.preload_dlls()


@case
def defaults_and_entries():
    for options in (ort.SessionOptions(), ort.RunOptions()):
        fields = {name: getattr(options, name) for name in dir(options) if not name.startswith("_")}
        yield {name: getattr(value, "name", value) for name, value in fields.items() if not callable(value)}
        yield failure(setattr, options, "no_such_option", 1)
    options, run_options = ort.SessionOptions(), ort.RunOptions()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    run_options.add_run_config_entry("memory.enable_memory_arena_shrinkage", "cpu:0")
    yield options.get_session_config_entry("session.intra_op.allow_spinning")
    yield run_options.get_run_config_entry("memory.enable_memory_arena_shrinkage")
    yield failure(options.get_session_config_entry, "a"), failure(run_options.get_run_config_entry, "a")
    session = ort.InferenceSession(MODEL, options, disabled_optimizers=["ConstantFolding"])
    yield session.run(None, FEED, run_options)
    options.intra_op_num_threads = 3
    yield session.get_session_options().intra_op_num_threads


@case
def runs():
    Path("m.onnx").write_bytes(MODEL)
    for source in (MODEL, "m.onnx", Path("m.onnx")):
        session = session_of(source)
        yield ports(session), session._model_path, session._model_bytes, session.run(None, FEED)
    yield session.run(["z", "y", "z"], FEED), session.run(("y",), FEED | {"x": X.tolist()})
    yield session.run(["y"], FEED | {"w": X[1]}), session.run(["y"], FEED | {"x": np.asfortranarray(X)})
    yield session.run(["y"], FEED | {"x": ort.OrtValue.ortvalue_from_numpy(X)})
    yield session.run(None, {"x": X[:0], "ids": np.arange(0)})


@case
def a_scalar_input_takes_any_shape():
    session = session_of(model("g (float[2] x, float s) => (float[?] y) { y = Mul(x, s) }"))
    for scale in (np.array(2, np.float32), np.float32([2]), np.float32([2, 3])):
        yield session.run(None, {"x": X[0, 1:], "s": scale})


@case
def failed_loads():
    Path("text.onnx").write_text("not a model")
    Path("empty.onnx").touch()
    unknown = model("g (float[2] x) => (float[2] y) { y = other.Unknown(x) }")
    for source in (
        "missing.onnx",
        "text.onnx",
        "empty.onnx",
        "conv.tflite",
        ".",
        b"text",
        b"",
        MODEL[:40],
        unknown,
        3,
    ):
        yield failure(ort.InferenceSession, source)


@case
def failed_runs():
    session = session_of()
    yield failure(session.run, None, {"x": X})
    yield failure(session.run, ["unknown"], FEED)
    for change in ({"unknown": X}, {"x": X.astype(float)}, {"x": X.T}, {"x": X[0]}, {"ids": np.array([7])}):
        yield failure(session.run, None, FEED | change)
    adder = session_of(model("g (float[a] x, float[b] z) => (float[?] y) { y = Add(x, z) }"))
    yield failure(adder.run, None, {"x": X[0], "z": X[0, :2]})
    yield session.run(None, FEED)


@case
def free_dimensions():
    for setting in (
        {"add_free_dimension_override_by_name": ("batch", 2)},
        {"add_free_dimension_override_by_denotation": ("data_batch", 2)},
    ):
        session = session_of(**setting)
        yield (
            ports(session),
            session.run(None, FEED),
            failure(session.run, None, FEED | {"x": X[:1], "ids": np.array([0])}),
        )
    doubler = model("g (float[a] x) => (float[b] y) { y = Concat<axis=0>(x, x) }")
    yield ports(session_of(doubler, add_free_dimension_override_by_name=("a", 3)))


@case
def values():
    array = X.copy()
    value = ort.OrtValue.ortvalue_from_numpy(array)
    yield (
        value.shape(),
        value.data_type(),
        value.element_type(),
        value.device_name(),
        value.tensor_size_in_bytes(),
    )
    yield value.has_value(), value.is_tensor(), value.is_sparse_tensor(), value.is_tensor_sequence()
    value.update_inplace(X + 1)
    yield (
        value.data_ptr() == array.ctypes.data,
        array,
        value.numpy(),
        np.asarray(value),
        np.from_dlpack(value),
    )
    yield ort.OrtValue.ortvalue_from_numpy(X.T).numpy(), ort.OrtValue.from_dlpack(array).numpy()
    for element_type in (np.float16, np.int64, np.bool_, onnx.TensorProto.UINT8, onnx.TensorProto.DOUBLE):
        made = ort.OrtValue.ortvalue_from_shape_and_type([2, 0], element_type)
        yield made.data_type(), made.element_type(), made.numpy()
    yield failure(value.update_inplace, X[0])
    yield failure(ort.OrtValue.ortvalue_from_numpy, X, "cuda"), failure(ort.OrtValue.ortvalue_from_numpy, [1])
    feed = {name: ort.OrtValue.ortvalue_from_numpy(array) for name, array in FEED.items()}
    yield [
        (type(output).__name__, output.numpy()) for output in session_of().run_with_ort_values(["z"], feed)
    ]


@case
def binding():
    session = session_of()
    binding = bound(session)
    yield binding.get_outputs(), binding.copy_outputs_to_cpu(), failure(session.run_with_iobinding, binding)
    binding.bind_output("z")
    binding.bind_output("y", "cpu")
    session.run_with_iobinding(binding)
    yield binding.copy_outputs_to_cpu(), [output.numpy() for output in binding.get_outputs()]

    x, y, z = X.copy(), np.zeros_like(X), ort.OrtValue.ortvalue_from_shape_and_type([3, 3], np.float32)
    binding.clear_binding_outputs()
    binding.bind_input("x", "cpu", 0, np.float32, x.shape, x.ctypes.data)
    binding.bind_output("y", "cpu", 0, onnx.TensorProto.FLOAT, y.shape, y.ctypes.data)
    binding.bind_ortvalue_output("z", z)
    for _ in range(2):
        x += 1
        binding.synchronize_inputs()
        session.run_with_iobinding(binding)
        binding.synchronize_outputs()
        yield y, z.numpy(), binding.get_outputs()[0].data_ptr() == y.ctypes.data


@case
def failed_bindings():
    session = session_of()
    yield failure(session.io_binding().bind_cpu_input, "unknown", X)
    yield failure(session.io_binding().bind_output, "y", buffer_ptr=X.ctypes.data)
    yield failure(session_of().run_with_iobinding, bound(session))
    for name, shape, dtype in (
        ("unknown", [2, 3], np.float32),
        ("y", [2], np.float32),
        ("y", [2, 3], np.float64),
    ):
        binding = bound(session)
        binding.bind_ortvalue_output(name, ort.OrtValue.ortvalue_from_shape_and_type(shape, dtype))
        yield failure(session.run_with_iobinding, binding)


@case
def run_async():
    session, results = session_of(intra_op_num_threads=2), queue.Queue()

    def callback(outputs, data, error):
        results.put((outputs, data, bool(error), threading.current_thread() is threading.main_thread()))

    for names, feed in ((None, FEED), (["z"], FEED | {"ids": np.array([7])}), (["unknown"], FEED)):
        yield session.run_async(names, feed, callback, "data"), results.get(timeout=60)
    yield failure(session.run_async, None, {}, callback, None)


@case
def terminate():
    options = ort.RunOptions()
    options.terminate = True
    yield options.terminate, failure(session_of().run, None, FEED, options)
    options.terminate = False
    yield session_of().run(None, FEED, options)

    endless = session_of(
        model("""g (float[3] x, bool more) => (float[3] y) {
        y = Loop("", more, x) <body = step (int64 i, bool going, float[3] a) => (bool on, float[3] b)
                               { on = Identity(going)  b = Neg(a) }> }""")
    )
    threading.Timer(0.05, setattr, (options, "terminate", True)).start()
    yield failure(endless.run, None, {"x": X[0], "more": np.array(True)}, options)


@case
def profiling():
    yield session_of().end_profiling(), session_of().get_profiling_start_time_ns()
    session = session_of(enable_profiling=True, profile_file_prefix="trace")
    session.run(None, FEED)
    session.run(None, FEED)
    yield session.get_profiling_start_time_ns() > 0
    name = session.end_profiling()
    yield name.startswith("trace_2"), len(name), session.end_profiling()
    events = json.loads(Path(name).read_text())
    yield (
        sorted({key for event in events for key in event}),
        [event["name"] for event in events].count("model_run"),
    )
    nodes = [event for event in events if event["name"].endswith("_kernel_time")]
    yield sorted((event["cat"], event["args"]["op_name"], event["args"]["provider"]) for event in nodes)


@case
def optimized_model():
    session_of(
        optimized_model_filepath="optimized.onnx",
        graph_optimization_level=ort.GraphOptimizationLevel.ORT_ENABLE_BASIC,
    )
    yield session_of("optimized.onnx").run(None, FEED)


@case
def subclass():
    class Counting(ort.InferenceSession):
        def __init__(self, source, **keywords):
            super().__init__(source, **keywords)
            self.calls = 0

        def run(self, *arguments):
            self.calls += 1
            return super().run(*arguments)

    session = Counting(
        MODEL, providers=[("CPUExecutionProvider", {"arena_extend_strategy": "kSameAsRequested"})]
    )
    session.set_providers(["CPUExecutionProvider"])
    session.enable_fallback()
    yield session.run(None, FEED), session.calls, session.get_providers()
