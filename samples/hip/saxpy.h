#pragma once

// Starts y = a * x + y on the GPU.
void saxpy(unsigned count, float a, const float *x, float *y);
