// What the opencl backend promises beside right results.
#include <thread>

#include "backends/opencl/cases.h"
#include "backends/opencl/device.h"
#include "backends/opencl/opencl.h"
#include "graph/internals.h"
#include "ops/accumulate.h"
#include "ops/gather.h"
#include "ops/unary.h"
#include "runtime/program.h"
#include "support/models.h"
#include "support/temporary_cache.h"
#include "ulna/opencl.h"
#include "ulna/ulna.h"
#include "ulna/unstable/report.h"

namespace ulna::testing {
namespace {

using Floats = std::vector<float>;

Options on_device() { return {.backends = {"opencl"}, .strict = true}; }
Options in_halves() { return {.backends = {"opencl"}, .precision = Precision::fp16, .strict = true}; }

Floats floats(const Tensor& tensor) { return read<float>(tensor); }
Tensor filled(const Shape& shape, float value) { return {shape, Floats(shape.elements(), value)}; }
bool holds(std::string_view whole, std::string_view part) { return whole.find(part) != std::string::npos; }

Graph dense_layer(const std::string& name = "x") {
  Graph graph;
  const Value x = graph.input(name, DType::f32, {any, 2});
  graph.output(name + "y", relu(matmul(x, graph.constant({{2, 3}, Floats{1, 2, -3, 4, 5, -6}})) +
                                graph.constant({{3}, Floats{1, 1, 1}})));
  return graph;
}
Tensor dense_input() { return {{2, 2}, Floats{1, 0, 0, -1}}; }
Floats dense_output() { return {2, 3, 0, 0, 0, 7}; }

/// Counts what the log says was given to the driver's compiler, and what was timed.
struct Work {
  int compiled = 0;
  int timed = 0;

