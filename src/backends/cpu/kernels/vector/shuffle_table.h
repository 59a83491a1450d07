// A table of 256 bytes, for instruction sets whose only byte shuffle reads 16 entries.
#pragma once

namespace ulna::cpu::ULNA_ISA {

/// A shuffle gives zero for a negative index. So each half of the table is stored as 8 pieces whose exclusive
/// or, up to an index's own piece, is its entry.
class ByteTable {
 public:
  ULNA_INLINE explicit ByteTable(const void* entries) {
    const auto piece = [&](Size index) { return repeat_16_bytes(at(entries, 16 * index)); };
    for (Size i = 0; i < 16; ++i) pieces_[i] = i % 8 == 0 ? piece(i) : piece(i) ^ piece(i - 1);
  }

  ULNA_INLINE Bytes operator()(Bytes indices) const {
    Bytes rest = indices & 0x7f;
    Bytes halves[2] = {};
    ULNA_UNROLL
    for (int i = 0; i < 8; ++i, rest -= 16) {
      halves[0] ^= shuffle_bytes(pieces_[i], rest);
      halves[1] ^= shuffle_bytes(pieces_[8 + i], rest);
    }
    return choose_by_top_bit(indices, halves[0], halves[1]);
  }

 private:
  Bytes pieces_[16];
};

}  // namespace ulna::cpu::ULNA_ISA
