// What the rules about transposes share.
#pragma once

#include "ops/view.h"
#include "passes/rewrite.h"

namespace ulna::passes {

Ints inverse(const Ints& permutation);
/// The permutation that moves the second axis to the end.
Ints channels_last_order(int rank);

/// True if the permutation moves only dimensions of 1 past others.
bool keeps_element_order(const Shape& shape, const Ints& permutation);

/// True if `value` is, or is closely derived from, the channels-last result of a convolution or a pool.
bool comes_from_image(Ref value);

}  // namespace ulna::passes
