// The parts of Arm NN's API that are not layers.
#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <armnn/ArmNN.hpp>
#include <armnn/BackendHelper.hpp>
#include <armnn/BackendRegistry.hpp>
#include <armnn/Conversion.hpp>
#include <armnn/MemorySources.hpp>
#include <armnn/Numpy.hpp>
#include <armnn/StrategyBase.hpp>
#include <armnn/Threadpool.hpp>
#include <armnn/utility/IgnoreUnused.hpp>
#include <armnn/utility/NumericCast.hpp>
#include <armnn/utility/PolymorphicDowncast.hpp>
#include <armnn/utility/StringUtils.hpp>
#include <armnn/utility/Timer.hpp>
#include <armnn/utility/TransformIterator.hpp>
#include <armnnDeserializer/IDeserializer.hpp>
#include <armnnSerializer/ISerializer.hpp>
#include <armnnUtils/DataLayoutIndexed.hpp>
#include <armnnUtils/FloatingPointComparison.hpp>
#include <armnnUtils/Permute.hpp>
#include <armnnUtils/QuantizeHelper.hpp>
#include <armnnUtils/TContainer.hpp>
#include <armnnUtils/TensorUtils.hpp>
#include <future>

namespace armnn {
namespace {

using Floats = std::vector<float>;

TensorInfo floats(const TensorShape& shape) { return {shape, DataType::Float32}; }
bool has(const std::string& text, const std::string& part) { return text.find(part) != std::string::npos; }

template <typename Thrown>
std::string message_of(const std::function<void()>& work) {
  try {
    work();
  } catch (const Thrown& error) {
    return error.what();
  }
  return "nothing was thrown";
}

struct Lines : LogSink {
  void Consume(const std::string& line) override { text += line + '\n'; }
  std::string text;
};

struct Callback : IAsyncExecutionCallback {
  explicit Callback(std::function<void()> then, Status wanted = Status::Success)
      : then(std::move(then)), wanted(wanted) {}
  void Notify(Status status, InferenceTimingPair) override {
    EXPECT_EQ(status, wanted);
    then();
  }
  std::function<void()> then;
  Status wanted;
};

/// x, with binding 7, goes through a ReLU and is multiplied by a matrix twice. y has binding 3.
class Api : public testing::Test {
 protected:
  Api() {
    ConfigureLogging(false, false, LogSeverity::Warning);
    SimpleLogger<LogSeverity::Warning>::Get().AddSink(log);
    const Floats weights{1, 2, 0, 1};
    IConnectableLayer* last = network->AddInputLayer(7, "x");
    relu = network->AddActivationLayer(ActivationFunction::ReLu, "a \"relu\"");
    for (IConnectableLayer* next :
         {relu, network->AddFullyConnectedLayer({}, ConstTensor(floats({2, 2}), weights), "first"),
          network->AddFullyConnectedLayer({}, ConstTensor(floats({2, 2}), weights), "second"),
          network->AddOutputLayer(3, "y")}) {
      last->GetOutputSlot(0).SetTensorInfo(floats({1, 2}));
      std::exchange(last, next)->GetOutputSlot(0).Connect(next->GetInputSlot(0));
    }
  }

  IOptimizedNetworkPtr optimize() { return Optimize(*network, {backend}, runtime->GetDeviceSpec(), options); }
  void load() { ASSERT_EQ(runtime->LoadNetwork(id, optimize()), Status::Success); }
  InputTensors inputs() { return {{7, ConstTensor(floats({1, 2}), x)}}; }
  OutputTensors outputs() { return {{3, Tensor(floats({1, 2}), y.data())}}; }
  void run() {
    ASSERT_EQ(runtime->EnqueueWorkload(id, inputs(), outputs()), Status::Success);
    EXPECT_EQ(y, (Floats{3, 12}));
  }

