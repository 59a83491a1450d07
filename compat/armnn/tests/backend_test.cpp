// A vendor's backend that is linked into the program, and each way in which it can fail.
#include <gtest/gtest.h>

#include <armnn/ArmNN.hpp>
#include <armnn/BackendRegistry.hpp>
#include <armnn/backends/IBackendInternal.hpp>
#include <backendsCommon/LayerSupportBase.hpp>
#include <backendsCommon/LayerSupportRules.hpp>
#include <backendsCommon/WorkloadFactoryBase.hpp>

namespace armnn {
namespace {

using Floats = std::vector<float>;

/// How the backend behaves, and what it has been asked.
struct Script {
  std::string fault;
  std::function<void(const SubgraphView&, OptimizationViews&)> optimize;
  std::string events;

  void reach(const std::string& event) {
    events += event + ' ';
    if (event == fault) throw std::runtime_error("out of order");
  }
};

/// Its rows are padded, as on many devices.
class PaddedTensor : public ITensorHandle {
 public:
  explicit PaddedTensor(const TensorShape& shape) : shape_(shape) {}
  float& at(unsigned i) { return memory_.at(i / 2 * 3 + i % 2); }

  void Manage() override {}
  void Allocate() override { memory_.assign(6, -99); }
  ITensorHandle* GetParent() const override { return nullptr; }
  const void* Map(bool) const override { return memory_.data(); }
  void Unmap() const override {}
  TensorShape GetStrides() const override { return {12, 4}; }
  TensorShape GetShape() const override { return shape_; }
  void CopyOutTo(void*) const override { FAIL(); }
  void CopyInFrom(const void*) override { FAIL(); }

 private:
  TensorShape shape_;
  Floats memory_;
};

/// Gives a + b, and for any other layer a - b, so that a result shows who computed it.
template <typename Queue>
class Arithmetic : public BaseWorkload<Queue> {
 public:
  Arithmetic(const Queue& queue, const WorkloadInfo& info, Script& script)
      : BaseWorkload<Queue>(queue, info), script_(script) {}

  void Execute() const override {
    script_.reach("execute");
    const auto tensor = [](ITensorHandle* handle) { return static_cast<PaddedTensor*>(handle); };
    const float sign = std::is_same_v<Queue, AdditionQueueDescriptor> ? 1 : -1;
    const Queue& data = this->m_Data;
    for (unsigned i = 0; i < 4; ++i)
      tensor(data.m_Outputs[0])->at(i) =
          tensor(data.m_Inputs[0])->at(i) + sign * tensor(data.m_Inputs[1])->at(i);
  }

 private:
  Script& script_;
};

/// It is written in the style of 20.08, with a call for each layer.
class Mock : public IBackendInternal {
 public:
  explicit Mock(Script& script) : script_(script) {}

  static const BackendId& id() {
    static const BackendId id = "Mock";
    return id;
  }
  const BackendId& GetId() const override { return id(); }
  ILayerSupportSharedPtr GetLayerSupport() const override { return std::make_shared<Support>(script_); }
  IMemoryManagerUniquePtr CreateMemoryManager() const override { return std::make_unique<Memory>(script_); }
  IWorkloadFactoryPtr CreateWorkloadFactory(const IMemoryManagerSharedPtr&) const override {
    return std::make_unique<Factory>(script_);
  }
  IBackendContextPtr CreateBackendContext(const IRuntime::CreationOptions& options) const override {
    script_.reach("context");
    return std::make_unique<Context>(options, script_);
  }
  OptimizationViews OptimizeSubgraphView(const SubgraphView& subgraph) const override {
    script_.reach("optimize");
    OptimizationViews views;
    if (script_.optimize) script_.optimize(subgraph, views);
    return views;
  }

