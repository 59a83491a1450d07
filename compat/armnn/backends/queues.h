#pragma once

#include "armnn/backends/WorkloadFactory.hpp"

namespace armnn {

/// Fills the queue descriptor of the layer's kind around the tensors in `slots`, and has the factory make a
/// workload from it. Null if it makes none.
std::unique_ptr<IWorkload> make_workload(const IWorkloadFactory& factory, IConnectableLayer& layer,
                                         const QueueDescriptor& slots);

}  // namespace armnn