  std::shared_ptr<Lines> log = std::make_shared<Lines>();
  INetworkPtr network = INetwork::Create();
  IConnectableLayer* relu = nullptr;
  IRuntimePtr runtime = IRuntime::Create({});
  BackendId backend = Compute::CpuAcc;
  OptimizerOptionsOpaque options;
  NetworkId id = -1;
  Floats x{3, -1};
  Floats y{0, 0};
};

TEST_F(Api, RunsWithoutWarningsAndRefusesWrongTensors) {
  load();
  run();
  EXPECT_EQ(log->text, "");
  EXPECT_EQ(runtime->GetOutputTensorInfo(id, 3), floats({1, 2}));
  EXPECT_THROW(runtime->GetInputTensorInfo(id, 3), InvalidArgumentException);
  EXPECT_THROW(runtime->EnqueueWorkload(id, inputs(), {}), InvalidArgumentException);
  EXPECT_THROW(runtime->EnqueueWorkload(id, inputs(), {{3, Tensor(floats({1}), y.data())}}),
               InvalidArgumentException);
  EXPECT_EQ(runtime->UnloadNetwork(id), Status::Success);
  EXPECT_EQ(runtime->EnqueueWorkload(id, inputs(), outputs()), Status::Failure);
}

TEST_F(Api, ChecksOrInfersShapes) {
  relu->GetOutputSlot(0).SetTensorInfo(floats({1, 3}));
  EXPECT_TRUE(has(message_of<LayerValidationException>([&] { optimize(); }), "relu"));
  relu->GetOutputSlot(0).SetTensorInfo(floats(TensorShape(Dimensionality::NotSpecified)));
  options = OptimizerOptions(false, false, false, ShapeInferenceMethod::InferAndValidate);
  load();
  run();
  EXPECT_EQ(relu->InferOutputShapes({{4, 5}}), (std::vector<TensorShape>{{4, 5}}));
  relu->GetOutputSlot(0).Disconnect(*relu->GetOutputSlot(0).GetConnection(0));
  EXPECT_TRUE(has(message_of<LayerValidationException>([&] { optimize(); }), "layer first is not connected"));
}

TEST_F(Api, SwitchAndMergeAreSavedButNotOptimized) {
  IConnectableLayer* fork = network->AddSwitchLayer("fork");
  IConnectableLayer* join = network->AddMergeLayer("join");
  for (unsigned slot = 0; slot < 2; ++slot) {
    relu->GetOutputSlot(0).Connect(fork->GetInputSlot(slot));
    fork->GetOutputSlot(slot).SetTensorInfo(floats({1, 2}));
    fork->GetOutputSlot(slot).Connect(join->GetInputSlot(slot));
  }
  join->GetOutputSlot(0).SetTensorInfo(floats({1, 2}));
  std::stringstream file;
  const auto serializer = armnnSerializer::ISerializer::Create();
  serializer->Serialize(*network);
  ASSERT_TRUE(serializer->SaveSerializedToStream(file));
  const auto deserializer = armnnDeserializer::IDeserializer::Create();
  network = deserializer->CreateNetworkFromBinary(file);
  EXPECT_EQ(deserializer->GetNetworkInputBindingInfo(0, "x").m_BindingId, 7);
  EXPECT_THROW(deserializer->GetNetworkOutputBindingInfo(0, "z"), ParseException);
  EXPECT_TRUE(has(message_of<InvalidArgumentException>([&] { optimize(); }), "fork (Switch)"));
  EXPECT_THROW(deserializer->CreateNetworkFromBinary({1, 2, 3}), ParseException);
}

TEST_F(Api, AnInputSlotMaySeeAnotherShape) {
  relu->GetInputSlot(0).SetTensorInfo(floats({2, 1}));
  relu->GetOutputSlot(0).SetTensorInfo(floats({2, 1}));
  std::stringstream file;
  armnnSerializer::ISerializer serializer;
  serializer.Serialize(*network);
  serializer.SaveSerializedToStream(file);
  network = armnnDeserializer::IDeserializer().CreateNetworkFromBinary(file);
  struct : StrategyBase<NoThrowStrategy> {
    void ExecuteStrategy(const IConnectableLayer* layer, const BaseDescriptor& descriptor,
                         const std::vector<ConstTensor>& constants, const char*, LayerBindingId) override {
      seen += GetLayerTypeAsCString(layer->GetType()) + std::string(constants.size(), '*') + ' ';
      if (layer->GetType() != LayerType::Activation) return;
      EXPECT_TRUE(*PolymorphicDowncast<const ActivationDescriptor*>(&descriptor) ==
                  ActivationDescriptor(ActivationFunction::ReLu));
      EXPECT_EQ(layer->GetInputSlot(0).GetTensorInfo(), floats({2, 1}));
    }
    std::string seen;
  } strategy;
  network->ExecuteStrategy(strategy);
  EXPECT_EQ(strategy.seen, "Input Activation Constant* FullyConnected Constant* FullyConnected Output ");
  load();
  run();
}

TEST_F(Api, AStrategyMeetsOutputsInTheirOwnOrder) {
  // The later output is the first to be ready.
  IConnectableLayer* slow = network->AddOutputLayer(4, "slow");
  relu->GetOutputSlot(0).Connect(network->AddOutputLayer(5, "quick")->GetInputSlot(0));
  IConnectableLayer* floor = network->AddFloorLayer();
  network->AddInputLayer(8, "late")->GetOutputSlot(0).Connect(floor->GetInputSlot(0));
  floor->GetOutputSlot(0).Connect(slow->GetInputSlot(0));
  struct : IStrategy {
    void ExecuteStrategy(const IConnectableLayer*, const BaseDescriptor&, const std::vector<ConstTensor>&,
                         const char*, LayerBindingId binding) override {
      seen += std::to_string(binding);
    }
    std::string seen;
  } strategy;
  network->ExecuteStrategy(strategy);
  EXPECT_EQ(strategy.seen, "78000000345");
}

TEST_F(Api, RepeatedBindingsAreNeitherOptimizedNorSaved) {
  relu->GetOutputSlot(0).Connect(network->AddOutputLayer(3, "again")->GetInputSlot(0));
  const std::string wanted = "two Output layers have the binding 3";
  EXPECT_EQ(message_of<InvalidArgumentException>([&] { optimize(); }), wanted);
  EXPECT_EQ(message_of<InvalidArgumentException>([&] { armnnSerializer::ISerializer().Serialize(*network); }),
            wanted);
}

TEST_F(Api, SettingsThatCannotBeMetAreRefused) {
  TransposeConvolution2dDescriptor d;
  d.m_StrideX = d.m_StrideY = 2;
  d.m_OutputShapeEnabled = true;
  const auto inferred = [&](unsigned size) {
    d.m_OutputShape = {1, 1, size, size};
    return network->AddTransposeConvolution2dLayer(d, ConstTensor(floats({1, 1, 3, 3}), Floats(9)), {})
        ->InferOutputShapes({{1, 1, 4, 4}})[0];
  };
  EXPECT_EQ(inferred(10), (TensorShape{1, 1, 10, 10}));
  EXPECT_TRUE(has(message_of<LayerValidationException>([&] { inferred(11); }), "its OutputShape is"));

  StridedSliceDescriptor slice({0, 0, 0}, {1, 1, 1}, {1, 1, 1});
  slice.m_EllipsisMask = 1;
  EXPECT_THROW(network->AddStridedSliceLayer(slice)->InferOutputShapes({{4}}), LayerValidationException);
}

TEST_F(Api, OptionsWithoutEffectAreReported) {
  options.AddModelOption({"CpuAcc", {{"NumberOfThreads", 1U}, {"SveEnabled", false}}});
  options.AddModelOption({"GpuAcc", {{"NumberOfThreads", "two"}, {"TuningLevel", 1}, {"Turbo", true}}});
  std::vector<std::string> messages;
  Optimize(*network, {"EthosNAcc", "CpuRef"}, runtime->GetDeviceSpec(), options, messages);
  EXPECT_EQ(messages.size(), 5U);
  IRuntime::CreationOptions creation;
  creation.m_EnableGpuProfiling = true;
  IRuntime::Create(creation);
  for (const char* part : {"EthosNAcc", "m_EnableGpuProfiling", "SveEnabled=false", "NumberOfThreads=two",
                           "option of the runtime", "Turbo"})
    EXPECT_TRUE(has(log->text, part)) << part;
  EXPECT_THROW(Optimize(*network, {"EthosNAcc"}, runtime->GetDeviceSpec()), InvalidArgumentException);
  EXPECT_THROW(Optimize(*network, {"CpuRef"}, runtime->GetDeviceSpec(), OptimizerOptions(false, false, true)),
               InvalidArgumentException);
}

/// A memfd stands in for a dma-buf, since only a device's driver can make one.
struct SharedFloats {
  explicit SharedFloats(const Floats& values) {
    EXPECT_EQ(write(descriptor, values.data(), values.size() * sizeof(float)), values.size() * sizeof(float));
  }
  SharedFloats(const SharedFloats&) = delete;
  SharedFloats& operator=(const SharedFloats&) = delete;
  ~SharedFloats() { close(descriptor); }

