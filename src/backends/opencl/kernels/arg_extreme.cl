// The position of each line's greatest or least element. As in the reference, NaN wins only if it comes first.

/// A candidate is a position, or -1 for none.
INLINE int better(PARAMETERS, int a, int b) {
  if (a < 0 || b < 0) return max(a, b);
  const uint first = LINE / INNER * EXTENT * INNER + LINE % INNER;
  const OPERAND early = read_x(first + min(a, b) * INNER, 1);
  const OPERAND late = read_x(first + max(a, b) * INNER, 1);
  return late BEATS early || (LAST_OF_TIES && late == early) ? max(a, b) : min(a, b);
}
#define BETTER(a, b) better(ARGUMENTS, a, b)

KERNEL arg_extreme(PARAMETERS) {
  DECLARE_SCRATCH(int, leaders);
  int best = -1;
  OPERAND leader = 0;
  ALONG_LINE(i, index) {
    const OPERAND x = read_x(index, 1);
    if (best < 0 ? i == 0 || x == x : x BEATS leader || (LAST_OF_TIES && x == leader)) {
      best = i;
      leader = x;
    }
  }
  COMBINE_PARTS(leaders, best, BETTER);
  if (PART == 0 && LINE < LINES) write_y(LINE, best, 1);
}