 private:
  struct Support : LayerSupportBase {
    explicit Support(Script& script) : script(script) {}
    bool IsAdditionSupported(const TensorInfo&, const TensorInfo&, const TensorInfo&,
                             Optional<std::string&>) const override {
      if (script.fault == "support") script.reach("support");
      return true;
    }
    bool IsStandInSupported(const std::vector<const TensorInfo*>& inputs,
                            const std::vector<const TensorInfo*>& outputs, const StandInDescriptor&,
                            Optional<std::string&>) const override {
      return inputs.size() == 2 && outputs.size() == 1;
    }
    Script& script;
  };

  struct Memory : IMemoryManager {
    explicit Memory(Script& script) : script(script) {}
    void Acquire() override { script.reach("acquire"); }
    void Release() override { script.reach("release"); }
    Script& script;
  };

  struct Context : IBackendContext {
    Context(const IRuntime::CreationOptions& options, Script& script)
        : IBackendContext(options), script(script) {}
    bool BeforeLoadNetwork(NetworkId) override { return script.reach("loading"), true; }
    bool AfterLoadNetwork(NetworkId) override { return script.reach("loaded"), true; }
    bool BeforeUnloadNetwork(NetworkId) override { return script.reach("unloading"), true; }
    bool AfterUnloadNetwork(NetworkId) override { return script.reach("unloaded"), true; }
    Script& script;
  };

  struct Factory : WorkloadFactoryBase {
    explicit Factory(Script& script) : script(script) {}
    const BackendId& GetBackendId() const override { return id(); }
    std::unique_ptr<ITensorHandle> CreateTensorHandle(const TensorInfo& info, bool) const override {
      return std::make_unique<PaddedTensor>(info.GetShape());
    }
    std::unique_ptr<IWorkload> CreateAddition(const AdditionQueueDescriptor& queue,
                                              const WorkloadInfo& info) const override {
      script.reach("workload");
      if (script.fault == "null") return nullptr;
      return std::make_unique<Arithmetic<AdditionQueueDescriptor>>(queue, info, script);
    }
    std::unique_ptr<IWorkload> CreateStandIn(const StandInQueueDescriptor& queue,
                                             const WorkloadInfo& info) const override {
      return std::make_unique<Arithmetic<StandInQueueDescriptor>>(queue, info, script);
    }
    Script& script;
  };

  Script& script_;
};

class Vendor : public testing::Test {
 protected:
  Vendor() {
    ConfigureLogging(false, false, LogSeverity::Warning);
    BackendRegistryInstance().Register("Mock", [this] { return std::make_unique<Mock>(script); });
    x->GetOutputSlot(0).SetTensorInfo(square);
  }
  ~Vendor() override { BackendRegistryInstance().Deregister("Mock"); }

  IConnectableLayer* feed(IConnectableLayer* layer, const std::vector<IConnectableLayer*>& inputs) {
    for (unsigned i = 0; i < inputs.size(); ++i) inputs[i]->GetOutputSlot(0).Connect(layer->GetInputSlot(i));
    if (layer->GetNumOutputSlots() > 0) layer->GetOutputSlot(0).SetTensorInfo(square);
    return layer;
  }

  /// a = x + 10, and y = a + a * x. The product is Ulna's, so the two sums cannot be one subgraph.
  void build_diamond() {
    const Floats tens(4, 10);
    IConnectableLayer* ten = feed(network->AddConstantLayer({square, tens}), {});
    IConnectableLayer* a = feed(network->AddAdditionLayer("first"), {x, ten});
    IConnectableLayer* product = feed(network->AddMultiplicationLayer(), {a, x});
    last = feed(network->AddElementwiseBinaryLayer(BinaryOperation::Add, "second"), {a, product});
    feed(network->AddOutputLayer(0), {last});
  }

