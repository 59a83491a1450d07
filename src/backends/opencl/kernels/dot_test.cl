// Tries the device's dot product of bytes. The operands are arguments, so that the instruction itself must run.

KERNEL dot_test(PARAMETERS) {
  if (DOT(X, W, ADDEND) != EXPECTED) REPORT;
}
