#include "queues.h"

#include "subgraphs.h"

namespace armnn {
namespace {

/// The tensors that the layer holds. Older backends also look here for the weights and bias on its slots.
queues::Constants constants_for(IConnectableLayer& layer) {
  queues::Constants constants;
  for (const std::shared_ptr<ConstTensorHandle>& held : layer.GetConstantTensorsByRef())
    constants.push_back(held.get());
  for (unsigned slot = 1; ulna::arm::takes_weights(layer.GetType()) && slot < layer.GetNumInputSlots();
       ++slot) {
    IConnectableLayer& producer = producer_of(layer.GetInputSlot(slot));
    constants.push_back(producer.GetType() == LayerType::Constant ? constants_for(producer)[0] : nullptr);
  }
  constants.resize(ulna::arm::lstm::positions);
  return constants;
}

WorkloadInfo info_for(const IConnectableLayer& layer) {
  WorkloadInfo info;
  info.m_Name = layer.GetName();
  for (unsigned slot = 0; slot < layer.GetNumInputSlots(); ++slot)
    info.m_InputTensorInfos.push_back(layer.GetInputSlot(slot).GetTensorInfo());
  for (unsigned slot = 0; slot < layer.GetNumOutputSlots(); ++slot)
    info.m_OutputTensorInfos.push_back(layer.GetOutputSlot(slot).GetTensorInfo());
  return info;
}

template <typename Queue>
std::unique_ptr<IWorkload> make_from(const IWorkloadFactory& factory, IConnectableLayer& layer,
                                     const QueueDescriptor& slots) {
  Queue queue;
  static_cast<QueueDescriptor&>(queue) = slots;
  if constexpr (requires { queue.m_Parameters; })
    queue.m_Parameters = UlnaAccess::entry(layer).as<decltype(queue.m_Parameters)>();
  if constexpr (requires { queue.ulna_assign({}); }) queue.ulna_assign(constants_for(layer));
  if constexpr (requires { queue.m_PreCompiledObject; })
    queue.m_PreCompiledObject = UlnaAccess::placement(layer).blob.get();
  if constexpr (requires { queue.m_ViewOrigins; }) {
    for (unsigned view = 0; view < queue.m_Parameters.GetNumViews(); ++view) {
      const unsigned* origin = queue.m_Parameters.GetViewOrigin(view);
      queue.m_ViewOrigins.emplace_back(std::vector(origin, origin + queue.m_Parameters.GetNumDimensions()));
    }
  }
  return factory.CreateWorkload(layer.GetType(), queue, info_for(layer));
}

}  // namespace

std::unique_ptr<IWorkload> make_workload(const IWorkloadFactory& factory, IConnectableLayer& layer,
                                         const QueueDescriptor& slots) {
#define ULNA_ROW(Kind, ...) &make_from<Kind##QueueDescriptor>,
  static constexpr std::array makers{ULNA_ARMNN_LAYERS(ULNA_ROW)};
#undef ULNA_ROW
  return makers.at(static_cast<std::size_t>(layer.GetType()))(factory, layer, slots);
}

}  // namespace armnn
