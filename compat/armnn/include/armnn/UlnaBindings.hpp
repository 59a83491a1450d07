#pragma once

#include <map>
#include <string>
#include <vector>

#include "armnn/INetwork.hpp"

namespace armnn {

/// The inputs or the outputs of the network that a parser read last. Not part of Arm NN's API.
struct UlnaBindings {
  /// Throws a ParseException that lists the names.
  const BindingPointInfo& find(const std::string& name) const;

  std::vector<std::string> names;
  std::vector<BindingPointInfo> points;
};

}  // namespace armnn
