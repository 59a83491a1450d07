#include "ops/blocks.h"
#include "ops/decoder_attention.h"
#include "ops/rotate.h"
#include "ops/write_cache.h"
#include "passes/passes.h"

namespace ulna::passes {

Refs spell_out_decoders(Match& match) {
  const ir::Op& op = match.op;
  const bool is_fused = op.is<ops::BlockMatMul>() || op.is<ops::DecoderAttention>() || op.is<ops::Rotate>() ||
                        op.is<ops::WriteCache>();
  return is_fused ? op.expand(match.in) : Refs{};
}

}  // namespace ulna::passes
