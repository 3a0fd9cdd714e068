// The C library picks its elementary functions by processor, and they differ in the last bit. These
// use only operations that IEEE 754 defines exactly, so they give the same results everywhere.
#pragma once

namespace headrace::internal {

// For a finite `x` above 0.
double portable_log(double x);

// For `x` from -700 to 700.
double portable_exp(double x);

// They are exact at multiples of 90 degrees.
double sin_of_degrees(double angle);
double cos_of_degrees(double angle);

}  // namespace headrace::internal
