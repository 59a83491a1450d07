// Finding the subgraphs of a network, and replacing them.
#pragma once

#include "armnn/backends/SubgraphView.hpp"
#include "internal.h"

namespace armnn {

using Layers = SubgraphView::IConnectableLayers;

/// The layer that feeds a slot. Throws if there is none.
IConnectableLayer& producer_of(IInputSlot& input);
/// Makes `source` feed the slot, in place of whatever did.
void reconnect(IInputSlot& input, IOutputSlot& source);

/// The connected groups of the layers that `backend` has, but for constants. Each can run as one step: no
/// path leaves a group and comes back to it, even if the groups of other backends are single steps too.
std::vector<Layers> groups_on(const UlnaNetwork& network, const BackendId& backend);

/// The layers, with the slots at which they meet others.
SubgraphView view_of(Layers layers);

/// Throws unless `replacement` can take the place of `pattern`. Without one, the pattern's inputs would.
void check_substitution(const SubgraphView& pattern, const SubgraphView* replacement);
/// Connects copies of the replacement's layers in place of the pattern's, and gives those copies.
SubgraphView substitute(const SubgraphView& pattern, const SubgraphView& replacement);
/// Has the pattern's consumers read its inputs.
void bypass(const SubgraphView& pattern);

/// Copies the view's layers into `network`. The copy's input slots are not connected.
SubgraphView copy_into(UlnaNetwork& network, const SubgraphView& view);

}  // namespace armnn