  /// Empty if loading or running fails.
  Floats run() {
    const IRuntimePtr runtime = IRuntime::Create({});
    NetworkId id = 0;
    const Floats input{1, 2, 3, 4};
    Floats output(4);
    auto optimized = Optimize(*network, {"Mock", "CpuAcc"}, runtime->GetDeviceSpec(), {}, messages);
    const bool ran = runtime->LoadNetwork(id, std::move(optimized), error) == Status::Success &&
                     runtime->EnqueueWorkload(id, {{0, ConstTensor(square, input)}},
                                              {{0, Tensor(square, output.data())}}) == Status::Success;
    return ran ? output : Floats();
  }

  const TensorInfo square{{2, 2}, DataType::Float32};
  const Floats diamond{22, 36, 52, 70};
  Script script;
  INetworkPtr network = INetwork::Create();
  IConnectableLayer* x = network->AddInputLayer(0);
  IConnectableLayer* last = nullptr;
  std::vector<std::string> messages;
  std::string error;
};

TEST_F(Vendor, IsDrivenInArmNnsOrder) {
  build_diamond();
  EXPECT_EQ(run(), diamond);
  EXPECT_EQ(
      script.events,
      "context optimize optimize loading workload workload acquire loaded execute execute unloading release "
      "unloaded ");
  EXPECT_TRUE(messages.empty());
  EXPECT_TRUE(GetILayerSupportByBackendId("Mock").IsAdditionSupported(square, square, square));
  EXPECT_FALSE(GetILayerSupportByBackendId("Mock").IsFloorSupported(square, square));
  EXPECT_THROW(BackendRegistryInstance().Register("CpuAcc", [] { return nullptr; }),
               InvalidArgumentException);
}

TEST(OlderSupport, EachCallGetsItsOwnTensors) {
  /// It takes a layer only if each tensor has the size that the test gave it.
  struct Sizes : LayerSupportBase {
    bool IsDepthwiseConvolutionSupported(const TensorInfo& input, const TensorInfo& output,
                                         const DepthwiseConvolution2dDescriptor& descriptor,
                                         const TensorInfo& weights, const Optional<TensorInfo>& bias,
                                         Optional<std::string&>) const override {
      return input.GetNumElements() == 1 && output.GetNumElements() == 2 && weights.GetNumElements() == 3 &&
             bias.has_value() == descriptor.m_BiasEnabled;
    }
    bool IsSplitterSupported(const TensorInfo& input,
                             const std::vector<std::reference_wrapper<TensorInfo>>& outputs,
                             const ViewsDescriptor&, Optional<std::string&>) const override {
      return input.GetNumElements() == 3 && outputs.size() == 2 && outputs[1].get().GetNumElements() == 2;
    }
    bool IsStackSupported(const std::vector<const TensorInfo*>& inputs, const TensorInfo& output,
                          const StackDescriptor&, Optional<std::string&>) const override {
      return inputs.size() == 2 && output.GetNumElements() == 2;
    }
  };
  const LayerSupportHandle handle(std::make_shared<Sizes>());
  const auto sized = [](unsigned size) { return TensorInfo({size}, DataType::Float32); };
  DepthwiseConvolution2dDescriptor conv;
  EXPECT_TRUE(handle.IsDepthwiseConvolutionSupported(sized(1), sized(2), conv, sized(3), EmptyOptional()));
  EXPECT_FALSE(handle.IsDepthwiseConvolutionSupported(sized(1), sized(3), conv, sized(2), EmptyOptional()));
  conv.m_BiasEnabled = true;
  EXPECT_TRUE(handle.IsDepthwiseConvolutionSupported(sized(1), sized(2), conv, sized(3), sized(4)));
  EXPECT_TRUE(handle.IsSplitterSupported(sized(3), std::vector{sized(1), sized(2)}, ViewsDescriptor(2, 1)));
  EXPECT_TRUE(handle.IsStackSupported(std::vector{sized(1), sized(1)}, sized(2), StackDescriptor(0, 2, {1})));
}

TEST(SupportRules, GiveTheReasonsOfThoseThatFail) {
  const TensorInfo matrix({2, 3}, DataType::QAsymmS8);
  const TensorInfo row({3}, DataType::Signed32);
  std::string reasons;
  EXPECT_TRUE(CheckSupportRule(ShapesAreBroadcastCompatible(matrix, row, matrix), reasons, "spread"));
  EXPECT_TRUE(CheckSupportRule(BiasAndWeightsTypesMatch(row, matrix), reasons, "bias"));
  EXPECT_FALSE(CheckSupportRule(ShapesAreBroadcastCompatible(matrix, row, row), reasons, "shrink"));
  EXPECT_FALSE(CheckSupportRule(TypesAreEqual(matrix, matrix, row), reasons, "types"));
  EXPECT_EQ(reasons, "shrink\ntypes\n");
}

TEST_F(Vendor, AHintKeepsALayerFromIt) {
  build_diamond();
  last->BackendSelectionHint(BackendId("CpuAcc"));
  EXPECT_EQ(run(), diamond);
  EXPECT_NE(script.events.find("loaded execute unloading"), std::string::npos);
}

TEST_F(Vendor, RunsAStandInThatItClaims) {
  feed(network->AddOutputLayer(0),
       {feed(network->AddStandInLayer({2, 1}), {feed(network->AddMultiplicationLayer(), {x, x}), x})});
  EXPECT_EQ(run(), (Floats{0, 2, 6, 12}));
  feed(network->AddOutputLayer(1), {feed(network->AddStandInLayer({1, 1}), {x})});
  EXPECT_THROW(run(), InvalidArgumentException);
}

TEST_F(Vendor, AFaultBeforeLoadingFallsBack) {
  build_diamond();
  for (const char* fault : {"context", "support", "optimize"}) {
    script = {fault, {}, {}};
    messages.clear();
    EXPECT_EQ(run(), diamond) << fault;
    EXPECT_EQ(script.events.find("execute"), std::string::npos);
    EXPECT_NE(messages.at(0).find("out of order"), std::string::npos);
  }
}

TEST_F(Vendor, ALaterFaultIsAFailure) {
  build_diamond();
  for (const auto& [fault, message] :
       std::map<std::string, std::string>{{"workload", "Mock failed to load the network: out of order"},
                                          {"null", "took the Addition layer first, but made no workload"},
                                          {"acquire", "out of order"},
                                          {"loading", "context failed"},
                                          {"execute", ""}}) {
    script.fault = fault;
    EXPECT_EQ(run(), Floats()) << fault;
    EXPECT_NE(error.find(message), std::string::npos) << error;
  }
}

TEST_F(Vendor, FailedSubgraphsAndWrongSubstitutionsFallBack) {
  build_diamond();
  script.optimize = [](const SubgraphView& all, OptimizationViews& views) { views.AddFailedSubgraph(all); };
  EXPECT_EQ(run(), diamond);
  script.optimize = [](const SubgraphView& all, OptimizationViews& views) {
    views.AddSubstitution({all, views.GetINetwork()->AddFloorLayer()});
  };
  EXPECT_EQ(run(), diamond);
  EXPECT_NE(messages.back().find("1 inputs and 1 outputs cannot replace 2 and 1"), std::string::npos);
  EXPECT_EQ(script.events.find("execute"), std::string::npos);
}

TEST_F(Vendor, AnEditedWorkingCopyReplacesItsSubgraph) {
  IConnectableLayer* twice = feed(network->AddAdditionLayer(), {x, x});
  feed(network->AddOutputLayer(0), {feed(network->AddAdditionLayer(), {twice, x})});
  script.optimize = [](const SubgraphView& all, OptimizationViews& views) {
    SubgraphView copy = all.GetWorkingCopy();
    copy.SubstituteSubgraph(copy.GetIConnectableLayers().back(),
                            views.GetINetwork()->AddStandInLayer({2, 1}));
    views.AddSubstitution({all, copy});
    EXPECT_TRUE(views.Validate(all));
  };
  EXPECT_EQ(run(), (Floats{1, 2, 3, 4}));
}

}  // namespace
}  // namespace armnn
