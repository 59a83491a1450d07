// Functions built from IEEE arithmetic alone. Unlike a platform's libm they give the same bits everywhere,
// which quantized tables need. Each is accurate to about 1e-14.
#pragma once

namespace ulna::portable {

double exp(double x);
double expm1(double x);
double log(double x);
double log1p(double x);
double tanh(double x);
double erf(double x);
double erfc(double x);

}  // namespace ulna::portable
