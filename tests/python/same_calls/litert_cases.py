import importlib.metadata
from pathlib import Path

import ai_edge_litert
import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from same_calls.recording import case, failure


def ramp(*shape):
    return np.linspace(-1, 1, np.prod(shape), dtype=np.float32).reshape(shape)


def write_models(folder):
    """The cases' own process cannot, because the writer needs LiteRT's schema."""
    from tflite_writer import Op, Subgraph, Tensor, constant, given, ints, model_of, pack, table, variable

    def save(name, *subgraphs, signatures=()):
        model = model_of(*subgraphs)
        model.signatureDefs = []
        for index, key in enumerate(signatures):
            subgraph = model.subgraphs[index]
            inputs, outputs = (
                [
                    table("TensorMap", name=name, tensorIndex=tensor)
                    for name, tensor in zip("qp", tensors, strict=False)
                ]
                for tensors in (subgraph.inputs, subgraph.outputs)
            )
            model.signatureDefs.append(
                table("SignatureDef", signatureKey=key, subgraphIndex=index, inputs=inputs, outputs=outputs)
            )
        (folder / f"{name}.tflite").write_bytes(pack(model))

    def binary(name, a, b, shape):
        return Op(name, [a, b], [Tensor("float32", shape)])

    for name, signature in (("conv", None), ("open", [-1, -1, -1, 2])):
        x = given(ramp(1, 6, 6, 2), name="image", extra={"shapeSignature": signature})
        options = table("Conv2DOptions", strideW=2, strideH=2)
        conv = Op(
            "CONV_2D",
            [x, constant(ramp(3, 3, 3, 2)), constant(ramp(3))],
            [Tensor("float32", (1, 3, 3, 3))],
            options,
        )
        save(name, Subgraph([conv, Op("NEG", conv.outputs, [Tensor("float32", (1, 3, 3, 3))])]))

    x = given(np.zeros((1, 4)), "int8", scale=0.5, zero=-3)
    w = constant(np.arange(8).reshape(2, 4), "int8", scale=[0.25, 0.5])
    b = constant([4, -4], "int32", scale=[0.125, 0.25])
    y = Tensor("int8", (1, 2), 0.125, 5)
    save("quantized", Subgraph([Op("FULLY_CONNECTED", [x, w, b], [y], table("FullyConnectedOptions"))]))

    sums = [Subgraph([binary(name, given(ramp(2)), given(ramp(2)), (2,))]) for name in ("ADD", "SUB")]
    save("signatures", *sums, signatures=["add", "subtract"])
    save("where", Subgraph([Op("WHERE", [given(np.zeros(4, bool))], [Tensor("int64", (1, 1))])]))
    save("custom", Subgraph([Op("Unknown", [given(ramp(2))], [Tensor("float32", (2,))])]))
    save(
        "spectrum", Subgraph([Op("RFFT2D", [given(ramp(2, 4)), ints([2, 4])], [Tensor("complex64", (2, 3))])])
    )

    operands = [
        given(ramp(1, 2)),
        constant(ramp(3, 2)),
        constant(ramp(3, 3)),
        constant(ramp(3)),
        variable("float32", (1, 3)),
    ]
    save(
        "rnn",
        Subgraph(
            [Op("RNN", operands, [Tensor("float32", (1, 3))], table("RNNOptions", fusedActivationFunction=4))]
        ),
    )

    def handle():
        return Op("VAR_HANDLE", [], [Tensor("resource")], table("VarHandleOptions", sharedName="total"))

    first, main = handle(), handle()
    read = Op("READ_VARIABLE", main.outputs, [Tensor("float32", (2,))])
    add = binary("ADD", read.outputs[0], given(ramp(2)), (2,))
    steps = [
        Op("CALL_ONCE", [], [], table("CallOnceOptions", initSubgraphIndex=1)),
        main,
        read,
        add,
        Op("ASSIGN_VARIABLE", main.outputs + add.outputs, []),
    ]
    start = Subgraph([first, Op("ASSIGN_VARIABLE", [*first.outputs, constant(ramp(2))], [])])
    save("total", Subgraph(steps, outputs=add.outputs), start)


def allocated(name, **options):
    interpreter = Interpreter(f"{name}.tflite", **options)
    interpreter.allocate_tensors()
    return interpreter


def run(interpreter, *arrays):
    for details, array in zip(interpreter.get_input_details(), arrays, strict=True):
        interpreter.set_tensor(details["index"], array)
    interpreter.invoke()
    return [interpreter.get_tensor(details["index"]) for details in interpreter.get_output_details()]


def ports(interpreter):
    return interpreter.get_input_details(), interpreter.get_output_details()


@case
def package():
    yield ai_edge_litert.__version__, importlib.metadata.version("ai-edge-litert")
    yield {kind.name: kind.value for kind in OpResolverType}


@case
def details():
    for name in ("conv", "open", "quantized", "rnn", "total", "spectrum"):
        interpreter = Interpreter(Path(f"{name}.tflite"))
        yield ports(interpreter), interpreter.get_tensor_details(), interpreter._get_ops_details()
        yield interpreter.num_subgraphs(), interpreter.get_signature_list()
        interpreter.allocate_tensors()
        yield ports(interpreter)