  Floats values() const {
    Floats values(2);
    EXPECT_EQ(pread(descriptor, values.data(), 2 * sizeof(float), 0), 2 * sizeof(float));
    return values;
  }

  int descriptor = memfd_create("floats", MFD_CLOEXEC);
};

TEST_F(Api, RunsFromAndIntoDmaBufs) {
  const SharedFloats source(x);
  const SharedFloats small({1});
  const auto from = [](const int& descriptor) {
    return InputTensors{{7, ConstTensor(floats({1, 2}), &descriptor)}};
  };
  const auto into = [](int& descriptor) { return OutputTensors{{3, Tensor(floats({1, 2}), &descriptor)}}; };
  for (const Compute each : {Compute::CpuAcc, Compute::GpuAcc}) {
    backend = each;
    std::string error;
    ASSERT_EQ(
        runtime->LoadNetwork(id, optimize(), error, {false, MemorySource::DmaBuf, MemorySource::DmaBuf}),
        Status::Success);
    SharedFloats target(y);
    ASSERT_EQ(runtime->EnqueueWorkload(id, from(source.descriptor), into(target.descriptor)),
              Status::Success);
    EXPECT_EQ(target.values(), (Floats{3, 12}));

    load();
    SharedFloats imported(y);
    ASSERT_EQ(runtime->EnqueueWorkload(
                  id, {}, {}, runtime->ImportInputs(id, from(source.descriptor), MemorySource::DmaBuf),
                  runtime->ImportOutputs(id, into(imported.descriptor), MemorySource::DmaBuf)),
              Status::Success);
    EXPECT_EQ(imported.values(), (Floats{3, 12}));
    for (const int wrong : {small.descriptor, -1})
      EXPECT_THROW(runtime->ImportInputs(id, from(wrong), MemorySource::DmaBuf), MemoryImportException);
  }
}

TEST_F(Api, ImportsHostMemoryAndRefusesTheRestByName) {
  load();
  const auto input_ids = runtime->ImportInputs(id, inputs(), MemorySource::Malloc);
  const auto output_ids = runtime->ImportOutputs(id, outputs(), MemorySource::Malloc);
  x[0] = 1;
  runtime->Execute(*runtime->CreateWorkingMemHandle(id), {}, {}, input_ids, output_ids);
  EXPECT_EQ(y, (Floats{1, 4}));
  runtime->ClearImportedInputs(id, input_ids);
  EXPECT_THROW(runtime->EnqueueWorkload(id, {}, {}, input_ids, output_ids), InvalidArgumentException);
  EXPECT_TRUE(has(
      message_of<MemoryImportException>([&] { runtime->ImportInputs(id, inputs(), MemorySource::Gralloc); }),
      "Gralloc"));
  std::string error;
  EXPECT_EQ(runtime->LoadNetwork(id, optimize(), error,
                                 {false, MemorySource::DmaBufProtected, MemorySource::Malloc}),
            Status::Failure);
  EXPECT_TRUE(has(error, "DmaBufProtected"));
  IRuntime::CreationOptions creation;
  creation.m_ProtectedMode = true;
  EXPECT_TRUE(has(message_of<Exception>([&] { IRuntime::Create(creation); }), "protected mode"));
}

TEST_F(Api, MisalignedMemoryIsCopiedUnlessItWasToBeImported) {
  alignas(float) std::array<char, 20> bytes{};
  std::memcpy(&bytes[1], x.data(), 8);
  const InputTensors odd_input{{7, ConstTensor(floats({1, 2}), &bytes[1])}};
  const OutputTensors odd_output{{3, Tensor(floats({1, 2}), &bytes[9])}};
  load();
  EXPECT_TRUE(runtime->ImportInputs(id, odd_input, MemorySource::Malloc).empty());
  runtime->EnqueueWorkload(id, odd_input, odd_output);
  std::memcpy(y.data(), &bytes[9], 8);
  EXPECT_EQ(y, (Floats{3, 12}));
  std::string error;
  runtime->LoadNetwork(id, optimize(), error, {MemorySource::Malloc, MemorySource::Malloc});
  EXPECT_THROW(runtime->EnqueueWorkload(id, odd_input, outputs()), MemoryImportException);
  EXPECT_THROW(runtime->EnqueueWorkload(id, inputs(), odd_output), MemoryExportException);
}

TEST_F(Api, AnInferredTypeStaysSymmetric) {
  network = INetwork::Create();
  IConnectableLayer* input = network->AddInputLayer(0);
  IConnectableLayer* reshape = network->AddReshapeLayer(TensorShape{1, 2});
  input->GetOutputSlot(0).SetTensorInfo({{2}, DataType::QSymmS8, 0.5F});
  input->GetOutputSlot(0).Connect(reshape->GetInputSlot(0));
  reshape->GetOutputSlot(0).Connect(network->AddOutputLayer(0)->GetInputSlot(0));
  options.SetShapeInferenceMethod(ShapeInferenceMethod::InferAndValidate);
  load();
  EXPECT_EQ(runtime->GetOutputTensorInfo(id, 0).GetDataType(), DataType::QSymmS8);
}

TEST_F(Api, ThreadpoolPrefersHighPrioritiesButStarvesNone) {
  load();
  Threadpool pool(1, runtime.get(), {runtime->CreateWorkingMemHandle(id)});
  const auto schedule = [&](QosExecPriority priority, const std::function<void()>& then) {
    pool.Schedule(id, inputs(), outputs(), priority, std::make_shared<Callback>(then));
  };
  std::promise<void> all_queued;
  std::string order;
  std::promise<void> busy;
  schedule(QosExecPriority::High, [&] {
    busy.set_value();
    all_queued.get_future().wait();
  });
  busy.get_future().wait();
  schedule(QosExecPriority::Low, [&] { order += 'L'; });
  schedule(QosExecPriority::Medium, [&] { order += 'M'; });
  for (int i = 0; i < 5; ++i) schedule(QosExecPriority::High, [&] { order += 'H'; });
  all_queued.set_value();
  pool.TerminateThreadPool();
  EXPECT_EQ(order, "HHHMHHL");
  EXPECT_EQ(y, (Floats{3, 12}));
}

TEST_F(Api, ThreadpoolReportsAFailedRunAndRefusesUnknownNetworks) {
  load();
  Threadpool pool(2, runtime.get(), {runtime->CreateWorkingMemHandle(id)});
  bool notified = false;
  pool.Schedule(id, {}, outputs(), QosExecPriority::Low,
                std::make_shared<Callback>([&] { notified = true; }, Status::Failure));
  pool.UnloadMemHandles(id);
  EXPECT_THROW(pool.Schedule(id, inputs(), outputs(), QosExecPriority::Low, nullptr), RuntimeException);
  pool.TerminateThreadPool();
  EXPECT_TRUE(notified);
}

/// A backend, and what its events start with.
using Placement = std::pair<std::string, std::string>;

class OnBackend : public Api, public testing::WithParamInterface<Placement> {
 protected:
  OnBackend() { backend = GetParam().first; }
};

INSTANTIATE_TEST_SUITE_P(Each, OnBackend,
                         testing::Values(Placement{"CpuRef", "Ref"}, Placement{"CpuAcc", "Neon"},
                                         Placement{"GpuAcc", "Cl"}, Placement{"GpuFsa", "Cl"},
                                         Placement{"TosaRef", "TosaRef"}),
                         [](const auto& test) { return test.param.first; });

TEST_P(OnBackend, ProfileShowsThatEveryStepRanThere) {
  EXPECT_EQ(runtime->GetDeviceSpec().GetSupportedBackends().count(backend), 1U);
  EXPECT_TRUE(
      GetILayerSupportByBackendId(backend).IsAdditionSupported(floats({2}), floats({2}), floats({2})));
  load();
  runtime->GetProfiler(id)->EnableProfiling(true);
  run();
  std::stringstream json;
  runtime->GetProfiler(id)->Print(json);
  EXPECT_TRUE(has(json.str(), "second (FullyConnected)")) << json.str();
  for (std::string line; std::getline(json, line);)
    EXPECT_EQ(has(line, "Workload_Execute"), has(line, '"' + GetParam().second + "Workload_Execute")) << line;
  EXPECT_EQ(log->text, "");
}

TEST_P(OnBackend, DebugCallbackSeesEachLayer) {
  options.SetDebugEnabled(true);
  load();
  std::vector<LayerGuid> layers;
  Floats seconds;
  runtime->RegisterDebugCallback(id, [&](LayerGuid layer, unsigned, ITensorHandle* tensor) {
    layers.push_back(layer);
    seconds.push_back(static_cast<const float*>(tensor->Map())[1]);
  });
  run();
  EXPECT_EQ(seconds, (Floats{0, 6, 12}));
  EXPECT_EQ(layers.at(0), relu->GetGuid());
}

TEST_P(OnBackend, ThreadpoolGivesEachRunItsOwnResult) {
  load();
  constexpr int runs = 12;
  std::vector<Floats> given(runs);
  std::vector<Floats> results(runs, Floats(2));
  Threadpool pool(3, runtime.get(), {runtime->CreateWorkingMemHandle(id)});
  for (int i = 0; i < runs; ++i) {
    given[i] = {static_cast<float>(i), 1};
    pool.Schedule(id, {{7, ConstTensor(floats({1, 2}), given[i])}},
                  {{3, Tensor(floats({1, 2}), results[i].data())}}, QosExecPriority::Medium,
                  std::make_shared<Callback>([] {}));
  }
  pool.TerminateThreadPool();
  for (int i = 0; i < runs; ++i) EXPECT_EQ(results[i], (Floats{given[i][0], 4 * given[i][0] + 1}));
}

TEST_F(Api, TuningLevelReachesTheGpu) {
  SimpleLogger<LogSeverity::Debug>::Get().Enable(true);
  SimpleLogger<LogSeverity::Debug>::Get().AddSink(log);
  backend = Compute::GpuAcc;
  for (const int level : {0, 1}) {
    IRuntime::CreationOptions creation;
    creation.m_BackendOptions.push_back({"GpuAcc", {{"TuningLevel", level}}});
    runtime = IRuntime::Create(creation);
    load();
    run();
    EXPECT_EQ(has(log->text, " takes "), level > 0) << log->text;
  }
}

TEST_F(Api, CustomAllocatorAndStrategyAreUsed) {
  struct Counting : ICustomAllocator {
    void* allocate(std::size_t size, std::size_t alignment) override {
      ++live;
      return std::aligned_alloc(alignment, size);
    }
    void free(void* memory) override {
      --live;
      std::free(memory);
    }
    MemorySource GetMemorySourceType() override { return MemorySource::Malloc; }
    int live = 0;
  };
  struct Apart : IMemoryOptimizerStrategy {
    std::string GetName() const override { return "Apart"; }
    MemBlockStrategyType GetMemBlockStrategyType() const override {
      return MemBlockStrategyType::SingleAxisPacking;
    }
    std::vector<MemBin> Optimize(std::vector<MemBlock>& blocks) override {
      for (const MemBlock& block : blocks) all.push_back({{block}, block.m_MemSize});
      return {all.end() - static_cast<std::ptrdiff_t>(blocks.size()), all.end()};
    }
    std::vector<MemBin> all;
  };
  const auto allocator = std::make_shared<Counting>();
  const auto strategy = std::make_shared<Apart>();
  IRuntime::CreationOptions creation;
  creation.m_CustomAllocatorMap = {{"CpuAcc", allocator}};
  creation.m_MemoryOptimizerStrategyMap = {{"CpuAcc", strategy}};
  runtime = IRuntime::Create(creation);
  load();
  run();
  EXPECT_GT(allocator->live, 0);
  EXPECT_FALSE(strategy->all.empty());
  runtime->UnloadNetwork(id);
  EXPECT_EQ(allocator->live, 0);
  EXPECT_EQ(log->text, "");

  creation.m_CustomAllocatorMap = {{"GpuAcc", allocator}};
  runtime = IRuntime::Create(creation);
  backend = Compute::GpuAcc;
  load();
  run();
  EXPECT_TRUE(has(log->text, "on the GPU's own memory, the custom allocator of GpuAcc has no effect"));
  EXPECT_TRUE(has(log->text, "the memory strategy of CpuAcc has no effect"));
}

TEST_F(Api, NamesStayTextInDot) {
  std::ostringstream dot;
  optimize()->SerializeToDot(dot);
  EXPECT_TRUE(has(dot.str(), "a \\\"relu\\\"\nFunction: ReLu"));
}

TEST(Support, AnswersWithAReason) {
  const LayerSupportHandle cpu = GetILayerSupportByBackendId(Compute::CpuAcc);
  Convolution2dDescriptor conv;
  conv.m_BiasEnabled = true;
  std::string reason;
  const Optional<TensorInfo> bias = floats({4});
  EXPECT_TRUE(cpu.IsConvolution2dSupported(floats({1, 3, 8, 8}), floats({1, 4, 6, 6}), conv,
                                           floats({4, 3, 3, 3}), bias, reason))
      << reason;
  EXPECT_FALSE(cpu.IsConvolution2dSupported(floats({1, 2, 8, 8}), floats({1, 4, 6, 6}), conv,
                                            floats({4, 3, 3, 3}), bias, reason));
  EXPECT_TRUE(has(reason, "2 channels"));
  const TensorInfo x = floats({2});
  EXPECT_TRUE(cpu.IsStackSupported(std::vector{&x, &x}, floats({2, 2}), StackDescriptor(0, 2, x.GetShape())));
  EXPECT_FALSE(cpu.IsMergeSupported(x, x, x, Optional<std::string&>(reason)));
  EXPECT_FALSE(GetILayerSupportByBackendId("EthosNAcc").IsFloorSupported(x, x));
  EXPECT_TRUE(HasMatchingCapability({"ProtectedContentAllocation", false}, "CpuRef"));
}

ARMNN_NO_CONVERSION_WARN_BEGIN
static_assert(CheckFlag(Combine(MemorySource::Malloc, MemorySource::DmaBuf), MemorySource::DmaBuf));
static_assert(!CheckFlag(Combine(MemorySource::Malloc), MemorySource::DmaBuf));
ARMNN_NO_CONVERSION_WARN_END

TEST(Utilities, DescriptorsWorkOutTheirIndices) {
  StridedSliceDescriptor slice({-3, 9, 0}, {9, -9, 0}, {1, -1, -2});
  slice.m_BeginMask = slice.m_EndMask = 4;
  const TensorShape shape{5, 5, 5};
  std::vector<int> ends;
  for (unsigned axis = 0; axis < 3; ++axis) {
    const int start = slice.GetStartForAxis(shape, axis);
    ends.insert(ends.end(), {start, slice.GetStopForAxis(shape, axis, start)});
  }
  EXPECT_EQ(ends, (std::vector{2, 5, 4, -1, 4, -1}));

  const std::vector<TensorShape> shapes{{1}, {2}, {3}};
  OriginsDescriptor origins = CreateDescriptorForConcatenation(shapes.begin(), shapes.end(), 0);
  origins.ReorderOrigins(std::vector{2U, 0U, 1U}.data(), 3);
  EXPECT_EQ(*origins.GetViewOrigin(0), 3U);
  EXPECT_EQ(*origins.GetViewOrigin(2), 1U);
}

TEST(Utilities, ExceptionsAndOptionalsHaveTheirOtherForms) {
  EXPECT_EQ(message_of<ParseException>([] { ConditionalThrowIfNotEqual<ParseException>("rank", 1, 2); }),
            "rank: 1 is not 2");
  EXPECT_TRUE(has(ParseException(UnimplementedException(), "outer", CHECK_LOCATION()).what(), "\nouter in"));
  EXPECT_EQ(Optional<std::string>(CONSTRUCT_IN_PLACE, 2, 'a').value(), "aa");
}

TEST(Utilities, NumbersAreStoredAsIeeeAndNumpySay) {
  for (const auto& [value, bits] :
       std::map<float, int>{{1, 0x3C00}, {-0x1p-24F, 0x8001}, {2049, 0x6800}, {65520, 0x7C00}})
    EXPECT_EQ(Half(value).Val(), bits) << value;
  EXPECT_EQ(Half(0.1F), 0x1.998p-4F);
  EXPECT_EQ(BFloat16(-3).Val(), 0xC040);
  const armnnUtils::TContainer bytes = armnnUtils::QuantizedVector<std::uint8_t>({-9, 1, 999}, 0.5F, 3);
  EXPECT_EQ(mapbox::util::get<std::vector<std::uint8_t>>(bytes), (std::vector<std::uint8_t>{0, 5, 255}));
  EXPECT_FALSE(armnnUtils::within_percentage_tolerance(100, 102));

  const Floats values{1, 2, 3};
  const std::string path = testing::TempDir() + "ulna_armnn_numpy_test.npy";
  armnnNumpy::WriteToNumpyFile(path, values.data(), 3, DataType::Float32, {1, 3});
  std::ifstream file(path, std::ios::binary);
  armnnNumpy::HeaderInfo info;
  armnnNumpy::Header header;
  CreateHeaderInfo(file, info);
  CreateHeader(file, info, header);
  EXPECT_EQ(header.m_HeaderString, "{'descr':'<f4','fortran_order':False,'shape':(1,3),}");
  EXPECT_TRUE(armnnNumpy::compareCTypes<float>(header.m_DescrString));
  Floats read(getNumElements(header));
  armnnNumpy::ReadData(file, read.data(), 3);
  std::remove(path.c_str());
  const auto square = [](float value) { return value * value; };
  EXPECT_EQ(Floats(MakeTransformIterator(read.begin(), square), MakeTransformIterator(read.end(), square)),
            (Floats{1, 4, 9}));
}

TEST(Utilities, PermuteAndTransposeAreInverse) {
  const Floats source{0, 1, 2, 3, 4, 5};
  Floats result(6);
  const PermutationVector mappings{1, 2, 0};
  EXPECT_EQ(armnnUtils::Permuted(TensorShape{1, 2, 3}, mappings), (TensorShape{3, 1, 2}));
  armnnUtils::Permute({3, 1, 2}, mappings, source.data(), result.data(), sizeof(float));
  EXPECT_EQ(result, (Floats{0, 3, 1, 4, 2, 5}));
  armnnUtils::Transpose({3, 1, 2}, mappings, Floats(result).data(), result.data(), sizeof(float));
  EXPECT_EQ(result, source);
  EXPECT_EQ(armnnUtils::ExpandDims({2, 3}, -1), (TensorShape{2, 3, 1}));
  EXPECT_EQ(armnnUtils::DataLayoutIndexed(DataLayout::NDHWC).GetHeightIndex(), 2U);
  EXPECT_EQ(Quantize<std::int8_t>(-1.25F, 0.5F, 1), -2);
}

}  // namespace
}  // namespace armnn
