// A dynamic backend in Arm NN's style. It runs ReLU as a workload, and compiles each run of additions and
// multiplications into one PreCompiled layer, as an NPU would.
//
//   cmake -B build examples/armnn_backend && cmake --build build
//   ExecuteNetwork -m model.tflite -b build -c Toy -c CpuAcc
#include <algorithm>
#include <armnn/backends/IBackendInternal.hpp>
#include <armnn/backends/TensorHandle.hpp>
#include <backendsCommon/LayerSupportBase.hpp>
#include <backendsCommon/WorkloadFactoryBase.hpp>
#include <map>

namespace {

using namespace armnn;

const BackendId& toy_id() {
  static const BackendId id = "Toy";
  return id;
}

float* floats_of(ITensorHandle* tensor) { return static_cast<float*>(tensor->Map()); }

// ---- Which layers it takes

class ToyLayerSupport : public LayerSupportBase {
 public:
  bool IsLayerSupported(const LayerType& type, const std::vector<TensorInfo>& infos,
                        const BaseDescriptor& descriptor, const Optional<LstmInputParamsInfo>&,
                        const Optional<QuantizedLstmInputParamsInfo>&,
                        Optional<std::string&> reason) const override {
    const auto is_plain = [&](const TensorInfo& info) {
      return info.GetDataType() == DataType::Float32 && info.GetShape() == infos[0].GetShape();
    };
    if (std::all_of(infos.begin(), infos.end(), is_plain) && has_kernel(type, descriptor)) return true;
    if (reason) reason.value() = "it has only ReLU, Add and Mul, on floats of one shape";
    return false;
  }

 private:
  static bool has_kernel(LayerType type, const BaseDescriptor& descriptor) {
    if (type == LayerType::Activation)
      return static_cast<const ActivationDescriptor&>(descriptor).m_Function == ActivationFunction::ReLu;
    if (type != LayerType::ElementwiseBinary) return false;
    const BinaryOperation operation = static_cast<const ElementwiseBinaryDescriptor&>(descriptor).m_Operation;
    return operation == BinaryOperation::Add || operation == BinaryOperation::Mul;
  }
};

// ---- Compiling a subgraph

/// It computes one element. The inputs are in the first registers, and each instruction fills the next.
struct Program {
  struct Instruction {
    BinaryOperation operation;
    std::size_t left;
    std::size_t right;
  };
  std::vector<Instruction> code;
  std::vector<std::size_t> results;
};

/// Offers one PreCompiled layer in place of `layers`, which come producers first.
void compile(const SubgraphView::IConnectableLayers& layers, OptimizationViews& views) {
  const auto is_inside = [&](const auto* slot) {
    return std::count(layers.begin(), layers.end(), &slot->GetOwningIConnectableLayer()) > 0;
  };
  std::map<const IOutputSlot*, std::size_t> registers;
  SubgraphView::IInputSlots inputs;
  for (IConnectableLayer* layer : layers) {
    for (IInputSlot* input : {&layer->GetInputSlot(0), &layer->GetInputSlot(1)}) {
      if (is_inside(input->GetConnection())) continue;
      registers[input->GetConnection()] = inputs.size();
      inputs.push_back(input);
    }
  }

  auto program = std::make_unique<Program>();
  SubgraphView::IOutputSlots outputs;
  for (IConnectableLayer* layer : layers) {
    IOutputSlot& output = layer->GetOutputSlot(0);
    registers[&output] = inputs.size() + program->code.size();
    program->code.push_back(
        {static_cast<const ElementwiseBinaryDescriptor&>(layer->GetParameters()).m_Operation,
         registers.at(layer->GetInputSlot(0).GetConnection()),
         registers.at(layer->GetInputSlot(1).GetConnection())});
    for (unsigned i = 0; i < output.GetNumConnections(); ++i) {
      if (is_inside(output.GetConnection(i))) continue;
      program->results.push_back(registers[&output]);
      outputs.push_back(&output);
      break;
    }
  }

  const SubgraphView replaced(layers, inputs, outputs);
  CompiledBlobPtr blob(program.release(), [](const void* old) { delete static_cast<const Program*>(old); });
  IConnectableLayer* compiled = views.GetINetwork()->AddPrecompiledLayer(
      {replaced.GetNumInputSlots(), replaced.GetNumOutputSlots()}, std::move(blob), toy_id(), "compiled");
  for (unsigned i = 0; i < outputs.size(); ++i)
    compiled->GetOutputSlot(i).SetTensorInfo(outputs[i]->GetTensorInfo());
  views.AddSubstitution({replaced, SubgraphView(compiled)});
}

// ---- Running

class ReluWorkload : public BaseWorkload<ActivationQueueDescriptor> {
 public:
  using BaseWorkload::BaseWorkload;