@case
def runs():
    yield run(allocated("conv", num_threads=2), ramp(1, 6, 6, 2))
    yield run(allocated("quantized"), np.int8([[1, -2, 3, -4]]))
    yield run(allocated("spectrum"), ramp(2, 4) ** 3)
    from_bytes = Interpreter(model_content=Path("conv.tflite").read_bytes())
    from_bytes.allocate_tensors()
    first = run(from_bytes, np.asfortranarray(ramp(1, 6, 6, 2)))
    yield run(from_bytes, -ramp(1, 6, 6, 2)), first
    yield from_bytes.get_tensor(np.int32(1))


@case
def views():
    interpreter = allocated("conv")
    image, output = (interpreter.tensor(side[0]["index"]) for side in ports(interpreter))
    for scale in (1, 2):
        image()[0][:, :] = scale * ramp(6, 6, 2)
        interpreter.invoke()
        yield output()
    held = image()[0]
    yield failure(interpreter.invoke), failure(interpreter.allocate_tensors)
    del held
    yield interpreter.invoke()


@case
def resizing():
    for name in ("conv", "open"):
        interpreter = allocated(name)
        for shape in ([3, 6, 6, 2], [2, 9, 4, 2], [1, 6, 6, 2], [2, 9, 4, 2]):
            interpreter.resize_tensor_input(0, shape, strict=name == "open")
            yield (
                ports(interpreter),
                failure(interpreter.invoke),
                failure(interpreter.set_tensor, 0, ramp(*shape)),
            )
            interpreter.allocate_tensors()
            yield ports(interpreter), run(interpreter, ramp(*shape))
        yield failure(interpreter.resize_tensor_input, 0, [1, 6, 6, 3], strict=True)
        yield failure(interpreter.resize_tensor_input, 0, [6, 6, 2], strict=True)
        yield (
            failure(interpreter.resize_tensor_input, 0, [[1, 2]]),
            failure(interpreter.resize_tensor_input, 99, [1]),
        )
        interpreter.resize_tensor_input(0, [1, 6, 6, 5])
        yield failure(interpreter.allocate_tensors)
        interpreter.resize_tensor_input(0, [1, 4, 4, 2])
        interpreter.allocate_tensors()
        yield run(interpreter, ramp(1, 4, 4, 2))


@case
def an_output_whose_shape_depends_on_data():
    interpreter = allocated("where")
    for mask in ([1, 0, 1, 1], [0, 1, 0, 0]):
        yield run(interpreter, np.array(mask, bool)), ports(interpreter)


@case
def variables():
    for name, x in (("rnn", ramp(1, 2)), ("total", ramp(2))):
        interpreter = allocated(name)
        yield run(interpreter, x), run(interpreter, x)
        interpreter.allocate_tensors()
        yield run(interpreter, x)
        interpreter.reset_all_variables()
        yield run(interpreter, x)


@case
def signatures():
    interpreter = Interpreter("signatures.tflite")
    yield interpreter.get_signature_list()
    for key in ("subtract", "add"):
        runner = interpreter.get_signature_runner(key)
        for size in (2, 5):
            yield (
                runner(p=ramp(size), q=ramp(size) ** 2),
                runner.get_input_details(),
                runner.get_output_details(),
            )
        yield (
            failure(runner, p=ramp(2)),
            failure(runner, p=ramp(2), r=ramp(2)),
            failure(runner, p=ramp(2), q=np.ones(2)),
        )
    yield failure(interpreter.get_signature_runner), failure(interpreter.get_signature_runner, "unknown")


@case
def inner_tensors():
    kernels = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    interpreter = allocated(
        "conv", experimental_preserve_all_tensors=True, experimental_op_resolver_type=kernels
    )
    run(interpreter, ramp(1, 6, 6, 2))
    yield [interpreter.get_tensor(index) for index in range(5)]


@case
def failures():
    Path("text.tflite").write_text("not a model")
    Path("short.tflite").write_bytes(Path("conv.tflite").read_bytes()[:100])
    for arguments in (
        [],
        ["missing.tflite"],
        ["text.tflite"],
        ["short.tflite"],
        [None, b"text"],
        ["conv.tflite", b"text"],
    ):
        yield failure(Interpreter, *arguments)
    yield [failure(Interpreter, "conv.tflite", num_threads=count) for count in (0, 1.5)]
    yield failure(Interpreter("custom.tflite").allocate_tensors)

    x, interpreter = ramp(1, 6, 6, 2), Interpreter("conv.tflite")
    yield (
        failure(interpreter.invoke),
        failure(interpreter.set_tensor, 0, x),
        failure(interpreter.get_tensor, 4),
    )
    interpreter.allocate_tensors()
    for index, value in ((0, x.astype(float)), (0, x[0]), (0, x[:, :5]), (0, x.tolist()), (99, x), (-1, x)):
        yield failure(interpreter.set_tensor, index, value)
    yield (
        failure(interpreter.get_tensor, 99),
        failure(interpreter.tensor(99)),
        failure(interpreter.get_tensor_details, 1),
    )