  Options counted(Options options) {
    options.log = [this](Severity, std::string_view message) {
      if (holds(message, "kernels compiled")) compiled += std::stoi(std::string(message.substr(8)));
      timed += holds(message, " takes ") ? 1 : 0;
    };
    return options;
  }
};

TEST(OpenClBackend, FusesALayerIntoOneKernelAndTimesIt) {
  const Session session(dense_layer(), on_device());
  EXPECT_EQ(floats(session.run({dense_input()})[0]), dense_output());
  const std::vector steps = unstable::profile(session, std::array{dense_input()}, 1).steps;
  ASSERT_EQ(steps.size(), 3);
  EXPECT_EQ(steps[0].kernel, "upload");
  EXPECT_TRUE(steps[1].kernel.starts_with("product"));
  EXPECT_GT(steps[1].seconds, 0);
  EXPECT_EQ(steps[2].kernel, "download");
}

/// The kernels of the first case of a family, between the upload and the download.
std::vector<std::string> kernels_for(std::string_view family, std::uint64_t seed) {
  RandomModel model(seed);
  std::ranges::find(opencl_families(), family, &Family::name)->build(model);
  Options options = on_device();
  std::vector<std::unique_ptr<compiler::Backend>> own;
  own.push_back(opencl::make_backend("opencl", options, {[&](opencl::Device& device) {
                                       device.compute_units = family == "wide convolution" ? 1 : 100;
                                     }}));
  const runtime::Environment environment(options, std::move(own));
  const auto plan = runtime::make_program(model.graph, environment)->single_plan(model.inputs);
  std::vector<std::string> kernels;
  for (const compiler::StepInfo& step : plan->parts().front().executable->describe().steps)
    kernels.push_back(step.kernel.substr(0, step.kernel.find_first_of("_ ")));
  return {kernels.begin() + 1, kernels.end() - 1};
}

TEST(OpenClBackend, LaunchesFewKernels) {
  using Kernels = std::vector<std::string>;
  EXPECT_EQ(kernels_for("encoder layer", 0), (Kernels{"product", "product", "attention", "product"}));
  EXPECT_EQ(std::ranges::count(kernels_for("half branches", 0), "map"), 0);
  EXPECT_EQ(kernels_for("byte bottleneck", 0), (Kernels{"product", "product"}));
  EXPECT_EQ(kernels_for("byte depthwise", 0), Kernels{"depthwise"});
  EXPECT_EQ(kernels_for("wide convolution", 0), (Kernels{"winograd", "product", "winograd"}));
}

TEST(OpenClBackend, TakesOpenDimensionsAsArguments) {
  Graph graph;
  RandomModel random(1);
  const Value x = graph.input("x", DType::f32, {1, any, any, 4});
  const Value features =
      conv(x, graph.constant(random.tensor({DType::f32, {8, 3, 3, 4}})), {}, {.pad_before = {1, 1}});
  graph.output("y", softmax(mean(max_pool(features, {2, 2}), {1, 2})));
  Work work;
  const Session session(graph, work.counted(on_device()));
  const Session reference(graph, {.backends = {"reference"}});
  for (const auto& [height, width] : {std::pair(20, 21), std::pair(21, 20), std::pair(19, 22)}) {
    const Tensor image = random.tensor({DType::f32, {1, height, width, 4}});
    EXPECT_TRUE(agree(session.run({image}), reference.run({image})));
    EXPECT_EQ(std::exchange(work.compiled, 0) > 0, height == 20);
  }
}

TEST(OpenClBackend, KeepsTuningsAndProgramsOnDisk) {
  const TemporaryCache cache;
  Work work;
  Options options = work.counted(on_device());
  std::vector<std::pair<int, int>> progress;
  options.opencl = {Tuning::quick, [&](int done, int total) { progress.emplace_back(done, total); }};
  const auto kernel_used = [&] {
    const Session session(dense_layer(), options);
    EXPECT_EQ(floats(session.run({dense_input()})[0]), dense_output());
    return unstable::plan(session, std::array{dense_input()}).steps[1].kernel;
  };
  const std::string tuned = kernel_used();
  EXPECT_GT(work.timed, 1);
  EXPECT_EQ(progress, (std::vector<std::pair<int, int>>{{0, 1}, {1, 1}}));

  for (const Tuning level : {Tuning::quick, Tuning::none}) {
    work = {};
    options.opencl.tuning = level;
    EXPECT_EQ(kernel_used(), tuned);
    EXPECT_EQ(work.timed + work.compiled, 0);
  }

  for (const auto& entry : std::filesystem::directory_iterator(cache.folder))
    std::filesystem::resize_file(entry, entry.file_size() / 2);
  kernel_used();
  EXPECT_EQ(work.compiled, 1);
}

TEST(OpenClBackend, KeepsAModelsNamesOutOfItsKernels) {
  const TemporaryCache cache;
  Work work;
  for (const char* name : {"x", "*/ \"; }\n#error "}) {
    work = {};
    EXPECT_EQ(floats(Session(dense_layer(name), work.counted(in_halves())).run({dense_input()})[0]),
              dense_output());
  }
  EXPECT_EQ(work.compiled, 0);
}

TEST(OpenClBackend, PassesTensorsBetweenSessionsOnTheDevice) {
  Graph doubling;
  const Value x = doubling.input("x", DType::f32, {2, 3});
  doubling.output("y", x + x);
  const Session first(dense_layer(), on_device());
  const Session second(doubling, on_device());
  const std::vector input{opencl::upload(dense_input(), opencl::queue_of(first))};
  const std::vector middle{opencl::upload(filled({2, 3}, -1), opencl::queue_of(first))};
  first.run(input, middle);
  EXPECT_EQ(floats(second.run(middle)[0]), (Floats{4, 6, 0, 0, 0, 14}));
  EXPECT_EQ(floats(opencl::download(middle[0])), dense_output());
  // Other backends are given a copy.
  EXPECT_EQ(floats(Session(doubling).run(middle)[0]), (Floats{4, 6, 0, 0, 0, 14}));
  EXPECT_TRUE(holds(error_of([&] { second.run(middle, middle); }, ErrorKind::invalid_argument), "overlap"));
}

TEST(OpenClBackend, RunsInTheCallersContextAndBuffers) {
  using opencl::cl;
  cl_device_id device = opencl::list_devices().front().id;
  const auto context = opencl::create("test", cl().CreateContext, nullptr, 1, &device, nullptr, nullptr);
  const auto queue = opencl::create("test", cl().CreateCommandQueue, context.get(), device, 0);
  const auto x = opencl::create("test", cl().CreateBuffer, context.get(), CL_MEM_READ_ONLY, 16, nullptr);
  const auto y = opencl::create("test", cl().CreateBuffer, context.get(), CL_MEM_READ_WRITE, 24, nullptr);
  Options options = on_device();
  options.opencl.queue = queue.get();
  const Session session(dense_layer(), options);
  const std::vector inputs{opencl::borrow({DType::f32, {2, 2}}, x.get(), queue.get())};
  const std::vector outputs{opencl::borrow({DType::f32, {2, 3}}, y.get(), queue.get())};

  const Tensor input = dense_input();
  cl().EnqueueWriteBuffer(queue.get(), x.get(), CL_FALSE, 0, 16, input.bytes().data(), 0, nullptr, nullptr);
  session.run(inputs, outputs);
  Floats result(6);
  cl().EnqueueReadBuffer(queue.get(), y.get(), CL_TRUE, 0, 24, result.data(), 0, nullptr, nullptr);
  EXPECT_EQ(result, dense_output());
  // A session in another context goes by way of the host.
  EXPECT_EQ(floats(Session(dense_layer(), on_device()).run(inputs)[0]), dense_output());
  EXPECT_TRUE(holds(
      error_of([&] { opencl::borrow({DType::f32, {5}}, x.get(), queue.get()); }, ErrorKind::invalid_argument),
      "takes 20 bytes, but the buffer has 16"));
}

TEST(OpenClBackend, ServesManyThreads) {
  const Session session(dense_layer(), on_device());
  std::vector<std::jthread> threads;
  for (const float x : {1.0F, 2.0F, 3.0F, 4.0F}) {
    threads.emplace_back([&session, x] {
      for (int run = 0; run < 50; ++run)
        EXPECT_EQ(floats(session.run({filled({1, 2}, x)})[0]), (Floats{5 * x + 1, 7 * x + 1, 0}));
    });
  }
}

/// The reason for which the dense layer falls back from a device that `change` has spoilt.
std::string fallback_reason(const std::function<void(opencl::Device&)>& change, bool strict) {
  std::string reason;
  const Options options{
      .backends = {"opencl"}, .strict = strict, .log = [&](Severity severity, auto message) {
        if (severity == Severity::warning) reason = message;
      }};
  std::vector<std::unique_ptr<compiler::Backend>> own;
  own.push_back(opencl::make_backend("opencl", options, {change}));
  const runtime::Environment environment(options, std::move(own));
  RandomModel model(0);
  model.output(emit(ops::Unary{ops::UnaryFunction::negate}, {model.input({DType::f32, {1000}})}));
  EXPECT_TRUE(
      agree(run_guarded(model.graph, model.inputs, environment), run_reference(model.graph, model.inputs)));
  return reason;
}

TEST(OpenClBackend, FallsBackWhenTheDeviceHasTooLittleMemory) {
  const auto shrink = [](opencl::Device& device) { device.memory_bytes = 4096; };
  EXPECT_TRUE(holds(fallback_reason(shrink, false), "too little device memory"));
  EXPECT_TRUE(holds(error_of([&] { fallback_reason(shrink, true); }, ErrorKind::unsupported),
                    "too little device memory"));
  EXPECT_EQ(fallback_reason({}, true), "");
}

TEST(OpenClBackend, NamesADeviceThatIsNotThere) {
  const std::string name = text("opencl:{}", opencl::device_names().size());
  const Session session(dense_layer(), {.backends = {name}});
  EXPECT_EQ(floats(session.run({dense_input()})[0]), dense_output());
  EXPECT_TRUE(
      holds(unstable::plan(session, std::array{dense_input()}).steps[0].fallback_reason, "there are only"));
  EXPECT_EQ(
      floats(Session(dense_layer(), {.backends = {"opencl:0"}, .strict = true}).run({dense_input()})[0]),
      dense_output());
  error_of([] { Session(dense_layer(), {.backends = {"opencl:first"}}); }, ErrorKind::invalid_argument);
}

TEST(OpenClBackend, LeavesAnIslandThatCostsMoreToFeed) {
  const auto backends_used = [](std::int64_t width) {
    Graph graph;
    const auto on_the_host = [](const Value& x) {
      const Ref ref = Internals::ref(x);
      return Internals::wrap(x, emit(ops::Accumulate{}, {ref, ops::integer_list(ref.graph(), {1})}));
    };
    const Value x = on_the_host(graph.input("x", DType::f32, {width, width}));
    graph.output("y", on_the_host(matmul(x, graph.constant(filled({width, width}, 1)))));
    const Tensor input = filled({width, width}, 1);
    std::string used;
    for (const auto& step : unstable::plan(Session(graph, {.backends = {"opencl"}}), {&input, 1}).steps)
      used += text("{} {};", step.backend, step.fallback_reason);
    return used;
  };
  EXPECT_TRUE(holds(backends_used(8), "cost more to hand to the device"));
  EXPECT_TRUE(holds(backends_used(512), "opencl ;"));
}

TEST(OpenClBackend, ChecksIndicesFromData) {
  Graph graph;
  const Value table = graph.input("table", DType::f32, {3});
  const Value indices = graph.input("indices", DType::i32, {1});
  graph.output("y",
               Internals::wrap(table, emit(ops::Gather{}, {Internals::ref(table), Internals::ref(indices)})));
  const Session session(graph, on_device());
  const auto pick = [&](std::int32_t index) {
    return floats(session.run({Tensor({3}, Floats{4, 5, 6}), Tensor({1}, std::vector{index})})[0]);
  };
  for (const std::int32_t index : {3, -4, INT32_MAX, INT32_MIN})
    EXPECT_TRUE(holds(error_of([&] { pick(index); }, ErrorKind::invalid_argument), "index"));
  EXPECT_EQ(pick(-1), Floats{6});
}

/// A product that changes nothing, after which values are halves.
Value rounded(Graph& graph, const Value& x) {
  const std::int64_t width = x.type().shape[-1];
  Floats identity(width * width);
  for (std::int64_t i = 0; i < width; ++i) identity[i * width + i] = 1;
  return matmul(x, graph.constant({{width, width}, identity}));
}

TEST(OpenClHalves, KeepASquareInFloatsAndSaySo) {
  Graph graph;
  const Value x = rounded(graph, graph.input("x", DType::f32, {1, 64}));
  graph.output("y", mean(x * x, {1}));
  const Session session(graph, in_halves());
  const Tensor input = filled({1, 64}, 300);
  EXPECT_EQ(floats(session.run({input})[0]), Floats{90'000});
  EXPECT_TRUE(holds(join(unstable::plan(session, {&input, 1}).notes),
                    "stays in fp32, since its result may overflow"));
}

TEST(OpenClHalves, KeepConstantsThatAreOutOfRangeInFloats) {
  for (const float weight : {1e6F, 1e-8F}) {
    Graph graph;
    const Value x = rounded(graph, graph.input("x", DType::f32, {1, 8}));
    graph.output("y", rounded(graph, matmul(x, graph.constant(filled({8, 8}, weight)))));
    const Session session(graph, in_halves());
    const Tensor input = filled({1, 8}, 1);
    EXPECT_FLOAT_EQ(floats(session.run({input})[0])[0], 8 * weight);
    EXPECT_TRUE(
        holds(join(unstable::plan(session, {&input, 1}).notes), "a constant outside the range of fp16"));
  }
}

TEST(OpenClHalves, GoOverToFloatsWhereTheyOverflowAndWarnOnce) {
  Graph graph;
  const Value x = graph.input("x", DType::f32, {1, 8});
  graph.output("y", rounded(graph, relu(matmul(x, graph.constant(filled({8, 8}, 100))))));
  std::vector<std::string> warnings;
  Options options = in_halves();
  options.log = [&](Severity severity, std::string_view message) {
    if (severity == Severity::warning) warnings.emplace_back(message);
  };
  const Session session(graph, options);
  // A half cannot hold 1 + 2^-12, so that shows the precision.
  const Tensor fine = filled({1, 8}, 1 + 0x1p-12F);
  EXPECT_EQ(floats(session.run({fine})[0]), Floats(8, 800));
  for (const float x : {100.0F, 200.0F})
    EXPECT_EQ(floats(session.run({filled({1, 8}, x)})[0]), Floats(8, 800 * x));
  EXPECT_EQ(floats(session.run({fine})[0]), Floats(8, 800 * (1 + 0x1p-12F)));
  ASSERT_EQ(warnings.size(), 1);
  EXPECT_TRUE(holds(warnings[0], "MatMul") && holds(warnings[0], "overflowed fp16")) << warnings[0];
}

TEST(OpenClHalves, GiveTanhAndGeluTheirLimitsOnEveryFiniteValue) {
  constexpr std::int64_t finite = 0x7c00;
  const Tensor halves({DType::f16, {2 * finite}});
  auto* bits = reinterpret_cast<std::uint16_t*>(halves.mutable_bytes().data());
  for (std::int64_t i = 0; i < 2 * finite; ++i)
    bits[i] = static_cast<std::uint16_t>(i % finite | i / finite << 15);
  const std::vector<double> inputs = read<double>(halves);

  Graph graph;
  const Value x = graph.input("x", DType::f16, halves.shape());
  graph.output("tanh", tanh(x));
  graph.output("gelu",
               Internals::wrap(x, emit(ops::Unary{ops::UnaryFunction::gelu_tanh}, {Internals::ref(x)})));
  const std::vector<Tensor> outputs = Session(graph, in_halves()).run({halves});
  const std::vector<double> tanhs = read<double>(outputs[0]);
  const std::vector<double> gelus = read<double>(outputs[1]);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const double at = inputs[i];
    const double gelu = at / 2 * (1 + std::tanh(0.7978845608028654 * (at + 0.044715 * at * at * at)));
    ASSERT_LE(std::abs(tanhs[i]), 1) << at;
    ASSERT_NEAR(tanhs[i], std::tanh(at), 1e-3) << at;
    ASSERT_NEAR(gelus[i], gelu, 1e-3 * std::abs(gelu) + 1e-7) << at;
  }
}

TEST(OpenClHalves, NeedNoScratchForALargeConvolution) {
  Graph graph;
  const Tensor image({DType::f32, {1, 640, 640, 256}});
  graph.output(
      "y", conv(graph.input("x", DType::f32, image.shape()), graph.constant(filled({256, 3, 3, 256}, 1)), {},
                {.pad_before = {1, 1}, .pad_after = {1, 1}}));
  EXPECT_EQ(unstable::plan(Session(graph, in_halves()), {&image, 1}).device_workspace_bytes,
            2 * image.bytes().size());
}

}  // namespace
}  // namespace ulna::testing
