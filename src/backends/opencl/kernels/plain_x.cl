// The left operand of a product, read as it is.

#define BEGIN_ROWS(corner)
#define LOCATE(corner, row) locate(ARGUMENTS, corner.z, row)
#define READ_X(row, k, index) read_x(index, X_WIDTH)