  void Execute() const override {
    const float* x = floats_of(m_Data.m_Inputs[0]);
    std::transform(x, x + m_Data.m_Inputs[0]->GetShape().GetNumElements(), floats_of(m_Data.m_Outputs[0]),
                   [](float value) { return std::max(value, 0.0F); });
  }
};

class ProgramWorkload : public BaseWorkload<PreCompiledQueueDescriptor> {
 public:
  using BaseWorkload::BaseWorkload;

  void Execute() const override {
    const auto& program = *static_cast<const Program*>(m_Data.m_PreCompiledObject);
    std::vector<float> registers;
    for (unsigned i = 0, count = m_Data.m_Inputs[0]->GetShape().GetNumElements(); i < count; ++i) {
      registers.clear();
      for (ITensorHandle* input : m_Data.m_Inputs) registers.push_back(floats_of(input)[i]);
      for (const auto& [operation, left, right] : program.code) {
        registers.push_back(operation == BinaryOperation::Add ? registers[left] + registers[right]
                                                              : registers[left] * registers[right]);
      }
      for (std::size_t slot = 0; slot < program.results.size(); ++slot)
        floats_of(m_Data.m_Outputs[slot])[i] = registers[program.results[slot]];
    }
  }
};

class ToyWorkloadFactory : public WorkloadFactoryBase {
 public:
  using WorkloadFactoryBase::CreateTensorHandle;

  const BackendId& GetBackendId() const override { return toy_id(); }

  std::unique_ptr<ITensorHandle> CreateTensorHandle(const TensorInfo& info, bool) const override {
    return std::make_unique<ScopedTensorHandle>(info);
  }

  std::unique_ptr<IWorkload> CreateWorkload(LayerType type, const QueueDescriptor& descriptor,
                                            const WorkloadInfo& info) const override {
    if (type == LayerType::Activation)
      return std::make_unique<ReluWorkload>(static_cast<const ActivationQueueDescriptor&>(descriptor), info);
    if (type == LayerType::PreCompiled)
      return std::make_unique<ProgramWorkload>(static_cast<const PreCompiledQueueDescriptor&>(descriptor),
                                               info);
    return nullptr;
  }
};

class ToyBackend : public IBackendInternal {
 public:
  using IBackendInternal::CreateWorkloadFactory;
  using IBackendInternal::GetLayerSupport;
  using IBackendInternal::OptimizeSubgraphView;

  const BackendId& GetId() const override { return toy_id(); }
  ILayerSupportSharedPtr GetLayerSupport() const override { return std::make_shared<ToyLayerSupport>(); }
  IWorkloadFactoryPtr CreateWorkloadFactory(const IMemoryManagerSharedPtr&) const override {
    return std::make_unique<ToyWorkloadFactory>();
  }

  OptimizationViews OptimizeSubgraphView(const SubgraphView& subgraph) const override {
    OptimizationViews views;
    SubgraphView::IConnectableLayers run;
    for (IConnectableLayer* layer : subgraph) {
      if (layer->GetType() == LayerType::ElementwiseBinary) {
        run.push_back(layer);
      } else {
        if (!run.empty()) compile(std::exchange(run, {}), views);
        views.AddUntouchedSubgraph(SubgraphView(layer));
      }
    }
    if (!run.empty()) compile(run, views);
    return views;
  }
};

}  // namespace

// ---- What the library exports

extern "C" const char* GetBackendId() { return toy_id().Get().c_str(); }

extern "C" void GetVersion(std::uint32_t* major, std::uint32_t* minor) {
  *major = IBackendInternal::GetApiVersion().m_Major;
  *minor = IBackendInternal::GetApiVersion().m_Minor;
}

extern "C" void* BackendFactory() { return static_cast<IBackendInternal*>(new ToyBackend); }
